"""``ppo``: stable-baselines3 on Gate-v0.

The actor is not a network, but a pair of soft thresholds for each level of stakes. So more
confidence never permits less, and the saved gate takes exactly the actor's likeliest action.
"""

from __future__ import annotations

import math
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from numpy.typing import NDArray
from stable_baselines3 import PPO
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import DummyVecEnv
from torch import Tensor, nn

from revgate_agents.gate.env import GateEnv
from revgate_baselines.analysis.intervals import Floats
from revgate_baselines.learning.live_sweep import checks_to_skip
from revgate_baselines.learning.log import Fit, gate_of, levels_of
from revgate_baselines.learning.rollouts import Rollouts, Turn
from revgate_baselines.learning.sb3 import Curve, one_thread
from revgate_baselines.runs.play.loop import derive_seed
from revgate_envs.core import Step

ENVS, BATCH = 32, 2048
SETTINGS: dict[str, Any] = {
    "learning_rate": LinearSchedule(0.02, 0.0, 1.0),
    "n_steps": BATCH // ENVS,
    "batch_size": 512,
    "n_epochs": 3,
    "gamma": 1.0,
    # The critic cannot see what a reversible move has done, so lambda is kept close to 1.
    "gae_lambda": 0.95,
    "ent_coef": 0.05,
}
_SPAN = 3.0
"""The actor sees a signal's rank, from ``-_SPAN`` for the lowest value to ``_SPAN``."""


class _RankAndLevel(gym.ObservationWrapper[Any, Any, Any]):
    """Prepend the signal's rank and the level of the stakes, and reduce the reward's variance."""

    def __init__(self, env: GateEnv, values: Floats, levels: Floats) -> None:
        super().__init__(env)
        self._gate_env, self._values, self._levels = env, values, levels
        self._ranks = np.linspace(-_SPAN, _SPAN, len(values))
        size = 1 + len(levels) + len(env.observation_names)
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (size,), np.float32)

    def step(self, action: Any) -> Step:
        question = self._gate_env.question
        observation, reward, terminated, truncated, info = super().step(action)
        steadied = Turn(question, action, float(reward), info).steadied()
        return observation, steadied, terminated, truncated, info

    def observation(self, observation: NDArray[np.float32]) -> NDArray[np.float32]:
        front = np.zeros(1 + len(self._levels), np.float32)
        if question := self._gate_env.question:
            front[0] = np.interp(question.judged, self._values, self._ranks, left=-4 * _SPAN)
            stakes = math.inf if question.known.stakes is None else question.known.stakes
            front[1 + self._levels[:-1].searchsorted(stakes)] = 1
        return np.concatenate([front, observation])


class _Thresholds(nn.Module):
    """The actor's logits, and an ordinary network for the critic."""

    latent_dim_pi, latent_dim_vf = 3, 32

    def __init__(self, features: int, levels: int) -> None:
        super().__init__()
        self.shared = nn.Parameter(torch.tensor([-1.0, 0.5]))
        self.own = nn.Parameter(torch.zeros(levels, 2))
        self.log_sharpness = nn.Parameter(torch.tensor(0.5))
        self.forward_critic = nn.Sequential(
            nn.Linear(features, 32), nn.Tanh(), nn.Linear(32, 32), nn.Tanh()
        )

    def cuts(self) -> Tensor:
        """Return the low and the high threshold for each level, as ranks."""
        return self.shared + self.own

    def forward_actor(self, features: Tensor) -> Tensor:
        rank, level = features[:, :1], features[:, 1 : 1 + len(self.own)]
        gains = self.log_sharpness.exp() * (rank - level @ self.cuts())
        return nn.functional.pad(gains.cumsum(dim=1), (1, 0))

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        return self.forward_actor(features), self.forward_critic(features)


class _Policy(ActorCriticPolicy):
    """An actor-critic policy whose logits come straight from ``_Thresholds``."""

    def __init__(self, *args: Any, levels: int, **kwargs: Any) -> None:
        self._levels = levels
        super().__init__(*args, **kwargs)
        self.action_net = nn.Identity()

    def _build_mlp_extractor(self) -> None:
        self.thresholds = _Thresholds(self.features_dim, self._levels)
        self.mlp_extractor = self.thresholds  # type: ignore[assignment]


def ppo_live(
    rollouts: Rollouts, steps: int, episodes: int, *, signal: str | None = None, seed: int = 0
) -> Fit:
    """Return a gate with thresholds for each level of stakes, learned in ``steps`` proposals.

    The checks that it runs are chosen first, on ``episodes``, as ``sweep`` chooses them.
    """
    pilot = rollouts.pilot(max(10, min(500, steps // 200)), signal, seed)
    levels = None if np.isnan(pilot.stakes).all() else levels_of(pilot.stakes)
    tops = np.array([math.inf]) if levels is None else levels
    values = np.unique(pilot.thresholds.clip(max=1))
    skipped = checks_to_skip(rollouts, pilot, levels, episodes, seed)

    def make() -> gym.Env[Any, Any]:
        env = rollouts.make(pilot.signal)
        env.skip_checks(skipped)
        return _RankAndLevel(env, values, tops)

    with one_thread():
        options = {"levels": len(tops)}
        envs = DummyVecEnv([make] * ENVS)
        model = PPO(_Policy, envs, policy_kwargs=options, seed=seed, device="cpu", **SETTINGS)
        envs.seed(derive_seed("fit", seed))
        curve = Curve(steps, rollouts.progress)
        model.learn(steps, curve)

    def value_at(rank: float) -> float:
        return float(np.interp(rank, np.linspace(-_SPAN, _SPAN, len(values)), values))

    assert isinstance(model.policy, _Policy)
    # If low has risen above high, the middle band is empty, so both become their midpoint.
    pairs = [
        (value_at(max(high, middle)), value_at(min(low, middle)))
        for low, high in model.policy.thresholds.cuts().tolist()
        for middle in [(low + high) / 2]
    ]
    settings = rollouts.settings("ppo", pilot.signal, steps=model.num_timesteps, seed=seed)
    return Fit(gate_of(levels, pairs, skip_checks=skipped, **settings), curve.columns())
