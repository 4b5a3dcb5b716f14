"""Files that only grow, a line at a time, and that survive a kill in the middle of a write."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_BLOCK = 1 << 16


def _is_whole(line: bytes) -> bool:
    """Tell a last line that merely lacks its line break from one that was cut short."""
    try:
        return isinstance(json.loads(line), dict)
    except (ValueError, RecursionError):
        return False


def whole_lines(path: Path) -> Iterator[tuple[int, bytes]]:
    """Yield each line with its number, but not a torn last one. The file may still be growing."""
    if not path.exists():
        return
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            ended = line.endswith(b"\n")
            if line.strip() and (ended or _is_whole(line)):
                yield number, line
            if not ended:
                return  # Reading on could bring the rest of a line that is being written.


def mend(path: Path) -> None:
    """Cut off a torn last line, so that the next one starts on a line of its own."""
    if not path.exists():
        return
    with path.open("r+b") as file:
        start = file.seek(0, os.SEEK_END)
        while start:
            block_start = file.seek(max(0, start - _BLOCK))
            start = block_start + file.read(start - block_start).rfind(b"\n") + 1
            if start > block_start:
                break
        file.seek(start)
        if _is_whole(file.read()):
            file.write(b"\n")
        else:
            file.truncate(start)


def append(path: Path, line: str, *, sync: bool = False) -> None:
    """Add a line. If that fails, as on a full disk, the file is left as it was."""
    data = memoryview(line.encode() + b"\n")
    with path.open("ab", buffering=0) as file:
        size = file.tell()
        try:
            while data:
                data = data[file.write(data) :]
            if sync:
                os.fsync(file.fileno())
        except OSError as error:
            with suppress(OSError):
                file.truncate(size)
            raise OSError(error.errno, error.strerror, str(path)) from None
