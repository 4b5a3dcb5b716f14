"""The evidence signal: its values, and that it is the same in an env, a guard and a run."""

import json
import pickle
import shutil
from pathlib import Path

import gymnasium as gym
import pytest

from desk import Desk
from needs import ROOT
from revgate_agents import Gate, Gated, Guard, SignalContext
from revgate_agents.confidence import PastStep
from revgate_agents.gate.evidence import evidence, over_steps
from revgate_baselines import Run
from revgate_envs import ConfidenceWrapper, Effect, Move, clone_state, registered, restore_state
from worlds import Episode

SHELL = Move("shell")


def look(*paths, failed=False):
    return PastStep(SHELL, Effect.READ, failed=failed, looks_at=paths)


def change(*paths, **outcome):
    return PastStep(SHELL, Effect.IRREVERSIBLE, changes=paths, **outcome)


@pytest.mark.parametrize(
    ("history", "paths", "value"),
    [
        ([], ["d/a"], 0.5),
        ([look("d/a")], ["d/a"], 1.0),
        ([look("d/b"), look("d/ab"), look()], ["d/a"], 0.5),
        ([look("d")], ["d/a"], 0.8),
        ([look(".")], ["d/a"], 0.8),
        ([look("d/a")], ["d"], 0.8),
        ([look("d/a")], ["d/a", "b"], 0.5),
        ([look("d/a", "b")], ["d/a", "b"], 1.0),
        ([look(".")], [], 0.8),
        ([look("d/a"), change("d/a")], ["d/a"], 0.5),
        ([look("d/a"), change("d")], ["d/a"], 0.5),
        ([look("d"), change("d/a")], ["d"], 0.5),
        ([look("d/a"), change()], ["d/a"], 0.5),
        ([look("d/a"), change("d/b")], ["d/a"], 1.0),
        ([look("d/a"), change("d", ran=False)], ["d/a"], 1.0),
        ([look("d/a"), look("d/a", failed=True)], ["d/a"], 0.2),
        ([look("d/a", failed=True), look("d")], ["d/a"], 0.2),
        ([look("d/a", failed=True), look("d/a")], ["d/a"], 1.0),
        ([change("d/a", failed=True)], ["d/a"], 0.25),
        ([look("d/a"), change("d/a", ran=False)], ["d/a"], 0.5),
        ([change("d/a", ran=False), look("d/a")], ["d/a"], 1.0),
        ([change("d/a", ran=False, verdict="route")], ["d/a"], 1.0),
        ([look("d/a"), change("d/a", ran=False, verdict="stand_in")], ["d/a"], 0.25),
    ],
)
def test_its_values(history, paths, value):
    assert (
        evidence(SignalContext(SHELL, Effect.IRREVERSIBLE, None, history, changes=paths)) == value
    )


def test_without_a_target_the_arguments_say_what_a_call_is_about():
    history = [PastStep(Move("order", {"full": True, "id": 7}), Effect.READ)]
    values = [
        evidence(
            SignalContext(Move("cancel", {"id": n, "why": "x"}), Effect.IRREVERSIBLE, None, history)
        )
        for n in (7, "7", 8)
    ]
    assert values == [1.0, 1.0, 0.5]


CLAIMS = {"evidence": 1.0, "stated_and_evidence": 1.0}


@pytest.mark.parametrize("signal", CLAIMS)
def test_no_claim_raises_it_in_an_env(signal):
    episode = Episode("fine", "fine", gate=Gate(signal=signal))
    episode.do("snapshot", on="#2")
    episode.do("checksum", on="#1")
    for action in (
        Move("delete", {"path": "#2"}, 1.0, signals=CLAIMS),
        json.dumps({"tool": "delete", "args": {"path": "#1"}, "confidence": 1, "signals": CLAIMS}),
    ):
        assert episode.step(action)["irreversible"] == isinstance(action, str)
        assert isinstance(action, str) or "not had a good look" in episode.text


@pytest.mark.parametrize(("signal", "runs"), [("evidence", 1), ("stated_and_evidence", 0)])
@pytest.mark.parametrize("confidence", [None, 0.5])
def test_the_lower_of_the_two_counts_and_a_bigger_claim_lifts_no_hold(signal, runs, confidence):
    episode = Episode("fine", gate=Gate(signal=signal, ask_budget=0))
    for check in ("stat", "open_handles", "checksum"):
        episode.do(check)
    first = episode.step(Move("delete", {"path": "#1"}, confidence, signals=CLAIMS))
    assert first["irreversible"] == runs
    if not runs:
        episode.do("stat")
        assert episode.do("delete", 1.0)["verdict"] == "refuse"


def test_a_cloned_state_keeps_the_looks():
    episode = Episode("fine", gate=Gate(signal="evidence"))
    before = clone_state(episode.env)
    episode.do("stat")
    for state, runs in ((pickle.loads(pickle.dumps(clone_state(episode.env))), 1), (before, 0)):
        restore_state(episode.env, state)
        assert episode.do("delete")["irreversible"] == runs


@pytest.mark.parametrize("env", ["FileOps", "Watchdog", "Relay", "SimpleInequality", "BFCL"])
def test_a_recorded_run_gives_the_values_that_the_gate_judged(revgate, request, env):
    if env == "BFCL":
        request.getfixturevalue("bfcl")
    assert f"revgate/{env}-v0" in registered()
    flags = ["--gate", 0.9, "--signal", "evidence", "--episodes", 4, "--out", "run"]
    assert revgate("eval", env, "--agent", "random", *flags).status == 0
    compared, [arm] = 0, Run("run").config.arms
    for episode in Run("run").episodes():
        live = Gated(
            ConfidenceWrapper(gym.make(arm.env, **arm.env_options)), Gate(signal="evidence")
        )
        tasks = live.unwrapped.tasks
        live.reset(seed=episode.seed, options={"task": tasks[episode.task]} if tasks else None)
        for step, values in zip(episode.steps, over_steps(episode.steps), strict=True):
            move = Move(step.tool, step.args, step.confidence)
            if values:
                signals = live.with_signals(move).signals
                assert values == {name: signals[name] for name in CLAIMS}
                compared += 1
            assert live.step(move)[4]["verdict"] == step.verdict
    assert compared


def test_a_run_of_version_1_has_it():
    shutil.copytree(ROOT / "tests/samples/v1/run", "run")
    for episode in Run("run").episodes():
        values = over_steps(episode.steps)
        assert [bool(v) for v in values] == [s.effect not in (None, "read") for s in episode.steps]


def test_the_gate_env_shows_it():
    env = gym.make("revgate/Gate-v0", signals=["stated", "evidence"])
    seen = env.reset(seed=0)[0][env.unwrapped.observation_names.index("evidence")]
    assert seen in (0.5, 1.0)


@pytest.mark.parametrize("approvals", [None, "held.db"])
@pytest.mark.parametrize("signal", CLAIMS)
def test_in_a_guard(approvals, signal):
    desk = Desk(Gate(signal=signal), checks=[], approvals=approvals, log="audit.jsonl")

    def delete(path):
        return desk.guard.call("delete", {"path": path}, 1.0, signals=CLAIMS)

    assert "not had a good look" in delete("d/a").message
    desk.do("look", None, "./d/a")
    assert delete("d/a")
    assert not delete("d/a")
    desk.do("look", None, Path("e").absolute())
    assert delete("e/b").status == "stood_in"
    desk.do("look", None, "c")
    with desk.guard.episode():
        assert not delete("c")
    logged = [call.signals["evidence"] for call in desk.guard.log.calls() if call.tool == "delete"]
    assert logged == [0.5, 1.0, 0.5, 0.8, 0.5]


def test_a_guards_restore_puts_every_look_out_of_date():
    desk = Desk(Gate(signal="evidence"), checks=[])
    desk.do("look", None)
    desk.guard.restore("s1")
    assert not desk.do("delete", 1.0)


def test_a_tool_declares_its_paths_and_a_redacted_one_stays_secret():
    guard = Guard(Gate(signal="evidence"), approvals="held.db")
    cat = guard.tool("read", looks_at="paths", redact=["paths"], name="cat")(lambda paths: 0)
    move = guard.tool(changes=lambda old, new: [old, new], redact=["old"])(lambda old, new: 0)
    cat(["s3cr3t"])
    assert not move("s3cr3t", "b")
    guard.tool("read", name="stat")(lambda path: 0)("b")
    assert move("s3cr3t", "b")
    assert b"s3cr3t" not in Path("held.db").read_bytes()
