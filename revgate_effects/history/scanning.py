"""Saving a folder by a history's rules, and within its store's size."""

from __future__ import annotations

import os
import stat
from collections import Counter
from contextlib import suppress
from pathlib import Path

from revgate_effects.checkpoints import tree
from revgate_effects.checkpoints.listing import Entry, Listing, status_of
from revgate_effects.history.measuring import ancestors
from revgate_effects.history.records import Index
from revgate_effects.history.rules import NO_ROOM, LeftOut, Rules
from revgate_effects.history.store import HistoryStore
from revgate_effects.loss.report import in_units, shown


class Scanner:
    """Each scan stores a listing, notes it in the index, and returns its hash and the listing."""

    def __init__(self, root: str, rules: Rules, store: HistoryStore) -> None:
        self._root, self._rules, self._store = root, rules, store
        self._reason, self._most_bytes = rules.reasons(root), rules.max_store_mb * 1e6

    def before_command(self, index: Index) -> tuple[str, Listing]:
        """Save all that the rules ask for, or raise before anything is copied."""
        known = self._known(index)
        listing = tree.walk(self._root, known, "", self._reason)
        if "" not in listing.entries or listing.entries[""].kind != stat.S_IFDIR:
            raise ValueError(f"{self._root} is not a directory that can be read")
        if (size := _size(listing)) > self._most_bytes:
            tops: Counter[str] = Counter()
            for name, entry in listing.files().items():
                tops[name.partition("/")[0]] += entry.size
            largest = ", ".join(f"{shown(top)} ({in_units(n)})" for top, n in tops.most_common(3))
            raise ValueError(
                f"{self._root} holds {in_units(size)}, which is over max_store_mb = "
                f"{self._rules.max_store_mb:g}. Raise that, or add to leave_out. "
                f"The largest are {largest}."
            )
        return self._save(index, listing, known)

    def after_command(self, index: Index, before: Listing) -> tuple[str, Listing]:
        """Save the folder, but for the largest of the new files if they do not all fit."""
        known = self._known(index)
        listing = tree.walk(self._root, known, "", self._reason)
        return self._save(index, self._fitted(listing, before), known)

    def before_undo(self, index: Index, wanted: Listing) -> tuple[str, Listing]:
        """Save the folder, with every path that the undo may overwrite, however large it is now."""

        def reason(name: str, entry: Entry) -> str:
            return "" if name in wanted.entries else self._reason(name, entry)

        known = self._known(index)
        listing = tree.walk(self._root, known, "", reason)
        for name in list(listing.entries):
            if name.rpartition("/")[2].startswith(tree.DRAFT):  # A killed undo left it.
                Path(tree.place(self._root, name)).unlink()
                del listing.entries[name]
        return self._save(index, self._fitted(listing, wanted), known)

    def left_out(self, name: str) -> list[LeftOut]:
        """Return what is left out at a path, above it or under it, without saving anything."""

        def reason(name: str, entry: Entry) -> str:
            path = tree.path_of(self._root, name)
            is_unreadable = entry.kind == stat.S_IFREG and not os.access(path, os.R_OK)
            return self._reason(name, entry) or (tree.UNREADABLE if is_unreadable else "")

        for folder in ancestors(name):
            with suppress(OSError):
                entry = Entry(*status_of(os.lstat(tree.path_of(self._root, folder))))
                if why := reason(folder, entry):
                    return [self._rules.explain(folder, entry._replace(content=why))]
        found = tree.walk(self._root, Listing(), name, reason).left_out
        return [self._rules.explain(*each) for each in found.items()]

    def _fitted(self, listing: Listing, before: Listing) -> Listing:
        added = {
            name: listing.entries[name] for name in listing.entries.keys() - before.entries.keys()
        }
        files = Listing(added).files()
        if not files:
            return listing
        new = sorted(files, key=lambda name: files[name].size)
        # A file that was only moved takes no room.
        saved = {(entry.inode, entry.modified) for entry in before.entries.values()}
        new = [name for name in new if (files[name].inode, files[name].modified) not in saved]
        excess = _size(before) + sum(files[name].size for name in new) - self._most_bytes
        while excess > 0 and new:
            name = new.pop()
            listing.left_out[name] = listing.entries.pop(name)._replace(content=NO_ROOM)
            excess -= files[name].size
        return listing

    def _known(self, index: Index) -> Listing:
        try:
            return self._store.load(index.latest) if index.latest else Listing()
        except ValueError:  # It is damaged, so everything is read again.
            index.latest = None
            return Listing()

    def _save(self, index: Index, listing: Listing, known: Listing) -> tuple[str, Listing]:
        has_read = tree.read(self._root, listing, known, self._store)
        is_same = (listing.entries, listing.left_out) == (known.entries, known.left_out)
        if has_read or not is_same or not index.latest:
            index.latest = self._store.save(listing, index.latest)
        return index.latest, listing


def _size(listing: Listing) -> int:
    return sum(entry.size for entry in listing.entries.values() if stat.S_ISREG(entry.mode))
