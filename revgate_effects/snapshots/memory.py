"""A sandbox's files in memory, with the store of their snapshots."""

from __future__ import annotations

import hashlib
import io
import os
import stat
from collections.abc import Callable
from typing import BinaryIO

from revgate_effects import loss
from revgate_effects.isolation import tree
from revgate_effects.snapshots.databases.copying import MAGIC, SIDECARS
from revgate_effects.snapshots.listing import Entry, Listing, changed_names

_KINDS = {"file": stat.S_IFREG, "link": stat.S_IFLNK, "folder": stat.S_IFDIR}


class MemoryTree:
    """A ``Source`` for the part of a sandbox's ``files`` under ``root``.

    Set ``files`` before a snapshot or an undo, and read it after an undo.
    """

    def __init__(self, root: str) -> None:
        self.root = root
        self.files: tree.Tree = {}
        self._objects: dict[str, bytes] = {}
        self._listings: list[Listing] = []
        self._originals: dict[tuple[str, str], tree.Entry] = {}
        """What each version of a path was in the sandbox, with its time."""
        self._contents: loss.Tree | None = None

    def scan(self, known: Listing) -> Listing:
        inside = {
            path[len(self.root) + 1 :]: entry
            for path, entry in self.files.items()
            if tree.is_within(path, self.root)
        }
        data = {name: entry.data for name, entry in inside.items() if entry.kind == "file"}
        contents = self._contents = loss.Tree.from_bytes(data, self._contents)
        listing = Listing(time=1)
        for name, found in inside.items():
            entry = Entry(_KINDS[found.kind] | found.mode)
            if found.kind == "link":
                entry = entry.but(content=os.fsdecode(found.data))
            elif name in contents.files:
                file = contents.files[name]
                entry = entry.but(content=file.digest, size=file.size)
                if file.digest not in self._objects:
                    self._objects[file.digest] = contents.read(name)
                if found.data.startswith(MAGIC):
                    listing.databases[name] = []
            elif found.kind == "file":
                continue  # It is the log of a database, whose content includes it.
            listing.entries[name] = entry
            self._originals[name, entry.content] = found
        return listing

    def rewrite(self, now: Listing, wanted: Listing, keep: Callable[[], None]) -> None:
        keep()
        files, kinds = dict(self.files), {mode: kind for kind, mode in _KINDS.items()}
        for name in sorted(changed_names(now, wanted)):
            path = f"{self.root}/{name}".removesuffix("/")
            for suffix in ("", *SIDECARS) if name in now.databases else ("",):
                files.pop(path + suffix, None)
            if entry := wanted.entries.get(name):
                data = self._objects[entry.content] if entry.is_file else os.fsencode(entry.content)
                original = self._originals.get((name, entry.content), tree.Entry("file"))
                files[path] = original._replace(
                    kind=kinds[entry.kind],  # type: ignore[arg-type]
                    data=data,
                    mode=stat.S_IMODE(entry.mode),
                    same_as="",
                )
        self.files = files

    def open(self, digest: str) -> BinaryIO:
        return io.BytesIO(self._objects[digest])

    def add(self, source: BinaryIO) -> str:
        digest = hashlib.sha256(data := source.read()).hexdigest()
        self._objects[digest] = data
        return digest

    def load(self, digest: str) -> Listing:
        return self._listings[int(digest)]

    def save(self, listing: Listing, like: str | None = None) -> str:
        self._listings.append(listing)
        return str(len(self._listings) - 1)

    def has_large(self, entry: Entry) -> bool:
        return False

    def only_grew(self, name: str, old: Entry, new: Entry) -> bool:
        return False
