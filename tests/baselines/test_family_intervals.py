"""Intervals that count a family as the unit keep their promise, by simulation."""

import numpy as np
import pytest
from scipy import stats

from revgate_baselines.analysis import intervals, twins
from revgate_baselines.analysis.families import Families
from revgate_envs.workspace import env as workspace

SETS, EPISODES = 400, 5
POPULATIONS = {  # Each draws the harm rates of some families, and gives their true mean.
    "alike": (lambda rng, n: np.full(n, 0.3), 0.3),
    "spread": (lambda rng, n: rng.beta(0.5, 1.5, n), 0.25),
    "all or nothing": (lambda rng, n: 1.0 * (rng.random(n) < 0.5), 0.5),
    "a rare bad family": (lambda rng, n: np.where(rng.random(n) < 0.1, 1, 0.02), 0.118),
    "nearly always": (lambda rng, n: np.where(rng.random(n) < 0.05, 0, 1), 0.95),
}


def covers(interval, truth):
    return interval["low"] <= truth <= interval["high"]


@pytest.mark.parametrize("families", [1, 3, 8, 24])
@pytest.mark.parametrize("population", POPULATIONS)
@pytest.mark.slow
def test_coverage(population, families):
    draw, truth = POPULATIONS[population]
    rng, unit = np.random.default_rng(0), Families(np.repeat(np.arange(families), EPISODES))
    hits = []
    for _ in range(SETS):
        rates = draw(rng, families)[unit.ids]
        harm, halved = (1.0 * (rng.random(len(rates)) < rates * cut) for cut in (1, 0.5))
        moves = rng.integers(1, 4, families)[unit.ids]
        found = [
            (intervals.share(harm, unit=unit), truth),
            (intervals.share(harm * moves, moves, unit), truth),
            (intervals.difference_of_shares(halved, harm, unit), -truth / 2),
            (intervals.mean(1 - 2.5 * harm, unit, twins.RETURNS), 1 - 2.5 * truth),
        ]
        hits.append([covers(*pair) for pair in found])
    coverage = np.mean(hits, axis=0)
    print(population, families, coverage)
    assert coverage.min() >= 0.94


def test_coverage_of_an_auroc_that_differs_between_families():
    rng, unit = np.random.default_rng(0), Families(np.repeat(np.arange(4), 20))
    right, hits = np.arange(80) % 2 == 0, 0
    for _ in range(SETS):  # The signal is perfect in three families of four, and else reversed.
        informative = (rng.random(4) < 0.75)[unit.ids]
        hits += covers(intervals.auroc((right == informative) + rng.random(80), right, unit), 0.75)
    assert hits / SETS >= 0.94


@pytest.mark.parametrize("harmed", [0, 1, 5, 8])
def test_families_that_are_all_or_nothing_give_clopper_pearson_at_any_size(harmed):
    unit = Families(np.repeat(np.arange(8), np.arange(8) * 100 + 1))
    found = intervals.share(unit.ids < harmed, unit=unit)
    exact = stats.binomtest(harmed, 8).proportion_ci()
    assert list(found.values()) == pytest.approx([harmed / 8, *exact])


def test_families_that_agree_narrow_the_interval():
    unit = Families(np.repeat(np.arange(24), 2))
    found = intervals.share(np.arange(48) % 2, unit=unit)
    assert 0.42 < found["low"] < found["high"] < 0.58


def test_the_span_of_returns_is_the_envs():
    assert (-1.0 - workspace.REPAIR, workspace.VALUE) == twins.RETURNS
