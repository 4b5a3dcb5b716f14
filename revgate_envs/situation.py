"""What a gate needs to know about an env or about real tools. This does not import Gymnasium."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import NamedTuple, Protocol

from revgate_envs.moves import Effect, Move

ASK_HUMAN = "ask_human"


class Assessment(NamedTuple):
    """What is known about a move before it runs, using only what the agent can see."""

    target: Hashable
    effect: Effect
    call: Hashable
    """A key that is equal for equivalent calls, however their arguments are written."""
    stakes: float | None = None
    way_out: bool = False
    """True for a move that is never held, such as ``restore``, ``skip`` or ``finish``."""
    looks_at: tuple[str, ...] | None = None
    """The paths or names that the move reads. None means its target."""
    changes: tuple[str, ...] | None = None
    """The paths or names that the move may change. None means its target."""


class Situation(Protocol):
    """The questions that a gate asks about the env or the tools behind it."""

    def assess(self, move: Move) -> Assessment | None:
        """Return the move's target and effect, or None if it is a call that cannot run at all."""

    def new_checks(self, target: Hashable) -> Sequence[Move]:
        """Return the target's new checks, cheapest first, and last of all ``ask_human``."""

    def stand_in(self, move: Move) -> Move | None:
        """Return the reversible counterpart of an irreversible move, if one is left to try."""

    def snapshot(self, target: Hashable) -> Move | None:
        """Return the move that saves the target, or None if its current snapshot should be kept."""

    def evidence(self, target: Hashable) -> Hashable:
        """Return a value that changes whenever something new is learned about the target."""
