"""Putting some paths back as they were, among the later changes to a folder."""

from __future__ import annotations

import stat
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from revgate_effects.checkpoints import tree
from revgate_effects.checkpoints.databases.copying import SIDECARS
from revgate_effects.checkpoints.listing import Listing
from revgate_effects.checkpoints.objects import Objects
from revgate_effects.checkpoints.restoring import restore_tree
from revgate_effects.history.measuring import ancestors, changed_names, differs, moved_to, parent
from revgate_effects.history.rules import FETCHABLE

_CHANGED_SINCE = "changed since"
_IN_THE_WAY = "something newer is in the way"
_NEEDED_BY_GIT = "later commits may need it"
_NOT_SAVED = "no snapshot saves it"


class Plan:
    """The way from ``now`` to a state in which some ``names`` are as ``before`` a command.

    Attributes:
        wanted: That state.
        kept: The names that cannot or should not go back, each with the reason.
    """

    def __init__(
        self, before: Listing, after: Listing, now: Listing, names: set[str], unsaved: set[str]
    ) -> None:
        self._before, self._after, self._now = before, after, now
        self.wanted = Listing(dict(now.entries), now.time, dict(now.databases), dict(now.left_out))
        self.kept: dict[str, str] = {}
        self._moves: dict[str, str] = {}
        self._plan_moves(unsaved)
        self._children = Counter(map(parent, filter(None, [*now.entries, *self.wanted.left_out])))
        needed = self._needed_by_git()
        for name in sorted(names - before.entries.keys(), reverse=True):
            if f"{name}/".startswith(needed):
                self.kept[next(f for f in needed if f"{name}/".startswith(f))[:-1]] = _NEEDED_BY_GIT
            else:
                self._remove(name)
        for name in sorted(names & before.entries.keys()):
            self._restore(name)
        for name, source in list(self._moves.items()):
            if name in self.wanted.entries or not self._make_way(name):
                self.wanted.left_out[source] = self.wanted.left_out.pop(name)
                self.kept[self._moves.pop(name)] = _IN_THE_WAY

    def _plan_moves(self, unsaved: set[str]) -> None:
        """What no snapshot saves is never removed, but goes back if the command only moved it."""
        before, after, now = self._before, self._after, self._now
        for name in sorted(unsaved & before.left_out.keys() - after.left_out.keys()):
            source = moved_to(name, before, after)
            if source in now.left_out and source and name not in now.left_out:
                self._moves[name] = source
                self.wanted.left_out[name] = self.wanted.left_out.pop(source)
            elif name not in now.left_out:
                self.kept[name] = _NOT_SAVED
        for name in unsaved & after.left_out.keys() & self.wanted.left_out.keys():
            old, new = before.left_out.get(name), after.left_out[name]
            if old is None or (new.content != FETCHABLE and differs(old, new)):
                self.kept[name] = _NOT_SAVED

    def _needed_by_git(self) -> tuple[str, ...]:
        """Return the folders from which nothing may go, because git has worked there since."""
        later = changed_names(self._after, self._now)
        used = {
            folder
            for name in later
            for folder in ancestors(name)
            if f"{folder}/HEAD" in self._now.entries and f"{folder}/objects" in self._now.entries
            if name != f"{folder}/index" or f"{folder}/index" not in self._after.entries
        }
        return tuple(
            f"{f}/objects/" if f"{f}/HEAD" in self._before.entries else f"{f}/" for f in used
        )

    def _remove(self, name: str) -> None:
        """Remove what the command created, unless there is later work in it."""
        entry, made = self.wanted.entries.get(name), self._after.entries[name]
        if entry is None or (entry.kind == stat.S_IFDIR and self._children[name]):
            return
        if (entry.kind, entry.content) != (made.kind, made.content):
            self.kept[name] = _CHANGED_SINCE
            return
        del self.wanted.entries[name]
        self.wanted.databases.pop(name, None)
        self._children[parent(name)] -= 1

    def _restore(self, name: str) -> None:
        wanted, old = self.wanted, self._before.entries[name]
        is_log = name.endswith(SIDECARS) and name.rpartition("-")[0] in wanted.databases
        is_full_folder = old.kind != stat.S_IFDIR and self._children[name]
        if is_log or is_full_folder or name in wanted.left_out or not self._make_way(name):
            self.kept[name] = _IN_THE_WAY
            return
        if differs(old, wanted.entries.get(name)):
            wanted.entries[name] = old
        wanted.databases.pop(name, None)
        if name in self._before.databases:
            wanted.databases[name] = []
            for suffix in SIDECARS:  # SQLite would apply a stale log to the restored database.
                if (log := wanted.entries.get(name + suffix)) and log.kind != stat.S_IFDIR:
                    del wanted.entries[name + suffix]

    def _make_way(self, name: str) -> bool:
        """Bring back the folders that lead to a path. A link in place of one is never followed."""
        entries, folders = self.wanted.entries, ancestors(name)
        for folder in folders:
            is_other = folder in entries and entries[folder].kind != stat.S_IFDIR
            if is_other or folder in self.wanted.left_out:
                return False
        for folder in folders:
            entries.setdefault(folder, self._before.entries[folder])
        return True

    def changes(self) -> tuple[list[str], list[str]]:
        """Return the paths that come back and those that go, without the folders above them."""
        now, wanted = self._now.entries, self.wanted.entries
        names = changed_names(self._now, self.wanted) | self._moves.keys()
        names -= set(map(parent, filter(None, names)))
        gone = names & now.keys() - wanted.keys()
        ordered = sorted(names, key=lambda name: (".git/" in name, name))
        return [n or "." for n in ordered if n not in gone], [n for n in ordered if n in gone]

    def carry_out(self, root: str, objects: Objects, keep: Callable[[], None]) -> None:
        """Change the folder. ``keep`` must record ``now``, as ``restore_tree`` describes."""
        now, wanted = self._now, self.wanted
        names = changed_names(now, wanted)
        folders = {folder for name in (*names, *self._moves) for folder in ancestors(name)}
        # A database may be a hard link to one that changes, or the owner of a log that does.
        names |= folders | now.databases.keys() | tree.owners_of_logs(names)
        old, new = (
            replace(each, entries={n: each.entries[n] for n in names & each.entries.keys()})
            for each in (now, wanted)
        )
        for folder in folders & new.entries.keys() & self._before.entries.keys():
            if now.entries.get(folder) == self._after.entries.get(folder):
                modified = self._before.entries[folder].modified
                new.entries[folder] = new.entries[folder]._replace(modified=modified)

        def keep_updated() -> None:
            now.entries.update(old.entries)
            keep()

        restore_tree(root, old, new, objects, keep_updated)
        for name, source in self._moves.items():
            place = Path(tree.place(root, name))
            if not place.exists() and not place.is_symlink():
                Path(tree.place(root, source)).rename(place)
            for folder in reversed(ancestors(source)):
                with suppress(OSError):
                    if folder not in wanted.entries:
                        Path(tree.place(root, folder)).rmdir()
