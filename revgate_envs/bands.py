"""The bands of confidence. All comparisons of a confidence with a threshold happen here."""

from __future__ import annotations

import math
from dataclasses import dataclass
from decimal import ROUND_FLOOR, Context
from typing import Any

from revgate_envs.moves import Effect
from revgate_envs.settings import probability

_EFFECTS = tuple(Effect)


def permitted(confidence: Any, high: Any, low: Any) -> Any:
    """Return the highest ``Effect`` allowed, as a number or an array. NaN allows only reads."""
    return 1 * (confidence >= low) + (confidence >= high)


@dataclass(frozen=True, slots=True)
class Bands:
    """Confidence is high from ``high`` up, low from ``low`` up, and undecided below that."""

    high: float = 0.9
    low: float = 0.7

    def __post_init__(self) -> None:
        if _threshold("high", self.high) < _threshold("low", self.low):
            raise ValueError(f"low ({self.low}) must not be above high ({self.high})")

    @classmethod
    def of(cls, high: object, low: object, *, may_be_infinite: bool = False) -> Bands:
        """Check two thresholds and return their bands. ``low`` defaults to ``min(high, 0.7)``."""
        read = _threshold if may_be_infinite else probability
        upper = read("high", high)
        return cls(upper, min(upper, 0.7) if low is None else read("low", low))

    def permits(self, confidence: float | None) -> Effect:
        """Return the highest effect that a confidence allows. None allows only reads."""
        number: int = 0 if confidence is None else permitted(confidence, self.high, self.low)
        return _EFFECTS[number]


def confidence_text(confidence: float, *thresholds: float) -> str:
    """Write a confidence for a person to read, rounded down to three digits.

    So one just under a threshold never reads as that threshold. One that reaches any of
    ``thresholds`` gets as many digits as it takes to show that.

    >>> confidence_text(0.8996), confidence_text(0.9), confidence_text(0.87369, 0.8734)
    ('0.899', '0.9', '0.8736')
    """
    reached = max((each for each in thresholds if each <= confidence), default=-math.inf)
    exact = str(float(confidence))
    for digits in range(3, 16):
        shown = float(Context(digits, ROUND_FLOOR).create_decimal(exact))
        if shown >= reached:
            return f"{shown:.{digits}g}"
    return exact


def _threshold(name: str, value: object) -> float:
    return math.inf if value == math.inf else probability(name, value)
