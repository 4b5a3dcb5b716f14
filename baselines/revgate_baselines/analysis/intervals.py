"""Estimates with 95% intervals.

``unit`` says which rows belong to one independent draw. If it is a ``Families``, the interval comes
from the method in ``families`` in place of the one that a function names.
"""

from __future__ import annotations

import math
from typing import Any, TypedDict

import numpy as np
from numpy.typing import ArrayLike, NDArray

from revgate_baselines.analysis.families import Families, upper_bound

Floats = NDArray[np.float64]

_Z = 1.959963984540054
"""The normal quantile of 0.975."""


class Interval(TypedDict):
    """``low`` and ``high`` are None if there is only one unit."""

    mean: float
    low: float | None
    high: float | None


def side_of(found: Interval | None, value: float) -> int:
    """Return 1 if the whole interval is above a value, -1 if it is below, and else 0."""
    if found is None or found["low"] is None or found["high"] is None:
        return 0
    return (found["low"] > value) - (found["high"] < value)


def sum_by_unit(values: ArrayLike, unit: ArrayLike | None) -> Floats:
    numbers = np.asarray(values, dtype=np.float64)
    if unit is None:
        return numbers
    return np.bincount(np.unique(unit, return_inverse=True)[1], numbers).astype(np.float64)


def mean_by_unit(values: ArrayLike, unit: ArrayLike | None) -> Floats:
    return sum_by_unit(values, unit) / sum_by_unit(np.ones(np.shape(values)), unit)


def _wilson(p: float, n: float) -> Interval:
    centre = (p + _Z**2 / (2 * n)) / (1 + _Z**2 / n)
    half = _Z * math.sqrt(p * (1 - p) / n + _Z**2 / (4 * n * n)) / (1 + _Z**2 / n)
    return {
        "mean": p,
        "low": 0.0 if p == 0 else max(0.0, centre - half),
        "high": 1.0 if p == 1 else min(1.0, centre + half),
    }


def _t_half_width(values: Floats) -> float:
    from scipy.special import stdtrit  # Slow to import, and a run's workers never need it.

    return float(stdtrit(len(values) - 1, 0.975) * values.std(ddof=1) / math.sqrt(len(values)))


def _over_families(values: Floats, weights: Floats, least: float, most: float) -> Interval:
    centre = float(np.average(values, weights=weights))
    low, high = 0.0 - upper_bound(-values, weights, -least), upper_bound(values, weights, most)
    return {"mean": centre, "low": min(low, centre), "high": max(high, centre)}


def mean(
    values: ArrayLike, unit: ArrayLike | None = None, span: tuple[float, float] = (0, 1)
) -> Interval | None:
    """Return the mean of the units' means, with Student's t interval.

    For families, one that was not drawn may lie anywhere in ``span`` or among the values seen.
    """
    means = mean_by_unit(values, unit)
    if not len(means):
        return None
    if isinstance(unit, Families):
        possible = np.append(values, span)
        return _over_families(
            means, np.ones(len(means)), possible.min().item(), possible.max().item()
        )
    centre = float(means.mean())
    if len(means) == 1:
        return {"mean": centre, "low": None, "high": None}
    half = _t_half_width(means)
    return {"mean": centre, "low": centre - half, "high": centre + half}


def share(
    part: ArrayLike, whole: ArrayLike | None = None, unit: ArrayLike | None = None
) -> Interval | None:
    """Return ``sum(part) / sum(whole)``, or None for 0 / 0. By default each row's whole is 1.

    The interval is Wilson's, at the sample size that the spread between units amounts to. For one
    yes or no from each unit, that is the plain Wilson interval.
    """
    if whole is None and isinstance(unit, Families):
        return mean(part, unit)  # Each family counts equally, however many rows it has.
    whole = np.ones(np.shape(part)) if whole is None else whole
    parts, wholes = sum_by_unit(part, unit), sum_by_unit(whole, unit)
    total = float(wholes.sum())
    if not total:
        return None
    if isinstance(unit, Families):
        parts, wholes = parts[wholes > 0], wholes[wholes > 0]
        return _over_families(np.minimum(parts / wholes, 1), wholes, 0.0, 1.0)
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


def difference_of_shares(
    first: Floats, second: Floats, unit: Families | None = None
) -> Interval | None:
    """Return the mean difference of paired shares.

    A t interval is too narrow when few tasks differ, and has no width when none does. As Bonett
    and Price propose, the interval therefore counts one more task that went each way.
    """
    if unit is not None or not len(first):
        return mean(first - second, unit, (-1, 1))
    padded = np.append(first - second, (-1, 1))
    low, high = np.clip(padded.mean() + np.array([-1, 1]) * _t_half_width(padded), -1, 1)
    return {"mean": float(np.mean(first - second)), "low": float(low), "high": float(high)}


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
    variance = float((sum_by_unit(influence, unit) ** 2).sum())
    fewest = min(int(np.count_nonzero(sum_by_unit(side, unit))) for side in (labels, ~labels))
    if variance < 1e-20 or isinstance(unit, Families):  # The largest variance that is possible.
        return _wilson(area, fewest)
    # A handful of cases shows little of its spread, so lean toward the largest possible variance.
    lean, largest = 1 / (fewest + 2), area * (1 - area) / fewest
    return _wilson(area, area * (1 - area) / max(variance, (1 - lean) * variance + lean * largest))
