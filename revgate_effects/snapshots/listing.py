"""What a snapshot knows of a folder, and how two of them differ.

A *name* is a path from the root, which is "". The files of a git repository that lies outside the
root, as a linked worktree's does, are named by their absolute paths.
"""

from __future__ import annotations

import os
import stat
from collections.abc import Container
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import msgspec

FETCHABLE, LARGE, NO_ROOM = "fetchable", "large", "no room"
UNREADABLE, TOO_LONG = "unreadable", "too long"
"""The reasons that a listing gives for leaving a path out."""


class Entry(msgspec.Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """A file, folder or link. ``content`` is a file's hash, or where a link points."""

    mode: int
    owner: int = 0
    group: int = 0
    modified: int = 0
    size: int = 0
    changed: int = 0
    inode: int = 0
    content: str = ""
    sample: str = ""
    """For a file that is too large to copy, a hash of its two ends."""

    @classmethod
    def of(cls, status: os.stat_result) -> Entry:
        times = status.st_mtime_ns, status.st_size, status.st_ctime_ns
        return cls(status.st_mode, status.st_uid, status.st_gid, *times, status.st_ino)

    @property
    def kind(self) -> int:
        return stat.S_IFMT(self.mode)

    @property
    def is_file(self) -> bool:
        return stat.S_ISREG(self.mode)

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    @property
    def version(self) -> tuple[int, int, int]:
        """The inode, modification time and size. A move keeps these, and a write does not."""
        return self.inode, self.modified, self.size

    def but(self, **fields: Any) -> Entry:
        return msgspec.structs.replace(self, **fields)


class Lineage(NamedTuple):
    """The stored listing ``base`` that a listing came from, and the ``names`` that may differ.

    Two listings with the same base can be compared by those names alone.
    """

    base: str
    names: set[str]


@dataclass
class Listing:
    """A folder at one time."""

    entries: dict[str, Entry] = field(default_factory=dict)
    time: int = 0
    """When the listing began, in nanoseconds."""
    databases: dict[str, list[int]] = field(default_factory=dict)
    """The SQLite databases, each with the modification times of its logs.

    A database's content includes what its logs hold, so they have no entries.
    """
    left_out: dict[str, Entry] = field(default_factory=dict)
    """The paths that were not saved. Here ``content`` is the reason."""
    repositories: list[str] = field(default_factory=list)
    """The git folders outside the root that it includes."""
    rules: str = ""
    """The ``repr`` of the rules under which it was scanned, or "" unless it is a whole scan."""
    lineage: Lineage | None = field(default=None, compare=False)

    def files(self) -> dict[str, Entry]:
        return {name: entry for name, entry in self.entries.items() if stat.S_ISREG(entry.mode)}

    def copy(self) -> Listing:
        """Return a copy that may be changed. A later scan will not take it for a whole one."""
        entries, databases, left_out = (
            self.entries.copy(),
            dict(self.databases),
            dict(self.left_out),
        )
        return replace(
            self, entries=entries, databases=databases, left_out=left_out, rules="", lineage=None
        )

    def take(self, name: str, other: Listing) -> None:
        """Make one path as it is in another listing."""
        for table in ("entries", "databases", "left_out"):
            getattr(self, table).pop(name, None)
            if name in getattr(other, table):
                getattr(self, table)[name] = getattr(other, table)[name]

    def only(self, names: set[str]) -> Listing:
        entries = {name: self.entries[name] for name in names & self.entries.keys()}
        return replace(self, entries=entries, rules="", lineage=None)


def parent(name: str) -> str:
    return name.rpartition("/")[0]


def ancestors(name: str) -> list[str]:
    """Return the folders that lead to a path, from the root down."""
    found = []
    while name:
        found.append(name := parent(name))
    return found[::-1]


def with_ancestors(names: set[str]) -> set[str]:
    found: set[str] = set()
    for name in names:
        while name not in found:
            found.add(name)
            name = parent(name)
    return found


def is_within(name: str, folders: Container[str]) -> bool:
    return name in folders or (bool(folders) and any(each in folders for each in ancestors(name)))


def same_content(one: Entry | None, other: Entry | None) -> bool:
    if one is None or other is None:
        return one is other
    return (one.kind, one.content) == (other.kind, other.content)


def differs(one: Entry | None, other: Entry | None) -> bool:
    """Say whether two entries differ in content, mode, owner or, unless they are folders, time."""
    if one is None or other is None or not same_content(one, other):
        return one is not other
    if (one.mode, one.owner, one.group) != (other.mode, other.owner, other.group):
        return True
    return one.modified != other.modified and not one.is_folder


def unequal_names(before: Listing, after: Listing) -> tuple[list[str], list[str]]:
    """Return the names whose entries are new or differ in any way, and those that have gone."""
    old, new = before.entries, after.entries
    if before.lineage and after.lineage and before.lineage.base == after.lineage.base:
        names = [n for n in before.lineage.names | after.lineage.names if old.get(n) != new.get(n)]
        return [name for name in names if name in new], [name for name in names if name not in new]
    unequal = [name for name, entry in new.items() if old.get(name) != entry]
    has_all = len(new) - sum(name not in old for name in unequal) == len(old)
    return unequal, [] if has_all else [name for name in old if name not in new]


def changed_names(before: Listing, after: Listing) -> set[str]:
    """Return the saved paths that differ. A path that ``before`` left out does not count as new."""
    old, new = before.entries, after.entries
    unequal, gone = unequal_names(before, after)
    unseen = {*before.left_out, *after.repositories}.difference(before.repositories)
    return {*gone}.union(
        name
        for name in unequal
        if (differs(old[name], new[name]) if name in old else not is_within(name, unseen))
    )
