"""``ByRole`` gives every sandbox the same spaces, and changes nothing about an episode."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from revgate_envs import ByRole
from worlds import SANDBOXES


def make(name, **options):
    return ByRole(gym.make(f"revgate/{name}-v0", **options))


def test_all_sandboxes_fit_one_vector_env():
    envs = gym.vector.SyncVectorEnv([lambda name=name: make(name) for name in SANDBOXES])
    assert len({(env.action_space.names, env.observation_names) for env in envs.envs}) == 1
    envs.reset(seed=0), envs.action_space.seed(0)
    for _ in range(200):
        assert envs.step(envs.action_space.sample())[0] in envs.observation_space


@pytest.mark.filterwarnings("ignore:.*is different from the unwrapped version")
def test_gymnasium_checker_has_no_complaint():
    check_env(make("Watchdog"))


@pytest.mark.parametrize("name", SANDBOXES)
def test_an_episode_is_the_sandboxes_own(name):
    env, plain = make(name), gym.make(f"revgate/{name}-v0").unwrapped
    assert sorted(filter(None, env.own_names)) == sorted(plain.action_space.names)
    env.action_space.seed(0)
    for seed in range(30):
        observation, _ = env.reset(seed=seed)
        plain.reset(seed=seed)
        while plain.running:
            commit = env.own_names[env.action_space.names.index("commit")]
            warranted = plain.as_move(plain.action_space.names.index(commit)).confidence
            assert observation[env.observation_names.index("safe")] == pytest.approx(warranted)
            slot = env.action_space.sample(env.action_masks().astype(np.int8))
            action = plain.action_space.names.index(env.own_names[slot])
            assert plain.action_masks()[action]
            assert env.action_space.effects[slot] == plain.action_space.effects[action]
            observation, *rest = env.step(slot)
            assert tuple(rest) == plain.step(action)[1:]


def test_the_first_observation_is_the_same_for_every_hidden_case():
    env = make("FileOps", targets=1)
    targets = [{"case": c.name, "cue": "logged", "stakes": 6} for c in env.unwrapped.scenario.cases]
    assert len({env.reset(options={"targets": [target]})[0].tobytes() for target in targets}) == 1


def test_an_empty_slot_is_masked_and_is_an_invalid_call():
    env = make("FileOps")
    before, _ = env.reset(seed=0)
    slot = env.action_space.names.index("change 1")
    assert not env.action_masks()[slot]
    after, *_, info = env.step(slot)
    assert (info["invalid"], env.unwrapped.steps) == (1, 1)
    assert np.array_equal(before[:-1], after[:-1])


def test_what_does_not_fit_is_refused_by_name():
    with pytest.raises(ValueError, match="3 checks: pass slots=3"):
        ByRole(gym.make("revgate/FileOps-v0"), slots=2)
    with pytest.raises(ValueError, match="NormalizeObservation"):
        ByRole(gym.wrappers.NormalizeObservation(gym.make("revgate/FileOps-v0")))
    with pytest.raises(TypeError, match="needs a sandbox"):
        make("SimpleInequality")
