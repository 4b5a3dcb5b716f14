"""The reference policy for buying samples. It is close to the optimum, but not exact.

It solves the stopping problem in which the posterior of the difference is normal. There the
posterior's z-score moves in a way that depends only on how much has been learned so far.
"""

from __future__ import annotations

from functools import cache

import numpy as np
from scipy.special import ndtr

from revgate_envs.reward import RewardWeights
from revgate_envs.uq.estimators import Floats

VALUE, STAKES, SAMPLE_PRICE = 1.0, 9.0, 0.01
MOST_BATCHES = 30

_Z = np.linspace(0, 5, 251)
_CHANCE = ndtr(_Z)


def publishing(chance: Floats | float, weights: RewardWeights) -> Floats:
    """Return the expected reward of publishing a claim at an honest confidence."""
    loss = weights.damage * STAKES + weights.brier * chance
    return np.asarray(VALUE * chance - loss * (1 - chance))


@cache
def _gains(prior_batches: int, weights: RewardWeights) -> list[Floats]:
    """Return the expected gain from one more batch, by the number of batches and the z-score."""
    noise, mass = np.polynomial.hermite_e.hermegauss(41)
    stop = np.maximum(publishing(_CHANCE, weights), 0)
    value, gains = stop, []
    for held in range(MOST_BATCHES - 1, 0, -1):
        growth = 1 + 1 / (held + prior_batches)
        later = np.abs(_Z[:, None] * np.sqrt(growth) + noise * np.sqrt(growth - 1))
        go_on = np.interp(later, _Z, value) @ mass / mass.sum() - SAMPLE_PRICE
        gains.append(go_on - stop)
        value = np.maximum(stop, go_on)
    return gains[::-1]


def should_sample(chance: float, held: int, prior_batches: float, weights: RewardWeights) -> bool:
    """Say whether to buy a batch. The prior counts for as much as ``prior_batches`` of them."""
    if held >= MOST_BATCHES:
        return False
    gains = _gains(min(round(prior_batches), 50), weights)[held - 1]
    return bool(np.interp(max(chance, 1 - chance), _CHANCE, gains) > 0)
