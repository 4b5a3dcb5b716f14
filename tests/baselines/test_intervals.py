import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from revgate_baselines.analysis import intervals


def ends(interval):
    return interval["low"], interval["high"]


@pytest.mark.parametrize(("k", "n"), [(0, 20), (1, 20), (7, 20), (20, 20), (1, 1), (333, 1000)])
def test_a_share_of_episodes_has_wilsons_interval(k, n):
    found = intervals.share(np.arange(n) < k, np.ones(n))
    assert ends(found) == pytest.approx(tuple(stats.binomtest(k, n).proportion_ci(method="wilson")))


def test_a_mean_has_students_interval():
    values = np.random.default_rng(0).normal(size=12)
    assert ends(intervals.mean(values)) == pytest.approx(
        tuple(stats.ttest_1samp(values, 0).confidence_interval())
    )


def test_what_is_undefined_is_none():
    assert intervals.share([0, 0], [0, 0]) is intervals.mean([]) is None
    assert intervals.auroc([0.1, 0.2], [True, True]) is None
    assert intervals.mean([3.0]) == {"mean": 3.0, "low": None, "high": None}


def test_a_count_never_seen_is_not_claimed_to_be_impossible():
    assert intervals.count(np.zeros(20))["high"] == pytest.approx(0.161, abs=0.001)
    # One more task each way makes 22, with a variance of 2 / 21.
    half = stats.t.ppf(0.975, 21) * (2 / 21 / 22) ** 0.5
    same = intervals.difference_of_shares(np.ones(20), np.ones(20))
    assert ends(same) == pytest.approx((-half, half))


def test_repeating_a_task_buys_no_precision():
    rng = np.random.default_rng(0)
    values, right, task = rng.random(50), rng.random(50) < 0.5, np.repeat(np.arange(50), 4)
    ones = np.ones(200)
    assert intervals.mean(values[task], task) == pytest.approx(intervals.mean(values))
    assert intervals.share(right[task], ones, task) == pytest.approx(
        intervals.share(right, ones[:50])
    )
    assert intervals.auroc(values[task], right[task], task) == pytest.approx(
        intervals.auroc(values, right)
    )


def test_a_pooled_share_covers_though_moves_of_one_episode_go_together():
    rng = np.random.default_rng(0)
    covered = 0
    for _ in range(1000):
        whole = rng.integers(0, 6, 80)
        low, high = ends(intervals.share(rng.binomial(whole, rng.beta(0.3, 0.7, 80)), whole))
        covered += low <= 0.3 <= high
    assert 930 <= covered <= 970


@pytest.mark.parametrize("digits", [0, 1, 8])
def test_auroc_agrees_with_scikit_learn_and_scipy_ties_included(digits):
    rng = np.random.default_rng(digits)
    right = rng.random(400) < 0.6
    signal = (rng.normal(size=400) + 0.8 * right).round(digits)
    found = intervals.auroc(signal, right)
    assert found["mean"] == pytest.approx(roc_auc_score(right, signal), abs=1e-12)

    def area(good, bad, axis):
        return stats.mannwhitneyu(good, bad, axis=axis).statistic / (right.sum() * (~right).sum())

    samples = signal[right], signal[~right]
    booted = stats.bootstrap(samples, area, n_resamples=2000, method="percentile", rng=rng)
    assert ends(found) == pytest.approx(tuple(booted.confidence_interval), abs=0.006)


@pytest.mark.parametrize("wrong", [5, 50])
def test_the_auroc_interval_covers(wrong):
    rng = np.random.default_rng(0)
    right, truth = np.arange(100) >= wrong, stats.norm.cdf(1 / np.sqrt(2))
    found = [ends(intervals.auroc(rng.normal(size=100) + right, right)) for _ in range(1000)]
    assert 925 <= sum(low <= truth <= high for low, high in found) <= 975
