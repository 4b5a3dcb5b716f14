"""Adapters for stable-baselines3: a Gymnasium vector env, and a callback for learning curves."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from gymnasium.vector import AutoresetMode, VectorEnv
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import VecEnv

from revgate_baselines.analysis.intervals import Floats


@contextmanager
def one_thread() -> Iterator[None]:
    """Keep torch to one thread: networks this small gain nothing from more, and seeds repeat."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


class GymVecEnv(VecEnv):
    """A Gymnasium vector env that resets in the same step, as stable-baselines3's own kind."""

    def __init__(self, envs: VectorEnv[Any, Any, Any]) -> None:
        if envs.metadata["autoreset_mode"] is not AutoresetMode.SAME_STEP:
            raise ValueError('stable-baselines3 needs a vector env with autoreset_mode="SameStep"')
        self._envs = envs
        super().__init__(envs.num_envs, envs.single_observation_space, envs.single_action_space)

    def reset(self) -> Any:
        observations, _ = self._envs.reset(seed=self._seeds[0])
        self._reset_seeds()
        return observations

    def step_async(self, actions: Any) -> None:
        self._actions = actions

    def step_wait(self) -> Any:
        observations, rewards, terminated, truncated, _ = self._envs.step(self._actions)
        # The step limit is part of the task and is observed, so nothing follows a truncation.
        return observations, rewards, terminated | truncated, [{}] * self.num_envs

    def close(self) -> None:
        self._envs.close()

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self._envs, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        raise AttributeError(f"{attr_name} cannot be set: the envs are not separate objects")

    def env_method(self, method_name: str, *args: Any, indices: Any = None, **kwargs: Any) -> Any:
        if method_name != "action_masks":
            raise AttributeError(f"{method_name} cannot be called: the envs are not separate")
        envs: Any = self._envs.unwrapped
        masks = envs.call(method_name) if hasattr(envs, "call") else envs.action_masks()
        return [masks[index] for index in self._get_indices(indices)]

    def has_attr(self, attr_name: str) -> bool:
        return attr_name == "action_masks" or super().has_attr(attr_name)

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]


class Curve(BaseCallback):
    """Reports progress, and keeps the mean return of the episodes that end in each rollout."""

    def __init__(self, steps: int, progress: Callable[[int, int], None] | None) -> None:
        super().__init__()
        self._steps, self._progress = steps, progress or (lambda done, total: None)
        self._points: list[tuple[int, float]] = []
        self._running: Any = 0.0
        self._ended: list[float] = []

    def _on_rollout_start(self) -> None:
        self._progress(min(self.model.num_timesteps, self._steps), self._steps)

    def _on_step(self) -> bool:
        self._running = self._running + self.locals["rewards"]
        self._ended += self._running[self.locals["dones"]].tolist()
        self._running[self.locals["dones"]] = 0
        return True

    def _on_rollout_end(self) -> None:
        if self._ended:
            self._points.append((self.num_timesteps, float(np.mean(self._ended))))
            self._ended = []

    def columns(self) -> dict[str, Floats]:
        """Return the curve as the columns ``steps`` and ``return``."""
        steps, returns = np.array(self._points).reshape(-1, 2).T
        return {"steps": steps, "return": returns}
