"""Calibration: turning a confidence into the chance of being right, without reversing any order.

A gate needs none, since it only compares a confidence with its thresholds.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from revgate_envs.moves import as_confidence
from revgate_envs.settings import probability

Floats = NDArray[np.float64]

_EDGE = 1e-9
_SLOPES = 1e-3, 1e3


def _log_odds(confidence: Any) -> Any:
    inside = np.clip(confidence, _EDGE, 1 - _EDGE)
    return np.log(inside / (1 - inside))


def _chance(log_odds: Any) -> Any:
    return 0.5 + 0.5 * np.tanh(log_odds / 2)


def _logistic(confidence: Floats, right: Floats, free_intercept: bool) -> tuple[float, float]:
    """Return the slope, which is positive, and the intercept of a logistic fit on log-odds."""
    from scipy.optimize import minimize

    # Platt's targets, which keep the slope finite where the data separate cleanly.
    rights, wrongs = right.sum(), (1 - right).sum()
    x, y = _log_odds(confidence), np.where(right, (rights + 1) / (rights + 2), 1 / (wrongs + 2))

    def loss(line: Floats) -> tuple[float, Floats]:
        z = line[0] * x + line[1]
        error = _chance(z) - y
        return float((np.logaddexp(0, z) - y * z).mean()), np.array(
            [(error * x).mean(), error.mean()]
        )

    bounds = [_SLOPES, (-50.0, 50.0) if free_intercept else (0.0, 0.0)]
    slope, intercept = minimize(loss, [1.0, 0.0], jac=True, bounds=bounds, tol=1e-12).x
    return float(slope), float(intercept)


class Calibration(ABC):
    """Fit one with `fit`, and then call it on a confidence to get the calibrated one."""

    @classmethod
    def fit(cls, confidence: Iterable[float], right: Iterable[bool]) -> Self:
        """Return a calibration for these confidences, given whether each answer was right."""
        values, flags = [probability("confidence", value) for value in confidence], list(right)
        if not values:
            raise ValueError("confidence is empty")
        if len(values) != len(flags):
            raise ValueError(f"confidence has {len(values)} values, and right has {len(flags)}")
        if set(flags) != {0, 1}:
            raise ValueError("right must hold both True and False, and nothing else")
        return cls._fit(np.array(values), np.array(flags, float))

    def __call__(self, confidence: object) -> float | None:
        number = as_confidence(confidence)
        return None if number is None else float(self._apply(number))

    @classmethod
    @abstractmethod
    def _fit(cls, confidence: Floats, right: Floats) -> Self: ...

    @abstractmethod
    def _apply(self, confidence: float) -> Any: ...


@dataclass(frozen=True)
class Temperature(Calibration):
    """Temperature scaling: a calibration that divides the log-odds by one fitted number."""

    temperature: float

    @classmethod
    def _fit(cls, confidence: Floats, right: Floats) -> Self:
        return cls(1 / _logistic(confidence, right, free_intercept=False)[0])

    def _apply(self, confidence: float) -> Any:
        return _chance(_log_odds(confidence) / self.temperature)


@dataclass(frozen=True)
class Platt(Calibration):
    """Platt scaling: a calibration that scales the log-odds and shifts them."""

    slope: float
    intercept: float

    @classmethod
    def _fit(cls, confidence: Floats, right: Floats) -> Self:
        return cls(*_logistic(confidence, right, free_intercept=True))

    def _apply(self, confidence: float) -> Any:
        return _chance(self.slope * _log_odds(confidence) + self.intercept)


@dataclass(frozen=True)
class Isotonic(Calibration):
    """Isotonic regression: the rising curve that fits best. It needs more data than `Platt`."""

    confidence: tuple[float, ...]
    accuracy: tuple[float, ...]

    @classmethod
    def _fit(cls, confidence: Floats, right: Floats) -> Self:
        from scipy.optimize import isotonic_regression

        values, group, counts = np.unique(confidence, return_inverse=True, return_counts=True)
        fitted = isotonic_regression(np.bincount(group, right) / counts, weights=counts)
        ends = np.union1d(fitted.blocks[:-1], fitted.blocks[1:] - 1)
        return cls(tuple(values[ends].tolist()), tuple(fitted.x[ends].tolist()))

    def _apply(self, confidence: float) -> Any:
        return np.interp(confidence, self.confidence, self.accuracy)
