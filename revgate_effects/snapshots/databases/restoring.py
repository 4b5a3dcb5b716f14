"""Writing a saved database over the live one, so that open connections see it."""

from __future__ import annotations

import os
import shutil
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from tempfile import TemporaryDirectory
from typing import BinaryIO

from revgate_effects.files.locks import still_locked
from revgate_effects.snapshots.databases import copying, users
from revgate_effects.snapshots.databases.copying import connect

_INCREMENTAL_VACUUM_OFFSET = 64


def restore(
    path: str, saved: str, scratch: str, timeout: float, exact: bool, keep: Callable[[str], None]
) -> None:
    """Give the database at ``path`` the contents of the file ``saved``.

    ``keep`` is called once, with a copy of the live state. From then until the end no other
    connection can commit, so every commit is either in that copy or on top of the restored state.

    The journal mode stays as it is, unless ``exact`` is set and nobody has the database open.
    """
    with (
        TemporaryDirectory(dir=scratch) as folder,
        # It is closed last, since closing it releases SQLite's locks.
        open(path, "r+b", 0, opener=_creating) as file,
    ):
        source = shutil.copyfile(saved, f"{folder}/source")

        def keep_live() -> bool:
            """Keep the live state, and say whether that includes what the logs hold."""
            copy = f"{folder}/live"
            copying.copy_files(file, path, copy)
            whole = copying.apply_logs(copy)
            if not whole:
                copying.copy_files(file, path, copy)
            keep(copy)
            return whole

        is_sound = not os.path.getsize(source) or copying.apply_logs(source)
        if is_sound and _can_connect(file, path, timeout):
            _replace(file, path, source, timeout, keep_live)
            _match_header(file, path, saved, exact)
        else:
            _overwrite(file, path, saved, keep_live)


def _creating(path: str, flags: int) -> int:
    return copying.never_follow(path, flags | os.O_CREAT)


def _can_connect(file: BinaryIO, path: str, timeout: float) -> bool:
    if not copying.header(file):  # SQLite would delete the logs of an empty file.
        return not copying.has_sidecars(path)
    if not copying.can_open(file, path):
        return False
    if os.fstat(file.fileno()).st_nlink > 1 and not os.path.exists(path + "-wal"):
        with users.sole_use(file) as alone:
            if alone is False and copying.is_wal(file):  # Its WAL lies beside another name.
                return False
    try:
        with _naming(path), connect(path, timeout=timeout) as live:
            live.execute("SELECT count(*) FROM sqlite_master").fetchall()
    except sqlite3.Error as error:
        if not copying.is_damaged(error):
            raise
        return False
    return True


@contextmanager
def _naming(path: str) -> Iterator[None]:
    """Report a lock that was not given up in time as a ``TimeoutError`` that names the database."""
    try:
        yield
    except sqlite3.Error as error:
        if copying.is_busy(error):
            raise still_locked(path, "another connection") from None
        raise


def _replace(
    file: BinaryIO, path: str, source: str, timeout: float, keep: Callable[[], object]
) -> None:
    """Copy ``source`` in with SQLite's backup, in one transaction. The journal mode stays."""
    if copying.header(file) and os.path.getsize(source):
        _patch(source, copying.JOURNAL_MODE_OFFSET, b"\1\1")
    with _naming(path), ExitStack() as cleanup:
        with connect(source) as saved:
            page_size = _pragma(saved, "page_size")
        with connect(path, timeout=timeout) as live:
            is_wal = _pragma(live, "journal_mode") == "wal"
            # A database in WAL mode cannot change its page size.
            if is_wal and (live_size := _pragma(live, "page_size")) != page_size:
                if _leave_wal(live):
                    is_wal = False
                    cleanup.callback(_return_to_wal, path, timeout)
                else:
                    source = _with_page_size(source, int(live_size), path)
        if is_wal:
            _pad(source)
        with connect(source) as saved, connect(path, timeout=timeout) as live:
            waiting = [keep]
            if not is_wal:
                # The mode comes second. It would keep a read lock while we wait for a writer.
                live.executescript("BEGIN EXCLUSIVE; PRAGMA locking_mode = EXCLUSIVE; COMMIT")
                waiting.pop()()

            def progress(status: int, remaining: int, total: int) -> None:
                if status in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
                    # It has waited for the timeout, and Python would go on for ever.
                    raise still_locked(path, "another connection")
                if waiting and status == sqlite3.SQLITE_OK:
                    waiting.pop()()

            # In WAL mode the backup's first page is the only way to take the write lock for it.
            saved.backup(live, pages=1 if waiting else -1, progress=progress)


def _pad(source: str) -> None:
    """Add a free page to a database that has only one page.

    Otherwise its backup would end in one step, before the live state could be saved.
    """
    with connect(source) as saved:
        if int(_pragma(saved, "page_count")) > 1:
            return
        vacuums_itself = _pragma(saved, "auto_vacuum") == 1
        if vacuums_itself:
            saved.execute("PRAGMA auto_vacuum = INCREMENTAL")
        saved.executescript("CREATE TABLE revgate_pad (a); DROP TABLE revgate_pad")
    if vacuums_itself:  # The pragma would give the free page back at once.
        _patch(source, _INCREMENTAL_VACUUM_OFFSET, bytes(4))


def _leave_wal(live: sqlite3.Connection) -> bool:
    with suppress(sqlite3.OperationalError):  # That needs every other connection to be closed.
        return _pragma(live, "journal_mode = DELETE") == "delete"
    return False


def _return_to_wal(path: str, timeout: float) -> None:
    with connect(path, timeout=timeout) as live:
        _pragma(live, "journal_mode = WAL")


def _with_page_size(source: str, page_size: int, path: str) -> str:
    try:
        with connect(source, "rwc") as saved:
            saved.execute(f"PRAGMA page_size = {page_size}")
            saved.execute("VACUUM INTO ?", [f"{source}-resized"])  # Unlike VACUUM, it keeps rowids.
    except sqlite3.OperationalError as error:
        raise OSError(
            f"{path} has another page size than its snapshot, which cannot be converted "
            f"({error}): close its connections and restore again"
        ) from None
    return f"{source}-resized"


def _match_header(file: BinaryIO, path: str, saved: str, exact: bool) -> None:
    """Make the file equal the saved one byte for byte, so that git, say, sees no change.

    The backup advanced the header's counters, by which connections notice a change. They can go
    back only if no connection is open.
    """
    with users.sole_use(file) as alone, open(saved, "rb") as wanted:
        if (
            alone
            and not copying.logs(path)
            and copying.same_bytes(file, wanted, copying.HEADER_BYTES)
            and (exact or copying.is_wal(file) == copying.is_wal(wanted))
        ):
            file.seek(0)
            file.write(copying.header(wanted))


def _overwrite(file: BinaryIO, path: str, saved: str, keep: Callable[[], bool]) -> None:
    """Write the saved bytes over the file, for when SQLite cannot read one of the two."""
    if not users.lock_out_others(file):
        raise OSError(
            f"{path} is open, and SQLite cannot restore it (it or its snapshot is damaged or "
            "encrypted, or it is open by another name): close its connections and restore again"
        )
    unsaved = () if keep() else copying.logs(path)
    for suffix in copying.SIDECARS:
        if suffix in unsaved:  # Left where it is, it would be applied to the restored database.
            os.rename(path + suffix, f"{path}{suffix}.kept-{os.urandom(3).hex()}")
        elif os.path.lexists(path + suffix):
            os.unlink(path + suffix)
    file.seek(0)
    with open(saved, "rb") as wanted:
        shutil.copyfileobj(wanted, file)
    file.truncate()
    os.fsync(file.fileno())


def _pragma(connection: sqlite3.Connection, text: str) -> int | str:
    value: int | str = connection.execute(f"PRAGMA {text}").fetchall()[0][0]
    return value


def _patch(path: str, offset: int, data: bytes) -> None:
    with open(path, "r+b") as file:
        file.seek(offset)
        file.write(data)
