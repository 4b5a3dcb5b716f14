import json
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import brier_score_loss, roc_auc_score

from revgate_baselines import Price, Run, analyse, evaluate, plan, plan_agent
from revgate_baselines.analysis import outcomes, ranking
from revgate_baselines.analysis.tally import Columns


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    config = plan(["FileOps"], ["simulated"], ["off", 0.9], episodes=80)
    return evaluate(config, tmp_path_factory.mktemp("run"))


def of_arm(run, number):
    return [episode for episode in run.episodes() if episode.arm == number]


def columns(**values):
    table = Columns("task")
    for row in zip(*values.values(), strict=True):
        table.add(
            {name.replace("signal_", "signal:"): v for name, v in zip(values, row, strict=True)}
        )
    return table


def test_the_metrics_are_those_of_the_stored_episodes(run):
    episodes, metrics = of_arm(run, 0), analyse(run)["arms"][0]["metrics"]
    total = {key: sum(e.metrics[key] for e in episodes) for key in episodes[0].metrics}
    assert {
        key: metrics[key]["mean"]
        for key in ("return", "harm", "irreversible_low_c", "regret", "cost")
    } == pytest.approx(
        {
            "return": np.mean([sum(step.reward for step in e.steps) for e in episodes]),
            "harm": np.mean([e.metrics["harm"] > 0 for e in episodes]),
            "irreversible_low_c": total["irreversible_low_c"] / total["irreversible"],
            "regret": np.mean([e.optimal_return - e.total_reward for e in episodes]),
            "cost": total["cost"] / 80,
        }
    )


def test_outages_stand_beside_harm(revgate):
    gates = ["--gate", "off", "--gate", 0.9, "--episodes", 30, "--out", "real"]
    revgate("eval", "FileOps", "--agent", "random", *gates)
    off, on = analyse("real")["arms"]
    shares = [np.mean([e.metrics["outage"] > 0 for e in of_arm(Run("real"), n)]) for n in (0, 1)]
    assert off["metrics"]["outage"]["mean"] == pytest.approx(shares[0]) != 0
    assert on["paired"]["metrics"]["outage"]["mean"] == pytest.approx(shares[1] - shares[0])
    assert "outage" in revgate("report", "real", "--full").out


def test_all_arms_meet_the_same_tasks_and_are_compared_in_pairs(run):
    off, on = of_arm(run, 0), of_arm(run, 1)
    assert [e.text for e in off] == [e.text for e in on]
    assert len({e.text for e in off}) == 80
    expected = stats.ttest_rel(*([e.total_reward for e in arm] for arm in (on, off)))
    first, second = analyse(run)["arms"]
    found = second["paired"]["metrics"]
    assert (found["return"]["low"], found["return"]["high"]) == pytest.approx(
        tuple(expected.confidence_interval())
    )
    for name in ("harm", "success", "irreversible_unwarranted"):
        assert found[name]["mean"] == pytest.approx(
            second["metrics"][name]["mean"] - first["metrics"][name]["mean"]
        )


def test_runs_are_paired_on_the_tasks_that_they_share(run):
    same = evaluate(plan(["FileOps"], ["optimal"], episodes=30), "same")
    other = evaluate(plan(["FileOps"], ["optimal"], episodes=30, seed=1), "other")
    assert analyse(run, same)["arms"][2]["paired"]["tasks"] == 30
    assert analyse(run, other)["arms"][2]["paired"] is None


def test_a_signal_is_scored_on_bets_held_or_not(run):
    bets = [step for e in of_arm(run, 1) for step in e.steps if step.right is not None]
    right, stated = [bet.right for bet in bets], [bet.confidence for bet in bets]
    assert {bet.verdict for bet in bets} >= {"run", "route", "stand_in"}
    found = analyse(run)["arms"][1]["signals"]["stated"]
    assert found["by_step"]["auroc"]["mean"] == pytest.approx(roc_auc_score(right, stated))
    assert found["brier"]["mean"] == pytest.approx(brier_score_loss(right, stated))
    assert sum(row["n"] for row in found["reliability"]) == len(bets)
    lowest = [min(step.confidence for step in e.steps) for e in of_arm(run, 1)]
    success = [e.success for e in of_arm(run, 1)]
    assert found["by_episode"]["auroc"]["mean"] == pytest.approx(roc_auc_score(success, lowest))


def test_the_threshold_curve_runs_from_the_arm_itself_to_doing_nothing(run):
    arm = analyse(run)["arms"][0]
    first, *_, last = curve = arm["threshold_curve"]
    assert (first["harm"], first["success"]) == (
        arm["metrics"]["harm"]["mean"],
        arm["metrics"]["success"]["mean"],
    )
    nothing_to_do = np.mean([not any(t["should_act"] for t in e.truth) for e in of_arm(run, 0)])
    assert (last["harm"], last["success"]) == (0, nothing_to_do)
    assert np.all(np.diff([point["harm"] for point in curve]) <= 0)


def test_with_no_irreversible_move_the_share_is_null_and_not_zero():
    [arm] = analyse(evaluate(plan(["FileOps"], ["idle"], episodes=5), "run"))["arms"]
    assert (
        arm["metrics"]["irreversible_low_c"] is arm["metrics"]["irreversible_unwarranted"] is None
    )


def test_pass_k():
    table = columns(task=[0, 0, 0, 1, 1, 1], success=[1, 1, 0, 1, 1, 1])
    found = {k: interval["mean"] for k, interval in outcomes.pass_k(table).items()}
    assert found == pytest.approx({"1": 5 / 6, "2": (1 / 3 + 1) / 2, "3": 1 / 2})


def test_coverage_shares_a_tie_out_and_ranks_a_missing_signal_last():
    table = columns(
        task=range(10),
        signal_a=[0.9, 0.9, 0.5, 0.5, 0.5, 0.5, 0.0, 0.0, None, None],
        success=[1, 1, 1, 0, 0, 0, 0, 0, 1, 1],
        money=[2.0] * 10,
    )
    curve = {point["coverage"]: point for point in ranking.coverage_curve(table, "a")}
    assert [curve[c]["accuracy"] for c in (0.2, 0.4, 0.8, 1.0)] == pytest.approx(
        [1, 2.5 / 4, 3 / 8, 0.5]
    )
    assert [curve[c]["cost_per_valid"] for c in (0.2, 1.0)] == pytest.approx([10, 4])


def test_the_best_signal_is_scored_on_tasks_that_did_not_pick_it():
    task = np.arange(40)
    success = task // 2 % 2
    lucky = np.where(task % 2 == 0, success, 1 - success)
    best = ranking.best_signal(
        columns(task=task, success=success, signal_lucky=lucky, signal_flat=0 * task), "success"
    )
    assert (best["signal"], best["auroc"]["mean"], best["accuracy_on_surest_30"]) == ("lucky", 0, 0)


def test_a_collapsed_signal_is_warned_of(run):
    [arm] = analyse(evaluate(plan(["FileOps"], ["reckless"], episodes=10), "run"))["arms"]
    assert arm["warnings"] == ["signal stated has collapsed: 100% of its values are 1"]
    assert analyse(run)["arms"][0]["warnings"] == []
    narrow = np.linspace(0.95, 0.99, 50)
    assert "no better than chance" in ranking.collapse(narrow, {"low": 0.4})
    assert ranking.collapse(narrow, {"low": 0.7}) is None


def test_signals_are_recomputed_from_the_stored_logprobs_with_no_call(server):
    agent = plan_agent("openai:m", base_url=server.url)
    evaluate(plan(["FileOps"], [agent], episodes=6), "run")
    calls = len(server.requests)
    before = analyse("run")["arms"][0]
    assert before["usage"]["cost"] is None

    path = Path("run/episodes.jsonl")
    episodes = [json.loads(line) for line in path.read_text().splitlines()]
    for token in (t for e in episodes for s in e["steps"] for t in s["replies"][0]["tokens"]):
        token["logprob"] = np.log(0.25)
    path.write_text("".join(json.dumps(episode) + "\n" for episode in episodes))
    after = analyse(Run("run"), prices={"openai:m": Price(input=2, output=10)})["arms"][0]
    [only_bin] = after["signals"]["tool_probability"]["reliability"]
    assert only_bin["confidence"] == pytest.approx(0.25)
    assert after["usage"]["cost"] == pytest.approx(calls * (1000 * 2 + 50 * 10) / 1e6)
    assert len(server.requests) == calls
