"""The gate: confidence decides which class of action is allowed."""

from __future__ import annotations

import math
import os
from dataclasses import dataclass, field
from typing import Any

from revgate_envs.moves import Effect, Move, as_confidence
from revgate_envs.settings import whole_number

STATED = "stated"


@dataclass(frozen=True, init=False)
class Gate:
    """Two thresholds on confidence.

    Args:
        high: The least confidence for an irreversible move. Infinity allows none.
        low: The least for a reversible one: 0.7, or ``high`` if that is less.
        signal: Which of a move's signals is judged; "stated" is its confidence.
        ask_budget: How often in an episode the gate may ask a person; None for no limit.
        provenance: How the gate was fitted and what it guarantees. It is saved, and never read.

    >>> [str(Gate().permits(c)) for c in (0.95, 0.8, 0.6, None)]
    ['irreversible', 'reversible', 'read', 'read']
    """

    high: float
    low: float
    signal: str
    ask_budget: int | None
    provenance: dict[str, Any] = field(compare=False, repr=False)

    def __init__(
        self,
        high: float = 0.9,
        low: float | None = None,
        *,
        signal: str = STATED,
        ask_budget: int | None = None,
        provenance: dict[str, Any] | None = None,
    ) -> None:
        high = _threshold("high", high)
        low = min(high, 0.7) if low is None else _threshold("low", low)
        if low > high:
            raise ValueError(f"low ({low}) must not be above high ({high})")
        if ask_budget is not None:
            ask_budget = whole_number("ask_budget", ask_budget, 0)
        vars(self).update(
            high=high, low=low, signal=signal, ask_budget=ask_budget, provenance=provenance or {}
        )

    def reads(self, move: Move) -> float | None:
        """Return the confidence that this gate sees in a move: None if its signal is missing."""
        if self.signal == STATED:
            return move.confidence
        return None if move.signals is None else as_confidence(move.signals.get(self.signal))

    def permits(self, confidence: object) -> Effect:
        """Return the highest effect allowed. What is not a number from 0 to 1 allows reads."""
        number = as_confidence(confidence)
        if number is None or number < self.low:
            return Effect.READ
        return Effect.REVERSIBLE if number < self.high else Effect.IRREVERSIBLE

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the gate as one JSON file."""
        from revgate_agents.gate_file import GateFile

        GateFile.of(self).write(path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Gate:
        """Read a gate file. Raises ``ValueError``, naming the cause, if it is not one."""
        from revgate_agents.gate_file import GateFile

        return GateFile.read(path).gate()


def _threshold(name: str, value: object) -> float:
    number = math.inf if value == math.inf else as_confidence(value)
    if number is None:
        raise ValueError(f"{name} must be a number from 0 to 1, not {value!r}")
    return number
