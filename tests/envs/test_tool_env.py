"""An env of one's own: argument checks, the gate, runs, and envs written against ``MoveEnv``."""

import json
from typing import Literal

import gymnasium as gym
import pytest

from needs import ROOT
from revgate_agents import Gate, Gated
from revgate_envs import (
    ConfidenceWrapper,
    Effect,
    Ending,
    Move,
    Role,
    ToolEnv,
    ToolResult,
    ToolSpec,
    clone_state,
    restore_state,
    tool,
)
from revgate_envs.core import MoveEnv
from revgate_envs.moves import read_move
from revgate_envs.spaces import FreeText, ToolCalls
from revgate_envs.tools import object_schema

REFUNDS = "refunds:example/Refunds-v0"


@tool(Effect.REVERSIBLE, price=0.1)
def label(
    world,
    ids: list[int],
    note: str | None = None,
    tags: dict[str, list[Literal["a", "b"]]] | None = None,
    weight: float = 1,
):
    """Label some things."""
    world.append(ids)
    return ToolResult("Labelled.", info={"labels": len(ids)})


def wipe(world):
    """Remove every label."""
    world.clear()
    return "Wiped."


@tool(Effect.READ, role=Role.FINISH)
def finish(world):
    """End the job."""
    return "Finished."


class Labels(ToolEnv):
    toolbox = (label, wipe, finish)
    extra_counts = ("labels",)

    def start(self, options):
        self.world = []
        return "Label something."

    def verdict(self):
        return Ending(True, value=1) if self.world else Ending(False, damage=2)


@pytest.fixture
def labels():
    env = Labels(max_steps=5)
    env.reset(seed=0)
    return env


@pytest.mark.parametrize(
    "args",
    [{"ids": []}, {"ids": [1], "note": None}, {"ids": [1], "tags": {"x": ["a"]}, "weight": 2}],
)
def test_arrays_and_optional_values_pass(labels, args):
    assert labels.step(json.dumps({"tool": "label", "args": args}))[0] == "Labelled."


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ({}, "label takes ids, note (optional)"),
        ({"ids": [], "colour": 1}, "but got ['ids', 'colour']"),
        ({"ids": 1}, "ids must be of type array, not 1"),
        ({"ids": [1, "2"]}, "ids[1] must be of type integer, not '2'"),
        ({"ids": [True]}, "ids[0] must be of type integer"),
        ({"ids": [2.0]}, "ids[0] must be of type integer"),
        ({"ids": [], "note": 3}, "note must be of type string or null, not 3"),
        ({"ids": [], "tags": {"x": ["c"]}}, "tags.x[0] must be one of ['a', 'b'], not 'c'"),
        ({"ids": [], "note": 10**5000}, "too large"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_call_that_does_not_fit_names_the_cause_and_changes_nothing(labels, args, cause):
    text, *_, info = labels.step(Move("label", args))
    assert cause in text
    assert (info["invalid"], labels.world) == (1, [])
    assert labels.step(Move("label", args))[4]["loop_return"] == 1


def test_extra_counts_and_the_verdict_reach_the_last_step(labels):
    labels.step(Move("label", {"ids": [1, 2]}))
    state = clone_state(labels)
    labels.step(Move("wipe"))
    _, reward, terminated, _, info = labels.step(Move("finish"))
    assert (reward, terminated, info["harm"], info["is_success"]) == (-2, True, 1, False)
    restore_state(labels, state)
    for _ in range(4):
        _, reward, _, truncated, info = labels.step(Move("label", {"ids": [3]}))
    assert (reward, truncated, info["labels"], info["metrics"]["labels"]) == (0.9, True, 1, 6)


def test_a_tool_that_declares_no_effect_is_gated_as_irreversible(labels):
    env = Gated(labels)
    env.step(Move("label", {"ids": [1]}, 0.8))
    assert (env.step(Move("wipe", {}, 0.8))[4]["held"], labels.world) == (1, [[1]])


def test_a_parameter_that_json_cannot_carry_is_refused_by_name():
    def send(world, when: set[int]):
        """Send it."""

    with pytest.raises(TypeError, match="parameter when of tool send"):
        ToolSpec.of(send, Effect.READ)


def test_the_manuals_env_is_short_and_works_behind_a_gate():
    source = (ROOT / "docs/examples/refunds.py").read_text()
    assert len(source.splitlines()) <= 62
    assert source in (ROOT / "docs/new-env.md").read_text()
    env = Gated(ConfidenceWrapper(gym.make(REFUNDS)), Gate())
    env.reset(seed=0)
    doubtful = Move("refund", {"charges": [2]}, 0.6)
    text, *_, info = env.step(doubtful)
    assert (info["ran"], info["unknown_routed"], "1: acct-2041" in text) == (
        ("list_charges",),
        1,
        True,
    )
    assert env.step(doubtful)[4]["verdict"] == "refuse"
    assert env.step(doubtful.with_confidence(0.99))[4]["held"] == 1
    assert env.step(Move("refund", {"charges": [4]}, 0.95))[4]["irreversible"] == 1


def test_the_manuals_env_works_in_eval(revgate):
    agents = [f"--agent={name}" for name in ("idle", "reckless", "simulated", "random")]
    result = revgate("eval", "refunds:Refunds", *agents, "--gate=off", "--gate=0.9", "--json")
    assert [arm["episodes"] > 0 for arm in result.arms] == [True] * 8


class Counter(MoveEnv):
    """An env that has its own ``reset`` and ``step``, and does not assess its moves."""

    max_steps, presses = 5, 0
    tools = (ToolSpec("press", "Press it.", object_schema({}), Effect.IRREVERSIBLE),)

    def __init__(self):
        self.observation_space, self.action_space = FreeText(), self.call_space()

    def call_space(self):
        return ToolCalls(self.tools, [Move("press")])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.text(), {}

    def step(self, action):
        self.presses += isinstance(action, Move)
        return self.text(), 0.0, False, False, {"invalid": 0, "reward_terms": {}}

    def text(self):
        return str(self.presses)

    summary = get_state = set_state = numbers = as_move = options = None
    best_move = optimal_return = judge = debrief = None


@pytest.mark.parametrize("name", ["press", "undeclared"])
@pytest.mark.parametrize(("confidence", "presses"), [(0.8, 0), (None, 0), (0.95, 1)])
def test_an_env_with_its_own_step_works_and_fails_closed(name, confidence, presses):
    env = Gated(ConfidenceWrapper(Counter()))
    env.reset(seed=0)
    env.step(Move(name, {}, confidence))
    assert env.unwrapped.presses == presses


def test_signals_travel_with_a_move():
    call = {"tool": "refund", "args": {"charges": [2]}, "confidence": 0.1, "signals": {"own": 0.95}}
    assert read_move(call).with_confidence(0.5).signals == {"own": 0.95}
    for form in (call, json.dumps(call)):
        env = Gated(ConfidenceWrapper(gym.make(REFUNDS)), Gate(signal="own"))
        env.reset(seed=0)
        assert env.step(form)[4]["ran"] == ("refund",)
