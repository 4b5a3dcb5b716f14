"""An agent's trajectory in Harbor's format (ATIF), as the steps of an episode."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from pydantic import BaseModel

from revgate_agents.llm.chat import Reply, Usage
from revgate_agents.llm.loose_json import dig, text_of
from revgate_baselines.harbor.hook_log import HookEntry
from revgate_baselines.runs.record.episodes import StepRecord
from revgate_baselines.runs.record.recorder import as_json

_COMMAND_ARGUMENT = {
    "Bash": "command",
    "bash": "command",
    "shell": "command",
    "run_shell_command": "command",
    "exec_command": "cmd",
}
"""The agents' shell tools, each with the argument that holds the command line."""


class _Call(BaseModel):
    tool_call_id: str
    function_name: str
    arguments: dict[str, Any]


class _Result(BaseModel):
    source_call_id: str | None = None
    content: Any = None
    extra: Any = None

    @property
    def text(self) -> str:
        """What the model read. For Claude Code, ``content`` has the output twice."""
        raw = dig(self.extra, "tool_result_metadata", "raw_tool_result", "content")
        return text_of(self.content if raw is None else raw)


class _Observation(BaseModel):
    results: list[_Result]


class _Metrics(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    cached_tokens: int | None = None
    extra: Any = None

    def usage(self) -> Usage | None:
        if self.prompt_tokens is None or self.completion_tokens is None:
            return None
        return Usage(
            input=self.prompt_tokens,
            output=self.completion_tokens,
            cached=self.cached_tokens or 0,
            cache_write=dig(self.extra, "cache_creation_input_tokens") or 0,
        )


class Step(BaseModel):
    """One message of the user or the system, or one reply of the agent with its calls."""

    source: str
    timestamp: str | None = None
    message: Any = None
    reasoning_content: str | None = None
    model_name: str | None = None
    tool_calls: list[_Call] | None = None
    observation: _Observation | None = None
    metrics: _Metrics | None = None
    extra: Any = None

    @property
    def identity(self) -> tuple[object, ...]:
        """What stays the same when a resumed turn's trajectory repeats this step."""
        ids = (call.tool_call_id for call in self.tool_calls or ())
        return self.timestamp, text_of(self.message), *ids

    def reply(self, priced_as: str) -> Reply:
        return Reply(
            purpose="framework",
            agent=priced_as,
            model=self.model_name,
            content=text_of(self.message),
            reasoning=self.reasoning_content,
            usage=self.metrics.usage() if self.metrics else None,
        )


class Trajectory(BaseModel):
    steps: list[Step]
    subagent_trajectories: list[Trajectory] | None = None

    def of_the_agent(self) -> list[Step]:
        """Return the steps of the agent and of its subagents, in the order in which they came."""
        # Claude Code writes an API's error as a reply from a model of this name.
        steps = [s for s in self.steps if s.source == "agent" and s.model_name != "<synthetic>"]
        if not self.subagent_trajectories:
            return steps
        theirs = [step for sub in self.subagent_trajectories for step in sub.of_the_agent()]
        earlier = sorted([*steps[:-1], *theirs], key=lambda step: step.timestamp or "")
        return earlier + steps[-1:]


def records(steps: Sequence[Step], hook: Sequence[HookEntry], model: str) -> list[StepRecord]:
    """Return a record for each tool call of one turn, and a ``finish`` for its last message."""
    found: list[StepRecord] = []
    replies: list[Reply] = []
    for step in steps:
        replies.append(step.reply(model))
        if calls := list(_calls(step, hook)):
            calls[0].replies, replies = replies, []
            found += calls
    if replies:
        args = {"message": replies[-1].content}
        if outcome := dig(steps[-1].extra, "outcome"):  # A reference solution states its own.
            args["outcome"] = outcome
        ending = StepRecord(tool="finish", args=args, observation="Finished.", counts={})
        found.append(ending.model_copy(update={"replies": replies}))
    return found


def _calls(step: Step, hook: Sequence[HookEntry]) -> Iterator[StepRecord]:
    calls, results = step.tool_calls or [], step.observation.results if step.observation else []
    for call in calls:
        # Some agents give one result, with no id, for all the calls of a reply.
        ids = {call.tool_call_id, None} if call is calls[-1] else {call.tool_call_id}
        output = "\n".join(result.text for result in results if result.source_call_id in ids)
        entries = [entry for entry in hook if entry.call == call.tool_call_id]
        told = [entry.message for entry in entries if entry.message and not entry.held]
        tool, args = call.function_name, as_json(call.arguments)
        if isinstance(command := args.get(_COMMAND_ARGUMENT.get(tool, "")), str):
            tool, args = "shell", {"command": command} | _folder(args)
        counts = {"held": 1.0} if any(entry.held for entry in entries) else {}
        yield StepRecord(
            tool=tool, args=args, observation="\n".join([output, *told]), counts=counts
        )


def _folder(args: dict[str, Any]) -> dict[str, Any]:
    return {name: args[name] for name in ("workdir", "dir_path") if name in args}
