"""What a history keeps about each command.

Both hooks of every command read this, so msgspec checks it: pydantic is too slow to import.
"""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import msgspec

from revgate_effects.files.versions import check_format
from revgate_effects.files.whole import read_text, write_text
from revgate_effects.loss import LostItem, describe
from revgate_effects.loss.report import counted, listed


@dataclass
class Command:
    """A command or an undo. ``before`` and ``after`` are the hashes of the folder's listings."""

    id: str
    command: str
    time: datetime
    before: str
    after: str | None = None
    """For an undo this is the state that it aims at, and is known before it starts."""
    ended: datetime | None = None
    written: str | None = None
    """Until the command is measured, the object that holds all the text that the agent wrote."""
    changed: int = 0
    """How many paths it changed."""
    loss: list[LostItem] = field(default_factory=list)
    undoes: str | None = None
    only: str | None = None
    """The path to which an undo was limited."""

    @property
    def message(self) -> str:
        """The loss in at most four lines, or "" if there was none."""
        return describe(self.loss)


@dataclass
class Index:
    """``history.json``. Its version also covers the listings that it names."""

    format: str = "revgate.history"
    version: int = 1
    commands: list[Command] = field(default_factory=list)
    latest: str | None = None
    """The newest listing, whose hashes spare the next snapshot from reading unchanged files."""
    size: int = 0
    """The bytes in all objects."""
    made: dict[str, float] = field(default_factory=dict)
    """The contents that commands have just made, as ``OwnContent`` keeps them."""

    @classmethod
    def from_data(cls, data: object, source: str) -> Index:
        check_format(data, source, "history", cls.format, cls.version)
        return msgspec.convert(data, cls)

    @classmethod
    def read(cls, path: Path) -> Index:
        try:
            return cls.from_data(json.loads(read_text(path)), str(path))
        except (json.JSONDecodeError, msgspec.ValidationError) as error:
            raise ValueError(f"{path} is damaged: {error}") from None

    def write(self, path: Path) -> None:
        write_text(path, json.dumps(msgspec.to_builtins(self)) + "\n")

    def find(self, id: str) -> Command:
        for command in self.commands:
            if command.id == id:
                return command
        raise LookupError(f"there is no command {id!r} in this folder's history: was it pruned?")

    def undone(self) -> set[str]:
        """Return the ids of the commands that were undone whole, and not redone since."""
        found = set()
        for command in reversed(self.commands):
            if command.undoes and command.ended and not command.only and command.id not in found:
                found.add(command.undoes)
        return found


class Undone(NamedTuple):
    """What an undo did. Undoing its ``id`` takes it back."""

    id: str
    undid: str
    command: str
    restored: list[str]
    removed: list[str]
    kept: dict[str, str]
    """The paths that the command changed and the undo left alone, each with the reason."""
    loss: list[LostItem]
    """The later changes to the same files that the undo replaced."""

    @property
    def message(self) -> str:
        lines = [f"Undid {listed([self.undid], 1)}: {listed([self.command], 1)}"]
        for verb, paths in (("Restored", self.restored), ("Removed", self.removed)):
            if paths:
                lines.append(f"{verb} {counted(len(paths), 'path')}: {listed(paths, 5)}")
        for reason in dict.fromkeys(self.kept.values()):
            paths = [path for path, why in self.kept.items() if why == reason]
            lines.append(f"Left alone ({reason}): {listed(paths, 5)}")
        if len(lines) == 1:
            lines.append("Everything that it changed was already as before.")
        return "\n".join([*lines, *describe(self.loss).splitlines()])
