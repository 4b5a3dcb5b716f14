import json
import math

import numpy as np
import pytest
from scipy import stats

import needs
from revgate_envs.uq import front_door, mean_difference, populations
from revgate_envs.uq.estimators import delta, welch


def reference(family, method):
    rows = map(json.loads, needs.shared("uq/reference.jsonl").read_text().splitlines())
    rows = [row for row in rows if (row["family"], row["method"]) == (family, method)]
    assert len(rows) >= 90
    return rows


def estimate(row, method):
    data = row["data"]
    if "table" not in data:
        return mean_difference(data["vector_1"], data["vector_2"], method)
    counts = np.zeros((2, 2, 2))
    for cell in data["table"]:
        counts[cell["x"], cell["y"], cell["z"]] = cell["count"]
    return front_door(counts, method)


def test_welch_matches_the_reference():
    for row in reference("simple_inequality", "tdist"):
        found, theirs = estimate(row, "tdist"), row["independent"]
        assert found[:3] == pytest.approx((theirs["estimate"], *theirs["interval"]), abs=1e-9)
        assert found.answer == theirs["answer"]


def test_the_delta_method_matches_the_reference():
    for row in reference("mediated_causality", "tdist"):
        found, theirs = estimate(row, "tdist"), row["independent"]
        assert (found.estimate, found.se) == pytest.approx(
            (theirs["estimate"], theirs["se"]), abs=1e-9
        )
        freedom = sum(cell["count"] for cell in row["data"]["table"]) - 1
        assert found.high - found.estimate == pytest.approx(stats.t.ppf(0.975, freedom) * found.se)


@pytest.mark.parametrize("family", ["simple_inequality", "mediated_causality"])
def test_the_bootstrap_matches_the_reference(family):
    for row in reference(family, "bootstrap"):
        found, theirs = estimate(row, "bootstrap"), row["independent"]
        # Each end is a quantile of 20,000 resamples, on both sides.
        width = theirs["interval"][1] - theirs["interval"][0]
        assert found.estimate == pytest.approx(theirs["estimate"], abs=1e-9)
        assert found[1:3] == pytest.approx(theirs["interval"], abs=0.035 * width), row["id"]
        assert theirs["borderline"] or found.answer == theirs["answer"]


def test_pearls_smoking_table():
    counts = [[[342, 19], [38, 1]], [[2, 57], [18, 323]]]
    assert front_door(counts).estimate == pytest.approx(0.4525 - 0.4975)


def test_the_t_intervals_cover():
    rng = np.random.default_rng(0)
    normal = populations.normal_populations(rng, 20_000, 10)
    found = welch(*populations.draw_vectors(rng, normal, 10).swapaxes(0, 1))
    simple = np.abs(found.estimate - (normal[:, 0, 0] - normal[:, 1, 0])) <= found.margin()

    chances = populations.causal_populations(rng, 20_000)
    counts = populations.draw_counts(rng, chances, 10 ** rng.uniform(1, 4, 20_000))
    kept = counts.sum(-2).min((1, 2)) >= 5
    found = delta(counts[kept])
    causal = np.abs(found.estimate - delta(chances[kept]).estimate) <= found.margin()
    print(f"coverage: simple {simple.mean():.3f}, causal {causal.mean():.3f}")
    assert 0.93 <= simple.mean() <= 0.97
    assert 0.93 <= causal.mean() <= 0.97


@pytest.mark.parametrize("method", ["tdist", "bootstrap"])
class TestOddData:
    @pytest.mark.parametrize(
        ("a", "b", "words"),
        [
            ([0.1] * 3, [0.7] * 3, "both constant"),
            ([1], [1, 2], "at least 2"),
            ([1, 2], [], "b must be"),
            ([1, math.nan], [1, 2], "NaN"),
            ([1, 1e308], [1, 2], "beyond"),
            ([[1, 2]], [1, 2], "vector"),
            (["x", "y"], [1, 2], "numbers"),
        ],
    )
    def test_vectors(self, method, a, b, words):
        with pytest.raises(ValueError, match=words):
            mean_difference(a, b, method)

    def test_one_constant_vector_has_a_result(self, method):
        assert mean_difference([9, 9, 9], [1, 2, 3, 2], method).answer == "A"

    @pytest.mark.parametrize(
        ("counts", "words"),
        [
            ([[[3, 0], [2, 0]], [[1, 1], [1, 1]]], "x=0, z=1 is empty"),
            (np.ones(8), "shape"),
            (np.full((2, 2, 2), 0.125), "a sum from 4"),
            (np.full((2, 2, 2), -1), "from 0 up"),
            (np.full((2, 2, 2), math.nan), "NaN"),
        ],
    )
    def test_counts(self, method, counts, words):
        with pytest.raises(ValueError, match=words):
            front_door(counts, method)

    def test_no_effect_at_all_is_uncertain(self, method):
        assert front_door(np.full((2, 2, 2), 10), method).answer == "C"
