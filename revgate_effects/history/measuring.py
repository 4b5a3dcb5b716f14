"""What changed, and what was lost, between two listings."""

from __future__ import annotations

import io
import stat
from collections.abc import Container
from typing import BinaryIO

from revgate_effects.checkpoints.listing import Entry, Listing
from revgate_effects.checkpoints.objects import Objects
from revgate_effects.checkpoints.tree import UNREADABLE
from revgate_effects.history.rules import LARGE
from revgate_effects.loss import File, Layout, LostItem, Tree
from revgate_effects.loss.report import Finding, in_units, ranked


def parent(name: str) -> str:
    return name.rpartition("/")[0]


def ancestors(name: str) -> list[str]:
    """Return the folders that lead to a path, from the root down."""
    return [*ancestors(parent(name)), parent(name)] if name else []


def is_within(name: str, folders: Container[str]) -> bool:
    return name in folders or any(folder in folders for folder in ancestors(name))


def differs(one: Entry | None, other: Entry | None) -> bool:
    """Compare two entries, leaving aside the times that change whenever a folder's files do."""
    if one is None or other is None or one == other:
        return one != other
    compared = 3 if stat.S_ISDIR(one.mode) else 4  # Mode, owner, group and modification time.
    return (one[:compared], one.content) != (other[:compared], other.content)


def changed_names(before: Listing, after: Listing) -> set[str]:
    """Return the saved paths that differ. What ``before`` left out may have been there already."""
    old, new = before.entries, after.entries
    changed = {n for n, entry in old.items() if entry != new.get(n) and differs(entry, new.get(n))}
    return changed | {n for n in new.keys() - old.keys() if not is_within(n, before.left_out)}


def as_trees(objects: Objects, before: Listing, after: Listing) -> tuple[Tree, Tree]:
    """Return two listings as the measure of loss reads them."""

    def file_of(entry: Entry) -> File:
        return File(entry.content, entry.size, entry.modified / 1e9)

    def tree(files: dict[str, File]) -> Tree:
        def open_file(path: str) -> BinaryIO:
            digest = files[path].digest
            return objects.object(digest).open("rb") if digest else io.BytesIO()

        return Tree(files, open_file)

    old = {name: file_of(entry) for name, entry in before.files().items()}
    known = before.entries.get
    new = {
        name: old[name] if known(name) is entry else file_of(entry)
        for name, entry in after.entries.items()
        if stat.S_ISREG(entry.mode)
    }
    unreadable = {name for name, entry in after.left_out.items() if entry.content == UNREADABLE}
    for name in old.keys() - new.keys():
        if unreadable and is_within(name, unreadable):  # Only its permissions are known to differ.
            new[name] = old[name]
        elif name in after.left_out:  # It is there, but we do not know what it holds.
            new[name] = old[name]._replace(digest="")
    return tree(old), tree(new)


def as_layout(root: str, listing: Listing) -> Layout:
    """Return a listing as the search for broken links reads it."""
    links = {name: e.content for name, e in listing.entries.items() if stat.S_ISLNK(e.mode)}
    return Layout(root, listing.entries, links, listing.left_out)


def moved_to(name: str, before: Listing, after: Listing) -> str | None:
    """Return the new name of a path that was left out, if it has been moved."""
    old = before.left_out[name]
    for other, new in after.left_out.items():
        is_same = (new.inode, new.kind, new.modified) == (old.inode, old.kind, old.modified)
        if is_same and other not in before.left_out:
            return other
    return None


def unsaved_loss(before: Listing, after: Listing) -> list[LostItem]:
    """Return the files that were too large to save, and that have gone, shrunk or been replaced."""
    findings = []
    for name, old in before.left_out.items():
        new = after.left_out.get(name) or after.entries.get(name)
        is_intact = new and new.inode == old.inode and new.size >= old.size
        is_log = name.rpartition("-")[0] in before.left_out
        if old.content == LARGE and not (is_intact or is_log or moved_to(name, before, after)):
            how = "overwritten" if new else "deleted"
            what = f"{how} ({in_units(old.size)}), and too large for any undo to bring back"
            findings.append(Finding(name, "files", 1, what, old.size, old.modified / 1e9))
    return ranked(findings)
