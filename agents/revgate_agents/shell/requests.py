"""A line that only asks for an undo, a restore or a diff, which the guard answers itself."""

from __future__ import annotations

import argparse
import posixpath
import re
import shlex
from typing import NamedTuple

from revgate_effects.history import SnapshotError
from revgate_effects.history.timeline import Timeline

USAGE = """usage: revgate undo [ID] [--only PATH] [--dry-run]   Put back what a command changed.
       revgate restore PATH [--from ID]              Bring back one file or folder.
       revgate diff ID                               Show what a command changed.
"""
_PLAIN_WORDS = re.compile(r"""(?:'[^']*'|"[^"$`\\]*"|[\w ./=,:@+%-])*""")


class Request(NamedTuple):
    """A parsed ``revgate undo``, ``restore`` or ``diff``."""

    action: str
    id: str | None
    path: str | None
    dry_run: bool

    @classmethod
    def of(cls, command: str) -> Request | None:
        """Parse a line. Return None unless it is one of these commands and nothing more."""
        line = command.strip().removesuffix(" 2>&1")
        if "revgate" not in line or not _PLAIN_WORDS.fullmatch(line):
            return None
        program, action, *words = [*shlex.split(line), "--"]
        if not re.fullmatch(r"(/.*/)?revgate", program) or action not in (
            "undo",
            "restore",
            "diff",
        ):
            return None
        parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
        parser.add_argument("operand", nargs="?")
        parser.add_argument("--from" if action == "restore" else "--only", dest="option")
        parser.add_argument("--dry-run", action="store_true")
        try:
            given, unknown = parser.parse_known_args(words[:-1])
        except argparse.ArgumentError:
            return None
        if unknown or (action != "undo" and given.operand is None):
            return None
        values = (
            (given.option, given.operand) if action == "restore" else (given.operand, given.option)
        )
        return cls(action, *values, given.dry_run)

    def answer(self, timeline: Timeline, cwd: str, new_id: str = "") -> tuple[int, str]:
        """Do what is asked. Return the exit code and the output that the command would have."""
        path = None if self.path is None else posixpath.join(cwd, self.path)
        try:
            if self.action == "diff":
                return 0, timeline.diff(self.id or "") + "\n"
            if self.action == "restore":
                undone = timeline.restore(path or "", self.id, dry_run=self.dry_run, new_id=new_id)
            else:
                undone = timeline.undo(self.id, only=path, dry_run=self.dry_run, new_id=new_id)
            return 0, undone.message + "\n"
        except (LookupError, SnapshotError) as error:
            return 1, f"revgate: {error}\n"
