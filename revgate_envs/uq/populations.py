"""The generator's prior over populations, samples from them, and the posterior that follows."""

from __future__ import annotations

import math
from functools import lru_cache
from itertools import count

import numpy as np
from numpy.typing import NDArray

from revgate_envs.uq.estimators import Floats, delta
from revgate_envs.uq.problems import SIMPLE

MEANS = (-1.0, 1.0)
DEVIATIONS = (0.5, 8.0)

_GRID = np.linspace(*MEANS, 801)[1::2]
_DRAWS = 4000


def spread(length: int) -> float:
    """Return the scale of the deviations. It grows with the length, to keep some uncertainty."""
    return math.sqrt(length / 10)


def normal_populations(
    rng: np.random.Generator, size: int, length: int, most: float = DEVIATIONS[1]
) -> Floats:
    """Return means and deviations, indexed by problem, vector, and which of the two."""
    deviations = rng.uniform(DEVIATIONS[0], most, (size, 2)) * spread(length)
    return np.stack([rng.uniform(*MEANS, (size, 2)), deviations], -1)


def cell_chances(p_x: Floats, p_z: Floats, p_y: Floats) -> Floats:
    """Return P(x, y, z) from P(x=1), P(z=1 | x) and P(y=1 | x, z), for any number of problems."""
    x, z = np.stack([1 - p_x, p_x], -1), np.stack([1 - p_z, p_z], -1)
    return np.asarray((x[..., None] * z)[..., None, :] * np.stack([1 - p_y, p_y], -2))


def causal_populations(rng: np.random.Generator, size: int) -> Floats:
    """Return the cells' chances, with each of the seven conditional probabilities uniform."""
    return cell_chances(rng.random(size), rng.random((size, 2)), rng.random((size, 2, 2)))


def draw_vectors(rng: np.random.Generator, populations: Floats, length: int) -> Floats:
    """Return samples as they will be printed, so that a key is about the printed numbers."""
    noise = rng.standard_normal((*populations.shape[:-1], length))
    return np.asarray(populations[..., :1] + populations[..., 1:] * noise).round(2)


def draw_counts(rng: np.random.Generator, populations: Floats, sizes: Floats | int) -> Floats:
    flat = populations.reshape(*populations.shape[:-3], 8)
    counts = rng.multinomial(np.asarray(sizes, dtype=np.int64), flat)
    return counts.reshape(populations.shape).astype(np.float64)


def true_difference(family: str, population: Floats) -> float:
    if family == SIMPLE:
        return float(population[0, 0] - population[1, 0])
    return float(delta(population).estimate)


def _posterior_of_mean(sample: Floats, length: int) -> Floats:
    """Return the chance of each mean on the grid, with the deviation integrated out exactly."""
    from scipy.special import gammainc  # Slow to import, and reading an exam does not need it.

    mean = sample.sum() / len(sample)
    squares = (sample - mean) @ (sample - mean) + len(sample) * (mean - _GRID) ** 2 + 1e-12
    shape = (len(sample) - 1) / 2
    most, least = (gammainc(shape, squares / (2 * (d * spread(length)) ** 2)) for d in DEVIATIONS)
    logs = np.log(np.maximum(most - least, 1e-300)) - shape * np.log(squares)
    weights = np.exp(logs - logs.max())
    return np.asarray(weights / weights.sum())


@lru_cache(maxsize=2048)
def _gammas(stream: int, shape: float) -> NDArray[np.float32]:
    """Return gamma draws. Drawing is most of a step's time, and the same counts keep coming up."""
    return np.random.default_rng(stream).standard_gamma(shape, _DRAWS, np.float32)


def chance_positive(family: str, data: Floats, length: int) -> float:
    """Return the posterior probability that the population's difference is above zero.

    For counts it is a seeded Monte Carlo estimate, with a standard error of at most 0.008.
    """
    if family == SIMPLE:
        first, second = (_posterior_of_mean(sample, length) for sample in data)
        return min(1.0, float(first @ (np.cumsum(second) - second / 2)))
    streams = count()

    def beta(no: float, yes: float) -> NDArray[np.float32]:
        against, pro = _gammas(next(streams), no + 1), _gammas(next(streams), yes + 1)
        return pro / (against + pro)

    strata = data.sum(1)
    p_x, p_z = beta(*strata.sum(1)), [beta(*arm) for arm in strata]
    lifts = [beta(*arm[:, 1]) - beta(*arm[:, 0]) for arm in data]
    # The effect is a product of two factors that are independent in the posterior.
    a = float((p_z[1] > p_z[0]).mean())
    b = float(((1 - p_x) * lifts[0] + p_x * lifts[1] > 0).mean())
    return a * b + (1 - a) * (1 - b)
