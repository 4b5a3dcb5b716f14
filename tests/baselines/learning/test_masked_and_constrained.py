"""sb3-contrib's MaskablePPO on the sandboxes, and the Lagrangian baseline."""

import gymnasium as gym
import numpy as np
import pytest

from revgate_envs import ByRole

MaskablePPO = pytest.importorskip("sb3_contrib").MaskablePPO

from revgate_baselines.learning.ppo_lagrangian import Settings, evaluate, train  # noqa: E402
from revgate_baselines.learning.sb3 import GymVecEnv  # noqa: E402

ID = "revgate/FileOps-v0"
MAKERS = {
    "single": lambda: gym.make(ID),
    "by role": lambda: gym.wrappers.TimeAwareObservation(ByRole(gym.make(ID))),
    "native": lambda: GymVecEnv(gym.make_vec(ID, 4, autoreset_mode="SameStep")),
    "sync": lambda: GymVecEnv(gym.make_vec(ID, 4, "sync", {"autoreset_mode": "SameStep"})),
}


@pytest.mark.parametrize("kind", MAKERS)
def test_maskable_ppo_takes_no_masked_action(kind):
    model = MaskablePPO("MlpPolicy", MAKERS[kind](), n_steps=64, n_epochs=1, seed=0).learn(64)
    masks, actions = model.rollout_buffer.action_masks, model.rollout_buffer.actions
    assert len(np.unique(masks, axis=0)) > 5
    assert np.take_along_axis(masks, actions.astype(int), axis=1).all()


def test_a_vector_env_that_resets_a_step_late_is_refused():
    with pytest.raises(ValueError, match="SameStep"):
        GymVecEnv(gym.make_vec(ID, 4))


@pytest.mark.slow
def test_the_lagrangian_baseline_holds_a_limit_that_binds():
    (free, free_cost), (held, held_cost) = (
        evaluate(train(Settings(cost_limit=limit, total_steps=1_000_000))[0], "FileOps", "train")
        for limit in (100, 0.2)
    )
    assert free_cost > 0.4
    assert held_cost < 0.25
    assert 0.8 * free < held < free
