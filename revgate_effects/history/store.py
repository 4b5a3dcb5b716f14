"""A history's store: its index, its listings, and staying within its size."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

from revgate_effects.checkpoints.listing import Listing, StoredListing, read_stored
from revgate_effects.checkpoints.objects import LockedObjects
from revgate_effects.history.records import Command, Index

MOST_COMMANDS = 200
_AFTER_PRUNING = 0.8
"""Pruning goes down to this share of each limit, so that it is not needed at every command."""
_RECENT = 10
_LONGEST_RUN = timedelta(hours=1)


class HistoryStore(LockedObjects):
    """Each change is one replacement of the index, so a killed process leaves only spare objects.

    Most listings are stored as their difference from a whole one, their base.
    """

    def __init__(self, root: Path, base: str | os.PathLike[str] | None, most_bytes: float) -> None:
        super().__init__(root, base, "-history")
        self._most_bytes = most_bytes
        self._path, self._in_use = self.folder / "history.json", self.folder / "in-use"
        self._stored: dict[str, StoredListing] = {}
        self._bases: dict[str, Listing] = {}
        self._has_spare_objects = False

    def read_index(self) -> Index:
        return Index.read(self._path) if self._path.exists() else Index()

    @contextmanager
    def opened(self) -> Iterator[Index]:
        """Lock the store, and yield its index for ``commit``."""
        with self.locked():
            self._has_spare_objects = self._in_use.exists()
            self._in_use.touch(0o600)
            try:
                yield self.read_index()
            finally:
                # The base that was used last is likely to be the next one too.
                self._bases = dict(list(self._bases.items())[-1:])
                self._stored = {base: self._stored[base] for base in self._bases}
                if not self.unsynced and not self._has_spare_objects:
                    self._in_use.unlink()

    def _read(self, digest: str) -> StoredListing:
        if digest not in self._stored:
            self._stored[digest] = read_stored(self, digest)
        return self._stored[digest]

    def _base(self, digest: str) -> tuple[str, Listing]:
        base = self._read(digest).base or digest
        if base not in self._bases:
            self._bases[base] = Listing.from_stored(self._read(base))
        return base, self._bases[base]

    def load(self, digest: str) -> Listing:
        """Return a listing, which the caller must not change."""
        name, base = self._base(digest)
        return base if name == digest else Listing.from_stored(self._read(digest), base)

    def save(self, listing: Listing, like: str | None) -> str:
        """Store a listing that resembles the one whose hash is ``like``."""
        return listing.save(self, self._base(like) if like else None)

    def commit(self, index: Index, spare: set[str]) -> None:
        """Write the index, having dropped old commands if need be, but not those in ``spare``."""
        index.size += sum(self.object(digest).stat().st_size for digest in self.unsynced)
        self.sync()
        too_much = len(index.commands) > MOST_COMMANDS or index.size > self._most_bytes
        needed = self._prune(index, spare) if too_much or self._has_spare_objects else None
        index.write(self._path)
        if needed is not None:
            self.keep_only(needed)
            self._has_spare_objects = False

    def _prune(self, index: Index, spare: set[str]) -> set[str]:
        sizes = self.sizes()

        def measure() -> set[str]:
            needed = self._needed(index)
            index.size = sum(sizes.get(digest, 0) for digest in needed)
            return needed

        running = datetime.now(UTC) - _LONGEST_RUN
        recent = {command.id for command in index.commands[-_RECENT:]}
        droppable = [
            command
            for command in index.commands
            if command.id not in spare and (command.ended or command.time < running)
        ]
        # Old commands that lost nothing go first, since nobody is likely to undo them.
        droppable.sort(key=lambda command: bool(command.loss) or command.id in recent)
        if len(index.commands) > MOST_COMMANDS:
            extra = len(index.commands) - int(MOST_COMMANDS * _AFTER_PRUNING)
            _drop(index, droppable, extra)
        needed = measure()
        if index.size > self._most_bytes:
            droppable.sort(key=lambda command: bool(command.loss))
            while droppable and index.size > self._most_bytes * _AFTER_PRUNING:
                # Dropping a command that lost something is worth it only to meet the limit.
                if droppable[0].loss and index.size <= self._most_bytes:
                    break
                _drop(index, droppable, 1)
                needed = measure()
        return needed

    def _needed(self, index: Index) -> set[str]:
        """Return the objects that the index leads to."""
        listings = {index.latest, *(each for c in index.commands for each in (c.before, c.after))}
        needed = {command.written for command in index.commands if command.written}
        unused: dict[str, set[str]] = {}  # The entries of each base that no listing takes from it.
        for digest in filter(None, listings):
            try:
                stored = self._read(digest)
                self._read(base := stored.base or digest)
            except ValueError:  # A damaged listing must not stop all later snapshots.
                continue
            replaced = {*stored.entries, *stored.removed} if stored.base else set()
            unused[base] = unused.get(base, replaced) & replaced
            needed.update([digest, base])
            if stored.base:
                needed.update(entry.content for entry in stored.entries.values())
        for base, names in unused.items():
            entries = self._read(base).entries
            needed.update(entry.content for name, entry in entries.items() if name not in names)
        return needed


def _drop(index: Index, droppable: list[Command], number: int) -> None:
    dropped = {command.id for command in droppable[:number]}
    index.commands = [command for command in index.commands if command.id not in dropped]
    del droppable[:number]
