"""What a snapshot knows of a directory, and how that is stored."""

from __future__ import annotations

import io
import json
import os
import stat
from dataclasses import dataclass, field
from typing import Any, NamedTuple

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


def status_of(found: os.stat_result) -> tuple[int, int, int, int, int, int, int]:
    """Return the fields of an ``Entry`` that come before its content."""
    return (
        found.st_mode,
        found.st_uid,
        found.st_gid,
        found.st_mtime_ns,
        found.st_size,
        found.st_ctime_ns,
        found.st_ino,
    )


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
    def from_stored(cls, stored: dict[str, Any], base: Listing | None = None) -> Listing:
        """Build a listing from what ``read_stored`` returned, and the base that it names."""
        entries = dict(base.entries) if base else {}
        for name in stored.get("removed", ()):
            del entries[name]
        entries.update(
            zip(stored["entries"], map(Entry._make, stored["entries"].values()), strict=True)
        )
        left_out = {name: Entry(*row) for name, row in stored.get("left_out", {}).items()}
        # Revgate 0.1 saved databases as plain files. With no time, none of its hashes is reused.
        time = stored["time"] if "databases" in stored else 0
        return cls(entries, time, stored.get("databases", {}), left_out)


def read_stored(objects: Objects, digest: str) -> dict[str, Any]:
    stored: dict[str, Any] = json.loads(objects.verify(digest).read_bytes())
    return stored
