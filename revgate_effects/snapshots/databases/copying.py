"""Copying a database's committed state into one file, while others may be writing to it.

The database and its log are copied byte for byte, and SQLite then applies the log to the copy, as
it would after a crash. The original is never written to, so a hot journal stays where it is.
"""

from __future__ import annotations

import os
import shutil
import sqlite3
import stat
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Literal

from revgate_effects.files.locks import still_locked

MAGIC = b"SQLite format 3\0"
HEADER_BYTES = 100
JOURNAL_MODE_OFFSET = 18
"""Two bytes of the header, which are 2 and 2 in WAL mode, and otherwise 1 and 1."""
LOGS = ("-wal", "-journal")
SIDECARS = (*LOGS, "-shm")

_JOURNAL_MAGIC = bytes.fromhex("d9d505f920a163d7")
_WAL_MAGIC = bytes.fromhex("377f06")
_WAL_HEADER_BYTES = 32
_NEVER_FOLLOW = sum(getattr(os, flag, 0) for flag in ("O_NOFOLLOW", "O_NONBLOCK"))


def never_follow(path: str, flags: int) -> int:
    """Open a file without following a link or waiting on a pipe. This is an ``opener``."""
    return os.open(path, flags | _NEVER_FOLLOW, 0o666)


def connect(path: str, mode: str = "rw", timeout: float = 0) -> closing[sqlite3.Connection]:
    uri = f"{Path(path).as_uri()}?mode={mode}"
    return closing(sqlite3.connect(uri, timeout, isolation_level=None, uri=True))


def header(file: BinaryIO) -> bytes:
    file.seek(0)
    return file.read(HEADER_BYTES)


def is_wal(file: BinaryIO) -> bool:
    return header(file)[JOURNAL_MODE_OFFSET:].startswith(b"\2")


def is_busy(error: sqlite3.Error) -> bool:
    return error.sqlite_errorcode & 0xFF in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED)


def is_damaged(error: sqlite3.Error) -> bool:
    return error.sqlite_errorcode & 0xFF in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT)


def with_sidecars(paths: list[str]) -> Iterator[str]:
    return (path + suffix for path in paths for suffix in ("", *SIDECARS))


def has_sidecars(path: str) -> bool:
    return any(os.path.lexists(path + suffix) for suffix in SIDECARS)


def logs(path: str) -> dict[str, os.stat_result]:
    """Return the status of each log that is beside a database and is not empty, by its suffix."""
    found = {}
    for suffix in LOGS:
        with suppress(OSError):
            status = os.lstat(path + suffix)
            if stat.S_ISREG(status.st_mode) and status.st_size:
                found[suffix] = status
    return found


def can_open(file: BinaryIO, path: str) -> bool:
    """Say whether SQLite can be given this file without harm to it or to another.

    It would delete a log that it does not understand, and it would read and delete whatever file
    a journal names at its end as the super-journal.
    """
    if not header(file).startswith(MAGIC):
        return False
    for suffix in SIDECARS:
        with suppress(OSError):
            if not stat.S_ISREG(os.lstat(path + suffix).st_mode):
                return False
    wal = _part(path + "-wal", len(_WAL_MAGIC))
    start, end = (_part(path + "-journal", sign * len(_JOURNAL_MAGIC)) for sign in (1, -1))
    is_journal = start == _JOURNAL_MAGIC or not any(start)
    return wal in (b"", _WAL_MAGIC) and is_journal and end != _JOURNAL_MAGIC


def copy_committed(file: BinaryIO, path: str, copy: str, timeout: float) -> None:
    """Copy an open database and its logs as they were at one moment. ``file`` is unbuffered."""
    deadline = time.monotonic() + timeout
    while not _try_to_copy(file, path, copy, min(timeout, 1)):
        if time.monotonic() > deadline:
            raise still_locked(path, "another connection, or never stops changing")
        time.sleep(0.005)


def copy_files(file: BinaryIO, path: str, copy: str, suffixes: tuple[str, ...] = LOGS) -> None:
    """Copy a database and then its logs. The caller sees to it that they belong together."""
    file.seek(0)
    with open(copy, "wb") as target:
        shutil.copyfileobj(file, target)
    for suffix in LOGS:
        Path(copy + suffix).unlink(missing_ok=True)
    for suffix in logs(path).keys() & suffixes:
        with (
            suppress(FileNotFoundError),
            open(path + suffix, "rb", opener=never_follow) as log,
            open(copy + suffix, "wb") as target,
        ):
            shutil.copyfileobj(log, target)


def apply_logs(copy: str) -> bool:
    """Turn a private copy and its logs into one file. Return false if it is no sound database.

    After that answer the files may no longer be as they were.
    """
    with open(copy, "rb") as file:
        if not can_open(file, copy):
            return False
    try:
        with connect(copy) as connection:
            connection.execute("SELECT count(*) FROM sqlite_master").fetchall()
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
    except sqlite3.Error as error:
        if is_damaged(error) or error.sqlite_errorcode == sqlite3.SQLITE_ERROR:
            return False
        raise
    except UnicodeDecodeError:  # SQLite's complaint quoted a damaged name.
        return False
    return True


def same_bytes(one: BinaryIO, other: BinaryIO, start: int = 0) -> bool:
    one.seek(start)
    other.seek(start)
    while block := one.read(1 << 20):
        if block != other.read(len(block)):
            return False
    return not other.read(1)


def _try_to_copy(file: BinaryIO, path: str, copy: str, timeout: float) -> bool:
    with _read_lock(file, path, timeout) as lock:
        if lock == "held":
            # A journal now belongs to a writer that has not touched the database yet. A WAL only
            # grows, unless it is started afresh, which changes its header.
            copy_files(file, path, copy, ("-wal",))
            started = [_part(each + "-wal", _WAL_HEADER_BYTES) for each in (copy, path)]
            return started[0] == started[1]
    if lock == "busy" and not any(os.path.exists(path + suffix) for suffix in LOGS):
        return False  # The writer's journal may be in its memory, where we cannot apply it.
    before = _times(file, path)
    copy_files(file, path, copy)
    try:
        # Times tick coarsely, so the bytes are compared too.
        with open(copy, "rb") as copied:
            same = same_bytes(file, copied)
        for suffix in logs(path):
            with (
                open(path + suffix, "rb", opener=never_follow) as log,
                open(copy + suffix, "rb") as copied,
            ):
                same = same and same_bytes(log, copied)
    except FileNotFoundError:
        return False
    return same and _times(file, path) == before


@contextmanager
def _read_lock(
    file: BinaryIO, path: str, timeout: float
) -> Iterator[Literal["held", "busy", "none"]]:
    # Opening a database in WAL mode that nobody has open would leave new files beside it.
    idle = is_wal(file) and not all(os.path.exists(path + suffix) for suffix in ("-wal", "-shm"))
    if idle or not can_open(file, path) or not os.access(path, os.R_OK):
        yield "none"
        return
    with connect(path, "ro", timeout) as connection:
        lock: Literal["held", "busy", "none"] = "held"
        try:
            connection.execute("BEGIN")
            connection.execute("PRAGMA schema_version").fetchall()
        except sqlite3.Error as error:  # A hot journal, too, stops a connection that cannot write.
            lock = "busy" if is_busy(error) else "none"
        yield lock


def _times(file: BinaryIO, path: str) -> dict[str, tuple[int, int]]:
    found = {"": os.fstat(file.fileno()), **logs(path)}
    return {suffix: (status.st_size, status.st_ctime_ns) for suffix, status in found.items()}


def _part(path: str, length: int) -> bytes:
    """Return a file's first bytes, or its last for a negative length. A missing file has none."""
    try:
        with open(path, "rb", opener=never_follow) as file:
            # Seeking before the start raises. So a journal that was still empty has no last bytes,
            # and the header that its writer adds a moment later is not taken for them.
            file.seek(min(length, 0), os.SEEK_END if length < 0 else os.SEEK_SET)
            return file.read(abs(length))
    except OSError:
        return b""
