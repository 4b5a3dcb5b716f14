"""The commands that ran in a folder: a snapshot before each, its loss after, and undo."""

from __future__ import annotations

import io
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path

from revgate_effects.checkpoints.listing import Listing
from revgate_effects.history import measuring
from revgate_effects.history.measuring import changed_names, is_within
from revgate_effects.history.records import Command, Index, Undone
from revgate_effects.history.rules import LeftOut, Rules
from revgate_effects.history.scanning import Scanner
from revgate_effects.history.store import HistoryStore
from revgate_effects.history.undoing import make_readable, plan_undo, replaced_state
from revgate_effects.loss import LostItem, OwnContent, broken_links, find_loss

_LONGEST_COMMAND = 2000
_MOST_MADE = 20_000


class SnapshotError(Exception):
    """A snapshot, a measurement or an undo could not be made. The text names the cause."""


class History:
    """Any number of processes may use one folder's history at once.

    Args:
        root: The folder.
        store: Where its snapshots are kept, outside ``root``. By default the user's state folder.
        rules: What the snapshots leave out, and the store's size.

    Attributes:
        folder: The private folder in ``store`` that holds this history.
    """

    def __init__(
        self,
        root: str | os.PathLike[str],
        store: str | os.PathLike[str] | None = None,
        rules: Rules | None = None,
    ) -> None:
        self.root, self.rules = Path(root).resolve(), rules or Rules()
        with _failing("No snapshot can be made"):
            self._store = HistoryStore(self.root, store, self.rules.max_store_mb * 1e6)
        self._scanner = Scanner(str(self.root), self.rules, self._store)
        self.folder = self._store.folder

    def commands(self) -> list[Command]:
        """Return the commands and undos that can still be undone, oldest first."""
        with _failing("The history cannot be read"):
            return self._store.read_index().commands

    def before(self, command: str, id: str | None = None, *, written: str = "") -> str:
        """Take a snapshot for a command that is about to run, and return the command's id.

        Args:
            command: Its text.
            id: An id of the caller's. An earlier command that had it gets a new one.
            written: More text that the agent wrote, such as an edit's old and new lines.
        """
        with _failing("No snapshot can be made"), self._store.opened() as index:
            time, (digest, _) = datetime.now(UTC), self._scanner.before_command(index)
            renamed = _new_id()
            for earlier in index.commands if id else ():
                earlier.id = renamed if earlier.id == id else earlier.id
                earlier.undoes = renamed if earlier.undoes == id else earlier.undoes
            text = f"{command}\n{written}".encode(errors="backslashreplace")
            record = Command(
                id=id or _new_id(),
                command=_storable(command[:_LONGEST_COMMAND]),
                time=time,
                before=digest,
                written=self._store.add(io.BytesIO(text)),
            )
            index.commands.append(record)
            self._store.commit(index, {record.id})
            return record.id

    def after(self, id: str) -> Command:
        """Measure a command that has run. Asking again gives the same answer."""
        with _failing("The command cannot be measured"), self._store.opened() as index:
            record = index.find(id)
            if record.after is None:
                before = self._store.load(record.before)
                record.after, after = self._scanner.after_command(index, before)
                record.changed, own = len(changed_names(before, after)), OwnContent(index.made)
                record.loss = self._loss(record, before, after, own)
                record.ended, record.written = datetime.now(UTC), None
                index.made = dict(islice(own.made.items(), _MOST_MADE))
                self._store.commit(index, {id})
            return record

    def undo(self, id: str | None = None, *, only: str | os.PathLike[str] | None = None) -> Undone:
        """Put what a command changed back as it was before. If this is interrupted, run it again.

        Args:
            id: The command, or an undo. By default it is the last command that lost something
                and has not been undone.
            only: A file or folder to which the undo is limited.

        Raises:
            LookupError: There is nothing to undo.
        """
        scope = "" if only is None else self._name(only)
        if scope is None:
            raise LookupError(f"{only} is outside {self.root}, so no snapshot has it")
        with _failing("The undo failed"), self._store.opened() as index:
            target = index.find(id) if id is not None else self._last_loss(index, scope)
            before = self._store.load(target.before)
            measured = self._store.load(target.after) if target.after else Listing()
            opened = make_readable(str(self.root), before, measured, scope)
            saved, now = self._scanner.before_undo(index, before)
            after = self._end_of(index, target, now)
            plan = plan_undo(self._store, index, target, before, after, now, scope)
            record = Command(
                id=_new_id(),
                command=f"undo {target.id}" + _storable(f" --only {scope}" if scope else ""),
                time=datetime.now(UTC),
                before=saved,
                after=self._store.save(plan.wanted, saved),
                undoes=target.id,
                only=_storable(scope) or None,
            )
            attempts = [
                each
                for each in index.commands
                if (each.undoes, each.only, each.ended) == (target.id, record.only, None)
            ]
            index.commands.append(record)

            def keep() -> None:
                record.before = self._store.save(replaced_state(self._store, now, attempts), saved)
                self._store.commit(index, {record.id, target.id})

            restored, removed = plan.changes()
            restored = list(dict.fromkeys(opened + restored))
            plan.carry_out(str(self.root), self._store, keep)
            made = {entry.content for entry in after.entries.values()}
            record.loss = find_loss(
                *measuring.as_trees(self._store, now, plan.wanted), own=made
            ).items
            record.changed, record.ended = len(restored) + len(removed), datetime.now(UTC)
            for attempt in attempts:  # From now on this record stands for them.
                attempt.ended, attempt.undoes = attempt.time, None
            self._store.commit(index, {record.id, target.id})
            return Undone(
                record.id, target.id, target.command, restored, removed, plan.kept, record.loss
            )

    def left_out(self, path: str | os.PathLike[str]) -> LeftOut | None:
        """Say why no snapshot saves a path, or a file in it that cannot be fetched again."""
        name = self._name(path)
        found = self._scanner.left_out(name) if name is not None else []
        covering = (
            each for each in found if is_within(name or "", {each.path}) or not each.fetchable
        )
        return next(covering, None)

    def left_out_files(self) -> list[LeftOut]:
        """Return all that no snapshot saves and that cannot be fetched again."""
        return [each for each in self._scanner.left_out("") if not each.fetchable]

    def _name(self, path: str | os.PathLike[str]) -> str | None:
        """Return a path from the root, or ``None`` for one outside it."""
        plain = Path(os.path.normpath(self.root / path))
        for place in (plain, plain.parent.resolve() / plain.name, plain.resolve()):
            if place.is_relative_to(self.root):
                return "/".join(place.relative_to(self.root).parts)
        return None

    def _loss(
        self, record: Command, before: Listing, after: Listing, own: OwnContent
    ) -> list[LostItem]:
        items = measuring.unsaved_loss(before, after)
        if before.entries == after.entries:
            return items
        written = self._store.object(record.written).read_text("utf-8") if record.written else ""
        layouts = [measuring.as_layout(str(self.root), each) for each in (before, after)]
        items += broken_links(*layouts)
        trees = measuring.as_trees(self._store, before, after)
        return items + own.loss(*trees, written=written, now=record.time.timestamp()).items

    def _end_of(self, index: Index, command: Command, now: Listing) -> Listing:
        """Return the state after a command. If it was never measured, take the next one known."""
        later = index.commands[index.commands.index(command) + 1 :]
        digest = command.after or next((each.before for each in later), None)
        return self._store.load(digest) if digest else now

    def _last_loss(self, index: Index, scope: str) -> Command:
        undone = index.undone()
        commands = [each for each in index.commands if not each.undoes]
        for command in reversed(commands):
            # The process that ran the last command may have been killed before it could measure.
            is_unmeasured = command is commands[-1] and command.after is None
            if command.id in undone or not (command.loss or is_unmeasured):
                continue
            before = self._store.load(command.before)
            now = self._scanner.after_command(index, before)[1] if is_unmeasured else before
            after = self._end_of(index, command, now)
            if is_unmeasured and not self._loss(command, before, after, OwnContent(index.made)):
                continue
            if not scope or any(is_within(name, {scope}) for name in changed_names(before, after)):
                return command
        place = f" and changed {scope}" if scope else ""
        raise LookupError(f"no command that lost something{place} is left to undo in {self.root}")


@contextmanager
def _failing(what: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, sqlite3.Error) as error:
        raise SnapshotError(f"{what}: {error}") from error


def _new_id() -> str:
    return os.urandom(4).hex()


def _storable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()
