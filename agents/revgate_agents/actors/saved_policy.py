"""A trained stable-baselines3 policy as an actor."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from revgate_agents.extras import require
from revgate_envs.core import core_of


class SavedPolicy:
    """Plays a saved PPO policy's likeliest action on the numeric view.

    Loading unpickles the file, so it must come from someone you trust.
    """

    def __init__(self, path: str) -> None:
        self._path = path
        ppo = require("stable_baselines3", extra="train").PPO
        with Path(path).open("rb") as file:
            try:
                self._model = ppo.load(file, device="cpu")
            except (AssertionError, KeyError, TypeError, ValueError):
                raise ValueError(f"{path} is not a PPO model saved by stable-baselines3") from None

    def reset(self, env: gym.Env[Any, Any]) -> None:
        self._env = core_of(env)
        names = getattr(self._env, "observation_names", ())
        has_one_less = self._model.observation_space.shape == (len(names) - 1,)
        self._unknown: list[int] = []
        # Some stored policies for Relay's prose channel were trained without this feature.
        if has_one_less and "cue guessed-yes" in names:
            self._unknown = [names.index("cue guessed-yes")]
        actions = getattr(self._env.action_space, "names", ())
        if getattr(self._model.action_space, "names", None) != actions or not (
            self._unknown or self._model.observation_space == self._env.observation_space
        ):
            raise ValueError(f"{self._path} was trained on an env with other actions or features")

    def act(self, observation: Any) -> int:
        features = np.delete(self._env.numbers(), self._unknown)
        return int(self._model.predict(features, deterministic=True)[0])
