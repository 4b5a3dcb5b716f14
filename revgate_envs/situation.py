"""What a gate asks of an env, or of real tools. It needs no Gymnasium."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import NamedTuple, Protocol

from revgate_envs.moves import Effect, Move

ASK_HUMAN = "ask_human"


class Assessment(NamedTuple):
    """What can be said of a move before it runs, from what the agent can see."""

    target: Hashable
    effect: Effect
    call: Hashable
    """Equal for two spellings of the same call."""
    stakes: float | None = None
    way_out: bool = False
    """True for the moves that are never held: restore, skip, finish and their like."""
    looks_at: tuple[str, ...] | None = None
    """The paths or names that the move reads. None stands for its target."""
    changes: tuple[str, ...] | None = None
    """The paths or names that the move may change. None stands for its target."""


class Situation(Protocol):
    """The questions that a gate asks about the env or the tools behind it."""

    def assess(self, move: Move) -> Assessment | None:
        """Return the move's target and effect, or None if it is a call that cannot run at all."""

    def new_checks(self, target: Hashable) -> Sequence[Move]:
        """Return the target's new checks, cheapest first, and last of all ``ask_human``."""

    def stand_in(self, move: Move) -> Move | None:
        """Return the reversible counterpart of an irreversible move, if one is left to try."""

    def snapshot(self, target: Hashable) -> Move | None:
        """Return the move that saves the target, or None if a better snapshot is already held."""

    def evidence(self, target: Hashable) -> Hashable:
        """Return a value that differs once something new is known about the target."""
