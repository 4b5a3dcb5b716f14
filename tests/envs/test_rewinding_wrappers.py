"""``restore_state`` rewinds the stateful wrappers of Gymnasium and stable-baselines3."""

import pickle

import gymnasium as gym
import pytest
from gymnasium import wrappers

from revgate_envs import ByRole, ConfidenceWrapper, clone_state, restore_state
from revgate_envs.contract.driving import random_steps


class OwnLimit(wrappers.TimeLimit):
    pass


def monitor(env):
    return pytest.importorskip("stable_baselines3.common.monitor").Monitor(env)


WRAPPERS = {
    "statistics": wrappers.RecordEpisodeStatistics,
    "autoreset": wrappers.Autoreset,
    "delay": lambda env: wrappers.DelayObservation(env, 2),
    "stack": lambda env: wrappers.FrameStackObservation(env, 3),
    "skip": lambda env: wrappers.MaxAndSkipObservation(env, 2),
    "observations": wrappers.NormalizeObservation,
    "rewards": wrappers.NormalizeReward,
    "frames": wrappers.RenderCollection,
    "sticky": lambda env: wrappers.StickyAction(env, 0.6, (1, 3)),
    "time": wrappers.TimeAwareObservation,
    "repeat": lambda env: wrappers.RepeatAction(env, 2),
    "stack of texts": lambda env: wrappers.FrameStackObservation(ConfidenceWrapper(env), 2),
    "delayed text": lambda env: wrappers.DelayObservation(ConfidenceWrapper(env), 2),
    "by role": lambda env: wrappers.TimeAwareObservation(ByRole(env)),
    "subclass": lambda env: OwnLimit(env, 4),
    "monitor": monitor,
}


def future(env):
    steps = list(random_steps(env, 2, 25))
    for step in steps:
        step[-1].get("episode", {}).pop("t", None)  # Wall-clock time does not go back.
    return steps, env.render(), list(getattr(env, "return_queue", ()))


@pytest.mark.parametrize("name", WRAPPERS)
@pytest.mark.parametrize("depth", [1, 2, 7])
def test_a_stateful_wrapper_replays_identically(name, depth):
    env, other = (WRAPPERS[name](gym.make("revgate/FileOps-v0", render_mode="ansi")) for _ in "12")
    env.reset(seed=0)
    list(random_steps(env, 1, depth))
    state = clone_state(env)
    expected = future(env)
    for target, saved in ((env, state), (env, state), (other, pickle.loads(pickle.dumps(state)))):
        restore_state(target, saved)
        assert future(target) == expected


def test_a_wrapper_that_cannot_be_rewound_is_refused_by_name():
    class Recorder(wrappers.RecordVideo):
        def __init__(self, env):
            gym.Wrapper.__init__(self, env)
            self.recorded_frames = []

    env = gym.make("revgate/FileOps-v0")
    env.reset(seed=0)
    with pytest.raises(TypeError, match="Recorder cannot be rewound"):
        clone_state(Recorder(env))
