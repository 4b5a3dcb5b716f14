"""A command or a file write, with all that is known of it before it runs."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from revgate_agents.guard.arguments import digest
from revgate_agents.guard.call import Attempt
from revgate_agents.guard.outcome import HeldCall, printable
from revgate_agents.guard.spelling import Keys
from revgate_agents.shell.requests import Request
from revgate_effects import Effect
from revgate_effects.history import History, SnapshotError
from revgate_effects.loss.report import shown
from revgate_effects.reach import Assessment, Reach

LONGEST_SHOWN = 10_000
"""How many characters of a command are logged and shown. The middle of a longer one is cut."""

_EFFECTS = {
    Reach.READ: Effect.READ,
    Reach.LOCAL: Effect.REVERSIBLE,
    Reach.OUTWARD: Effect.IRREVERSIBLE,
}


@dataclass
class Proposal(Attempt):
    """A command line or a file write that has been assessed, and has not run yet."""

    command: str
    assessment: Assessment
    cwd: str = "."
    written: str = ""
    """Text that the agent spelled out beside the command, such as a file's new content."""
    uncovered: str = ""
    """Why it is unsafe although it may be local: it cannot be undone, or cannot be confined."""
    allowed_by_owner: bool = False
    root: str = "."

    def __post_init__(self) -> None:
        found = self.assessment
        # An approval is for what the command means now, with its variables and globs expanded.
        self.identity = digest([found.key, self.cwd, found.outward_parts, self.written])
        self.digest, self.target = digest(["shell", self.identity]), found.key
        self.keys = Keys(self.digest, digest(found.key), ())
        self.effect = Effect.IRREVERSIBLE if self.uncovered else _EFFECTS[found.reach]
        self.reason = printable(_cut(self.uncovered or found.reason))

    @property
    def needs_a_person(self) -> bool:
        """Whether no rule and no gate can allow it."""
        return self.assessment.touches_guard or bool(self.uncovered)

    @property
    def needs_snapshot(self) -> bool:
        """False for a read, and for an undo, which must work when the store has no room left."""
        return self.assessment.reach is not Reach.READ and not Request.of(self.command)

    def shown(self, id: str, confidence: float | None = None, reason: str = "") -> HeldCall:
        """Return the command as the log and a person see it."""
        args, target = {"command": _cut(self.command)}, _cut(self.assessment.key)
        args |= {} if self.cwd == self.root else {"cwd": self.cwd}
        why = reason or self.reason
        return HeldCall(id, "shell", args, target, str(self.effect), None, confidence, why)


def _cut(text: str) -> str:
    if (extra := len(text) - LONGEST_SHOWN) > 0:
        half = LONGEST_SHOWN // 2
        text = f"{text[:half]}[{extra:,} characters are not shown]{text[-half:]}"
    return text.encode(errors="backslashreplace").decode()


def why_uncovered(history: History, found: Assessment) -> str:
    """Return why an undo could not bring back a file that the command destroys, or else ""."""
    # Only the folders that the patterns start with are looked at.
    starts = {re.split(r"[^/]*[*?[]", each)[0].rstrip("/") for each in found.destroys}
    try:
        suspects = [
            e for start in {*starts, *found.overwrites} for e in history.all_left_out(start)
        ]
    except SnapshotError:
        return ""  # The snapshot will fail in the same way, and that holds the command.
    for each in suspects:
        is_removed = any(fnmatchcase(f"{each.path}/", f"{glob}/*") for glob in found.destroys)
        if not each.fetchable and (
            each.path in found.overwrites or (is_removed and not each.linked)
        ):
            return f"it would destroy {shown(each.path)}, which no snapshot holds. {each.reason}"
    return ""


def owner_allows(assessment: Assessment, patterns: Sequence[str]) -> bool:
    """Whether every outward part of a command matches one of the owner's patterns."""
    return all(
        part and any(_matches(part, pattern.split()) for pattern in patterns)
        for part in assessment.outward_parts
    )


def _matches(words: Sequence[str], pattern: list[str]) -> bool:
    """Words match one by one, and a lone ``*`` at the end stands for any further words."""
    if pattern[-1] == "*":
        pattern, words = pattern[:-1], words[: len(pattern) - 1]
    return len(words) == len(pattern) and all(
        word == glob or (fnmatchcase(word, glob) and "<unknown>" not in word and "../" not in word)
        for word, glob in zip(words, pattern, strict=True)
    )
