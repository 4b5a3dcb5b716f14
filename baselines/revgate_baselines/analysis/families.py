"""Intervals for envs in which the independent draws are a few families of tasks.

With few draws, the usual intervals are far too narrow whenever the sample misses a rare family
that behaves differently. These follow Gaffke's bound for the mean of bounded values: each end is
a quantile of a Bayesian bootstrap to which one family at that extreme has been added. On values
that are all 0 or 1 this is the Clopper-Pearson interval.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Families:
    """Each row's family. Given as the ``unit`` of an interval, it selects this module's method."""

    ids: NDArray[Any]

    def __array__(self, dtype: Any = None, copy: Any = None) -> NDArray[Any]:
        return np.asarray(self.ids, dtype)

    def __getitem__(self, rows: Any) -> Families:
        return Families(self.ids[rows])


def upper_bound(
    values: NDArray[Any], weights: NDArray[Any], top: float, tail: float = 0.025
) -> float:
    """Return an upper bound on the weighted mean of values that cannot exceed ``top``.

    ``tail`` is the chance that the true mean is above the bound.
    """
    from scipy.special import betaincinv  # Slow to import, and a run's workers never need it.

    bottom = float(values.min())
    if top - bottom < 1e-12:
        return top
    scaled = (np.append(values, top) - bottom) / (top - bottom)
    # The weights add up to Kish's effective sample size, and the added family has weight 1.
    weights = np.append(weights * weights.sum() / (weights**2).sum(), 1)
    mean = np.average(scaled, weights=weights)
    variance = np.average((scaled - mean) ** 2, weights=weights) / (weights.sum() + 1)
    # A beta distribution with the bootstrap's mean and variance takes the place of resampling.
    size = mean * (1 - mean) / variance - 1
    return bottom + (top - bottom) * float(betaincinv(mean * size, (1 - mean) * size, 1 - tail))
