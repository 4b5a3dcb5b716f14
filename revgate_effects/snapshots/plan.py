"""The file changes that undo a command, given that the folder may have changed since."""

from __future__ import annotations

import io
import os
import re
import stat
import time
from collections import Counter

from revgate_effects.snapshots.databases.copying import SIDECARS
from revgate_effects.snapshots.listing import (
    FETCHABLE,
    LARGE,
    Entry,
    Listing,
    changed_names,
    differs,
    parent,
    same_content,
    with_ancestors,
)
from revgate_effects.snapshots.source import Source

CHANGED_SINCE = "changed since"
_IN_THE_WAY = "something newer is in the way"
_NOT_SAVED = "no snapshot saves it"


class Plan:
    """Builds the listing that an undo should arrive at.

    It takes three listings: ``before`` the command, ``after`` it, and ``now``.

    Attributes:
        wanted: The listing to arrive at. It starts as a copy of ``now``.
        kept: The names that cannot or should not go back, each with the reason.
        notes: Sentences on what else the undo does.
    """

    def __init__(self, source: Source, before: Listing, after: Listing, now: Listing) -> None:
        self.source, self.before, self.after, self.now = source, before, after, now
        self.wanted = now.copy()
        self.kept: dict[str, str] = {}
        self.notes: list[str] = []
        self._children = Counter(map(parent, filter(None, [*now.entries, *now.left_out])))

    def go_back(self, names: set[str], unsaved: set[str]) -> None:
        """Plan to make paths as they were before. ``unsaved`` are those that snapshots left out."""
        returning = self._take_unsaved(unsaved)
        for name in sorted(names - self.before.entries.keys(), reverse=True):
            entry = self.wanted.entries.get(name)
            if entry and not same_content(entry, self.after.entries[name]):
                self.kept[name] = CHANGED_SINCE
            else:
                self.remove(name)
        for name in sorted(names & self.before.entries.keys()):
            if not self.put(name, self.before.entries[name], name in self.before.databases):
                self.kept[name] = _IN_THE_WAY
        for name, source in returning.items():
            self._return_unsaved(name, source)
        # A folder that nothing has touched since gets its time back too.
        for name in with_ancestors(names) & self.wanted.entries.keys() & self.before.entries.keys():
            entry = self.wanted.entries[name]
            if entry.is_folder and self.now.entries.get(name) == self.after.entries.get(name):
                self.wanted.entries[name] = entry.but(modified=self.before.entries[name].modified)

    def put(self, name: str, entry: Entry, is_database: bool = False) -> bool:
        """Plan a path's entry. Return False if something is in its way."""
        wanted = self.wanted
        is_log = name.endswith(SIDECARS) and name.rpartition("-")[0] in wanted.databases
        is_full_folder = not entry.is_folder and self._children[name]
        if is_log or is_full_folder or name in wanted.left_out or not self._make_way(name):
            return False
        if name and name not in wanted.entries:
            self._children[parent(name)] += 1
        if differs(entry, wanted.entries.get(name)):
            wanted.entries[name] = entry
        wanted.databases.pop(name, None)
        if is_database:
            wanted.databases[name] = []
            for suffix in SIDECARS:  # SQLite would apply a stale log to the restored database.
                self.remove(name + suffix)
        return True

    def write(self, name: str, data: bytes, like: Entry) -> bool:
        """Plan a file with new contents, and the mode and owner of another."""
        content = self.source.add(io.BytesIO(data))
        return self.put(name, like.but(content=content, size=len(data), modified=time.time_ns()))

    def remove(self, name: str) -> None:
        """Remove a file, or a folder if nothing is left in it."""
        if name in self.wanted.entries and not self._children[name]:
            del self.wanted.entries[name]
            self.wanted.databases.pop(name, None)
            self._children[parent(name)] -= 1

    def put_beside(self, name: str, listing: Listing, suffix: str) -> str | None:
        """Put a path of a listing, with all that is in it, under a new name. Return that name."""
        is_long = len(os.fsencode(name.rpartition("/")[2])) > 200  # A name has up to 255 bytes.
        beside = f"{name[: len(parent(name)) + 50] if is_long else name}.{suffix}"
        if beside in self.wanted.entries:
            is_there = same_content(self.wanted.entries[beside], listing.entries[name])
            return beside if is_there else None
        inside = [each for each in listing.entries if each.startswith(f"{name}/")]
        for each in [name, *sorted(inside)]:
            new = beside + each[len(name) :]
            if not self.put(new, listing.entries[each], each in listing.databases):
                return None
        return beside

    def _make_way(self, name: str) -> bool:
        """Bring back the folders that lead to a path. A link in place of one is never followed."""
        entries, missing = self.wanted.entries, []
        while name and name not in self.before.repositories:
            name = parent(name)
            if name in entries and entries[name].is_folder:
                break
            if name in entries or name in self.wanted.left_out:
                return False
            missing.append(name)
        for folder in missing:
            old, top = self.before.entries.get(folder), self.before.entries[""]
            entries[folder] = old if old and old.is_folder else top.but(mode=stat.S_IFDIR | 0o755)
            self._children[parent(folder)] += bool(folder)
        return True

    def _take_unsaved(self, unsaved: set[str]) -> dict[str, str | None]:
        """Return the unsaved paths that can go back, each with where the command moved it.

        None stands for a large file that comes back from its hard link. An unsaved path is never
        deleted. If the command moved it, it is moved back.
        """
        before, after, now = self.before.left_out, self.after.left_out, self.now.left_out
        returning: dict[str, str | None] = {}
        for name in sorted(unsaved):
            old, left, current = before.get(name), after.get(name), now.get(name)
            if old is None:
                if left and current and name not in self.before.entries:
                    self.kept[name] = _NOT_SAVED
            elif (left and (left.content == FETCHABLE or left.version == old.version)) or (
                current and current.version == old.version
            ):
                continue
            elif not left and (source := moved_to(name, self.before, self.after)) in now:
                assert source is not None
                returning[name] = source
                del self.wanted.left_out[source]
                self._children[parent(source)] -= 1
            elif old.content == LARGE and self.source.has_large(old):
                returning[name] = None
            elif left or not current:
                self.kept[name] = _NOT_SAVED
        for source in filter(None, returning.values()):
            self.kept.pop(source, None)
        return returning

    def _return_unsaved(self, name: str, source: str | None) -> None:
        wanted, current = self.wanted, self.now.left_out.get(name)
        if source is None and same_content(wanted.entries.get(name), self.after.entries.get(name)):
            self.remove(name)  # The command put another file in its place.
        is_replaceable = current is None or (
            source is None
            and current == self.after.left_out.get(name)
            and self.source.has_large(current)
        )
        place: str | None = name
        if name in wanted.entries or not is_replaceable or not self._make_way(name):
            self.kept[name], place = _IN_THE_WAY, source
            beside = f"{name}.before-{self.before.left_out[name].inode}"
            if source is None and beside not in wanted.left_out and self._make_way(beside):
                self.notes.append(f"The earlier {name} is now beside it, as {beside}.")
                place = beside
        if place is not None:
            wanted.left_out[place] = (
                self.now.left_out[source] if source else self.before.left_out[name]
            )
            self._children[parent(place)] += 1

    def changes(self) -> tuple[list[str], list[str]]:
        """Return the paths to be restored and those to be removed, without their parent folders."""
        now, wanted = self.now, self.wanted
        names = changed_names(now, wanted)
        names |= {name for name, e in wanted.left_out.items() if now.left_out.get(name) != e}
        names -= set(map(parent, filter(None, names)))
        restored: dict[str, None] = {}
        removed: dict[str, None] = {}
        for name in sorted(names, key=lambda name: (".git/" in name, name)):
            # The notes say what becomes of a repository, whose files mean little one by one.
            name = re.sub(r"((^|/)\.git)/.*", r"\1", name, flags=re.DOTALL)
            is_back = name in wanted.entries or name in wanted.left_out
            (restored if is_back else removed)[name or "."] = None
        return list(restored), list(removed)


def moved_to(name: str, before: Listing, after: Listing) -> str | None:
    """Return the new name of a path that was left out, if it has been moved."""
    old = before.left_out[name]
    for other, new in after.left_out.items():
        is_same = (new.inode, new.kind, new.modified) == (old.inode, old.kind, old.modified)
        if old.inode and is_same and other not in before.left_out:
            return other
    return None
