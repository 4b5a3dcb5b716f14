"""What a snapshot knows of a directory, and how that is stored."""

from __future__ import annotations

import io
import json
import os
import stat
from collections.abc import Callable
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec

from revgate_effects.checkpoints.objects import Objects


class Entry(NamedTuple):
    """A file, folder or link. ``content`` is a file's hash, or where a link points."""

    mode: int
    owner: int
    group: int
    modified: int
    size: int
    changed: int
    inode: int
    content: str = ""

    @property
    def kind(self) -> int:
        return stat.S_IFMT(self.mode)


status_of: Callable[[os.stat_result], tuple[int, int, int, int, int, int, int]] = attrgetter(
    "st_mode", "st_uid", "st_gid", "st_mtime_ns", "st_size", "st_ctime_ns", "st_ino"
)
"""Takes an ``os.stat_result``, and returns the fields of an ``Entry`` before its content."""


@dataclass
class StoredListing:
    """A listing as a file has it. With a ``base``, it holds only its difference from that one."""

    entries: dict[str, Entry]
    time: int
    databases: dict[str, list[int]] | None = None
    """Revgate 0.1 had none: it saved databases as plain files."""
    left_out: dict[str, Entry] = field(default_factory=dict)
    base: str | None = None
    removed: list[str] = field(default_factory=list)


@dataclass
class Listing:
    """A directory at one time. Paths are relative to the root, which is ""."""

    entries: dict[str, Entry] = field(default_factory=dict)
    time: int = 0
    """When the listing began, in nanoseconds."""
    databases: dict[str, list[int]] = field(default_factory=dict)
    """The SQLite databases, each with the modification times of its logs.

    A database's content includes what its logs hold, so they have no entries.
    """
    left_out: dict[str, Entry] = field(default_factory=dict)
    """The paths that were not saved. Here ``content`` is the reason."""

    def files(self) -> dict[str, Entry]:
        return {name: entry for name, entry in self.entries.items() if stat.S_ISREG(entry.mode)}

    def save(self, objects: Objects, base: tuple[str, Listing] | None = None) -> str:
        """Store the listing, or the little that differs from ``base``, and return its hash."""
        stored: dict[str, Any] = dict(vars(self))
        if base:
            old = base[1].entries
            changed = {name: e for name, e in self.entries.items() if old.get(name) != e}
            removed = sorted(old.keys() - self.entries.keys())
            if len(changed) + len(removed) < len(old) // 8:
                stored |= {"entries": changed, "base": base[0], "removed": removed}
        return objects.add(io.BytesIO(json.dumps(stored).encode()))

    @classmethod
    def from_stored(cls, stored: StoredListing, base: Listing | None = None) -> Listing:
        """Build a listing from what ``read_stored`` returned, and the base that it names."""
        entries = (base.entries if base else {}) | stored.entries
        for name in stored.removed:
            del entries[name]
        # With no time, none of the hashes of an old listing is reused.
        time = 0 if stored.databases is None else stored.time
        return cls(entries, time, stored.databases or {}, dict(stored.left_out))


def read_stored(objects: Objects, digest: str) -> StoredListing:
    data = objects.verify(digest).read_bytes()
    if b"\\udc" in data:  # A name may not be valid UTF-8, and only Python's own parser takes that.
        return msgspec.convert(json.loads(data), StoredListing)
    return msgspec.json.decode(data, type=StoredListing)
