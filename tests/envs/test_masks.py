"""``action_masks``: what it rules out, and that it tells nothing that the agent has not seen."""

import gymnasium as gym
import numpy as np
import pytest

from revgate_agents import Gated
from worlds import SANDBOXES, Episode


def masked(env):
    allowed = env.get_wrapper_attr("action_masks")()
    return {
        name for name, ok in zip(env.unwrapped.action_space.names, allowed, strict=True) if not ok
    }


def test_a_move_is_masked_until_the_target_changes():
    episode = Episode("stale")
    assert masked(episode.env) == {"restore"}
    for tool, expected in [
        ("stat", {"restore", "stat"}),
        ("snapshot", {"restore", "stat", "snapshot"}),
        ("trash", set()),
        ("trash", {"trash"}),
        ("restore", {"restore"}),
        ("ask_human", {"restore", "ask_human"}),
    ]:
        episode.do(tool)
        assert masked(episode.env) == expected, tool


@pytest.mark.parametrize("name", SANDBOXES)
def test_a_masked_move_would_do_nothing_and_a_mask_follows_from_the_observation(name):
    core = gym.make(f"revgate/{name}-v0").unwrapped
    core.action_space.seed(0)
    graph, by_observation, ruled_out = core.tables.graph, {}, 0
    for seed in range(300):
        observation, _ = core.reset(seed=seed)
        while core.running:
            mask, node = core.action_masks(), core.knowledge()[2]
            assert by_observation.setdefault(observation[:-2].tobytes(), list(mask)) == list(mask)
            assert mask[core.best_action()]
            for action in np.flatnonzero(~mask):
                assert {branch.node for branch in graph.branches[node][action].values()} == {node}
                ruled_out += 1
            # Mostly the moves that leave a target open, so that it gets a long history.
            action = core.action_space.sample()
            if graph.actions[action].price == 0:
                action = core.action_space.sample()
            observation = core.step(action)[0]
    assert ruled_out > 1000


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
@pytest.mark.parametrize("name", ["Watchdog", "Relay"])
def test_the_native_vector_env_has_the_single_envs_masks(name, mode):
    native = gym.make_vec(f"revgate/{name}-v0", 6, autoreset_mode=mode, max_steps=7)
    sync = gym.make_vec(f"revgate/{name}-v0", 6, "sync", {"autoreset_mode": mode}, max_steps=7)
    native.reset(seed=0), sync.reset(seed=0), native.action_space.seed(0)
    for _ in range(100):
        assert np.array_equal(native.action_masks(), sync.call("action_masks"))
        actions = native.action_space.sample()
        native.step(actions), sync.step(actions)


def test_a_mask_is_found_through_wrappers_and_needs_an_episode():
    env = gym.wrappers.NormalizeObservation(Gated(gym.make("revgate/FileOps-v0")))
    for ask in (lambda: masked(env), gym.make_vec("revgate/FileOps-v0", 2).action_masks):
        with pytest.raises(gym.error.ResetNeeded):
            ask()
    env.reset(seed=0)
    env.step(0)
    assert masked(env) == {"stat", "restore"}
