"""An env states its step limit in its spec, where Gymnasium's wrappers look for it."""

import gymnasium as gym
import pytest
from gymnasium.wrappers import RepeatAction, TimeAwareObservation

from revgate_envs import ConfidenceWrapper


@pytest.mark.parametrize(
    ("name", "options", "limit"),
    [
        ("FileOps", {}, 48),
        ("FileOps", {"targets": 5}, 80),
        ("Relay", {"max_steps": 7}, 7),
        ("FileOps", {"max_episode_steps": 4}, 4),
        ("SimpleInequality", {"max_steps": 9}, 9),
    ],
)
def test_time_reaches_one_as_the_episode_is_truncated(name, options, limit):
    env = TimeAwareObservation(gym.make(f"revgate/{name}-v0", **options), normalize_time=True)
    env.reset(seed=0)
    steps = [env.step(env.action_space.names.index("snapshot")) for _ in range(limit)]
    assert all(step[0] in env.observation_space for step in steps)
    assert [step[3] for step in steps] == [False] * (limit - 1) + [True]
    assert steps[-1][0][-1] == 1


def test_the_text_view_gets_the_time_beside_its_text():
    env = TimeAwareObservation(ConfidenceWrapper(gym.make("revgate/FileOps-v0")), flatten=False)
    env.reset(seed=0)
    observation = env.step(0)[0]
    assert (observation["obs"], observation["time"]) == (env.unwrapped.text(), 1)


def test_a_spec_makes_the_same_env_again_alone_or_as_a_vector():
    spec = gym.make("revgate/FileOps-v0", targets=5).spec
    assert gym.make(spec).spec == spec
    assert gym.make_vec(spec, 2).reset(seed=0)[0].shape[0] == 2
    with pytest.raises(ValueError, match="max_episode_steps needs"):
        gym.make_vec(spec, 2, targets=6)


def test_the_text_view_refuses_to_hide_repeated_calls():
    with pytest.raises(ValueError, match="RepeatAction"):
        ConfidenceWrapper(RepeatAction(gym.make("revgate/FileOps-v0"), 2))
