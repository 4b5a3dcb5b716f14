"""The shell guard's policy, declared as a tool of an ordinary guard."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from revgate_agents.guard.arguments import digest
from revgate_agents.guard.base import BaseGuard
from revgate_agents.guard.outcome import printable
from revgate_effects import Effect
from revgate_effects.reach import Assessment, Reach

_EFFECTS = {
    Reach.READ: Effect.READ,
    Reach.LOCAL: Effect.REVERSIBLE,
    Reach.OUTWARD: Effect.IRREVERSIBLE,
}


class Proposal(NamedTuple):
    """A command or a file write, with all that is known of it before it runs."""

    command: str
    assessment: Assessment
    cwd: str = "."
    written: str = ""
    """Text that the agent spelled out beside the command, such as a file's new content."""
    uncovered: str = ""
    """Why a snapshot would not cover what it names, if that is so."""
    allowed_by_owner: bool = False

    @property
    def effect(self) -> Effect:
        return Effect.IRREVERSIBLE if self.uncovered else _EFFECTS[self.assessment.reach]

    def permission(self, has_gate: bool) -> bool | None:
        """True if it runs, False if only a person can allow it, and None if the gate decides."""
        if self.assessment.touches_guard or self.uncovered:
            return False
        if self.assessment.reach is not Reach.OUTWARD or self.allowed_by_owner:
            return True
        return None if has_gate else False

    @property
    def changes(self) -> tuple[str, ...]:
        """What the agent should have looked at first, and what a look is out of date for after."""
        found = self.assessment
        return found.changes_outside or found.changes or found.names


def declare(
    guard: BaseGuard,
    function: Callable[..., Any],
    proposal: Callable[..., Proposal],
    snapshot: Callable[[Proposal, str], str],
    has_gate: bool,
) -> Callable[..., Any]:
    """Declare ``function`` as the tool ``shell``.

    ``proposal`` takes the function's arguments. ``snapshot`` takes a proposal and its call's id.
    """

    def rule(of: Callable[[Proposal], Any]) -> Callable[..., Any]:
        return lambda **arguments: of(proposal(**arguments))

    return guard.tool(
        rule(lambda p: p.effect),
        name="shell",
        # A target of None makes every new read count as new evidence about a call that a gate held.
        target=rule(lambda p: (p.assessment.key, None) if has_gate else p.assessment.key),
        # An approval is for what the command means now, with its variables and globs expanded.
        identity=rule(
            lambda p: digest([p.assessment.key, p.cwd, p.assessment.outward_parts, p.written])
        ),
        allow=rule(lambda p: p.permission(has_gate)),
        reason=rule(lambda p: printable(p.uncovered or p.assessment.reason)),
        looks_at=rule(lambda p: (*p.assessment.looks_at, *p.assessment.looks_outside)),
        changes=rule(lambda p: p.changes),
        snapshot=lambda call_id, **arguments: snapshot(proposal(**arguments), call_id),
    )(function)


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


def undo_request(command: str) -> tuple[str | None, str | None] | None:
    """The id and the path in a command that is just ``revgate undo [ID] [--only PATH]``."""
    form = r"""\s*revgate +undo(?: +(\w+))?(?: +--only[ =](['"]?)([^'";&|<>$`\n]+?)\2)?\s*"""
    match = re.fullmatch(form, command)
    return match and (match[1], match[3])


def loss_message(lost: str, undo_arguments: str) -> str:
    """What an agent is told of a loss: the lines that describe it, and the way back."""
    if not lost:
        return ""
    return f"{lost}\nIf you did not mean that, run: revgate undo {undo_arguments}"
