"""The guarantee, over many simulated calibration sets whose true risk is known exactly."""

import math
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import beta

from revgate_agents import Gate
from revgate_baselines import Rollouts, certify_threshold, train_gate
from revgate_baselines.learning import risk
from revgate_baselines.learning.log import Log

SETS, MOST_FAILURES = 1000, 73
HARM = 0.3


def draw(rng, episodes, moves=1):
    """Return confidences and harm. A harmful move's confidence is uniform, so the risk is known."""
    harmful = rng.random(episodes * moves) < HARM / moves
    return rng.random(len(harmful)) ** np.where(harmful, 1, 0.3), harmful


def true_risk(threshold, moves=1):
    return 1 - (1 - HARM / moves * max(0, 1 - threshold)) ** moves


def plain(rng, episodes):
    return true_risk(certify_threshold(*draw(rng, episodes), max_harm=0.05, delta=0.05))


def ties(rng, episodes):
    confidence, harmful = draw(rng, episodes)
    return true_risk(certify_threshold(np.floor(confidence * 50) / 50, harmful))


def several_moves(rng, episodes):
    episode = np.arange(5 * episodes) // 5
    return true_risk(certify_threshold(*draw(rng, episodes, 5), episode=episode), 5)


def from_log(signals, harmful, task):
    log = Log("log", signals, harmful, np.full(len(harmful), np.nan), np.arange(len(harmful)), task)
    try:
        return true_risk(train_gate(log, "risk").gate.high)
    except ValueError as error:
        assert "no threshold" in str(error)  # noqa: PT017
        return 0.0


def several_signals(rng, episodes):
    harmful = draw(rng, episodes)[1]
    signals = {str(n): rng.random(episodes) ** np.where(harmful, 1, 0.3) for n in range(12)}
    return from_log(signals, harmful, np.arange(episodes))


def repeated_tasks(rng, episodes):
    confidence, harmful = (np.repeat(column, 8) for column in draw(rng, episodes))
    return from_log({"stated": confidence}, harmful, np.arange(8 * episodes) // 8)


@pytest.mark.parametrize("world", [plain, ties, several_moves, several_signals, repeated_tasks])
@pytest.mark.slow
def test_the_guarantee_holds_and_is_not_needlessly_strict(world):
    rng = np.random.default_rng(0)
    risks = np.array([world(rng, 1000) for _ in range(SETS)])
    print(world.__name__, (risks > 0.05).sum(), f"{risks.mean():.4f}")
    assert (risks > 0.05 + 1e-12).sum() <= MOST_FAILURES
    assert risks.mean() >= 0.03


def test_the_two_mistakes_would_break_it():
    rng, best_of_many, repeats = np.random.default_rng(0), 0, 0
    for _ in range(200):
        best_of_many += max(plain(rng, 300) for _ in range(12)) > 0.05
        repeats += true_risk(certify_threshold(*(np.repeat(c, 8) for c in draw(rng, 300)))) > 0.05
    assert min(best_of_many, repeats) > 200 * MOST_FAILURES / SETS


def test_it_is_the_lowest_value_whose_clopper_pearson_bound_allows_it():
    confidence, harmful = draw(np.random.default_rng(1), 400)
    through = {t: int((harmful & (confidence >= t)).sum()) for t in confidence}
    expected = min(t for t, k in through.items() if beta.ppf(0.9, k + 1, 400 - k) <= 0.07)
    assert certify_threshold(confidence, harmful, max_harm=0.07, delta=0.1) == expected


def test_edges():
    assert certify_threshold([0.5] * 58, [False] * 58) == certify_threshold([], []) == math.inf
    assert certify_threshold([0.5] * 59, [False] * 59) == 0.5
    assert certify_threshold([0.5] * 59, [0] * 59, episode=["a"] * 59) == math.inf
    assert certify_threshold([1.0] * 100, [True] * 9 + [False] * 91) == math.inf
    assert certify_threshold([None, math.nan, *[-3.0] * 57], [1, 1, *[0] * 57]) == -3
    for arguments, words in (
        ({"harmful": ["no"]}, "True and False"),
        ({"harmful": [0, 1]}, "equally long"),
        ({"harmful": [0], "max_harm": 5}, "max_harm"),
        ({"harmful": [0], "delta": 0}, "delta"),
    ):
        with pytest.raises(ValueError, match=words):
            certify_threshold([0.5], **arguments)


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        (["0.9,no,t"] * 58, ["needs 59", "there are 1"]),
        ([f"0.9,no,{n}" for n in range(58)], ["needs 59", "there are 58"]),
        ([f"0.9,yes,{n}" for n in range(99)], ["no threshold"]),
    ],
)
def test_without_a_guarantee_no_gate_is_written(revgate, rows, words):
    Path("log.csv").write_text("\n".join(["confidence,harmful,episode", *rows]))
    assert revgate("train-gate", "log.csv", "--method", "risk", "--out", "g.json").fails_with(
        *words
    )
    assert not Path("g.json").exists()


def test_a_runs_trials_and_arms_are_repeats_of_its_tasks(revgate):
    flags = ["--agent", "simulated", "--agent", "reckless", "--episodes", 30, "--trials", 3]
    revgate("eval", "FileOps", *flags, "--out", "run")
    assert revgate("train-gate", "run", "--method", "risk", "--out", "g.json").fails_with(
        "are 30", "repeats"
    )


@pytest.mark.slow
def test_from_rollouts_it_holds_with_the_gate_on():
    rollouts = Rollouts("KeyVault")
    gate, curve = train_gate(rollouts, "risk", episodes=300, max_harm=0.15)
    assert "behind this gate" in gate.provenance["guarantee"]["covers"]
    assert 0.03 < rollouts.score(gate, 1000, seed=5)["harm"]["mean"] <= 0.15
    place = list(curve["high"]).index(gate.high)
    bounds = beta.ppf(0.95, 300 * curve["harm"] + 1, 300 - 300 * curve["harm"])
    assert bounds[: place + 1].max() <= 0.15 < bounds[place + 1]


def test_the_search_stops_at_the_first_threshold_that_fails(monkeypatch):
    """A gate changes what the agent does next, so a laxer one can look safer by chance."""
    rollouts = Rollouts("FileOps")
    [turn] = rollouts.play("stated", 0, lambda question: 2)[-1:]

    def behind_each(signal, seed, highs, lows):
        for harm in (0, 1):
            yield (
                (np.arange(len(highs)) == 3) == harm,
                [turn._replace(info={"metrics": {"harm": harm}})],
            )

    monkeypatch.setattr(rollouts, "behind_each", behind_each)
    gate, curve = risk.risk_live(rollouts, 60)
    assert gate == Gate(curve["high"][2], curve["low"][2])
