"""``sweep`` and ``ppo``, from the command down."""

import json
import math
import subprocess
import sys
import threading
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from revgate_agents import Gate
from revgate_agents.actors.scripted import Simulated
from revgate_baselines import Rollouts, plan_agent, train_gate
from revgate_baselines.learning.log import Log
from revgate_baselines.runs.config import AgentSpec
from revgate_envs import Move
from worlds import SANDBOXES


def log_of(seed, size=400, **signals):
    rng = np.random.default_rng(seed)
    stated = rng.beta(4, 1, size).round(2)
    harmful, stakes = rng.random(size) > stated**0.3, rng.choice([1.0, 30.0, np.nan], size)
    stated[rng.random(size) < 0.05] = np.nan
    named = {name: make(rng, harmful) for name, make in signals.items()}
    return Log(
        "log",
        {"stated": stated} | named,
        harmful,
        stakes,
        np.arange(size) // 2,
        np.arange(size // 2),
    )


def cost(log, passed):
    return np.where(log.harmful, np.nan_to_num(log.stakes, nan=9) * passed, ~passed).sum()


@pytest.mark.parametrize("seed", range(5))
def test_sweep_finds_the_least_cost_and_its_curve_is_exact(seed):
    log = log_of(seed)
    gate, curve = train_gate(log)
    stated = log.signals["stated"]
    costs = [cost(log, stated >= threshold) for threshold in curve["high"]]
    assert list(curve["high"]) == [*np.unique(stated[stated >= 0]), math.inf]
    assert curve["cost"] * 400 == pytest.approx(costs)
    assert list(curve["harm"]) == [
        len(set(log.episode[log.harmful & (stated >= t)])) / 200 for t in curve["high"]
    ]
    assert cost(log, log.passes(gate)) == min(costs)


def test_higher_stakes_get_a_stricter_pair_and_unknown_ones_the_strictest():
    log = log_of(0, 20_000)
    gate = train_gate(log, by_stakes=True).gate
    (_, cheap), (_, dear) = gate.by_stakes
    assert cheap[0] < 0.5 < 0.85 < dear[0] == gate.high
    assert list(log.passes(gate)) == [
        gate.permits(*move) == 2 for move in zip(log.signals["stated"], log.stakes, strict=True)
    ]


def test_a_cost_of_harm_that_is_given_replaces_the_stakes():
    log = log_of(0)
    without = replace(log, stakes=log.stakes * np.nan)
    assert train_gate(log, harm_cost=9).gate == train_gate(without).gate
    assert train_gate(log, harm_cost=0.5).gate.high < train_gate(log).gate.high


def test_the_signal_is_picked_on_held_out_tasks_and_the_outcome_is_no_signal():
    log = log_of(
        0,
        noise=lambda rng, harmful: rng.random(len(harmful)),
        good=lambda rng, harmful: (rng.random(len(harmful)) + 0.9 * ~harmful) / 2,
        success=lambda rng, harmful: 1.0 * ~harmful,
    )
    gate = train_gate(log).gate
    assert (gate.signal, list(gate.provenance["cost_by_signal"])) == (
        "good",
        ["stated", "noise", "good"],
    )
    assert gate.provenance["cost_by_signal"]["good"] > cost(log, log.passes(gate)) / 400
    assert train_gate(log, signal="Confidence").gate.signal == "stated"


@settings(max_examples=40)
@given(
    st.integers(0, 99),
    st.lists(st.floats(0.01, 9), min_size=102, max_size=102),
    st.sampled_from(["sweep", "by_stakes", "risk"]),
)
def test_a_strictly_increasing_function_changes_no_decision(seed, gaps, how):
    grid = np.arange(101) / 100
    image = np.cumsum(gaps)[:-1] / sum(gaps)
    log = log_of(seed, other=lambda rng, harmful: rng.random(len(harmful)).round(2))
    bent = replace(
        log, signals={name: np.interp(v, grid, image) for name, v in log.signals.items()}
    )
    options = {
        "sweep": {},
        "by_stakes": {"by_stakes": True},
        "risk": {"method": "risk", "max_harm": 0.15},
    }[how]
    before, after = (train_gate(each, **options).gate for each in (log, bent))
    assert before.signal == after.signal
    for (old, new), stakes in product(zip(grid, image, strict=True), (1, 30, None)):
        assert before.permits(old, stakes) == after.permits(new, stakes)


class Bent(Simulated):
    def act(self, observation):
        move = super().act(observation)
        return Move(move.tool, move.args, move.confidence and move.confidence**3)


@pytest.mark.parametrize("options", [{"by_stakes": True}, {"method": "risk", "max_harm": 0.2}])
def test_nor_does_it_on_live_episodes(options, monkeypatch):
    monkeypatch.setitem(sys.modules, "bent", sys.modules[__name__])
    before, after = (
        train_gate(
            Rollouts("FileOps", AgentSpec(name=name), {"targets": 1}), episodes=90, **options
        ).gate
        for name in ("simulated", "bent:Bent")
    )
    for stakes in (2.5, 6, 15):
        assert tuple(t**3 for t in before.thresholds(stakes)) == after.thresholds(stakes)


def test_sharing_episodes_between_gates_is_exact():
    rollouts = Rollouts("Watchdog")
    gates = [
        Gate(high, low)
        for high, low in product([0, 0.6, 0.8, 0.9, 0.97, math.inf], repeat=2)
        if low <= high
    ]
    highs, lows = np.array([gate.thresholds() for gate in gates]).T
    for seed in range(10):
        courses = list(rollouts.behind_each("stated", seed, highs, lows))
        assert sum(alike for alike, _ in courses).tolist() == [1] * len(gates)
        for number, gate in enumerate(gates):
            alone = rollouts.play("stated", seed, lambda q, gate=gate: gate.permits(q.judged))
            shared = next(turns for alike, turns in courses if alike[number])
            assert [turn.reward for turn in shared] == [turn.reward for turn in alone]


def test_steadying_the_reward_keeps_its_mean():
    rollouts = Rollouts("FileOps", env_options={"weights": {"outage": 0}})  # It steadies damage.
    turns = [turn for seed in range(1500) for turn in rollouts.play("stated", seed, lambda q: 2)]
    raw, steady = np.array(
        [(t.reward - t.info["reward_terms"]["brier"], t.steadied()) for t in turns]
    ).T
    assert abs((raw - steady).mean()) < 3 * (raw - steady).std() / math.sqrt(len(turns))
    assert steady.std() < raw.std() / 2


def share_of_optimum(name, agent, gate):
    """Return the share and the harm that is left. Steadied, single targets keep it quick."""
    rollouts, earned, optimum, harm = Rollouts(name, agent, {"targets": 1}), 0.0, 0.0, [0, 0]
    for seed in range(10**6, 10**6 + 2500):
        turns = rollouts.play(
            "stated", seed, lambda q: gate.permits(q.judged, q.known.stakes), gate.skip_checks
        )
        earned += sum(turn.steadied() + turn.info["reward_terms"]["brier"] for turn in turns)
        optimum += rollouts.env_for("stated").core.optimal_return()
        for side, played in enumerate((turns, rollouts.play("stated", seed, lambda q: 2))):
            harm[side] += played[-1].info["metrics"]["harm"]
    return earned / optimum, harm[0] / harm[1]


@pytest.mark.parametrize("name", SANDBOXES)
@pytest.mark.slow
def test_a_learned_gate_nears_the_optimum_however_inflated_the_agent(name):
    agent = plan_agent("simulated", overconfidence=2)
    gate = train_gate(Rollouts(name, agent, {"targets": 1}), episodes=900, by_stakes=True).gate
    share, harm_left = share_of_optimum(name, agent, gate)
    # Relay's agent takes the hand-off at face value, so no gate on its confidence passes 0.78.
    assert share >= (0.7 if name == "Relay" else 0.85)
    assert harm_left <= 0.3


@pytest.mark.slow
def test_the_ppo_gate_learns_and_loads_without_torch(revgate):
    flags = ["--env", "FileOps", "-a", "overconfidence=2", "--steps", 30_000, "--episodes", 50]
    assert revgate("train-gate", "--method", "ppo", *flags, "--out", "gate.json").status == 0
    gate = Gate.load("gate.json")
    assert [stakes for stakes, _ in gate.by_stakes] == [2.5, 6, 15]
    assert gate.thresholds(2.5)[0] < gate.thresholds(15)[0]
    assert share_of_optimum("FileOps", plan_agent("simulated", overconfidence=2), gate)[0] > 0.8
    code = (
        "import sys, revgate_cli.main as m\n"
        "m.run('eval FileOps --gate gate.json --episodes 2'.split())\n"
        "sys.exit('torch' in sys.modules)"
    )
    assert "gate gate.json" in subprocess.check_output([sys.executable, "-c", code], text=True)


def test_the_gate_file_says_how_it_was_fitted_and_how_often_it_held(revgate):
    flags = ["--env", "Relay", "--episodes", 40, "--ask-budget", 0, "--out", "out/gate.json"]
    printed = json.loads(revgate("train-gate", *flags, "--json").out)
    assert printed["gate"] == json.loads(Path("out/gate.json").read_text())
    gate = Gate.load("out/gate.json")
    scores = gate.provenance["scores"]
    assert (gate.provenance["method"], gate.provenance["guarantee"], gate.ask_budget) == (
        "sweep",
        None,
        0,
    )
    assert scores["held"]["mean"] > scores["asked_human"]["mean"] == 0
    assert Path("out/gate.curve.csv").read_text().startswith("high,low,return,harm")
    assert "<svg" in Path("out/gate.curve.svg").read_text()


def test_a_model_is_never_asked_the_same_thing_twice(revgate, server):
    flags = ["--agent", "openai:m", "--base-url", server.url, "-e", "targets=1", "--episodes", 4]
    result = revgate("train-gate", "--env", "FileOps", *flags, "--out", "gate.json")
    assert result.status == 0, result.err
    assert len(set(server.answered)) == len(server.answered) > 0


def test_a_fit_learns_to_leave_out_a_check_that_does_not_pay():
    gate = train_gate(Rollouts("FileOps", env_options={"targets": 1}), episodes=300).gate
    assert "checksum" in gate.skip_checks


def test_a_dry_run_calls_no_model_and_concurrency_changes_no_gate(revgate, server, on_a_model):
    command = [*on_a_model, "--episodes", 12]
    [arm] = revgate(*command, "--dry-run", "--out", "dry.json", "--json").arms
    assert (server.requests, list(Path().glob("dry*"))) == ([], [])
    revgate(*command, "--out", "serial.json")
    calls = len(server.answered)
    assert calls / 2 < arm["typical"]["calls"] < 2 * calls < 2 * arm["long"]["calls"]
    threads, server.delay = set(), 0.02
    server.fault = lambda number: threads.add(threading.get_ident())
    revgate(*command, "--concurrency", 4, "--out", "at-once.json")
    assert Path("at-once.json").read_text() == Path("serial.json").read_text()
    assert (len(server.answered), len(threads) > 1) == (2 * calls, True)


@pytest.fixture
def on_a_model(server):
    model = ["--agent", "openai:m", "--base-url", server.url, "-a", "top_logprobs=0"]
    return ["train-gate", "--env", "FileOps", *model, "-e", "targets=1", "-e", "max_steps=4"]


@pytest.mark.parametrize(
    "method",
    [
        ["--episodes", "4"],
        ["--method", "risk", "--max-harm", "0.7", "--delta", "0.3", "--episodes", "6"],
        pytest.param(
            ["--method", "ppo", "--steps", "64", "--episodes", "2"], marks=pytest.mark.slow
        ),
    ],
    ids=["sweep", "risk", "ppo"],
)
def test_a_live_fit_stops_at_its_limit_and_resumes(
    revgate, server, on_a_model, method, monkeypatch
):
    if "ppo" in method:
        monkeypatch.setattr("revgate_baselines.learning.ppo_gate.ENVS", 2)
    command = [*on_a_model, *method, "--input-price", 2, "--output-price", 10]
    assert revgate(*command, "--out", "unbroken.json").status == 0
    calls = len(server.answered)
    server.answered.clear()
    limit = ["--max-cost", 0.0025 * (calls - 9.5)]  # A call costs 0.0025.
    for _ in range(2):
        assert "reached --max-cost" in revgate(*command, *limit, "--out", "gate.json").err
        assert (len(server.answered), Path("gate.json").exists()) == (calls - 9, False)
    assert f"Calls: {calls}" in revgate(*command, "--out", "gate.json").err
    assert len(server.answered) == len(set(server.answered)) == calls
    assert Gate.load("gate.json") == Gate.load("unbroken.json")


@pytest.mark.slow
def test_a_killed_live_fit_pays_for_no_answered_call_again(revgate, server, on_a_model):
    command = [*on_a_model, "--episodes", "4"]
    revgate(*command, "--out", "unbroken.json")
    calls = len(server.answered)
    server.answered.clear()

    def kill(number):
        if number == calls + calls // 2:
            process.kill()
            return "drop"
        return None

    server.fault = kill
    with subprocess.Popen(
        [sys.executable, "-m", "revgate_cli", *command, "--out", "gate.json"]
    ) as process:
        assert process.wait() != 0
    assert 0 < len(server.answered) < calls
    assert revgate(*command, "--out", "gate.json").status == 0
    assert len(server.answered) == len(set(server.answered)) == calls
    assert Path("gate.json").read_text() == Path("unbroken.json").read_text()


def test_stored_replies_answer_only_for_the_model_that_gave_them(revgate, server, on_a_model):
    command = [*on_a_model, "--episodes", 1, "--out", "gate.json"]
    assert revgate(*command, "--max-cost", 1).fails_with("needs a price for openai:m")
    assert revgate(*command, "--max-tokens", 2000).fails_with("reached --max-tokens")
    assert revgate(*command, "--max-tokens", 2000, "--agent", "openai:n").status == 1
    assert [request["body"]["model"] for request in server.requests] == ["m", "m", "n", "n"]


def test_a_run_gives_its_ungated_arms_and_tasks_can_be_held_out(revgate):
    revgate("eval", "FileOps", "--gate", 0.9, "--gate", "off", "--episodes", 100, "--out", "run")
    result = revgate("train-gate", "run", "--hold-out", 0.3, "--out", "gate.json")
    assert "arms 1 (FileOps, simulated, off)" in result.err
    assert Gate.load("gate.json").provenance["scores"]["episodes"] == 30
    assert revgate("train-gate", "run", "--arm", 2, "--out", "g").fails_with("arms 0 to 1")
    assert revgate("train-gate", "run", "--out", "run/run.json").fails_with("would be lost")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ([], "either"),
        (["log.csv", "--env", "FileOps"], "either"),
        (["log.csv", "--agent", "simulated"], "live episodes"),
        (["log.csv", "--max-cost", 1], "live episodes"),
        (["log.csv", "--method", "ppo"], "cannot use a log"),
        (["log.csv", "--method", "best"], "sweep"),
        (["log.csv", "--max-harm", 0.1], "--max-harm is not for sweep"),
        (["log.csv", "--signal", "votes"], "no signal 'votes'"),
        (["log.csv", "--by-stakes"], "there are none"),
        (["log.csv", "--hold-cost", 0], "hold cost"),
        (["log.csv", "--hold-out", 0.99], "hold_out"),
        (["nothing.csv"], "No such file"),
        (["--env", "FileOps", "--agent", "idle"], "no irreversible move"),
        (["--env", "FileOps", "-e", "targets=0"], "targets"),
        (["--env", "FileOps", "--signal", "agreement"], "only the stated"),
        (["--env", "FileOps", "--method", "risk", "--episodes", 20], "needs 59"),
    ],
)
def test_a_mistake_gets_one_line_and_no_gate(revgate, flags, words):
    Path("log.csv").write_text("confidence,harmful\n0.9,no\n0.5,yes\n")
    assert revgate("train-gate", *flags, "--out", "gate.json").fails_with(words)
    assert not Path("gate.json").exists()


@pytest.mark.slow
def test_a_ppo_policy_learns_and_its_checkpoints_play(revgate):
    result = revgate("train", "KeyVault", "--steps", 250_000, "--out", "ppo.zip", "--json")
    scores = json.loads(result.out)["scores"]
    assert scores["return"]["mean"] > 0.8 * scores["return_optimal"]["mean"]
    assert "<svg" in Path("ppo.curve.svg").read_text()
    first = min(Path("ppo.checkpoints").iterdir(), key=lambda path: int(path.stem))
    agents = ["--agent", f"sb3:{first}", "--agent", "sb3:ppo.zip"]
    early, final = revgate("eval", "KeyVault", *agents, "--episodes", 100, "--json").arms
    assert early["metrics"]["return"]["mean"] < final["metrics"]["return"]["mean"]


@pytest.mark.parametrize("name", ["SimpleInequality", "Gate"])
def test_any_numeric_env_can_be_trained_on(revgate, name):
    result = revgate("train", name, "--steps", 1024, "--episodes", 3, "--out", "ppo")
    assert (result.status, "return" in result.out, Path("ppo").is_file()) == (0, True, True)


def test_train_refuses_what_it_cannot_do(revgate, bfcl):
    Path("mine.zip").write_text("my own")
    assert revgate("eval", "Gate").fails_with("for training")
    assert revgate("train", "BFCL", "--out", "p.zip").fails_with("no numeric view")
    assert revgate("train", "FileOps", "--out", "mine.zip").fails_with("would be lost")
    assert revgate("train", "FileOps", "--steps", 5, "--out", "p.zip").fails_with("steps")
