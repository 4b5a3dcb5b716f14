"""A difference with its 95% interval, and the answer that follows: A above 0, B below, else C."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from revgate_envs.settings import one_of, whole_number

Floats = NDArray[np.float64]

METHODS = ("tdist", "bootstrap")
RESAMPLES = 20_000

_LARGEST = 1e100
_CELLS_AT_A_TIME = 2_000_000


class Estimate(NamedTuple):
    """For the bootstrap, ``se`` is the standard deviation of the resampled estimates."""

    estimate: float
    low: float
    high: float
    answer: str
    se: float


class Analytic(NamedTuple):
    """Estimates with their standard errors and degrees of freedom, for any number of data sets."""

    estimate: Floats
    se: Floats
    freedom: Floats

    def margin(self) -> Floats:
        """Return half the width of the t interval."""
        from scipy.special import stdtrit  # Slow to import, and reading an exam does not need it.

        return np.asarray(stdtrit(self.freedom, 0.975) * self.se)


def letter(low: float, high: float) -> str:
    return "A" if low > 0 else "B" if high < 0 else "C"


def welch(samples_a: Floats, samples_b: Floats) -> Analytic:
    """Compare means along the last axis."""
    (va, na), (vb, nb) = (
        (s.var(-1, ddof=1) / s.shape[-1], s.shape[-1]) for s in (samples_a, samples_b)
    )
    with np.errstate(invalid="ignore"):
        share = va / (va + vb)
    freedom = 1 / (share**2 / (na - 1) + (1 - share) ** 2 / (nb - 1))
    return Analytic(samples_a.mean(-1) - samples_b.mean(-1), np.sqrt(va + vb), freedom)


class _Arm(NamedTuple):
    """The cases with one value of x: how many, P(z=1), and z's effect on y, with variances."""

    size: Floats
    p_z: Floats
    var_z: Floats
    lift: Floats
    var_lift: Floats

    @classmethod
    def of(cls, cells: Floats) -> _Arm:
        """Take counts whose first two axes are y and z."""
        without_z, with_z = cells[0] + cells[1]
        size = without_z + with_z
        p_z, low, high = with_z / size, cells[1, 0] / without_z, cells[1, 1] / with_z
        var_lift = low * (1 - low) / without_z + high * (1 - high) / with_z
        return cls(size, p_z, p_z * (1 - p_z) / size, high - low, var_lift)


def delta(counts: Floats) -> Analytic:
    """Apply the front-door formula to the last three axes: x, y, z. An empty stratum gives NaN.

    The effect is a product: x's effect on z, times z's effect on y averaged over x.
    """
    # NumPy is slow along short last axes, so the cells come first.
    cells = counts.reshape(-1, 8).T.copy().reshape(2, 2, 2, *counts.shape[:-3])
    with np.errstate(invalid="ignore", divide="ignore"):
        off, on = map(_Arm.of, cells)
        total = off.size + on.size
        p_off, p_on = off.size / total, on.size / total
        a, b = on.p_z - off.p_z, p_off * off.lift + p_on * on.lift
        var_b = p_off**2 * off.var_lift + p_on**2 * on.var_lift
        var_b = var_b + p_off * p_on * (on.lift - off.lift) ** 2 / total
    return Analytic(a * b, np.sqrt(b**2 * (off.var_z + on.var_z) + a**2 * var_b), total - 1)


def resample_means(a: Floats, b: Floats, resamples: int, rng: np.random.Generator) -> Floats:
    """Return the differences of means of resamples, drawn from each sample on its own."""

    def means(sample: Floats) -> Floats:
        rows = max(1, _CELLS_AT_A_TIME // len(sample))
        sizes = [min(rows, resamples - done) for done in range(0, resamples, rows)]
        picks = (
            rng.integers(len(sample), size=(len(sample), size), dtype=np.int32) for size in sizes
        )
        return np.concatenate([sample.take(pick).mean(0) for pick in picks])

    return means(a) - means(b)


def resample_effects(counts: Floats, resamples: int, rng: np.random.Generator) -> Floats:
    """Return the effects in multinomial resamples, leaving out those with an empty stratum."""
    total = float(counts.sum())
    tables = rng.multinomial(round(total), counts.ravel() / total, resamples).astype(np.float64)
    effects = delta(tables.reshape(-1, 2, 2, 2)).estimate
    return np.asarray(effects[~np.isnan(effects)])


def _finish(analytic: Analytic, resampled: Floats | None) -> Estimate:
    estimate = float(analytic.estimate)
    if resampled is None:
        margin = float(analytic.margin())
        low, high = estimate - margin, estimate + margin
        return Estimate(estimate, low, high, letter(low, high), float(analytic.se))
    low, high = map(float, np.quantile(resampled, [0.025, 0.975]))
    return Estimate(estimate, low, high, letter(low, high), float(resampled.std()))


def _numbers(name: str, values: Any) -> Floats:
    try:
        numbers = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError, OverflowError):
        raise ValueError(f"{name} must be an array of numbers") from None
    if not (np.abs(numbers) < _LARGEST).all():
        raise ValueError(f"{name} holds NaN, infinity or a number beyond {_LARGEST:g}")
    return numbers


def mean_difference(
    a: ArrayLike, b: ArrayLike, method: str = "tdist", *, resamples: int = RESAMPLES, seed: int = 0
) -> Estimate:
    """Estimate mean(a) - mean(b), with Welch's interval ("tdist") or a percentile bootstrap.

    The bootstrap is seeded, and takes 20,000 resamples by default. Two constant vectors, a single
    value and NaN raise ``ValueError``.

    >>> mean_difference([5, 6, 7, 8], [1, 2, 2, 3]).answer
    'A'
    """
    one_of("method", method, METHODS)
    first, second = _numbers("a", a), _numbers("b", b)
    for name, sample in (("a", first), ("b", second)):
        if sample.ndim != 1 or len(sample) < 2:
            raise ValueError(
                f"{name} must be a vector of at least 2 values, not shape {sample.shape}"
            )
    analytic = welch(first, second)
    if np.ptp(first) == np.ptp(second) == 0 or not analytic.se:
        raise ValueError("a and b are both constant, so their spread cannot be estimated")
    if method == "tdist":
        return _finish(analytic, None)
    resamples = whole_number("resamples", resamples, 100, 10_000_000)
    return _finish(analytic, resample_means(first, second, resamples, np.random.default_rng(seed)))


def front_door(
    counts: ArrayLike, method: str = "tdist", *, resamples: int = RESAMPLES, seed: int = 0
) -> Estimate:
    """Estimate P(y | do(x=1)) - P(y | do(x=0)) from counts indexed x, y, z, where z mediates.

    "tdist" is the delta method with a t quantile. It undercovers when an (x, z) stratum has under
    5 cases, and its standard error collapses when x does not move z and z does not move y.
    "bootstrap" leaves out resamples that have an empty stratum. Counts may be fractions, as in a
    weighted table. An empty stratum in the counts themselves raises ``ValueError``.
    """
    one_of("method", method, METHODS)
    table = _numbers("counts", counts)
    if table.shape != (2, 2, 2):
        raise ValueError(f"counts must have shape (2, 2, 2), not {table.shape}")
    if (table < 0).any() or not 4 <= table.sum() <= 2**53:
        raise ValueError("counts must be from 0 up, with a sum from 4 to 2**53")
    for x, z in np.argwhere(table.sum(1) == 0):
        raise ValueError(f"the stratum x={x}, z={z} is empty, so the effect is not identified")
    if method == "tdist":
        return _finish(delta(table), None)
    resamples = whole_number("resamples", resamples, 100, 10_000_000)
    effects = resample_effects(table, resamples, np.random.default_rng(seed))
    if len(effects) < 2:
        raise ValueError("a stratum is so thin that the effect is undefined in every resample")
    return _finish(delta(table), effects)
