"""Reading a database's stored rows without the application's functions, collations or modules."""

from __future__ import annotations

import hashlib
import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from revgate_effects.files.locks import still_locked
from revgate_effects.snapshots.databases import copying

_VIRTUAL_COLUMN = 2


class Table(NamedTuple):
    """A table that stores rows itself, unlike a virtual table, which keeps them in such tables."""

    name: str
    columns: tuple[str, ...]
    """The stored columns. A virtual one is computed from them."""
    rowid: str | None
    """A name by which the rowid can be selected."""
    integer_key: str | None
    """The column that is the rowid."""
    primary_key: tuple[str, ...]


def tables(connection: sqlite3.Connection) -> dict[str, Table]:
    """List the tables, and prepare the connection for ``rows``."""
    connection.text_factory = lambda text: text.decode(errors="surrogateescape")
    found = {}
    listed = "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage ORDER BY name"
    for (name,) in connection.execute(listed).fetchall():
        described = connection.execute(f"PRAGMA table_xinfo({_quoted(name)})").fetchall()
        # Only a table WITHOUT ROWID is an index as well. A scan of it needs its collations to
        # exist, but never calls them.
        key = connection.execute(f"PRAGMA index_xinfo({_quoted(name)})").fetchall()
        for collation in {row[4] for row in key}:
            if collation.upper() not in ("BINARY", "NOCASE", "RTRIM"):
                connection.create_collation(collation, lambda left, right: 0)
        taken = {row[1].lower() for row in described}
        rowids = [] if key else [each for each in ("rowid", "_rowid_", "oid") if each not in taken]
        primary = [row for row in described if row[5]]
        is_rowid = not key and [row[2].upper() for row in primary] == ["INTEGER"]
        found[name] = Table(
            name,
            tuple(row[1] for row in described if row[6] != _VIRTUAL_COLUMN),
            rowids[0] if rowids else None,
            primary[0][1] if is_rowid else None,
            tuple(row[1] for row in primary),
        )
    return found


def rows(
    connection: sqlite3.Connection, table: Table, columns: Sequence[str]
) -> Iterator[tuple[Any, ...]]:
    """Return some columns of each row, in the order in which they are stored."""
    selected = ", ".join(map(_quoted, columns))
    return connection.execute(f"SELECT {selected} FROM {_quoted(table.name)} NOT INDEXED")


def fingerprint(path: str, target: str | None, timeout: float) -> str:
    """Return a hash of one table's schema, rows and rowids, or else of the whole database's.

    A file that SQLite cannot read is hashed by its bytes.
    """
    try:
        with open(path, "rb", 0) as file:
            if copying.can_open(file, path) or not copying.header(file):
                try:
                    with copying.connect(path, timeout=timeout) as connection:
                        return _hash_rows(connection, target)
                except sqlite3.Error as error:
                    if copying.is_busy(error):
                        raise still_locked(path, "another connection") from None
            file.seek(0)
            hashed = hashlib.file_digest(file, "sha256")
    except FileNotFoundError:
        hashed = hashlib.sha256(os.fsencode(path))
    for suffix in copying.logs(path):
        with suppress(FileNotFoundError), open(path + suffix, "rb") as log:
            hashed.update(hashlib.file_digest(log, "sha256").digest())
    return hashed.hexdigest()


def _hash_rows(connection: sqlite3.Connection, target: str | None) -> str:
    connection.execute("BEGIN")
    stored = tables(connection)
    listed = "SELECT tbl_name, sql FROM sqlite_master ORDER BY name"
    described = connection.execute(listed).fetchall()
    named = {name: each for name, each in stored.items() if name.lower() == (target or "").lower()}
    if named:
        stored = named
        described = [row for row in described if row[0].lower() in map(str.lower, named)]
    else:
        for setting in ("user_version", "application_id"):
            described += connection.execute(f"PRAGMA {setting}").fetchall()
    hashed = hashlib.sha256(ascii(described).encode())
    for table in stored.values():
        hashed.update(ascii(table.name).encode())
        columns = (table.rowid, *table.columns) if table.rowid else table.columns
        for row in rows(connection, table, columns):
            hashed.update(ascii(row).encode())
    return hashed.hexdigest()


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
