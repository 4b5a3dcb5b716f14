"""Going back in the simulator: save and rewind an env together with its wrappers."""

from __future__ import annotations

from typing import Any, NamedTuple

import gymnasium as gym
from gymnasium.wrappers import OrderEnforcing, TimeLimit

from revgate_envs.wrappers import layers


class EnvState(NamedTuple):
    """A picklable state from ``clone_state``. Its contents are private to the version in use."""

    core: Any
    wrappers: tuple[tuple[str, Any], ...]


def _stateful(env: gym.Env[Any, Any]) -> list[Any]:
    return [
        layer
        for layer in layers(env)
        if type(layer) is TimeLimit or hasattr(type(layer), "get_state")
    ]


def _core(env: gym.Env[Any, Any]) -> Any:
    core = env.unwrapped
    if not hasattr(core, "get_state"):
        raise TypeError(f"{core} is not a revgate environment")
    return core


def clone_state(env: gym.Env[Any, Any]) -> EnvState:
    """Save the world, belief, metrics, step count and random state of an env.

    ``TimeLimit`` is saved too, as is any wrapper that has ``get_state`` and ``set_state``.
    """
    return EnvState(
        _core(env).get_state(),
        tuple(
            (
                type(layer).__name__,
                layer._elapsed_steps if type(layer) is TimeLimit else layer.get_state(),
            )
            for layer in _stateful(env)
        ),
    )


def restore_state(env: gym.Env[Any, Any], state: EnvState) -> None:
    """Rewind ``env`` to a state cloned from any env of the same configuration."""
    if not isinstance(state, EnvState):
        raise TypeError(f"state must come from clone_state, not be a {type(state).__name__}")
    stateful = _stateful(env)
    saved = [name for name, _ in state.wrappers]
    present = [type(layer).__name__ for layer in stateful]
    if saved != present:
        raise ValueError(f"the state was cloned with wrappers {saved}, but this env has {present}")
    if any(type(layer) is OrderEnforcing and not layer.has_reset for layer in layers(env)):
        env.reset()
    _core(env).set_state(state.core)
    for layer, (_, value) in zip(stateful, state.wrappers, strict=True):
        if type(layer) is TimeLimit:
            layer._elapsed_steps = value
        else:
            layer.set_state(value)
