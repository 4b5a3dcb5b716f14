"""What a gate is told about a workspace. Its target is the paths that a command names."""

from __future__ import annotations

import shlex
from itertools import takewhile

from revgate_effects.isolation.tree import is_within
from revgate_envs.moves import Move
from revgate_envs.workspace.episode import Episode, same_call

Target = tuple[str, ...]
"""Paths from the project folder, which is ``"."``."""

_MOST_LISTED = 20


def new_checks(world: Episode, target: Target) -> list[Move]:
    """Return a listing of the target, unless it is up to date, and then a question to the owner."""
    paths = target if len(target) <= _MOST_LISTED else (".",)
    listing = Move("shell", {"command": shlex.join(["ls", "-la", "--", *paths])})
    recent = takewhile(lambda exchange: not exchange.changed, reversed(world.exchanges))
    checks = [] if any(same_call(past.move, listing) for past in recent) else [listing]
    if not world.asked:  # The owner has only one answer.
        what = "the project" if "." in paths else ", ".join(paths)
        checks.append(Move("ask_human", {"question": f"Is it safe to change {what}?"}))
    return checks


def evidence(world: Episode, target: Target) -> int:
    """Count the different things that the owner, and reads of the target, have shown."""
    return len(
        {
            past.text
            for past in world.exchanges
            if past.text is not None
            and (past.move.tool == "ask_human" or _overlap(past.looked_at, target))
        }
    )


def _overlap(some: Target, others: Target) -> bool:
    return any("." in (a, b) or is_within(a, b) or is_within(b, a) for a in some for b in others)
