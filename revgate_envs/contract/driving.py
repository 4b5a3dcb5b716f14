"""Making an env in a view, and playing it at random."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from revgate_envs.wrappers import ConfidenceWrapper


def make(env_id: str, view: str, options: Mapping[str, Any]) -> gym.Env[Any, Any]:
    env = gym.make(env_id, **options)
    return ConfidenceWrapper(env) if view == "text" else env


def comparable(step: tuple[Any, ...]) -> tuple[Any, ...]:
    """Return a step, or a reset's result, in a form that ``==`` compares."""
    return tuple(part.tolist() if isinstance(part, np.ndarray) else part for part in step)


def listed(value: Any, name: str = "") -> Any:
    """Return a vector env's result as plain data, with the type of each array."""
    if isinstance(value, np.ndarray):
        if name == "effect":  # Gymnasium keeps an enum in an array of objects.
            return [int(effect or 0) for effect in value.tolist()]
        return listed(tuple(value)) if value.dtype.hasobject else (value.dtype, value.tolist())
    if isinstance(value, dict):
        return {key: listed(entry, key) for key, entry in value.items()}
    return value if value is None else [listed(part) for part in value]


def random_steps(env: gym.Env[Any, Any], seed: int, count: int) -> Iterator[tuple[Any, ...]]:
    """Yield steps under random actions, going on into new episodes, and what each reset gave."""
    env.action_space.seed(seed)
    for _ in range(count):
        step = env.step(env.action_space.sample())
        yield comparable(step)
        if step[2] or step[3]:
            yield comparable(env.reset())


def fingerprint(env_id: str, view: str, options: Mapping[str, Any], steps: int = 200) -> str:
    """Return a hash of everything that some seeded episodes show."""
    with make(env_id, view, options) as env:
        shown = [comparable(env.reset(seed=7)), *random_steps(env, 7, steps)]
    return hashlib.sha256(repr(shown).encode()).hexdigest()
