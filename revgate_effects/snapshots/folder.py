"""A real folder, with the store of its snapshots."""

from __future__ import annotations

import errno
import math
import os
import shutil
import stat
from collections import Counter
from collections.abc import Callable, Container
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from revgate_effects.loss.report import in_units, shown
from revgate_effects.snapshots import reading, scanning
from revgate_effects.snapshots.large import LargeFiles
from revgate_effects.snapshots.listing import (
    LARGE,
    NO_ROOM,
    UNREADABLE,
    Entry,
    Listing,
    ancestors,
    changed_names,
    is_within,
    unequal_names,
    with_ancestors,
)
from revgate_effects.snapshots.objects import is_large_pack
from revgate_effects.snapshots.rebuilding import DRAFT, place
from revgate_effects.snapshots.restoring import restore_tree
from revgate_effects.snapshots.rules import Rules
from revgate_effects.snapshots.scanning import Progress, path_of
from revgate_effects.snapshots.store import Store

_DISK_MARGIN = 1_000_000


def outside_repository(root: str) -> str | None:
    """Return the git folder of a root that is a linked worktree or a submodule."""
    with suppress(OSError, ValueError):
        if (link := Path(root, ".git")).is_file():
            folder = link.parent / os.fsdecode(link.read_bytes()).removeprefix("gitdir:").strip()
            if (folder / "commondir").is_file():
                folder /= os.fsdecode((folder / "commondir").read_bytes()).strip()
            folder = folder.resolve()
            is_apart = not (folder.is_relative_to(root) or link.is_relative_to(folder))
            if is_apart and (folder / "HEAD").is_file() and (folder / "objects").is_dir():
                return str(folder)
    return None


class Folder(Store):
    """A real folder and the store of its snapshots.

    Without ``rules``, a snapshot has every file, and no git folder outside ``root``.
    """

    def __init__(self, root: Path, store: Path, rules: Rules | None = None) -> None:
        super().__init__(store)
        self.root, self.rules = str(root), rules
        self.large = LargeFiles(self.root, store / "large")
        self.progress: Progress | None = None

    def scan(
        self,
        known: Listing,
        room: Callable[[float], float] = lambda wanted: math.inf,
        *,
        whole: bool = False,
        however_large: Container[str] = (),
    ) -> Listing:
        """List the folder, and save what has changed since ``known``.

        Args:
            room: Tries to free some bytes in the store, and returns how many are free.
            whole: Raise if there is no room, rather than leave out the largest of the new files.
            however_large: Files to save whatever the rules say.
        """
        reason = self.rules.reasons(self.root) if self.rules else None

        def leave_out(name: str, entry: Entry) -> str:
            return reason(name, entry) if reason and name not in however_large else ""

        # A command may have deleted the file that leads to the repository.
        repository = outside_repository(self.root) if self.rules else None
        outside = [repository] if repository else known.repositories
        rules = "" if however_large or os.name == "nt" else repr(self.rules)
        listing, seen = scanning.walk(self.root, known, ["", *outside], leave_out, rules)
        listing.repositories = outside
        if whole and not ("" in listing.entries and listing.entries[""].is_folder):
            raise ValueError(f"{self.root} is not a directory that can be read")
        unread = scanning.unread(self.root, listing, known, seen)
        self._fit(listing, known, unread, room, whole)
        scanning.read(self.root, listing, unread, self, self.progress)
        self.large.keep(listing, known)
        if unread or any(unequal_names(known, listing)):
            return listing
        return (
            known
            if replace(listing, time=known.time, entries={}) == replace(known, entries={})
            else listing
        )

    def has_large(self, entry: Entry) -> bool:
        return self.large.has(entry)

    def only_grew(self, name: str, old: Entry, new: Entry) -> bool:
        """Say whether a file was appended to, going by the two ends of what it held."""
        if new.size <= old.size:
            return False
        earlier = old.sample or reading.sample(str(self.object(old.content)), old.size)
        return self.large.sample(name, old) == earlier

    def unsaved(self, under: str = "") -> dict[str, Entry]:
        """Return what is left out at a path, above it or under it, without saving anything."""
        assert self.rules is not None
        by_rules = self.rules.reasons(self.root)

        def reason(name: str, entry: Entry) -> str:
            is_unreadable = entry.is_file and not os.access(path_of(self.root, name), os.R_OK)
            return by_rules(name, entry) or (UNREADABLE if is_unreadable else "")

        for folder in ancestors(under):
            with suppress(OSError):
                entry = Entry.of(os.lstat(path_of(self.root, folder)))
                if why := reason(folder, entry):
                    return {folder: entry.but(content=why)}
        return scanning.walk(self.root, Listing(), [under], reason)[0].left_out

    def _fit(
        self,
        listing: Listing,
        known: Listing,
        unread: list[str],
        room: Callable[[float], float],
        whole: bool,
    ) -> None:
        """Make room for the unread files. If they do not fit, raise, or leave out the largest."""
        moved = {entry.version for entry in known.entries.values()} if unread else ()
        sizes = {
            name: entry.size
            for name in unread
            if (entry := listing.entries[name]).version not in moved
            and not is_large_pack(name, entry.size)
        }
        # A file's earlier version can be dropped, unless it turns out to be lost.
        growth = {
            name: size - known.entries[name].size if name in known.entries else size
            for name, size in sizes.items()
        }
        needed, wanted = sum(sizes.values()), sum(growth.values())
        excess = wanted - room(wanted)
        if needed and needed > self._free_on_disk():
            room(math.inf)
        lack = needed - self._free_on_disk() if needed else 0
        if whole and lack > 0:
            cause = f"its disk lacks {in_units(lack)}; free some space, or see `revgate prune`"
            raise OSError(errno.ENOSPC, cause, str(self.folder))
        if whole and excess > 0:
            raise ValueError(self._why_no_room(listing))
        for name in sorted(sizes, key=sizes.__getitem__, reverse=True):
            if lack > 0 or (excess > 0 and name not in known.entries):
                listing.left_out[name] = listing.entries.pop(name).but(content=NO_ROOM)
                lack, excess = lack - sizes[name], excess - growth[name]

    def _free_on_disk(self) -> int:
        return shutil.disk_usage(self.folder).free - _DISK_MARGIN

    def _why_no_room(self, listing: Listing) -> str:
        assert self.rules is not None
        tops: Counter[str] = Counter()
        for name, entry in listing.files().items():
            tops[name.partition("/")[0] or "its git repository"] += entry.size
        holds, limit = f"{self.root} holds {in_units(tops.total())}", self.rules.max_store_mb
        if tops.total() <= limit * 1e6:
            return (
                f"there is no room in max_store_mb = {limit:g}: {holds}, and the store also keeps "
                "the only copies of what was lost. A person can raise that, or run `revgate prune`"
            )
        largest = ", ".join(f"{shown(top)} ({in_units(n)})" for top, n in tops.most_common(3))
        return (
            f"{holds}, which is over max_store_mb = {limit:g}. Raise that, or add to leave_out. "
            f"The largest are {largest}"
        )

    def rewrite(self, now: Listing, wanted: Listing, keep: Callable[[], None]) -> None:
        """Change the folder from ``now`` to ``wanted``. ``keep`` is as for ``restore_tree``."""
        returning = {
            name: entry
            for name, entry in wanted.left_out.items()
            if name not in now.left_out or now.left_out[name].inode != entry.inode
        }
        names = changed_names(now, wanted)
        # A database may be a hard link to one that changes, or the owner of a log that does.
        names |= now.databases.keys() | scanning.owners_of_logs(names)
        names = with_ancestors(names | returning.keys())
        old = now.only(names)

        def keep_updated() -> None:
            now.entries.update(old.entries)
            keep()

        restore_tree(self.root, old, wanted.only(names), self, keep_updated)
        leaving = {e.inode: name for name, e in now.left_out.items() if name not in wanted.left_out}
        for name, entry in returning.items():
            path = Path(place(self.root, name))
            if os.path.lexists(path):
                if name not in now.left_out or not self.has_large(now.left_out[name]):
                    raise OSError(f"{path} changed during the restore: run it again")
                path.unlink()
            if (source := leaving.get(entry.inode)) is None:
                assert entry.content == LARGE
                self.large.bring_back(entry, path)
                continue
            Path(place(self.root, source)).rename(path)
            for folder in reversed(ancestors(source)):
                with suppress(OSError):
                    if folder not in wanted.entries:
                        Path(place(self.root, folder)).rmdir()

    def reopen(self, before: Listing, after: Listing, scope: str) -> list[str]:
        """Restore the modes of paths that a command made unreadable, and return those paths."""
        locked = {name for name, entry in after.left_out.items() if entry.content == UNREADABLE}
        changed = []
        for name in sorted(before.entries) if locked else ():
            if is_within(name, locked) and (is_within(name, {scope}) or name in ancestors(scope)):
                with suppress(OSError):
                    path, old = Path(place(self.root, name)), before.entries[name]
                    mode = path.lstat().st_mode
                    if mode != old.mode and stat.S_IFMT(mode) == old.kind != stat.S_IFLNK:
                        path.chmod(stat.S_IMODE(old.mode))
                        changed.append(name or ".")
        return changed

    def remove_drafts(self, aim: Listing) -> None:
        """Remove the half-written files that a killed restore has left."""
        for name, entry in aim.entries.items():
            for draft in (
                Path(path_of(self.root, name)).glob(f"{DRAFT}-*") if entry.is_folder else ()
            ):
                draft.unlink()
