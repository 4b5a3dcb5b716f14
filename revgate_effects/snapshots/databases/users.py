"""Finding out whether another program has a database open."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO, Literal

from revgate_effects.snapshots.databases.copying import MAGIC, header, never_follow

if sys.platform != "win32":
    import fcntl

_LOCK_OFFSET, _LOCK_BYTES = 0x4000_0000, 512
"""The bytes on which SQLite takes its locks, by its file format."""


def lock_out_others(file: BinaryIO) -> bool:
    """Take all of SQLite's locks until the file is closed. Return false if somebody holds one.

    A connection in WAL mode always holds one, and any other only during a transaction.
    """
    if sys.platform != "win32":
        try:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB, _LOCK_BYTES, _LOCK_OFFSET)
        except (BlockingIOError, PermissionError):
            return False
    return True


@contextmanager
def sole_use(file: BinaryIO) -> Iterator[bool | None]:
    """Yield whether nobody else has the file open. If so, whoever opens it meanwhile must wait.

    This uses a lease, which only Linux gives, and only to a file's owner. Without one it yields
    None.
    """
    alone = None
    if sys.platform == "linux":
        try:
            # The default signal for "somebody is waiting" would end this process.
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)
            alone = True
        except OSError as error:
            alone = False if isinstance(error, BlockingIOError) else None
    try:
        yield alone
    finally:
        if sys.platform == "linux" and alone:
            with suppress(OSError):  # The kernel takes a lease back from a slow holder.
                fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_UNLCK)


def in_use(paths: list[str]) -> dict[str, bool]:
    """Return the files that somebody has open, each with whether it is in use as a database."""
    found = {}
    for path in paths:
        mode: Literal["r+b", "rb"] = "r+b" if os.access(path, os.W_OK) else "rb"
        with suppress(FileNotFoundError), open(path, mode, 0, opener=never_follow) as file:
            with sole_use(file) as alone:
                if alone:
                    continue
            if file.writable() and not lock_out_others(file):
                found[path] = True
            elif alone is False:
                found[path] = header(file).startswith(MAGIC)
    return found
