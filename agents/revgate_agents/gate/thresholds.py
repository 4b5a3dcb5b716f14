"""The gate: confidence decides which class of action is allowed."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from revgate_envs.moves import Effect, Move, as_confidence
from revgate_envs.settings import amount, whole_number

STATED = "stated"

Pair = tuple[float, float]
"""A high and a low threshold."""


@dataclass(frozen=True, init=False)
class Gate:
    """Two thresholds on confidence.

    Args:
        high: The least confidence for an irreversible move. Infinity allows none.
        low: The least for a reversible one: 0.7, or ``high`` if that is less.
        by_stakes: Other thresholds for smaller stakes, as ``{stakes: (high, low)}``. A move gets
            those of the first level that its stakes do not exceed. Above every level, or with
            unknown stakes, it gets ``high`` and ``low``.
        signal: Which of a move's signals is judged; "stated" is its confidence.
        ask_budget: How often in an episode the gate may ask a person; None for no limit.
        provenance: How the gate was fitted and what it guarantees. It is saved, and never read.

    >>> [str(Gate().permits(c)) for c in (0.95, 0.8, 0.6, None)]
    ['irreversible', 'reversible', 'read', 'read']
    >>> gate = Gate(0.99, 0.9, by_stakes={10: (0.8, 0.6)})
    >>> [str(gate.permits(0.85, stakes)) for stakes in (3, 500, None)]
    ['irreversible', 'read', 'read']
    """

    high: float
    low: float
    by_stakes: tuple[tuple[float, Pair], ...]
    signal: str
    ask_budget: int | None
    provenance: dict[str, Any] = field(compare=False, repr=False)

    def __init__(
        self,
        high: float = 0.9,
        low: float | None = None,
        *,
        by_stakes: Mapping[float, Pair] | Iterable[tuple[float, Pair]] = (),
        signal: str = STATED,
        ask_budget: int | None = None,
        provenance: dict[str, Any] | None = None,
    ) -> None:
        high, low = _pair(high, low)
        levels = tuple(sorted(_level(*level) for level in dict(by_stakes).items()))
        if ask_budget is not None:
            ask_budget = whole_number("ask_budget", ask_budget, 0)
        vars(self).update(high=high, low=low, by_stakes=levels, signal=signal)
        vars(self).update(ask_budget=ask_budget, provenance=provenance or {})

    def reads(self, move: Move) -> float | None:
        """Return the confidence that this gate sees in a move: None if its signal is missing."""
        if self.signal == STATED:
            return move.confidence
        return None if move.signals is None else as_confidence(move.signals.get(self.signal))

    def thresholds(self, stakes: float | None = None) -> Pair:
        """Return the high and the low threshold for a move with these stakes."""
        if stakes is not None:
            for most, pair in self.by_stakes:
                if stakes <= most:
                    return pair
        return self.high, self.low

    def permits(self, confidence: object, stakes: float | None = None) -> Effect:
        """Return the highest effect allowed. What is not a number from 0 to 1 allows reads."""
        number = as_confidence(confidence)
        high, low = self.thresholds(stakes)
        if number is None or number < low:
            return Effect.READ
        return Effect.REVERSIBLE if number < high else Effect.IRREVERSIBLE

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the gate as one JSON file."""
        from revgate_agents.gate.file import GateFile

        GateFile.of(self).write(path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Gate:
        """Read a gate file. Raises ``ValueError``, naming the cause, if it is not one."""
        from revgate_agents.gate.file import GateFile

        return GateFile.read(path).gate()


def _pair(high: object, low: object) -> Pair:
    upper = _threshold("high", high)
    lower = min(upper, 0.7) if low is None else _threshold("low", low)
    if lower > upper:
        raise ValueError(f"low ({lower}) must not be above high ({upper})")
    return upper, lower


def _level(stakes: object, pair: object) -> tuple[float, Pair]:
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise ValueError(f"by_stakes[{stakes!r}] must be a pair (high, low), not {pair!r}")
    return amount("a level of by_stakes", stakes), _pair(*pair)


def _threshold(name: str, value: object) -> float:
    number = math.inf if value == math.inf else as_confidence(value)
    if number is None:
        raise ValueError(f"{name} must be a number from 0 to 1, not {value!r}")
    return number
