"""Gymnasium ids, and the views that each one has."""

from __future__ import annotations

from collections.abc import Sequence
from importlib import import_module

from revgate_effects import startup

_VIEWS: dict[str, tuple[str, ...]] = {}


def register_sandbox(env_id: str, scenario: str) -> None:
    """Register a sandbox with Gymnasium, together with its vector env.

    Args:
        env_id: A Gymnasium id, such as "mine/MailBlast-v0". Once others use it, give the id a new
            version whenever you change the dynamics or the reward.
        scenario: The ``Scenario`` subclass, as "package.module:Class".
    """
    register(
        env_id,
        "revgate_envs.sandbox.env:SandboxEnv",
        vector_entry_point="revgate_envs.sandbox.vector:SandboxVectorEnv",
        scenario=scenario,
    )


def register(
    env_id: str,
    entry_point: str,
    views: tuple[str, ...] = ("numeric", "text"),
    *,
    vector_entry_point: str | None = None,
    **kwargs: object,
) -> None:
    """Register an env with Gymnasium, so that revgate's commands know it too.

    Args:
        env_id: A Gymnasium id, such as "mine/Refunds-v0".
        entry_point: The env's class, as "package.module:Class".
        views: The views that it has. A ``ToolEnv`` has only ``("text",)``.
        vector_entry_point: The class of its vector env, if it has one.
        kwargs: Keywords for the env's constructor.
    """
    if startup.registers_envs:
        import gymnasium as gym

        gym.register(env_id, entry_point, vector_entry_point=vector_entry_point, kwargs=kwargs)
    _VIEWS[env_id] = views


def registered() -> dict[str, tuple[str, ...]]:
    """Return each revgate id with its views: "numeric", "text" or both."""
    return dict(_VIEWS)


def resolve_env(name: str, others: Sequence[str] = ()) -> str:
    """Return the full id for a name such as "FileOps". ``module:ID`` imports the module first."""
    module, _, wanted = name.rpartition(":")
    if module:
        try:
            import_module(module)
        except ModuleNotFoundError as error:
            raise ValueError(f"unknown env {name!r}: {error}") from None
    known = [*_VIEWS, *others]
    # Later versions are registered later, so a short form means the newest.
    for env_id in reversed(known):
        short = env_id.rpartition("/")[2]
        forms = (env_id, short, env_id.rpartition("-v")[0], short.rpartition("-v")[0])
        if wanted.lower() in map(str.lower, forms):
            return f"{module}:{env_id}" if module else env_id
    raise ValueError(f"unknown env {name!r}; there are {', '.join(known)}")
