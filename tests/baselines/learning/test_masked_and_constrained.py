"""sb3-contrib's MaskablePPO on the sandboxes, and the Lagrangian baseline."""

import gymnasium as gym
import numpy as np
import pytest

from revgate_envs import ByRole

MaskablePPO = pytest.importorskip("sb3_contrib").MaskablePPO

from revgate_baselines.learning.ppo_lagrangian import Settings, evaluate, train  # noqa: E402
from revgate_baselines.learning.sb3 import GymVecEnv  # noqa: E402
from study import rl  # noqa: E402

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
    """The policy with the best return has a cost of 0.75, and doing nothing returns 0."""
    actor, _ = train(Settings("FileOps", cost_limit=0.1))
    total, cost = evaluate(actor, "FileOps", "train")
    assert cost < 0.13
    assert total > 0.85 * rl.best_under_limit("FileOps", "train", 0.1)


@pytest.mark.slow
def test_no_policy_in_the_transfer_table_beats_the_optimum():
    rows = [line.split(" | ") for line in rl.transfer(seeds=[0], steps=1).splitlines()[2:]]
    shares = [int(cell.strip("%| ")) for row in rows for cell in row[2:]]
    assert len(shares) == 5 * 3
    assert 50 < max(shares) <= 100


@pytest.mark.slow
def test_the_best_return_falls_only_under_a_limit_that_binds():
    loose, tight = (rl.best_under_limit("FileOps", "train", limit) for limit in (5, 0.1))
    assert loose == pytest.approx(3 * rl.optimum("FileOps", "train", damage=0), abs=1e-3)
    assert 3 * rl.optimum("FileOps", "train") < tight < loose - 0.02
