"""What an undo needs of the thing that it works on, which is a `Folder` or a `MemoryTree`."""

from __future__ import annotations

import io
import stat
from collections.abc import Callable, Iterable
from typing import BinaryIO, Protocol

from revgate_effects.loss import File, Tree
from revgate_effects.snapshots.large import large_files
from revgate_effects.snapshots.listing import Entry, Listing, is_within


class Source(Protocol):
    """Some files, together with the store of their snapshots."""

    root: str

    def scan(self, known: Listing) -> Listing:
        """List the files as they are now, and save the contents that ``known`` does not have."""

    def rewrite(self, now: Listing, wanted: Listing, keep: Callable[[], None]) -> None:
        """Change the files. Before that, ``keep`` is called to record ``now``."""

    def open(self, digest: str) -> BinaryIO: ...

    def add(self, source: BinaryIO) -> str: ...

    def load(self, digest: str) -> Listing: ...

    def save(self, listing: Listing, like: str | None = None) -> str: ...

    def has_large(self, entry: Entry) -> bool:
        """Say whether a file that was too large to copy can be brought back."""

    def only_grew(self, name: str, old: Entry, new: Entry) -> bool:
        """Say whether a large file has only been appended to."""


def as_trees(
    source: Source, before: Listing, after: Listing, changed: Iterable[str]
) -> tuple[Tree, Tree]:
    """Convert two listings to the trees that ``find_loss`` takes. Large files read as empty."""

    def tree(files: dict[str, File], listing: Listing) -> Tree:
        def open_file(name: str) -> BinaryIO:
            file = files[name]
            return source.open(file.digest) if file.is_saved else io.BytesIO()

        for name, entry in large_files(listing).items():
            files[name] = File(repr(entry.version), 0, entry.modified / 1e9, is_saved=False)
        return Tree(files, open_file, source.root)

    old = {
        name: File(entry.content, entry.size, entry.modified / 1e9)
        for name, entry in before.entries.items()
        if stat.S_ISREG(entry.mode)
    }
    new = old.copy()
    # Of what lies in a folder that is now unreadable or tagged as a cache, nothing is known.
    closed = {name for name, entry in after.left_out.items() if not entry.is_file}
    for name in (names := list(changed)):
        entry, unsaved = after.entries.get(name), after.left_out.get(name)
        if entry and entry.is_file:
            new[name] = File(entry.content, entry.size, entry.modified / 1e9)
        elif name in old and unsaved and unsaved.is_file:
            if unsaved.version != before.entries[name].version:
                new[name] = File("", unsaved.size, is_saved=False)
        elif name in after.left_out or not is_within(name, closed):
            new.pop(name, None)
    return (earlier := tree(old, before)), tree(new, after).changed_from(earlier, names)
