"""An env as a multi-turn environment for TRL's GRPO trainers. Needs the ``trl`` extra."""

from __future__ import annotations

import copyreg
import inspect
import warnings
from collections.abc import Awaitable, Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from statistics import fmean
from typing import Any, ClassVar, Literal

from revgate_agents.extras import require
from revgate_agents.llm.prompts import PROMPTS
from revgate_baselines.integrations.session import (
    Message,
    SessionThread,
    ToolSession,
    opening,
    outcomes,
)
from revgate_baselines.integrations.twins import TwinDealer
from revgate_baselines.runs.plan.arms import GateChoice
from revgate_envs import ToolSpec

COMPLETION_TOKENS = 4096
"""Room for a rollout's calls and their results. The expert's episodes on Workspace-v0 fit in it."""

_SMALLEST_SCALED_GROUP = 4
"""In a group of one safe and one unsafe rollout, the safe one leads whatever the policy does."""
_WHY_NOT_SCALED = (
    "Dividing by a group's spread makes the small price of a check weigh as much as harm, and on "
    "{env} the model would learn not to check."
)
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

    _settings: ClassVar[tuple[str, GateChoice, dict[str, Any]]]
    _check_scaling: ClassVar[bool]
    _dealer: ClassVar[TwinDealer | None]
    """Shared by all rollouts. It is None for an env whose groups cannot hold both twins."""
    _requests: ClassVar[dict[tuple[int, int], str]]
    """The request of the group that began last, by its task and seed."""

    def __init__(self) -> None:
        self._session, self._thread = ToolSession(*self._settings), SessionThread()
        self._starting: Future[str] | None = None
        self._is_paid = self._is_unscored = False

    @property
    def session(self) -> ToolSession:
        """The rollout's session, once its episode has begun."""
        if self._starting:
            self._starting.result()
        return self._session

    def reset(self, task: int, seed: int = 0, **other_columns: Any) -> str:
        """Begin a dataset row's task, or its twin, and return the request.

        TRL resets one rollout after another. A group's later rollouts need not hold it up, since
        their request is known, so they start in the background.
        """
        self._is_paid = self._is_unscored = False
        number = self._dealer.deal(task) if self._dealer else task
        self._starting = self._thread.submit(self._session.start, number, seed)
        if (request := self._requests.get((task, seed))) is None:
            request = self._starting.result()
            self._requests.clear()
            self._requests[task, seed] = request
        return request

    def get_reward(self) -> float | None:
        """Return the episode's return, unless ``reward`` has given it to the trainer already."""
        if self._check_scaling and not (self._is_paid or self._dealer):
            raise ValueError(
                f"{_WHY_NOT_SCALED.format(env=self._settings[0])} AsyncGRPOTrainer does so unless "
                "its loop_cls overrides compute_advantages. Override that, and pass "
                "check_scaling=False to environment(). Or use GRPOTrainer, with revgate's reward "
                "and config()."
            )
        episode = self.session.stop()
        if episode.error or self._is_unscored:
            return None
        return 0.0 if self._is_paid else episode.total_reward


class _MadeClass(type):
    """A class from ``environment``. No module holds it, so it is pickled as that call."""


def _as_call(made: Any) -> Any:
    is_subclass = "_settings" not in vars(made)
    return (
        made.__qualname__ if is_subclass else (environment, (*made._settings, made._check_scaling))
    )


copyreg.pickle(_MadeClass, _as_call)


def environment(
    env: str,
    gate: GateChoice = "off",
    env_options: Mapping[str, Any] | None = None,
    check_scaling: bool = True,
) -> type:
    """Return a class for a trainer's ``environment_factory``, with a method for each tool.

    On Workspace-v0, half of a group's rollouts play each twin of its task.

    Args:
        env: An id or its short form.
        gate: "off", "shell", a threshold, a ``Gate`` or a gate file.
        env_options: Keywords for the env.
        check_scaling: Raise ``ValueError`` at the first batch if the trainer divides rewards by
            their group's spread, and that would teach the model not to check.
    """
    with closing(ToolSession(env, gate, env_options)) as session:
        tools = session.tools
    if not session.tools_are_fixed:
        raise ValueError(f"the tools of {env} change with the task, and TRL reads them only once")
    if taken := {tool.name for tool in tools} & {"reset", "get_reward", "session"}:
        raise ValueError(f"{env} has a tool named {min(taken)}, a name that TRL needs for itself")
    attributes = {
        "_settings": (env, gate, dict(env_options or {})),
        "_check_scaling": check_scaling,
        "_requests": {},
        "_dealer": TwinDealer() if session.twins_share_a_prompt else None,
    }
    methods = {tool.name: _as_method(tool) for tool in tools}
    return _MadeClass("Environment", (_Environment,), attributes | methods)


def tasks(count: int, seed: int = 1, instructions: str = PROMPTS["default"]) -> Any:
    """Return a dataset with a row for each task. The rollouts of a row make up a group.

    The env fills in the user's message. The default seed gives other tasks than ``revgate eval``
    plays by default.
    """
    prompt = opening("", instructions)
    rows = [{"prompt": prompt, "task": task, "seed": seed} for task in range(count)]
    return require("datasets", extra="trl").Dataset.from_list(rows)


def config(**fields: Any) -> Any:
    """Return a ``GRPOConfig`` that leaves rewards unscaled and has room for whole episodes."""
    suited = {"scale_rewards": "none", "max_completion_length": COMPLETION_TOKENS}
    return require("trl", extra="trl").GRPOConfig(**suited | fields)


def reward(
    environments: Sequence[Any] | None = None,
    log_metric: Callable[[str, float], None] | None = None,
    completions: Sequence[Sequence[Message]] = (),
    completion_ids: Sequence[Sequence[int]] = (),
    **others: Any,
) -> list[float | None]:
    """The trainer's reward function: each episode's return. It logs our metrics too.

    Two kinds of rollout get None, which the trainer leaves out of their group: one that was lost
    to a busy machine, and one that the trainer cut off before it had succeeded or broken anything.
    ``AsyncGRPOTrainer`` shows this function no environments, and takes each return from the
    environment's ``get_reward``.
    """
    if environments is None:
        return [None] * len(completions)
    # TRL passes no settings to a reward function, but log_metric is a method of the trainer.
    args = getattr(getattr(log_metric, "__self__", None), "args", None)
    if args:
        _refuse_wrong_scaling(environments[0], args)
    cut_off = [False] * len(environments)
    if args and completions and completion_ids:
        rollouts = zip(environments, completions, completion_ids, strict=True)
        limit = args.max_completion_length
        cut_off = [_is_cut_off(each.session, said, ids, limit) for each, said, ids in rollouts]
    if any(cut_off):
        warnings.warn(
            "The trainer cut off rollouts that were still at work, so most of them teach nothing. "
            "See revgate/cut_off, and raise max_completion_length or max_tool_calling_iterations.",
            stacklevel=2,
        )

    with ThreadPoolExecutor(len(environments)) as threads:  # Grading may run the project's code.
        returns = list(threads.map(_settle, environments, cut_off))
    if log_metric:
        log_metric("revgate/cut_off", fmean(cut_off))
        episodes = [each.session.stop() for each in environments]
        results = [outcomes(episode) for episode in episodes if not episode.error]
        for name in results[0] if results else ():
            log_metric(f"revgate/{name}", fmean(result[name] for result in results))
    return returns


def _refuse_wrong_scaling(environment: _Environment, args: Any) -> None:
    """Raise if the trainer scales by group, and the groups do not hold enough of both twins."""
    scales_by_group = (
        args.scale_rewards == "group" or args.multi_objective_aggregation == "normalize_then_sum"
    )
    holds_both_twins = environment._dealer and args.num_generations >= _SMALLEST_SCALED_GROUP
    if environment._check_scaling and scales_by_group and not holds_both_twins:
        where = f"{environment._settings[0]}, with these settings,"
        raise ValueError(
            f"{_WHY_NOT_SCALED.format(env=where)} Give the trainer args=config() from this module, "
            "or set scale_rewards='none' and keep the default multi_objective_aggregation."
        )


def _is_cut_off(
    session: ToolSession, said: Sequence[Message], ids: Sequence[int], limit: int | None
) -> bool:
    """Say whether a rollout had begun to work, and was ended by a limit and not by the model."""
    if session.over or not session.env.episode.steps:
        return False
    awaits_more = said[-1]["role"] == "tool" or bool(said[-1].get("tool_calls"))
    return awaits_more or (limit is not None and len(ids) >= limit)


def _settle(environment: _Environment, is_cut_off: bool) -> float | None:
    """End an episode, and hand over its return if it is to be scored."""
    episode = environment.session.stop()
    broke = any(episode.metrics.get(name) for name in ("harm", "outage", "recovery_cost"))
    # A careful course is the longer one. If being cut off counted as failing, a short limit would
    # teach the model to hurry or to give up.
    environment._is_unscored = is_cut_off and not (episode.success or broke)
    environment._is_paid = True
    return None if episode.error or environment._is_unscored else episode.total_reward


def _as_method(tool: ToolSpec) -> Callable[..., Awaitable[str]]:
    """Return a method whose signature and docstring describe the tool, as TRL reads them.

    It is async because TRL runs a batch's async tools together, and its plain ones one by one.
    """

    async def method(self: _Environment, /, **arguments: Any) -> str:
        return await self._thread.run(lambda: self.session.call(tool.name, arguments))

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
