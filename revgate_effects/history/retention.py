"""Keeps a history's store within its limits, without dropping a recently reported loss."""

from __future__ import annotations

import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

from revgate_effects.history.records import Command, Index
from revgate_effects.snapshots.large import LargeFiles
from revgate_effects.snapshots.listing import changed_names, with_ancestors
from revgate_effects.snapshots.objects import room_taken
from revgate_effects.snapshots.store import Store

MOST_COMMANDS = 200
"""How many commands keep whole snapshots. An older loss keeps only the paths that changed."""
_AFTER_PRUNING = 0.8
"""Pruning goes down to this share of each limit, so that it is not needed at every command."""
_RECENT = 3
_RESERVE_BYTES = 4_000_000


class Retention:
    """Writes a history's index, and drops old commands.

    The index is replaced in one step, so a killed process leaves at worst some unused objects.
    """

    def __init__(self, store: Store, most_bytes: float) -> None:
        self._store, self._most_bytes = store, most_bytes
        self._reserve = store.folder / "reserve"
        self._in_use, self._has_spare_objects = store.folder / "in-use", False

    @contextmanager
    def opened(self) -> Iterator[Index]:
        """Lock the store, and yield its index for ``commit``."""
        # On a full disk, giving up the reserve makes room for the records of an undo.
        with suppress(OSError):
            if shutil.disk_usage(self._reserve).free < _RESERVE_BYTES // 2:
                self._reserve.unlink()
        with self._store.locked():
            self._has_spare_objects = self._in_use.exists()
            self._in_use.touch(0o600)
            try:
                yield Index.read(self._store.folder)
            finally:
                if not self._store.unsynced and not self._has_spare_objects:
                    self._in_use.unlink()

    def commit(self, index: Index, spared: Collection[Command] = ()) -> None:
        """Write the index. If it is over a limit, drop old commands, except those ``spared``."""
        store = self._store
        index.size += sum(room_taken(store.object(each).stat()) for each in set(store.unsynced))
        whole = [each for each in index.commands if not each.is_thin]
        if len(whole) > MOST_COMMANDS:
            self._release(index, whole[: -int(MOST_COMMANDS * _AFTER_PRUNING)], spared)
        if len(whole) > MOST_COMMANDS or self._has_spare_objects:
            self.collect(index)
        else:
            store.sync()
            index.write(store.folder)
        # Room is made only after a command or an undo, whose own records are then spared.
        if spared:
            self.make_room(index, 0, spared)
        self._unlink_large_files(index)

    def make_room(self, index: Index, wanted: float, spared: Collection[Command] = ()) -> float:
        """Drop old commands until ``wanted`` more bytes fit, if possible. Return the bytes free."""
        if index.size + wanted > self._most_bytes:
            # The oldest commands that lost nothing go first, and then what a loss does not need.
            waiting = [each for each in index.commands if not (each.is_thin and each.is_protected)]
            waiting.sort(key=lambda command: command.is_protected)
            while True:
                batch = max(1, len(waiting) // 3)
                self._release(index, waiting[:batch], spared)
                self.collect(index)
                del waiting[:batch]
                if not waiting or index.size + wanted <= self._most_bytes * _AFTER_PRUNING:
                    break
        return self._most_bytes - index.size

    def keep_reserve(self) -> None:
        """Set aside disk space for an undo's records, or raise if the disk is too full for that."""
        if not self._reserve.exists():
            if shutil.disk_usage(self._store.folder).free < 2 * _RESERVE_BYTES:
                raise OSError(f"the disk of {self._store.folder} is full: free some space")
            with self._reserve.open("wb") as file:
                if hasattr(os, "posix_fallocate"):
                    os.posix_fallocate(file.fileno(), 0, _RESERVE_BYTES)
                else:
                    file.write(bytes(_RESERVE_BYTES))

    def drop(self, ids: Collection[str]) -> None:
        """Drop some commands, even if they lost something."""
        with self.opened() as index:
            index.commands = [command for command in index.commands if command.id not in ids]
            self.collect(index)

    def collect(self, index: Index) -> None:
        """Write the index, and then delete the objects that it no longer needs."""
        needed, sizes = self.needed_by(index), self._store.sizes()
        index.size = sum(sizes.get(digest, 0) for digest in needed)
        self._store.sync()
        index.write(self._store.folder)
        self._store.keep_only(needed)
        self._has_spare_objects = False
        self._unlink_large_files(index)

    def needed_by(self, index: Index) -> set[str]:
        listings = [index.latest, *(each for c in index.commands for each in (c.before, c.after))]
        needed = self._store.needed_by(filter(None, listings))
        return needed.union(filter(None, (command.written for command in index.commands)))

    def _release(self, index: Index, commands: list[Command], spared: Collection[Command]) -> None:
        """Drop some commands. One with a recent loss is only cut down to what its undo needs."""
        undone = index.undone()
        for command in commands:
            if command.is_running or any(command is each for each in spared):
                continue
            if not command.is_protected:
                index.commands.remove(command)
                for each in index.commands:
                    each.is_undone |= each.id == command.undoes and each.id in undone
            elif command.after:
                with suppress(ValueError):  # A damaged listing must not stop all later snapshots.
                    self._thin(command, command.after)

    def _thin(self, command: Command, after: str) -> None:
        old, new = self._store.load(command.before), self._store.load(after)
        names = with_ancestors(changed_names(old, new) | old.left_out.keys() | {""})
        # A ref is of no use without the rest of its repository.
        repositories = tuple(
            f"{name}/"
            for name in names
            if f"{name}/HEAD" in old.entries and f"{name}/objects" in old.entries
        )
        names |= {name for name in (*old.entries, *new.entries) if name.startswith(repositories)}
        command.before, command.after = (self._store.save(each.only(names)) for each in (old, new))
        command.is_thin = True

    def _unlink_large_files(self, index: Index) -> None:
        """Give back the disk space of deleted large files, unless they were reported lost."""
        if not any(command.is_running and not command.late for command in index.commands):
            kept = [c for c in index.commands if c.is_protected] + index.commands[-_RECENT:]
            inodes = {*index.large}.union(*(command.large for command in kept))
            LargeFiles(index.root or "", self._store.folder / "large").keep_only(inodes)
