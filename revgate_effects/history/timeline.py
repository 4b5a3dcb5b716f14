"""Commands, their losses and their undo, for a real folder and for a tree in memory alike."""

from __future__ import annotations

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import PurePosixPath
from typing import Literal

from revgate_effects.history.diff import diff
from revgate_effects.history.gaps import catch_up
from revgate_effects.history.measuring import measure
from revgate_effects.history.records import Command, Index, Undone
from revgate_effects.history.undoing import plan_restore, plan_undo, replaced_state
from revgate_effects.loss import LostItem
from revgate_effects.snapshots.listing import Listing, changed_names, is_within, same_content
from revgate_effects.snapshots.plan import Plan
from revgate_effects.snapshots.source import Source

_LONGEST_COMMAND = 2000
PathLike = str | os.PathLike[str]
Room = Literal["required", "freed", "as it is"]
"""How a scan treats a full store.

With "required" it drops old commands, and fails unless every file fits. With "freed" it drops old
commands, and saves what fits. With "as it is" it drops none.
"""


class Timeline:
    """A history whose records are in memory, with ids from 1 up. `History` keeps them on disk."""

    def __init__(self, source: Source) -> None:
        self.source, self._index = source, Index()

    def commands(self) -> list[Command]:
        """Return the commands and undos that can still be undone, oldest first."""
        return self._index.commands

    def before(self, command: str, id: str | None = None, *, written: str = "") -> str:
        """Take a snapshot for a command, and return its id. See `History.before`."""
        with self._opened("No snapshot can be made") as index:
            time, (digest, _) = datetime.now(UTC), self._look(index, "required")
            renamed = self.new_id()
            for earlier in index.commands if id else ():
                earlier.id = renamed if earlier.id == id else earlier.id
                earlier.undoes = renamed if earlier.undoes == id else earlier.undoes
            text = self.source.add(io.BytesIO(_storable(f"{command}\n{written}").encode()))
            shown = _storable(command[:_LONGEST_COMMAND])
            index.commands.append(Command(id or self.new_id(), shown, time, digest, written=text))
            self._commit(index)
            return index.commands[-1].id

    def after(self, id: str, *, is_local: bool = True) -> Command:
        """Measure what a command lost, and return its record. Asking again gives the same answer.

        Beside what ``find_loss`` leaves out, two kinds of file are not reported, if guarded
        commands made them and nothing else has changed them. One is build output, which a program
        made and git ignores. The other is a file from the last 12 hours whose name the command
        spells out. Ignored object files are never reported, whoever made them. But a file is always
        reported once it holds the last copy of older content, as an archive of deleted files does.

        Pass ``is_local=False`` for a command that may have moved files in from outside. They then
        do not count as the agent's own, since they may be the only copies.
        """
        with self._opened("The command cannot be measured") as index:
            record = index.find(id)
            if record.ended is None and not record.undoes and not record.is_thin:
                index.background += self._left_running(record)
                before, text = self.source.load(record.before), record.text(self.source)
                record.after, after = self._scan(index, "freed")
                for other in index.commands[index.commands.index(record) + 1 :]:
                    if other.undoes and other.after:  # It ran an undo, which reports its own loss.
                        replaced, restored = map(self.source.load, (other.before, other.after))
                        before = before.copy()
                        for name in changed_names(replaced, restored):
                            before.take(name, restored)
                    elif not other.command:  # This command's own measurement covers that gap.
                        other.told, other.suspected = True, False
                names = record.note_changes(before, after)
                record.loss = measure(
                    self.source,
                    before,
                    after,
                    index.made,
                    written=text,
                    time=record.time.timestamp(),
                    learns=is_local,
                    names=names,
                ).items
                record.ended, record.written = datetime.now(UTC), None
                record.late, record.told = False, True
                self._commit(index, record)
            return record

    def untold(self) -> list[Command]:
        """Return the losses from between commands that have not been returned before.

        Each snapshot is compared with the one before. Every loss is reported if a command was
        killed or has not ended, or if a process that a command left running has ended since. While
        such a process runs, edits that keep half of a file's size are left out. If no guarded
        process ran, only deleted files, commits and stashes are reported, and an `undo` with no id
        passes over them. Only Linux shows which processes a command left running.

        A person may have worked in the same time. So undoing such a loss only brings back what is
        missing. It removes nothing, and moves no ref.
        """
        if all(each.told for each in self.commands()):
            return []
        with self._opened("The history cannot be read") as index:
            found = [each for each in index.commands if not each.told]
            for each in found:
                each.told = True
            self._commit(index)
            return found

    def undo(
        self,
        id: str | None = None,
        *,
        only: PathLike | None = None,
        dry_run: bool = False,
        new_id: str = "",
    ) -> Undone:
        """Put back the paths that a command changed. If this is interrupted, run it again.

        Later work is kept:

        - A file that a person or a server has changed since stays. If the command lost something
          there, the earlier version goes beside it as ``NAME.before-ID``.
        - A file that only guarded commands have changed since, or that is empty, is restored. A
          later version that exists nowhere else goes beside it as ``NAME.after-ID``.
        - A file that the command created stays if it has been edited.
        - A path stays if a link or a file has taken the place of a folder on its way. Nothing is
          written through a link.
        - A path that snapshots leave out is never removed. If the command moved it, it is moved
          back.

        Changes that others made while the command ran are undone too, unless another guarded
        command names the path and this one does not. What that removes is the undo's own loss.

        A git repository is undone as refs and objects, even that of a linked worktree or a
        submodule outside the root:

        - A branch, a tag or HEAD goes back if it is still where the command left it. Otherwise its
          earlier commit gets a ref such as ``main-before-ID``.
        - Dropped stashes come back below later ones, and pruned objects come back.
        - An index entry goes back unless it was staged again. The index is left alone after a later
          commit or switch, or if it is split or sparse and has changed.
        - If there are other worktrees, their HEADs, indexes and branches stay, and so do all new
          refs and stashes. New commits also stay if the command does not name ``git``.

        Args:
            id: The command, or an undo. By default it is the last command that lost something and
                has not been undone.
            only: A file or folder to which the undo is limited.
            dry_run: Only say what it would do.
            new_id: An id of your own for the undo.

        Raises:
            LookupError: There is nothing to undo.
        """
        scope = "" if only is None else self._scope(only)
        with self._opened("The undo failed") as index:
            self._look(index)
            self._commit(index)
            own = "" if dry_run else new_id or self.new_id()
            target = index.find(id) if id is not None else self._last_loss(index, scope)
            now, reopened = self._ready_to_undo(index, target, scope, dry_run)
            plan, loss = plan_undo(self.source, index, target, now, scope)
            command = f"undo {target.id}" + f" --only {scope}" * bool(scope)
            undone = self._carry_out(index, plan, loss, command, target, scope, own)
            return undone._replace(restored=list(dict.fromkeys(reopened + undone.restored)))

    def restore(
        self, path: PathLike, id: str | None = None, *, dry_run: bool = False, new_id: str = ""
    ) -> Undone:
        """Make a file or folder as it was before a command, in place of what is there now.

        With no ``id``, it comes from the last snapshot that has another version of it. New files in
        a folder stay. The keywords are those of `undo`.
        """
        scope = self._scope(path)
        with self._opened("The restore failed") as index:
            now = self._look(index)[1]
            self._commit(index)
            own = "" if dry_run else new_id or self.new_id()
            snapshots = [
                (c, each) for c in reversed(index.commands) for each in (c.after, c.before)
            ]
            if id is not None:
                snapshots = [(index.find(id), index.find(id).before)]
            for origin, digest in snapshots:
                snapshot = self.source.load(digest) if digest else now
                if self._has(snapshot, scope, Listing() if id else now):
                    plan, loss = plan_restore(self.source, origin, snapshot, now, scope)
                    command, scope = f"restore {scope or '.'} --from {origin.id}", scope or "."
                    undone = self._carry_out(index, plan, loss, command, origin, scope, own)
                    return undone._replace(path=scope)
            where = (
                f"the snapshot before {id} does not have"
                if id
                else "no snapshot has a lost or earlier version of"
            )
            raise LookupError(f"{where} {scope or '.'}")

    def diff(self, id: str) -> str:
        """Return what a command changed, as a list of paths and a unified diff."""
        with self._opened("The history cannot be read") as index:
            if (command := index.find(id)).after is None:
                raise LookupError(f"command {id} has not ended, so what it changed is not known")
            before, after = map(self.source.load, (command.before, command.after))
            return diff(self.source, command, before, after)

    def new_id(self) -> str:
        return str(len(self._index.commands) + 1)

    def _has(self, snapshot: Listing, scope: str, now: Listing) -> bool:
        """Say whether a snapshot has anything at or under ``scope`` that differs from ``now``."""
        inside = f"{scope}/".lstrip("/")
        return any(
            (name == scope or name.startswith(inside))
            and not (entry.is_folder and name in now.entries)
            and not same_content(entry, now.entries.get(name))
            for name, entry in snapshot.entries.items()
        ) or any(
            is_within(name, {scope})
            and entry != now.left_out.get(name)
            and self.source.has_large(entry)
            for name, entry in snapshot.left_out.items()
        )

    def _carry_out(
        self,
        index: Index,
        plan: Plan,
        loss: list[LostItem],
        command: str,
        target: Command,
        scope: str,
        id: str,
    ) -> Undone:
        """Record what the plan replaces, and change the files. With no ``id``, it is a dry run."""
        source = self.source
        undone = Undone(id, target.id, target.title, *plan.changes(), plan.kept, loss, plan.notes)
        if not id:
            return undone
        only, now = _storable(scope) or None, plan.now.copy()
        attempts = [
            each
            for each in index.commands
            if (each.undoes, each.only, each.ended) == (target.id, only, None)
        ]
        record = Command(id, _storable(command), datetime.now(UTC), "", undoes=target.id, only=only)
        record.after, record.loss = source.save(plan.wanted, index.latest), loss
        index.commands.append(record)

        def keep() -> None:
            record.before = source.save(replaced_state(source, now, attempts), index.latest)
            self._commit(index, record, target)

        source.rewrite(now, plan.wanted, keep)
        # Only the paths that it wrote count as its own, whatever else has changed meanwhile.
        written, left = changed_names(now, plan.wanted), plan.wanted.copy()
        rescanned = self._scan(index, "as it is", plan.wanted)[1]
        for name in written & rescanned.entries.keys():
            left.take(name, rescanned)
        record.after, record.ended, target.told = (
            source.save(left, index.latest),
            datetime.now(UTC),
            True,
        )
        record.note_changes(now, left)
        for attempt in attempts:  # The new record replaces the interrupted attempts.
            attempt.ended, attempt.undoes, attempt.late = attempt.time, None, True
            attempt.suspected = False
        self._commit(index, record, target)
        return undone

    def _last_loss(self, index: Index, scope: str) -> Command:
        undone = index.undone()
        for command in reversed(index.commands):
            if (
                command.loss
                and command.suspected
                and not command.undoes
                and command.id not in undone
            ):
                before, after = map(self.source.load, (command.before, command.after or ""))
                changed = {
                    *changed_names(before, after),
                    *before.left_out.keys() - after.left_out.keys(),
                }
                if not scope or any(is_within(name, {scope}) for name in changed):
                    return command
        place = f" and changed {scope}" if scope else ""
        raise LookupError(
            f"no command that lost something{place} is left to undo in {self.source.root}"
        )

    def _scope(self, path: PathLike) -> str:
        if (name := self._name(path)) is None:
            raise LookupError(f"{path} is outside {self.source.root}, so no snapshot has it")
        return name

    def _name(self, path: PathLike) -> str | None:
        """Return a path from the root, or ``None`` for one outside it."""
        root = PurePosixPath(self.source.root)
        place = PurePosixPath(os.path.normpath(root / path))
        return "/".join(place.relative_to(root).parts) if place.is_relative_to(root) else None

    def _look(self, index: Index, room: Room = "as it is") -> tuple[str, Listing]:
        """Take a snapshot, and record what has been lost since the last one."""
        earlier, (digest, now) = self._known(index)[0], self._scan(index, room)
        if earlier:
            catch_up(self.source, index, earlier, now, self.new_id())
        return digest, now

    def _scan(self, index: Index, room: Room, like: Listing | None = None) -> tuple[str, Listing]:
        digest, known = self._known(index)
        listing = self._list(index, like or known, room)
        index.latest = digest if digest and listing is known else self.source.save(listing, digest)
        return index.latest, listing

    def _known(self, index: Index) -> tuple[str | None, Listing]:
        try:
            return index.latest, self.source.load(index.latest) if index.latest else Listing()
        except ValueError:  # It is damaged, so everything is read again.
            return None, Listing()

    # `History` overrides the methods below, to lock, store and prune.

    @contextmanager
    def _opened(self, failure: str) -> Iterator[Index]:
        yield self._index

    def _commit(self, index: Index, *spared: Command) -> None:
        """Keep the index as it is now."""

    def _list(self, index: Index, known: Listing, room: Room) -> Listing:
        return self.source.scan(known)

    def _left_running(self, command: Command) -> list[int]:
        return []

    def _ready_to_undo(
        self, index: Index, target: Command, scope: str, dry_run: bool
    ) -> tuple[Listing, list[str]]:
        """Return the current listing, and the paths that had to be made readable to list them."""
        return self._known(index)[1], []


def _storable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()
