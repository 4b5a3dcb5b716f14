"""The entry point for Inspect: a task for each env, and the gate as an approver.

Inspect loads this module in every command, so the rest is imported only when it is used.
"""

from __future__ import annotations

from typing import Any

from inspect_ai import Task, task
from inspect_ai.approval import Approver, approver

from revgate_envs import registered


@task
def env(id: str, **options: Any) -> Task:
    """Any env by its id. ``module:ID`` imports the module that registers one of your own."""
    from revgate_baselines.integrations.inspect_ai.tasks import env_task

    return env_task(id, **options)


@approver
def gate(**options: Any) -> Approver:
    """The gate. It takes the arguments of ``gate_approver``."""
    from revgate_baselines.integrations.inspect_ai.approval import gate_approver

    return gate_approver(**options)


def _register(env_id: str) -> None:
    @task(name=env_id.removeprefix("revgate/").rpartition("-v")[0].lower())
    def one_env(**options: Any) -> Task:
        from revgate_baselines.integrations.inspect_ai.tasks import env_task

        return env_task(env_id, **options)


for _id in registered():
    if _id.startswith("revgate/"):
        _register(_id)
