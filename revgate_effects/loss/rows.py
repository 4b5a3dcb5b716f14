"""The rows that a database has lost."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from revgate_effects.loss.database import Database, Row
from revgate_effects.loss.report import Finding, counted, shown
from revgate_effects.loss.survivors import Survivors, is_copy
from revgate_effects.snapshots.databases.tables import Table

_MOST_PATTERNS = 16


def lost_rows(path: str, old: Database, modified: float, survivors: Survivors) -> Iterator[Finding]:
    """Yield a finding for each table of ``old`` with rows that are now in no table or export."""
    new = survivors.database(path)
    for name, table in old.tables.items():
        missing = _not_in_same_table(old, new, table)
        if missing:
            missing = _not_in_other_tables(path, table, missing, survivors)
        if missing:
            missing = survivors.not_exported(missing)
        if not missing:
            continue
        total = old.count(name)
        rows = counted(len(missing), "row", total)
        if name not in new.tables:
            how = "dropped with the table" if new.tables else "gone"
            how = how if path in survivors.tree.files else "deleted with the file"
        elif None in (columns := _new_names(table, new.tables[name])):
            dropped = (old for old, now in zip(table.columns, columns, strict=True) if not now)
            how = f"changed by dropping {shown(', '.join(dropped))}"
        else:
            deleted = _count_deleted(table, missing, new, total)
            how = "deleted" if deleted else "overwritten"
            if 0 < deleted < len(missing):
                rows = counted(deleted, "row", total)
                how = f"deleted, and {len(missing) - deleted:,} overwritten"
        size = sum(len(repr(row)) for row in missing)
        what = f"{rows} of table {shown(name)} {how}"
        yield Finding(path, "rows", len(missing), what, size, modified)


def _count_deleted(table: Table, missing: list[Row], new: Database, total: int) -> int:
    """Return how many of the missing rows are gone altogether, rather than changed."""
    key = table.primary_key
    if not key or not set(key) <= set(new.tables[table.name].columns):
        return min(len(missing), max(0, total - new.count(table.name)))
    present, places = set(map(_key, new.rows(table.name, key))), list(map(table.columns.index, key))
    return sum(_key(row[place] for place in places) not in present for row in missing)


def _key(row: Iterable[object]) -> int:
    """Return a small hash of a row. It hashes the repr, since Python hashes -1 and -2 alike."""
    return hash(repr(tuple(row)))


def _new_names(old: Table, new: Table) -> Sequence[str | None]:
    """Return each old column's new name, or None if it was dropped.

    A column counts as renamed if a new name stands in its position.
    """
    renamed = dict(zip(old.columns, new.columns, strict=False))
    if len(new.columns) < len(old.columns):
        renamed = {}
    renamed = {was: now for was, now in renamed.items() if now not in old.columns}
    return [name if name in new.columns else renamed.get(name) for name in old.columns]


def _not_in_same_table(old: Database, new: Database, table: Table) -> list[Row]:
    """Return the rows whose values the table no longer has. Filling in a NULL loses nothing."""
    if table.name not in new.tables:
        return list(old.rows(table.name))
    names = _new_names(table, new.tables[table.name])

    def without(rows: Iterable[Row], places: Sequence[int]) -> list[Row]:
        columns = [name for place in places if (name := names[place])]
        if len(columns) < len(places):
            return list(rows)
        present = set(map(_key, new.rows(table.name, columns)))
        return [row for row in rows if _key([row[place] for place in places]) not in present]

    by_pattern: dict[tuple[int, ...], list[Row]] = {}
    for row in without(old.rows(table.name), range(len(names))):
        filled = tuple(place for place, value in enumerate(row) if value is not None)
        if filled:
            by_pattern.setdefault(filled, []).append(row)
    missing = []
    for number, (filled, rows) in enumerate(by_pattern.items()):
        has_nulls = len(filled) < len(names) and number < _MOST_PATTERNS
        missing += without(rows, filled) if has_nulls else rows
    return missing


def _not_in_other_tables(
    path: str, table: Table, missing: list[Row], survivors: Survivors
) -> list[Row]:
    for other_path in survivors.database_paths:
        database = survivors.database(other_path)
        for name in database.tables:
            if missing and (other_path, name) != (path, table.name):
                found = _found_in(database, database.tables[name], table, missing)
                is_new = bool(found) and survivors.has_grown(other_path, name)
                if is_copy(found, len(missing), is_new=is_new) or (found and name == table.name):
                    survivors.rely_on(other_path)
                    keys = set(map(_key, found))
                    missing = [row for row in missing if _key(row) not in keys]
    return missing


def _found_in(database: Database, other: Table, table: Table, rows: list[Row]) -> list[Row]:
    """Return those of a table's rows that another table has."""
    # A copy may have other column names, types or ids. Since such a match could be chance, it
    # counts only if it has every row, and is not a larger table of a few repeated values.
    values = [name for name in table.columns if name != table.integer_key]
    for own, theirs in ((table.columns, other.columns), (values, values)):
        if own and len(own) == len(theirs) and set(theirs) <= set(other.columns):
            places = [table.columns.index(name) for name in own]
            wanted = Counter(_key(str(row[place]) for place in places) for row in rows)
            held = Counter(_key(map(str, row)) for row in database.rows(other.name, theirs))
            if wanted == held or (wanted <= held and 2 * len(held) > held.total()):
                return rows
    if not set(table.columns) <= set(other.columns):
        return []
    present = set(map(_key, database.rows(other.name, table.columns)))
    return [row for row in rows if _key(row) in present]
