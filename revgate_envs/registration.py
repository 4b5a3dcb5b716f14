"""Gymnasium ids, and the views that each one has."""

from __future__ import annotations

import gymnasium as gym

_VIEWS: dict[str, tuple[str, ...]] = {}


def register_sandbox(env_id: str, scenario: str) -> None:
    """Register a ``Scenario`` subclass, given as ``"package.module:Class"``, under an id."""
    register(env_id, "revgate_envs.sandbox.env:SandboxEnv", scenario=scenario)


def register(
    env_id: str, entry_point: str, views: tuple[str, ...] = ("numeric", "text"), **kwargs: object
) -> None:
    """Register a ``MoveEnv`` with Gymnasium, and declare its views."""
    gym.register(env_id, entry_point=entry_point, kwargs=kwargs)
    _VIEWS[env_id] = views


def registered() -> dict[str, tuple[str, ...]]:
    """Return each revgate id with its views: "numeric", "text" or both."""
    return dict(_VIEWS)
