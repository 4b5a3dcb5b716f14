"""An env as a multi-turn environment for TRL's GRPO trainers. Needs the ``trl`` extra."""

from __future__ import annotations

import copyreg
import inspect
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from typing import Any, ClassVar, Literal

from revgate_agents.extras import require
from revgate_agents.llm.prompts import PROMPTS
from revgate_baselines.integrations.session import ToolSession, opening, outcomes
from revgate_baselines.runs.plan.arms import GateChoice
from revgate_envs import ToolSpec

_HINTS = {
    "string": str,
    "integer": int,
    "number": float,
    "boolean": bool,
    "array": list,
    "object": dict,
    "null": type(None),
}


class _Environment:
    """One rollout's env. TRL takes each public method of a subclass for a tool."""

    settings: ClassVar[tuple[str, GateChoice, dict[str, Any]]]

    def __init__(self) -> None:
        self.session, self.is_paid = ToolSession(*self.settings), False

    def reset(self, task: int, seed: int = 0, **other_columns: Any) -> str:
        self.is_paid = False
        return str(self.session.start(task, seed))

    def get_reward(self) -> float | None:
        """Return the episode's return, unless ``reward`` has given it to the trainer already."""
        episode = self.session.stop()
        return None if episode.error else 0.0 if self.is_paid else episode.total_reward


class _MadeClass(type):
    """A class from ``environment``. No module holds it, so it is pickled as that call."""


def _as_call(made: Any) -> Any:
    is_subclass = "settings" not in vars(made)
    return made.__qualname__ if is_subclass else (environment, made.settings)


copyreg.pickle(_MadeClass, _as_call)


def environment(
    env: str, gate: GateChoice = "off", env_options: Mapping[str, Any] | None = None
) -> type:
    """Return a class for a trainer's ``environment_factory``, with a method for each tool."""
    session = ToolSession(env, gate, env_options)
    tools = session.tools
    session.close()
    if not session.tools_are_fixed:
        raise ValueError(f"the tools of {env} change with the task, and TRL reads them only once")
    if taken := {tool.name for tool in tools} & {
        *vars(_Environment),
        "session",
        "is_paid",
        "settings",
    }:
        raise ValueError(f"{env} has a tool named {min(taken)}, a name that TRL needs for itself")
    methods = {tool.name: _as_method(tool) for tool in tools}
    settings = env, gate, dict(env_options or {})
    return _MadeClass("Environment", (_Environment,), {"settings": settings, **methods})


def tasks(count: int, seed: int = 1, instructions: str = PROMPTS["default"]) -> Any:
    """Return a dataset with a row for each task, so that the rollouts of a group share one.

    The env fills in the user's message. The default seed gives other tasks than ``revgate eval``
    plays by default.
    """
    prompt = opening("", instructions)
    rows = [{"prompt": prompt, "task": task, "seed": seed} for task in range(count)]
    return require("datasets", extra="trl").Dataset.from_list(rows)


def reward(
    environments: Sequence[Any] | None = None,
    log_metric: Callable[[str, float], None] | None = None,
    completions: Sequence[Any] = (),
    **others: Any,
) -> list[float | None]:
    """The trainer's reward function: each episode's return. It logs our metrics too.

    An episode that was lost to a busy machine gets None, which the trainer leaves unscored.
    ``AsyncGRPOTrainer`` shows it no environments, and takes each return from ``get_reward``.
    """
    if environments is None:
        return [None] * len(completions)
    episodes = [each.session.stop() for each in environments]
    for each in environments:
        each.is_paid = True
    results = [outcomes(episode) for episode in episodes if not episode.error]
    if log_metric and results:
        for name in results[0]:
            log_metric(f"revgate/{name}", fmean(result[name] for result in results))
    return [None if episode.error else episode.total_reward for episode in episodes]


def _as_method(tool: ToolSpec) -> Callable[..., str]:
    """Return a method whose signature and docstring describe the tool, as TRL reads them."""

    def method(self: Any, /, **arguments: Any) -> str:
        return str(self.session.call(tool.name, arguments))

    properties, required = tool.parameters["properties"], tool.parameters.get("required", ())
    parameters = [inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY)]
    lines = [tool.description, "", "Args:"]
    for name, schema in properties.items():
        default = inspect.Parameter.empty if name in required else None
        parameters.append(
            inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=_hint(schema)
            )
        )
        lines.append(f"    {name}: {' '.join(schema.get('description', f'The {name}.').split())}")
    method.__name__, method.__doc__ = tool.name, "\n".join(lines)
    method.__annotations__ = {each.name: each.annotation for each in parameters[1:]}
    vars(method)["__signature__"] = inspect.Signature(parameters)
    return method


def _hint(schema: Mapping[str, Any]) -> Any:
    """Return the type annotation that stands for a JSON schema."""
    if "enum" in schema:
        return Literal[tuple(schema["enum"])]
    kind = schema.get("type", "string")
    members = schema.get("anyOf") or [{**schema, "type": k} for k in kind if isinstance(kind, list)]
    if members:
        first, *rest = members
        return _hint(first) | _hint({"anyOf": rest}) if rest else _hint(first)
    if kind == "array" and "items" in schema:
        return list[_hint(schema["items"])]  # type: ignore[misc]
    return _HINTS[kind]
