"""A checkpoint for a SQLite database."""

from __future__ import annotations

import hashlib
import os
import shutil
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from revgate_effects.checkpoints.store import Store

_BUSY = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED)
_DAMAGED = (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT)


class SQLiteCheckpoint:
    """Saves what is committed, through SQLite's backup, while other connections stay open.

    Args:
        path: The database's file.
        store: Where snapshots are kept. By default the user's state folder.
        keep: How many snapshots survive pruning.
        timeout: For how many seconds to wait for another connection's lock.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        store: str | os.PathLike[str] | None = None,
        *,
        keep: int = 20,
        timeout: float = 10.0,
    ) -> None:
        self.path, self._timeout = Path(path).resolve(), timeout
        self._store = Store(self.path, store, keep, "sqlite")
        if not self.path.is_file() and not self.snapshots():
            raise ValueError(f"{path} is not a database file")

    def snapshots(self) -> list[str]:
        """Return the snapshots' names, oldest first."""
        return self._store.names()

    def snapshot(self, target: Any = None) -> str:
        """Save the whole database."""
        with self._store.locked(), self._connect() as live:
            name = self._save(live)
            self._store.prune()
            return name

    def restore(self, snapshot: str) -> str:
        """Go back in one transaction, and return the name of a snapshot of what that replaced."""
        with self._store.locked():
            copy = self._store.folder / "restoring"
            shutil.copyfile(self._store.verify(self._store.read(snapshot).content), copy)
            with closing(sqlite3.connect(copy)) as saved:
                # A backup of one page would be over before the live state could be kept.
                saved.executescript("CREATE TABLE revgate_pad (a); DROP TABLE revgate_pad")
                try:
                    self._replace(saved, snapshot)
                except sqlite3.DatabaseError as error:
                    if error.sqlite_errorcode & 0xFF not in _DAMAGED:
                        raise
                    with self.path.open("r+b") as wreck:
                        self._store.commit(self._store.add(wreck), replaced_by=snapshot)
                        wreck.truncate(0)
                    self._replace(saved, snapshot)
            copy.unlink()
            return self._store.finish_restore(snapshot)

    def fingerprint(self, target: Any = None) -> str:
        """Return a hash of the table that the target names, or else of every table."""
        hashed = hashlib.sha256()
        with self._connect() as live:
            live.text_factory = bytes
            live.execute("BEGIN")
            listed = "SELECT tbl_name, type, rootpage, sql FROM sqlite_master ORDER BY name"
            schema = live.execute(listed).fetchall()
            named = [row for row in schema if row[0].decode() == target]
            is_table = any(kind == b"table" and page for _, kind, page, _ in named)
            for table, kind, page, sql in named if is_table else schema:
                hashed.update(repr(sql).encode())
                quoted = table.decode().replace('"', '""')
                for row in (
                    live.execute(f'SELECT * FROM "{quoted}"') if kind == b"table" and page else ()
                ):
                    hashed.update(repr(row).encode())
        return hashed.hexdigest()

    @contextmanager
    def _connect(self, mode: str = "rw") -> Iterator[sqlite3.Connection]:
        uri = f"{self.path.as_uri()}?mode={mode}"
        with closing(sqlite3.connect(uri, self._timeout, isolation_level=None, uri=True)) as live:
            yield live

    def _save(self, live: sqlite3.Connection, replaced_by: str | None = None) -> str:
        draft = self._store.draft
        draft.unlink(missing_ok=True)
        with closing(sqlite3.connect(draft)) as copy:
            _copy(live, copy)
        with draft.open("rb") as file:
            content = self._store.add(file)
        draft.unlink()
        return self._store.commit(content, replaced_by)

    def _replace(self, saved: sqlite3.Connection, snapshot: str) -> None:
        """Keep the live state and overwrite it under one lock, so that no commit falls between."""

        def keep() -> None:
            with self._connect() as reader:
                self._save(reader, snapshot)

        with self._connect("rwc") as live:
            if live.execute("PRAGMA journal_mode").fetchone()[0] == "wal":
                _copy(saved, live, once_locked=keep)
            else:
                live.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT")
                self._save(live, snapshot)
                _copy(saved, live)


def _copy(
    source: sqlite3.Connection,
    destination: sqlite3.Connection,
    once_locked: Callable[[], None] | None = None,
) -> None:
    waiting = [once_locked] if once_locked else []

    def progress(status: int, remaining: int, total: int) -> None:
        if status in _BUSY:  # It has waited for the timeout, and Python would go on for ever.
            raise TimeoutError("the database is locked by another connection")
        if waiting:
            waiting.pop()()

    source.backup(destination, pages=1 if once_locked else -1, progress=progress)
