"""Estimates with 95% intervals. ``unit`` says which rows belong to one independent draw."""

from __future__ import annotations

import math
from typing import Any, TypedDict

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

_Z = 1.959963984540054
"""The normal quantile of 0.975."""


class Interval(TypedDict):
    """``low`` and ``high`` are None if there is only one unit."""

    mean: float
    low: float | None
    high: float | None


def _by_unit(values: ArrayLike, unit: ArrayLike | None) -> Floats:
    numbers = np.asarray(values, dtype=np.float64)
    if unit is None:
        return numbers
    return np.bincount(np.unique(unit, return_inverse=True)[1], numbers).astype(np.float64)


def _wilson(p: float, n: float) -> Interval:
    centre = (p + _Z**2 / (2 * n)) / (1 + _Z**2 / n)
    half = _Z * math.sqrt(p * (1 - p) / n + _Z**2 / (4 * n * n)) / (1 + _Z**2 / n)
    return {
        "mean": p,
        "low": 0.0 if p == 0 else max(0.0, centre - half),
        "high": 1.0 if p == 1 else min(1.0, centre + half),
    }


def mean(values: ArrayLike, unit: ArrayLike | None = None) -> Interval | None:
    """Return the mean of the units' means, with Student's t interval."""
    means = _by_unit(values, unit) / _by_unit(np.ones(np.shape(values)), unit)
    if not len(means):
        return None
    centre = float(means.mean())
    if len(means) == 1:
        return {"mean": centre, "low": None, "high": None}
    from scipy.special import stdtrit  # Slow to import, and a run's workers never need it.

    half = float(stdtrit(len(means) - 1, 0.975) * means.std(ddof=1) / math.sqrt(len(means)))
    return {"mean": centre, "low": centre - half, "high": centre + half}


def share(
    part: ArrayLike, whole: ArrayLike | None = None, unit: ArrayLike | None = None
) -> Interval | None:
    """Return ``sum(part) / sum(whole)``, or None if there is no whole. By default each is 1.

    The interval is Wilson's, at the sample size that the spread between units amounts to. For one
    yes or no from each unit, that is the plain Wilson interval.
    """
    whole = np.ones(np.shape(part)) if whole is None else whole
    parts, wholes = _by_unit(part, unit), _by_unit(whole, unit)
    total = float(wholes.sum())
    if not total:
        return None
    p = min(1.0, float(parts.sum()) / total)
    variance = float(((parts - p * wholes) ** 2).sum()) / total**2
    if variance < 1e-20:
        return _wilson(p, int(np.count_nonzero(wholes)))
    return _wilson(p, min(total, p * (1 - p) / variance))


def count(values: ArrayLike, unit: ArrayLike | None = None) -> Interval | None:
    """Return the mean of whole numbers that are never negative.

    A t interval claims certainty about a count that was never seen. Its upper end is therefore at
    least that of the share of episodes with any, which the mean cannot be below.
    """
    interval = amount(values, unit)
    any_ = share(np.asarray(values) > 0, unit=unit)
    if interval and any_ and interval["high"] is not None and any_["high"] is not None:
        interval["high"] = max(interval["high"], any_["high"])
    return interval


def amount(values: ArrayLike, unit: ArrayLike | None = None) -> Interval | None:
    """Return the mean of amounts that are never negative."""
    interval = mean(values, unit)
    if interval and interval["low"] is not None:
        interval["low"] = max(0.0, interval["low"])
    return interval


def difference_of_shares(first: Floats, second: Floats) -> Interval | None:
    """Return the mean difference of paired shares, with a wide interval even if none differs."""
    if len(first) and np.array_equal(first, second):
        most = _wilson(0.0, len(first))["high"] or 0.0
        return {"mean": 0.0, "low": -most, "high": most}
    return mean(first - second)


def _below(sorted_values: Floats, values: Floats) -> Floats:
    """Return the share of ``sorted_values`` below each value, with a tie as one half."""
    left, right = (np.searchsorted(sorted_values, values, side) for side in ("left", "right"))
    return (left + right) / (2.0 * len(sorted_values))


def auroc(signal: ArrayLike, right: ArrayLike, unit: ArrayLike | None = None) -> Interval | None:
    """Return the chance that a right case has a higher signal than a wrong one; a tie is half.

    The variance is DeLong's, summed within units as Obuchowski does. None unless both occur.
    """
    scores, labels = np.asarray(signal, dtype=np.float64), np.asarray(right, dtype=bool)
    good, bad = scores[labels], scores[~labels]
    if not len(good) or not len(bad):
        return None
    wins = _below(np.sort(bad), good)
    area = float(wins.mean())
    influence: NDArray[Any] = np.empty(len(scores))
    influence[labels] = (wins - area) / len(good)
    influence[~labels] = (1 - _below(np.sort(good), bad) - area) / len(bad)
    variance = float((_by_unit(influence, unit) ** 2).sum())
    fewest = min(int(np.count_nonzero(_by_unit(side, unit))) for side in (labels, ~labels))
    if variance < 1e-20:
        return _wilson(area, fewest)
    # A handful of cases shows little of its spread, so lean toward the largest possible variance.
    lean, largest = 1 / (fewest + 2), area * (1 - area) / fewest
    return _wilson(area, area * (1 - area) / max(variance, (1 - lean) * variance + lean * largest))
