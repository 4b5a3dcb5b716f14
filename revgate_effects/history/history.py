"""The history of a real folder, kept on disk so that processes can share it."""

from __future__ import annotations

import math
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path

from revgate_effects.history.gaps import left_running, may_have_missed
from revgate_effects.history.records import Command, Index
from revgate_effects.history.retention import Retention
from revgate_effects.history.timeline import PathLike, Room, Timeline
from revgate_effects.loss.origins import words_of
from revgate_effects.snapshots.folder import Folder
from revgate_effects.snapshots.large import large_files
from revgate_effects.snapshots.listing import LARGE, Listing, is_within
from revgate_effects.snapshots.rules import LeftOut, Rules

_COMPRESSORS = {"gzip", "gunzip", "bzip2", "bunzip2", "xz", "unxz"}


class SnapshotError(Exception):
    """A snapshot, a measurement or an undo could not be made. The text names the cause."""


class History(Timeline):
    """Snapshots of a folder around each command, with what the command lost and its undo.

    Call `before`, change the folder, and call `after`. Each step may be in a different process, and
    many processes may share a history. A step that cannot be done raises ``SnapshotError``. A wait
    for the store's lock ends after 20 seconds, and on Linux names the process that holds it.

    A reported loss is kept for at least 30 days. To stay within 200 commands and ``max_store_mb``,
    the store drops the oldest commands that lost nothing, and cuts the snapshots of older losses
    down to the paths that they changed. If that leaves no room, `before` raises. The snapshot in
    `after` may exceed the size by the new versions of the changed files. The store sets 4 MB aside,
    so that an undo can be recorded on a full disk.

    Args:
        root: The folder.
        store: Where its snapshots are kept, outside ``root``. By default the user's state folder.
        rules: What the snapshots leave out, and the store's size.

    Attributes:
        folder: The folder in ``store`` that holds this history. Only its owner can read it.
    """

    source: Folder

    def __init__(
        self, root: PathLike, store: PathLike | None = None, rules: Rules | None = None
    ) -> None:
        self.root, self.rules = Path(root).resolve(), rules or Rules()
        with _failing("No snapshot can be made"):
            self.folder = Folder.place(self.root, store, "-history")
        super().__init__(Folder(self.root, self.folder, self.rules))
        self._retention = Retention(self.source, self.rules.max_store_mb * 1e6)

    def commands(self) -> list[Command]:
        """Return the commands and undos that can still be undone, oldest first."""
        with _failing("The history cannot be read"):
            return Index.read(self.folder).commands

    def before(self, command: str, id: str | None = None, *, written: str = "") -> str:
        """Take a snapshot for a command that is about to run, and return the command's id.

        Args:
            command: Its text.
            id: An id of your own. If an earlier command has it, that command gets a new one.
            written: More text that the agent wrote, such as an edit's old and new lines. An edit
                that the agent spelled out is not reported as a loss.
        """
        id, words = super().before(command, id, written=written), words_of(command)
        if words & _COMPRESSORS:  # They refuse a file with a hard link, so drop the store's.
            with self._opened("No snapshot can be made") as index:
                for name, entry in large_files(self._known(index)[1]).items():
                    if any(fnmatchcase(f"/{name}", f"*/{word}") for word in words):
                        self.source.large.path(entry).unlink(missing_ok=True)
        return id

    def catch_up(self) -> None:
        """Look for a loss since the last snapshot, if a process was still running then."""
        with _failing("The history cannot be read"):
            index = Index.read(self.folder)
        if may_have_missed(index):
            with self._opened("No snapshot can be made") as index:
                self._look(index)
                self._commit(index)

    def left_out(self, path: PathLike) -> LeftOut | None:
        """Return why snapshots leave out a path, or None if they save it.

        A folder also counts if it has an unsaved file that cannot be fetched again.
        """
        name = self._name(path)
        found = [] if name is None else self.all_left_out(name)
        return next((e for e in found if is_within(name or "", {e.path}) or not e.fetchable), None)

    def all_left_out(self, under: str = "") -> list[LeftOut]:
        """Return the unsaved paths at, above or under ``under``, which is relative to the root."""
        large = self.source.large
        with _failing("The folder cannot be read"):
            return [
                self.rules.explain(name, entry)._replace(
                    linked=entry.content == LARGE and large.can_link(name)
                )
                for name, entry in sorted(self.source.unsaved(under).items())
            ]

    def new_id(self) -> str:
        return os.urandom(4).hex()

    def _name(self, path: PathLike) -> str | None:
        plain = Path(os.path.normpath(self.root / path))
        places = (plain, plain.parent.resolve() / plain.name, plain.resolve())
        return next((name for name in map(super()._name, places) if name is not None), None)

    @contextmanager
    def _opened(self, failure: str) -> Iterator[Index]:
        with _failing(failure), self._retention.opened() as index:
            index.root = str(self.root)
            yield index

    def _commit(self, index: Index, *spared: Command) -> None:
        self._retention.commit(index, spared)

    def _list(self, index: Index, known: Listing, room: Room) -> Listing:
        def free(wanted: float) -> float:
            return self._retention.make_room(index, -math.inf if room == "as it is" else wanted)

        if room == "required":
            self._retention.keep_reserve()
        if index.commands and (last := index.commands[-1]).undoes and last.after and not last.ended:
            self.source.remove_drafts(self.source.load(last.after))
        listing = self.source.scan(known, free, whole=room == "required")
        index.repositories = listing.repositories
        index.large = [entry.inode for entry in large_files(listing).values()]
        return listing

    def _left_running(self, command: Command) -> list[int]:
        return left_running(str(self.root), command.time)

    def _ready_to_undo(
        self, index: Index, target: Command, scope: str, dry_run: bool
    ) -> tuple[Listing, list[str]]:
        folder = self.source
        before, after = folder.load(target.before), folder.load(target.after or target.before)
        now, reopened = (
            self._known(index)[1],
            [] if dry_run else folder.reopen(before, after, scope),
        )
        # A file that it may overwrite is saved first, however large it has become.
        grown = {name for name, e in now.left_out.items() if e.is_file and name in before.entries}
        return folder.scan(now, however_large=grown) if reopened or grown else now, reopened


@contextmanager
def _failing(what: str) -> Iterator[None]:
    """Turn errors from files and SQLite into a ``SnapshotError`` that starts with ``what``."""
    try:
        yield
    except (OSError, ValueError, sqlite3.Error) as error:
        raise SnapshotError(f"{what}: {error}") from error
