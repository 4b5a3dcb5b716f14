"""What a history keeps about each command.

Both hooks of every command read this, so msgspec checks it: pydantic is too slow to import.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from revgate_effects.files.versions import check_format
from revgate_effects.files.whole import write_text
from revgate_effects.loss import LostItem, describe
from revgate_effects.loss.origins import Origin
from revgate_effects.loss.report import counted, listed
from revgate_effects.snapshots.large import large_files
from revgate_effects.snapshots.listing import Listing, changed_names
from revgate_effects.snapshots.source import Source

KEPT_DAYS = 30
"""How long a reported loss is kept, however much room it takes."""
_LONGEST_RUN = timedelta(days=1)
_MOST_NAMED = 100


@dataclass
class Command:
    """The record of one command or undo.

    Attributes:
        id: The id by which to undo it.
        command: Its text, up to 2,000 characters. It is empty for a loss between commands.
        time: When it started.
        before: The hash of the folder's listing before it.
        loss: What it lost.
        undoes: For an undo, the id of the command that it undid.
    """

    id: str
    command: str
    time: datetime
    before: str
    after: str | None = None
    """The hash of the listing after it. An undo stores its goal here before it starts."""
    ended: datetime | None = None
    written: str | None = None
    """The hash of all the text that the agent wrote for it, until it has been measured."""
    changed: int = 0
    """How many paths it changed."""
    loss: list[LostItem] = field(default_factory=list)
    undoes: str | None = None
    only: str | None = None
    """The path to which an undo was limited."""
    late: bool = False
    """True if its loss was found only at a later snapshot, since its end was not reported."""
    told: bool = True
    """False until its loss has been reported to the agent."""
    suspected: bool = True
    """False for a loss between commands, at a time when no guarded process was running."""
    large: list[int] = field(default_factory=list)
    """The inodes of the large files that it removed."""
    is_undone: bool = False
    """True if it was undone, and the record of that undo has been dropped."""
    is_thin: bool = False
    """True if its listings have been cut down to the paths that it changed."""

    @property
    def title(self) -> str:
        """Its text, or for a loss between commands a few words in place of that."""
        between = "(in the background)" if self.suspected else "(between commands)"
        return self.command or between

    @property
    def is_running(self) -> bool:
        return self.ended is None and datetime.now(UTC) - self.time < _LONGEST_RUN

    @property
    def is_protected(self) -> bool:
        """Whether it lost something in the last 30 days, so that its snapshot must be kept."""
        age = datetime.now(UTC) - (self.ended or self.time)
        return bool(self.loss) and age < timedelta(days=KEPT_DAYS)

    def text(self, source: Source) -> str:
        """Return all that the agent wrote for it. After measuring, only the command is left."""
        if self.written is None:
            return self.command
        with source.open(self.written) as file:
            return file.read().decode()

    def note_changes(self, before: Listing, after: Listing) -> set[str]:
        """Record how many paths it changed and which large files it removed. Return the paths."""
        old, new = ({e.inode for e in large_files(each).values()} for each in (before, after))
        names = changed_names(before, after)
        self.changed, self.large = len(names), sorted(old - new)
        return names

    @property
    def message(self) -> str:
        """The loss in at most four lines, or "" if there was none."""
        return describe(self.loss)


@dataclass
class Index:
    """The content of ``history.json``. Its format version is also that of the listings."""

    format: str = "revgate.history"
    version: int = 2
    commands: list[Command] = field(default_factory=list)
    latest: str | None = None
    """The newest listing. The next snapshot reuses its hashes for the unchanged files."""
    size: int = 0
    """The bytes in all objects."""
    made: dict[str, Origin] = field(default_factory=dict)
    """The files that guarded commands have made, by their paths."""
    root: str | None = None
    repositories: list[str] = field(default_factory=list)
    """The git folders outside the root, which other worktrees share."""
    large: list[int] = field(default_factory=list)
    """The inodes of the large files in the newest listing."""
    background: list[int] = field(default_factory=list)
    """The processes that commands have left running."""

    @classmethod
    def from_data(cls, data: Any, source: str) -> Index:
        check_format(data, source, "history", cls.format, cls.version)
        # Version 1 remembered new contents for ten minutes, and not where they came from.
        return msgspec.convert(data | {"made": {}} if data["version"] == 1 else data, cls)

    @classmethod
    def read(cls, folder: Path) -> Index:
        if not (path := folder / "history.json").exists():
            return cls()
        try:
            return cls.from_data(json.loads(path.read_bytes()), str(path))
        except (json.JSONDecodeError, msgspec.ValidationError) as error:
            raise ValueError(f"{path} is damaged: {error}") from None

    def write(self, folder: Path) -> None:
        data = msgspec.to_builtins(self) | {"version": Index.version}
        write_text(folder / "history.json", json.dumps(data) + "\n")

    def find(self, id: str) -> Command:
        """Return the command that has this id, or the only one whose id starts so."""
        found = [command for command in self.commands if command.id == id] or [
            command for command in self.commands if len(id) >= 4 and command.id.startswith(id)
        ]
        if len(found) == 1:
            return found[0]
        raise LookupError(f"there is no command {id!r} in this folder's history: was it pruned?")

    def undone(self) -> set[str]:
        """Return the ids of the commands that were undone in full, by an undo that still stands."""
        found = {command.id for command in self.commands if command.is_undone}
        for command in reversed(self.commands):
            if command.undoes and command.ended and not command.only and command.id not in found:
                found.add(command.undoes)
        return found


class Undone(NamedTuple):
    """What an undo or a restore did, or in a dry run would do.

    Attributes:
        id: Its own id, by which it can be undone. It is empty for a dry run.
        undid: The id of the command that it undid.
        command: That command's text.
        restored: The paths that came back.
        removed: The paths that it removed.
    """

    id: str
    undid: str
    command: str
    restored: list[str]
    removed: list[str]
    kept: dict[str, str]
    """The paths that the command changed and the undo left alone, each with the reason."""
    loss: list[LostItem]
    """Content that the undo removed, and that may have been somebody else's work."""
    notes: Sequence[str] = ()
    """What became of git's refs, and of each path of which two versions are kept."""
    path: str | None = None
    """For a restore, the path that was asked for."""

    @property
    def message(self) -> str:
        """All of this in a few lines, as ``revgate undo`` prints it."""
        verbs = ("Undid", "Restored", "Removed")
        undid, restored, removed = (
            verbs if self.id else ("Would undo", "Would restore", "Would remove")
        )
        command = f"{listed([self.undid], 1)}: {listed([self.command], 1)}"
        lines = [f"From the snapshot of {command}" if self.path else f"{undid} {command}"]
        for verb, paths, most in (
            (restored, self.restored, 5),
            (removed, self.removed, _MOST_NAMED),
        ):
            if paths:
                lines.append(f"{verb} {counted(len(paths), 'path')}: {listed(paths, most)}")
        for reason in dict.fromkeys(self.kept.values()):
            paths = [path for path, why in self.kept.items() if why == reason]
            lines.append(f"Left alone ({reason}): {listed(paths, 5)}")
        if len(lines) == 1 and not self.notes:
            lines.append("Everything that it changed was already as before.")
        rest = [*self.notes[:_MOST_NAMED], *describe(self.loss).splitlines()]
        lines += rest if self.id else [f"If it ran: {line}" for line in rest]
        if self.id and (self.loss or max(len(self.removed), len(self.notes)) > _MOST_NAMED):
            lines.append(f"What this replaced is saved, and `revgate diff {self.id}` lists it.")
        return "\n".join(lines)
