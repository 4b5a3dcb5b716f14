"""Searches a folder for content that a command removed from one place, but that survives.

Each kind of place is read only when it is needed, and only up to a budget. Content in a place that
was not searched counts as lost, so a large folder errs toward reporting a loss.
"""

from __future__ import annotations

import hashlib
import posixpath
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property
from itertools import chain, islice
from typing import BinaryIO, TypeVar

from revgate_effects.loss import archives, text
from revgate_effects.loss.database import Database, Row
from revgate_effects.loss.git import Repository
from revgate_effects.loss.tree import Tree
from revgate_effects.snapshots.databases.copying import MAGIC

_CHANGED_BYTES = 2**27
_UNCHANGED_BYTES = 2**23
_MOST_SEARCHES = 100
_MOST_COMPARED = 300
_LEAST_OVERLAP = 20
"""How many characters two files must share for it to be more than chance."""
_LEAST_VALUES = 40

Record = tuple[str, ...]
Key = TypeVar("Key")


def is_copy(found: Sequence[Row], sought: int, *, is_new: bool) -> bool:
    """Say whether a table or file in which some lost rows were ``found`` is really a copy of them.

    A few short rows can be in an unrelated table by chance, unless the command put them there.
    """
    if is_new or not found:
        return bool(found)
    size = sum(len(str(value)) for row in found[:_LEAST_VALUES] for value in row)
    return 2 * len(found) > sought and size >= _LEAST_VALUES


class Survivors:
    """The tree ``after`` a command, together with the trees that are ``kept`` elsewhere.

    Attributes:
        keepers: The hashes of the files that were found to hold what would otherwise be lost.
    """

    def __init__(
        self,
        before: Tree,
        after: Tree,
        changed: Iterable[str],
        kept: Sequence[Tree],
        cleanup: ExitStack,
    ) -> None:
        self._before, self._cleanup = before, cleanup
        self.tree = _joined(after, kept) if kept else after
        self.keepers: set[str] = set()
        self._digests = {file.digest for file in self.tree.files.values()}
        internal = self.tree.git_folders
        self._changed = [p for p in changed if p in after.files and not p.startswith(internal)]
        self._databases: dict[str, Database] = {}
        self._old_databases: dict[str, Database] = {}
        self._lines: dict[str, set[str]] = {}
        self._searches = 0

    def rely_on(self, path: str) -> None:
        """Note that a file holds content which would otherwise be lost."""
        self.keepers.add(self.tree.files[path].digest)

    def _may_search(self) -> bool:
        """Count a search that reads other files, and say whether it is within the limit."""
        self._searches += 1
        return self._searches <= _MOST_SEARCHES

    @cached_property
    def _unchanged(self) -> list[str]:
        changed, internal = set(self._changed), self.tree.git_folders
        return [p for p in self.tree.files if p not in changed and not p.startswith(internal)]

    def _named(self, suffixes: tuple[str, ...]) -> Iterator[str]:
        suffixes += tuple(map(str.upper, suffixes))
        named = [p for p in (*self._changed, *self._unchanged) if p.endswith(suffixes)]
        return self.tree.within(_CHANGED_BYTES, named)

    @cached_property
    def repositories(self) -> list[Repository]:
        return [self.tree.repository(each, self._cleanup) for each in self.tree.git_folders]

    def has_copy(self, digest: str) -> bool:
        return digest in self._digests

    def has_file(self, data: bytes) -> bool:
        """Say whether contents are in a file, in git, in an archive, or joined to others."""
        digest = hashlib.sha256(data).hexdigest()
        # Git may have been set to store line ends as LF.
        forms = {data, data.replace(b"\r\n", b"\n")} if b"\0" not in data else {data}
        if self.has_copy(digest) or any(r.holds(f) for r in self.repositories for f in forms):
            return True
        if digest in self._archived:
            self.rely_on(self._archived[digest])
            return True
        return False

    def has_unpacked(self, archive: bytes) -> bool:
        members = archives.member_digests(archive)
        if not members or not all(self.has_copy(m) or m in self._archived for m in members):
            return False
        self.keepers |= members
        for member in members & self._archived.keys():
            self.rely_on(self._archived[member])
        return True

    @cached_property
    def _archived(self) -> dict[str, str]:
        return {
            digest: path
            for path in self._named(archives.SUFFIXES)
            for digest in archives.member_digests(self.tree.read(path)) or ()
        }

    def has_bytes(self, data: bytes) -> bool:
        """Say whether the changed files have these bytes, as after ``cat`` or ``split``."""
        found = len(data) >= _LEAST_OVERLAP and self._may_search() and data in self._written_bytes
        for path in self._changed if found else ():
            self.rely_on(path)
        return found

    @cached_property
    def _written_bytes(self) -> bytes:
        return b"".join(map(self.tree.read, self.tree.within(_CHANGED_BYTES, self._changed)))

    def lines(self, path: str) -> set[str]:
        if path not in self._lines:
            data = self.tree.read(path) if path in self.tree.files else b""
            self._lines[path] = set(text.lines_of(data))
        return self._lines[path]

    def missing_here(self, path: str, lines: Iterable[str]) -> set[str]:
        """Return the lines that are neither in the file at ``path`` nor in git's versions of it."""
        missing = set(lines) - self.lines(path)
        for repository in self.repositories if missing else ():
            for version in repository.versions(path):
                missing.difference_update(text.lines_of(version))
        return missing

    def missing_lines(self, path: str, lines: list[str]) -> set[str]:
        """Return the lines of the file that was at ``path`` that are now nowhere."""
        missing = self.missing_here(path, lines)
        for line in missing & self._gained.keys() if missing else ():
            self.rely_on(self._gained[line])
            missing.remove(line)
        if not missing or not self._may_search():
            return missing
        # Unrelated files share lines such as "import os", so another counts only if one of the
        # two is largely a copy of the other.
        own = set(lines)
        for other in self._likely_copies(path):
            shared = own & (theirs := self.lines(other))
            is_alike = 2 * len(shared) >= min(len(own), len(theirs))
            if is_alike and sum(map(len, shared)) >= _LEAST_OVERLAP and shared & missing:
                self.rely_on(other)
                missing -= shared
        if missing and path.lower().endswith(text.RECORD_SUFFIXES):
            records = {line: text.record_of_line(line) for line in missing}
            missing = set(self._not_among(records, self._rows_as_records))
        return missing

    def not_exported(self, rows: list[Row]) -> list[Row]:
        """Return the rows that no CSV file or dump holds."""
        if not self._lines_as_records:
            return rows
        records = dict(enumerate(map(text.record_of_row, rows)))
        return [rows[number] for number in self._not_among(records, self._lines_as_records)]

    def _not_among(self, records: dict[Key, Record], places: dict[str, set[Record]]) -> list[Key]:
        for path, held in places.items():
            found = [record for record in records.values() if record and record in held]
            if is_copy(found, len(records), is_new=path in self._changed):
                self.rely_on(path)
                records = {key: record for key, record in records.items() if record not in held}
        return list(records)

    @cached_property
    def _gained(self) -> dict[str, str]:
        """The lines that the command added, each with a file that it added them to."""
        gained: dict[str, str] = {}
        for path in self.tree.within(_CHANGED_BYTES, self._changed):
            old = text.lines_of(self._before.read(path)) if path in self._before.files else ()
            gained |= dict.fromkeys(self.lines(path).difference(old), path)
        return gained

    def _likely_copies(self, path: str) -> Iterator[str]:
        stem, suffix = posixpath.splitext(posixpath.basename(path))
        others, folder = [*self._changed, *self._unchanged], posixpath.dirname(path)
        by_name = [other for other in others if stem in other]
        nearby = (other for other in others if other.startswith(folder))
        by_kind = (other for other in chain(nearby, others) if other.endswith(suffix))
        likely = islice(
            dict.fromkeys([*by_name, *islice(by_kind, 2 * _MOST_COMPARED)]), _MOST_COMPARED
        )
        return self.tree.within(_UNCHANGED_BYTES, likely)

    def database(self, path: str) -> Database:
        if path not in self._databases:
            data = self.tree.read(path) if path in self.tree.files else b""
            self._databases[path] = Database(data, self._cleanup)
        return self._databases[path]

    def has_grown(self, path: str, table: str) -> bool:
        """Say whether the command added rows to a table."""
        if path not in self._changed:
            return False
        if path not in self._before.files:
            return True
        if path not in self._old_databases:
            self._old_databases[path] = Database(self._before.read(path), self._cleanup)
        return self.database(path).count(table) > self._old_databases[path].count(table)

    @cached_property
    def database_paths(self) -> list[str]:
        # A database is a whole number of pages, which spares opening most other files.
        paths = (*self._changed, *self._unchanged)
        sized = (p for p in paths if (size := self.tree.files[p].size) and not size % 512)
        found = (path for path in sized if self.tree.starts_with(path, MAGIC))
        return list(self.tree.within(2 * _CHANGED_BYTES, found))

    @cached_property
    def _rows_as_records(self) -> dict[str, set[Record]]:
        found: dict[str, set[Record]] = {}
        for path in self.tree.within(_UNCHANGED_BYTES, self.database_paths):
            database, found[path] = self.database(path), set()
            for name, table in database.tables.items():
                found[path].update(map(text.record_of_row, (table.columns, *database.rows(name))))
        return found

    @cached_property
    def _lines_as_records(self) -> dict[str, set[Record]]:
        paths = self.tree.within(_UNCHANGED_BYTES, self._named(text.RECORD_SUFFIXES))
        return {path: set(map(text.record_of_line, self.lines(path))) for path in paths}


def _joined(after: Tree, kept: Sequence[Tree]) -> Tree:
    """Return ``after`` with each ``kept`` tree added as a folder, under a name no file can have."""
    files = dict(after.files)
    for number, tree in enumerate(kept):
        files |= {f"\0{number}/{path}": file for path, file in tree.files.items()}

    def open_file(path: str) -> BinaryIO:
        if not path.startswith("\0"):
            return after.open(path)
        number, _, own = path[1:].partition("/")
        return kept[int(number)].open(own)

    return Tree(files, open_file, after.root)
