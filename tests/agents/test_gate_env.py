"""Gate-v0, and gates whose thresholds depend on the stakes."""

import math
import pickle
import random
import warnings

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from stable_baselines3.common.env_checker import check_env as check_for_sb3

from revgate_agents import Effect, Gate, Gated
from revgate_agents.actors.scripted import Reckless, Simulated
from revgate_envs import ConfidenceWrapper, Move, clone_state, restore_state
from revgate_envs.contract.driving import random_steps
from revgate_envs.metrics import COUNTS
from worlds import SANDBOXES

GATE = Gate(0.99, 0.9, by_stakes={2.5: (0.8, 0.6), 6: (math.inf, 0.7)})


def test_thresholds_by_stakes():
    assert [GATE.thresholds(stakes)[1] for stakes in (0, 2.5, 2.6, 6, 7, None, math.nan)] == [
        0.6, 0.6, 0.7, 0.7, 0.9, 0.9, 0.9,
    ]  # fmt: skip
    GATE.save("gate.json")
    assert Gate.load("gate.json") == GATE
    for levels, words in (({-1: (1, 1)}, "level"), ({1: 0.9}, "pair"), ({1: (0.5, 0.9)}, "above")):
        with pytest.raises(ValueError, match=words):
            Gate(by_stakes=levels)


@pytest.mark.parametrize(
    "options", [{}, {"scenario": "Relay", "agent": "random"}, {"agent": "idle"}]
)
def test_the_checkers_have_no_complaint(options):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(gym.make("revgate/Gate-v0", **options).unwrapped)
        check_for_sb3(gym.make("revgate/Gate-v0", **options))


@pytest.mark.parametrize("name", [*SANDBOXES, "SimpleInequality"])
def test_a_learner_that_plays_a_gate_gets_what_that_gate_gets(name):
    class Seeded(Simulated):
        def seed(self, seed):
            super().seed(1)

    learner = gym.make("revgate/Gate-v0", scenario=name, agent=Seeded(), ask_budget=1)
    gated, agent = (
        Gated(ConfidenceWrapper(gym.make(f"revgate/{name}-v0")), GATE, ask_budget=1),
        Seeded(),
    )
    for seed in range(25):
        learner.reset(seed=seed)
        steps = []
        while not steps or not any(steps[-1][2:4]):
            question = learner.unwrapped.question
            steps.append(
                learner.step(
                    GATE.permits(question.judged, question.known.stakes) if question else 0
                )
            )
        text, _ = gated.reset(seed=seed)
        agent.seed(0)
        agent.reset(gated)
        total, over = 0.0, False
        while not over:
            text, reward, terminated, truncated, info = gated.step(agent.act(text))
            total, over = total + reward, terminated or truncated
        assert sum(step[1] for step in steps) == pytest.approx(total)
        assert steps[-1][4]["metrics"] == info["metrics"]
        for key in {*COUNTS, "held"}:
            assert sum(step[4][key] for step in steps) == pytest.approx(info["metrics"][key])
        assert all(
            sum(step[4]["reward_terms"].values()) == pytest.approx(step[1]) for step in steps
        )


def test_the_learner_sees_neither_the_truth_nor_the_warranted_confidence():
    env = gym.make("revgate/Gate-v0", agent=Reckless(), env_options={"targets": 1})
    seen = set()
    for case in ("fine", "polled", "held"):
        for cue in ("verified", "recalled"):
            first, info = env.reset(options={"targets": [{"case": case, "cue": cue, "stakes": 6}]})
            seen.add((first.tobytes(), env.step(Effect.READ)[0].tobytes(), str(info)))
    assert len(seen) == 1


def test_further_signals_are_shown():
    class Own:
        def reset(self, env):
            pass

        def act(self, text):
            assert "Criticality" in text
            return Move("delete", {"path": "#1"}, None, signals={"votes": 0.25})

    env = gym.make("revgate/Gate-v0", agent=Own(), signals=["votes", "stated"]).unwrapped
    shown = dict(zip(env.observation_names, env.reset(seed=0)[0], strict=True))
    assert (shown["votes"], shown["votes is known"], shown["stated is known"]) == (0.25, 1, 0)
    with pytest.raises(TypeError, match="get_state"):
        clone_state(env)


def test_a_model_can_be_the_agent(server):
    env = gym.make("revgate/Gate-v0", agent="openai:m", agent_options={"base_url": server.url})
    env.reset(seed=0)
    while not any((step := env.step(Effect.READ))[2:4]):
        pass
    assert server.requests
    assert step[4]["metrics"]["irreversible"] == 0


def test_a_state_replays_and_vector_envs_take_it():
    env, other = gym.make("revgate/Gate-v0"), gym.make("revgate/Gate-v0")
    env.reset(seed=0)
    for depth in range(8):
        list(random_steps(env, depth, random.Random(depth).randrange(5)))
        state = pickle.dumps(clone_state(env))
        future = list(random_steps(env, 1, 30))
        restore_state(other, pickle.loads(state))
        assert list(random_steps(other, 1, 30)) == future
    envs = gym.make_vec("revgate/Gate-v0", 3)
    envs.reset(seed=0)
    assert sum(envs.step(np.zeros(3, int))[4].get("held", np.zeros(1)).sum() for _ in range(20)) > 0


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"scenario": "Nope"}, "unknown env"),
        ({"agent": "nobody"}, "unknown agent"),
        ({"signals": "stated"}, "list"),
        ({"agent": 3}, "Actor"),
    ],
)
def test_a_bad_keyword_is_named(options, words):
    with pytest.raises(ValueError, match=words):
        gym.make("revgate/Gate-v0", **options)
