"""A checkpoint for a SQLite database."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from revgate_effects.checkpoints.named import NamedSnapshots
from revgate_effects.snapshots import helper
from revgate_effects.snapshots.databases import copying, tables
from revgate_effects.snapshots.reading import read_files
from revgate_effects.snapshots.restoring import restore_database
from revgate_effects.snapshots.store import Store


class SQLiteCheckpoint:
    """Saves and restores a SQLite database, while other connections stay open. A target is a table.

    A snapshot holds all that is committed, including the write-ahead log, and changes neither file.
    Attached databases are left out. Your own functions, collations and virtual tables are no
    obstacle. Closing a file releases a process's POSIX locks on it, so if your process has the
    database open, or has several threads, a short-lived helper process opens it instead.

    A restore keeps the live journal mode. It restores the page size unless a connection is open in
    WAL mode, and may then ask you to close the connections if an index needs your own function or
    collation. A damaged or encrypted database is restored by its bytes, which is refused while a
    connection holds a lock. If it has a log, a snapshot is refused, and a restore renames the log
    to ``NAME-wal.kept-...``.

    Args:
        path: The database's file.
        store: Where snapshots are kept. By default the user's state folder.
        keep: How many of the newest snapshots are kept, and as many again of those that restores
            made.
        timeout: For how many seconds to wait for another connection's lock.
    """

    targets_ignore_case = True
    """Tells a guard that ``USERS`` and ``users`` are one target, as they are one table."""

    def __init__(
        self,
        path: str | os.PathLike[str],
        store: str | os.PathLike[str] | None = None,
        *,
        keep: int = 20,
        timeout: float = 10.0,
    ) -> None:
        self.path, self._timeout = Path(path).resolve(), timeout
        self._store = Store(Store.place(self.path, store))
        self._named = NamedSnapshots(self._store, keep, "sqlite")
        if not self.path.is_file() and not self.snapshots():
            raise ValueError(f"{path} is not a database file")

    def snapshots(self) -> list[str]:
        """Return the snapshots' names, oldest first."""
        return self._named.names()

    def snapshot(self, target: Any = None) -> str:
        """Save the whole database, and return the snapshot's name."""
        path = str(self.path)
        with self._store.locked():
            contents = read_files(
                {path: self.path.stat().st_ino}, [path], self._store, self._timeout
            ).get(path)
            if contents is None:
                raise FileNotFoundError(f"{path} is no longer there")
            if isinstance(contents, PermissionError):
                raise contents
            if contents.logs:
                raise ValueError(
                    f"{path} has a log that SQLite cannot apply, as when a database is damaged or "
                    "encrypted: a DirectoryCheckpoint can save both files"
                )
            name = self._named.commit(contents.digest)
            self._named.prune()
            return name

    def restore(self, snapshot: str) -> str:
        """Go back to a snapshot in one transaction. Return a snapshot of what this replaced.

        That state is saved under the same lock, so no commit can fall between the two.
        """
        with self._store.locked():
            content = self._named.read(snapshot).content
            self.path.parent.mkdir(parents=True, exist_ok=True)

            def keep(copy: str) -> None:
                self._save(copy, snapshot)

            restore_database(str(self.path), content, self._store, self._timeout, keep)
            # An interrupted attempt may have finished its transaction. The attempts after it then
            # saved only the restored state, so return the last one that saved something else.
            attempts = self._named.finish_restore(snapshot)
            others = (name for name in reversed(attempts) if not self._has_pages_of(name, content))
            return next(others, attempts[0])

    def fingerprint(self, target: Any = None) -> str:
        """Return a hash of the target table, or of all tables. It reads every row each time."""
        # The helper process could not unpickle a subclass of str, such as an enum's member.
        path, table = str(self.path), str.__str__(target) if isinstance(target, str) else None
        opened = helper.inodes(copying.with_sidecars([path]))
        return helper.run(opened, tables.fingerprint, path, table, self._timeout)

    def _save(self, copy: str, replaced_by: str) -> str:
        with open(copy, "rb") as file:
            return self._named.commit(self._store.add(file), replaced_by)

    def _has_pages_of(self, snapshot: str, content: str) -> bool:
        saved = self._store.object(self._named.read(snapshot).content)
        with saved.open("rb") as one, self._store.object(content).open("rb") as other:
            return copying.same_bytes(one, other, copying.HEADER_BYTES)
