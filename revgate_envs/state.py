"""Saving and rewinding an env together with its wrappers."""

from __future__ import annotations

from copy import deepcopy
from functools import cache
from typing import Any, NamedTuple

import gymnasium as gym
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker

_CHANGING = {
    "gymnasium": {
        "Autoreset": "autoreset",
        "DelayObservation": "observation_queue",
        "FrameStackObservation": "obs_queue padding_value",
        "MaxAndSkipObservation": "_obs_buffer",
        "NormalizeObservation": "obs_rms",
        "NormalizeReward": "return_rms discounted_reward",
        "RecordEpisodeStatistics": (
            "episode_count episode_returns episode_lengths time_queue return_queue length_queue"
        ),
        "RenderCollection": "frame_list",
        "StickyAction": "last_action is_sticky_actions num_repeats repeats_taken",
        "TimeAwareObservation": "timesteps",
        "TimeLimit": "_elapsed_steps",
    },
    "stable_baselines3": {
        "Monitor": "rewards needs_reset episode_returns episode_lengths episode_times total_steps",
    },
}
"""The attributes that a step changes, for each package's stateful wrappers."""

_CANNOT_REWIND = ("AtariPreprocessing", "RecordVideo")


class EnvState(NamedTuple):
    """A picklable state from ``clone_state``. Its contents are private to the version in use."""

    core: Any
    wrappers: tuple[tuple[str, Any], ...]


@cache
def _attributes(kind: type) -> list[str] | None:
    """Return the attributes to save for a class of wrapper, or None if it has ``get_state``."""
    if hasattr(kind, "get_state"):
        return None
    names = []
    for base in kind.__mro__:
        package = base.__module__.partition(".")[0]
        if package == "gymnasium" and base.__name__ in _CANNOT_REWIND:
            raise TypeError(f"{kind.__name__} cannot be rewound: clone the env inside it")
        names += _CHANGING.get(package, {}).get(base.__name__, "").split()
    return names


def _unwrap(env: Any) -> tuple[Any, list[tuple[Any, list[str] | None]], bool]:
    """Return the innermost env, its stateful wrappers, and whether a wrapper awaits a reset."""
    stateful, awaits_reset = [], False
    while isinstance(env, gym.Wrapper):
        kind: type = type(env)
        if kind is OrderEnforcing:
            awaits_reset = not env.has_reset  # type: ignore[attr-defined]
        elif kind is not PassiveEnvChecker and (names := _attributes(kind)) != []:
            stateful.append((env, names))
        env = env.env
    if not hasattr(env, "get_state"):
        raise TypeError(f"{env} is not a revgate environment")
    return env, stateful, awaits_reset


def clone_state(env: gym.Env[Any, Any]) -> EnvState:
    """Save everything about an env, including its random state, for ``restore_state``.

    Gymnasium's stateful wrappers are saved too, as are stable-baselines3's ``Monitor`` and any
    wrapper that has ``get_state`` and ``set_state``. ``RecordVideo`` and ``AtariPreprocessing``
    cannot be rewound, and raise ``TypeError``. On Workspace-v0, background processes are not saved.
    """
    core, stateful, _ = _unwrap(env)
    saved = []
    for layer, names in stateful:
        value = layer.get_state() if names is None else deepcopy([vars(layer)[n] for n in names])
        saved.append((type(layer).__name__, value))
    return EnvState(core.get_state(), tuple(saved))


def restore_state(env: gym.Env[Any, Any], state: EnvState) -> None:
    """Rewind an env to a state from ``clone_state``.

    A state can be pickled, and restored many times. It fits any env with the same settings and
    wrappers, under the same revgate version.
    """
    if not isinstance(state, EnvState):
        raise TypeError(f"state must come from clone_state, not be a {type(state).__name__}")
    core, stateful, awaits_reset = _unwrap(env)
    if stateful or state.wrappers:
        saved = [name for name, _ in state.wrappers]
        present = [type(layer).__name__ for layer, _ in stateful]
        if saved != present:
            raise ValueError(f"the state was cloned with wrappers {saved}, not {present}")
    if awaits_reset:
        env.reset()
    core.set_state(state.core)
    for number, (layer, names) in enumerate(stateful):
        value = state.wrappers[number][1]
        if names is None:
            layer.set_state(value)
        else:
            vars(layer).update(zip(names, deepcopy(value), strict=True))
