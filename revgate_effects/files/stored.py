"""What every stored format shares: a name, a version, clear errors and safe writing."""

from __future__ import annotations

import json
import os
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar, Self, TextIO, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

MAX_FILE_BYTES = 64 * 2**20

Model = TypeVar("Model", bound=BaseModel)


class Strict(BaseModel):
    """A model in which a misspelt field is an error, not a silent default."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)


def validated(model: type[Model], data: Any, source: str) -> Model:
    """Build a model, or raise a one-line ``ValueError`` that names the source and the field."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        problem = error.errors()[0]
    message = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "extra_forbidden":
        known = f"; there are {', '.join(model.model_fields)}" if len(problem["loc"]) == 1 else ""
        message = f"no such setting{known}"
    place = ".".join(map(str, problem["loc"]))
    raise ValueError(f"{source}: {place}: {message}" if place else f"{source}: {message}")


def read_toml(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Read a TOML file, naming it in any error."""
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


class Stored(Strict):
    """A JSON document with ``format`` and ``version`` fields, whose defaults say what we write."""

    noun: ClassVar[str]
    format: str
    version: int

    @classmethod
    def parse(cls, text: str | bytes, source: str) -> Self:
        """Read one document. ``source`` names it in errors."""
        try:
            data = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise ValueError(f"{source} is not valid JSON: {error}") from None
        return cls.from_data(data, source)

    @classmethod
    def from_data(cls, data: Any, source: str) -> Self:
        """Check the format and the version, and then the fields."""
        name, newest = cls.model_fields["format"].default, cls.model_fields["version"].default
        if not isinstance(data, dict) or data.get("format") != name:
            raise ValueError(f'{source} is not a revgate {cls.noun}: its "format" is not "{name}"')
        version = data.get("version")
        if isinstance(version, bool) or not isinstance(version, int | float) or version < 1:
            raise ValueError(f'{source}: "version" must be a number from 1 up, not {version!r}')
        if version > newest:
            raise ValueError(
                f"{source} has {cls.noun} format version {version}, and this revgate reads up to "
                f"version {newest}: upgrade revgate"
            )
        return validated(cls, data, source)

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> Self:
        return cls.parse(read_text(path), str(path))

    def write(self, path: str | os.PathLike[str]) -> None:
        write_text(path, self.model_dump_json(indent=2) + "\n")
