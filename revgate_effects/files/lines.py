"""Files that only grow, a line at a time, and that survive a kill in the middle of a write."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_BLOCK = 1 << 16
_APPEND = os.O_WRONLY | os.O_APPEND | os.O_CREAT | getattr(os, "O_BINARY", 0)


def _is_whole(line: bytes) -> bool:
    """Tell a last line that merely lacks its line break from one that was cut short."""
    try:
        return isinstance(json.loads(line), dict)
    except (ValueError, RecursionError):
        return False


def whole_lines(path: Path) -> Iterator[tuple[int, bytes]]:
    """Yield each line with its number, except a half-written last one. The file may be growing."""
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
    """Cut off a half-written last line, so that the next one starts on a line of its own."""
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


@contextmanager
def _for_appending(path: Path) -> Iterator[int]:
    # A bare descriptor, since each system call hands the interpreter to another worker.
    descriptor = os.open(path, _APPEND, 0o666)
    try:
        yield descriptor
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        os.close(descriptor)


def append(path: Path, line: str) -> None:
    """Add a line. If that fails, as on a full disk, the file is left as it was."""
    data, written = line.encode() + b"\n", 0
    with _for_appending(path) as descriptor:
        try:
            while written < len(data):
                written += os.write(descriptor, data[written:])
        except OSError:
            with suppress(OSError):
                os.ftruncate(descriptor, os.fstat(descriptor).st_size - written)
            raise


def sync(path: Path) -> None:
    """Wait until what has been appended would survive a power cut."""
    with _for_appending(path) as descriptor:
        os.fsync(descriptor)
