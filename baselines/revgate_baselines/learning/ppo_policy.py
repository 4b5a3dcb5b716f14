"""A PPO policy for any env that has a numeric view."""

from __future__ import annotations

import io
import os
import zipfile
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
from gymnasium.vector import AutoresetMode
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.utils import LinearSchedule

from revgate_agents import GATE_ENV
from revgate_baselines.analysis.intervals import Floats
from revgate_baselines.learning.rollouts import Progress
from revgate_baselines.learning.sb3 import Curve, GymVecEnv, one_thread
from revgate_baselines.learning.scores import outcome, summarise
from revgate_baselines.runs.building import make_plain
from revgate_baselines.runs.play.loop import derive_seed, transitions
from revgate_effects.files.whole import write_bytes
from revgate_envs.registration import resolve_env
from revgate_envs.settings import whole_number

BATCH, CHECKPOINTS = 8192, 10
SETTINGS: dict[str, Any] = {
    "learning_rate": LinearSchedule(3e-3, 0.0, 1.0),
    "batch_size": 1024,
    "n_epochs": 4,
    "gamma": 1.0,
    "gae_lambda": 0.6,
    "ent_coef": 0.03,
}


class Trained(NamedTuple):
    """A policy's figures on episodes that it was not trained on, and its learning curve."""

    scores: dict[str, Any]
    curve: dict[str, Floats]


class _Checkpoints(BaseCallback):
    """Saves the policy each time that it has trained for ``every`` more steps."""

    def __init__(self, folder: Path, every: int) -> None:
        super().__init__()
        self._folder, self._every, self._saved = folder, every, 0

    def _on_rollout_start(self) -> None:
        if self.model.num_timesteps >= self._saved + self._every:
            self._saved = self.model.num_timesteps
            _save(self.model, self._folder / f"{self._saved}.zip")

    def _on_step(self) -> bool:
        return True


def _save(model: Any, path: Path) -> None:
    """Write a policy so that an interruption leaves no partial file."""
    data = io.BytesIO()
    model.save(data)
    write_bytes(path, data.getvalue())


def _is_a_model(path: Path) -> bool:
    return zipfile.is_zipfile(path) and zipfile.Path(path, "policy.pth").exists()


def _vector(env_id: str, options: Mapping[str, Any]) -> GymVecEnv:
    """Return the env's native vector env if it has one, and else a smaller synchronous one."""
    mode: dict[str, Any] = {"autoreset_mode": AutoresetMode.SAME_STEP}
    if gym.spec(env_id.rpartition(":")[2]).vector_entry_point:
        return GymVecEnv(gym.make_vec(env_id, 256, **mode, **options))
    return GymVecEnv(gym.make_vec(env_id, 32, "sync", mode, **options))


def train_policy(
    env: str,
    out: str | os.PathLike[str],
    *,
    steps: int = 1_000_000,
    seed: int = 0,
    env_options: Mapping[str, Any] | None = None,
    episodes: int = 2000,
    progress: Progress | None = None,
) -> Trained:
    """Train for at most ``steps``, save to ``out`` with checkpoints beside it, and score it."""
    env_id, options, out = resolve_env(env, [GATE_ENV]), env_options or {}, Path(out)
    with make_plain(env_id, options) as single:
        if not isinstance(single.observation_space, gym.spaces.Box):
            raise ValueError(f"{env_id} has no numeric view to train on")
    if out.is_dir() or (out.exists() and out.stat().st_size and not _is_a_model(out)):
        raise ValueError(f"{out} is not a policy, and would be lost: choose another name")
    steps = whole_number("steps", steps, 1024) // 1024 * 1024
    whole_number("episodes", episodes, 1)
    batch = min(BATCH, steps)
    steps -= steps % batch
    with (
        closing(_vector(env_id, options)) as envs,
        make_plain(env_id, options) as single,
        one_thread(),
    ):
        rollout = batch // envs.num_envs
        seed = whole_number("seed", seed, 0, 2**31)
        model = PPO("MlpPolicy", envs, n_steps=rollout, seed=seed, device="cpu", **SETTINGS)
        envs.seed(derive_seed("fit", seed))
        curve, folder = Curve(steps, progress), out.with_suffix(".checkpoints")
        folder.mkdir(parents=True, exist_ok=True)
        model.learn(steps, [curve, _Checkpoints(folder, steps // CHECKPOINTS)])
        _save(model, out)
        scores = _score(model, single, episodes, seed)
    return Trained({"steps": steps} | scores, curve.columns())


def _score(model: PPO, env: gym.Env[Any, Any], episodes: int, seed: int) -> dict[str, Any]:
    """Return the greedy policy's scores on new episodes."""
    core: Any = getattr(env.unwrapped, "core", env.unwrapped)
    actions: dict[bytes, int] = {}
    rows = []

    def act(observation: Any) -> int:
        if (seen := observation.tobytes()) not in actions:
            actions[seen] = int(model.predict(observation, deterministic=True)[0])
        return actions[seen]

    for number in range(episodes):
        first, _ = env.reset(seed=derive_seed("score", seed, number))
        _, _, rewards, infos = zip(*transitions(env, act, first), strict=True)
        rows.append(outcome(rewards, infos[-1]))
        if (optimum := core.optimal_return()) is not None:
            rows[-1]["return_optimal"] = optimum
    return {"return_optimal": None} | summarise(rows)
