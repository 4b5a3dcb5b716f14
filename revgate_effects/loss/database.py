"""A database in a snapshot, opened in memory."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from typing import Any

from revgate_effects.snapshots.databases import copying, tables

Row = tuple[Any, ...]

_SEARCH_INDEX = ("data", "idx", "docsize", "config", "segments", "segdir", "stat", "node", "parent")


class Database:
    """The tables that hold the owner's rows. A file that SQLite cannot read has none."""

    def __init__(self, data: bytes, cleanup: ExitStack) -> None:
        self.tables: dict[str, tables.Table] = {}
        self.is_readable = False
        if not data.startswith(copying.MAGIC):
            return
        image, mode = bytearray(data), copying.JOURNAL_MODE_OFFSET
        image[mode : mode + 2] = b"\1\1"  # A database in memory cannot be in WAL mode.
        self._connection = cleanup.enter_context(closing(sqlite3.connect(":memory:")))
        with suppress(sqlite3.Error, UnicodeError):
            self._connection.deserialize(image)
            found = tables.tables(self._connection)
            listed = "SELECT name FROM sqlite_master WHERE type = 'table' AND NOT rootpage"
            indexes = {
                f"{virtual}_{suffix}"
                for (virtual,) in self._connection.execute(listed)
                for suffix in _SEARCH_INDEX
            }
            self.tables = {
                name: table
                for name, table in found.items()
                if name not in indexes and not name.startswith("sqlite_")
            }
            self.is_readable = True

    def rows(self, table: str, columns: Sequence[str] | None = None) -> Iterator[Row]:
        """Yield a table's rows, up to the first that is damaged."""
        with suppress(sqlite3.Error, UnicodeError):
            found = self.tables[table]
            yield from tables.rows(self._connection, found, columns or found.columns)

    def count(self, table: str) -> int:
        return sum(1 for _ in self.rows(table)) if table in self.tables else 0
