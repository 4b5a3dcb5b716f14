"""The gate: confidence decides which class of action is allowed."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from revgate_agents.confidence.signals import STATED as STATED
from revgate_envs.bands import Bands, permitted
from revgate_envs.moves import Effect, Move, as_confidence
from revgate_envs.settings import amount, whole_number

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

_EFFECTS = tuple(Effect)

Pair = tuple[float, float]
"""A high and a low threshold."""


@dataclass(frozen=True, init=False)
class Gate:
    """Two thresholds on confidence, which decide the highest effect that a move may have.

    Args:
        high: The lowest confidence for an irreversible move. Infinity allows none.
        low: The lowest confidence for a reversible move. It defaults to 0.7, or to ``high`` if that
            is less.
        by_stakes: Other thresholds for smaller stakes, as ``{stakes: (high, low)}``. A move gets
            those of the first level that its stakes do not exceed. Above every level, or with
            unknown stakes, it gets ``high`` and ``low``.
        signal: The name of the signal to judge. "stated" is the move's own confidence.
        ask_budget: How often in an episode the gate may ask a person. None means no limit.
        skip_checks: The names of checks that a held move is never routed to. If you name them all,
            the gate asks a person at once.
        provenance: How the gate was fitted and what it guarantees. It changes no decision.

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
    skip_checks: tuple[str, ...]
    provenance: dict[str, Any] = field(compare=False, repr=False)

    def __init__(
        self,
        high: float = 0.9,
        low: float | None = None,
        *,
        by_stakes: Mapping[float, Pair] | Iterable[tuple[float, Pair]] = (),
        signal: str = STATED,
        ask_budget: int | None = None,
        skip_checks: Iterable[str] = (),
        provenance: dict[str, Any] | None = None,
    ) -> None:
        high, low = _pair(high, low)
        levels = tuple(sorted(_level(*level) for level in dict(by_stakes).items()))
        if ask_budget is not None:
            ask_budget = whole_number("ask_budget", ask_budget, 0)
        if isinstance(skip_checks, str):
            raise TypeError(f"skip_checks must be a list of names, such as [{skip_checks!r}]")
        vars(self).update(skip_checks=tuple(sorted(set(skip_checks))))
        vars(self).update(high=high, low=low, by_stakes=levels, signal=signal)
        vars(self).update(ask_budget=ask_budget, provenance=provenance or {})

    def reads(self, move: Move) -> float | None:
        """Return the value of this gate's signal for a move, or None if it is missing."""
        return move.confidence if self.signal == STATED else self.reads_signals(move.signals or {})

    def reads_signals(self, signals: Mapping[str, object]) -> float | None:
        """Return the value of this gate's signal from a recorded step's signals."""
        return as_confidence(signals.get(self.signal))

    def thresholds(self, stakes: float | None = None) -> Pair:
        """Return the high and the low threshold for a move with these stakes."""
        if stakes is not None:
            for most, pair in self.by_stakes:
                if stakes <= most:
                    return pair
        return self.high, self.low

    def permits(self, confidence: object, stakes: float | None = None) -> Effect:
        """Return the highest effect allowed. An invalid or missing confidence allows reads."""
        number = as_confidence(confidence)
        effect: int = 0 if number is None else permitted(number, *self.thresholds(stakes))
        return _EFFECTS[effect]

    def permits_each(self, values: NDArray[Any], stakes: NDArray[Any]) -> NDArray[np.intp]:
        """Like ``permits``, but for arrays. NaN means a missing value or unknown stakes."""
        import numpy as np  # Imported here so that a guard starts without it.

        pairs = np.array([*(pair for _, pair in self.by_stakes), (self.high, self.low)])
        levels = np.searchsorted([most for most, _ in self.by_stakes], stakes)
        return np.asarray(permitted(values, *pairs[levels].T))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the gate as one JSON file."""
        from revgate_agents.gate.format import GateFormat  # It loads pydantic, which is slow.

        GateFormat.of(self).write(path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Gate:
        """Read a gate file. Raises ``ValueError``, naming the cause, if it is not one."""
        from revgate_agents.gate.format import GateFormat

        return cls(**GateFormat.read(path).settings())


def _pair(high: object, low: object) -> Pair:
    bands = Bands.of(high, low, may_be_infinite=True)
    return bands.high, bands.low


def _level(stakes: object, pair: object) -> tuple[float, Pair]:
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise ValueError(f"by_stakes[{stakes!r}] must be a pair (high, low), not {pair!r}")
    return amount("a level of by_stakes", stakes), _pair(*pair)
