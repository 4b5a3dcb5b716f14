"""Reading a whole file, and replacing one in a single step."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

MAX_FILE_BYTES = 64 * 2**20


def read_toml(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Read a TOML file, naming it in any error."""
    import tomllib  # A hook seldom needs it.

    try:
        return tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ValueError(f"{path} is not valid TOML: {error}") from None


def read_text(
    path: str | os.PathLike[str], limit: int = MAX_FILE_BYTES, errors: str = "strict"
) -> str:
    """Read a text file in UTF-8, or in UTF-16 or UTF-32 as Windows may save it."""
    with Path(path).open("rb") as file:
        too_long = os.fstat(file.fileno()).st_size > limit
        data = b"" if too_long else file.read(limit + 1)
    if too_long or len(data) > limit:
        raise ValueError(f"{path} is over {limit // 2**20} MB")
    try:
        return data.decode(json.detect_encoding(data), errors)
    except UnicodeDecodeError as error:
        raise ValueError(
            f"{path} is not UTF-8 text (byte {error.start}): save it as UTF-8"
        ) from None


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[TextIO]:
    """Write a file that replaces ``path`` in one step: a crash leaves the old one, or the new."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        with draft.open("w", encoding="utf-8", newline="") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        if error.filename not in (None, str(draft)):
            raise
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: str | os.PathLike[str], text: str) -> None:
    with replacing(path) as file:
        file.write(text)


def write_bytes(path: str | os.PathLike[str], data: bytes) -> None:
    with replacing(path) as file:
        file.buffer.write(data)
