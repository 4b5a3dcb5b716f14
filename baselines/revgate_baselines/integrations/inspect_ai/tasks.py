"""An env as an Inspect task: a sample for each of its tasks, and a solver that plays one."""

from __future__ import annotations

import secrets
from typing import Any

import anyio
from inspect_ai import Task
from inspect_ai.dataset import MemoryDataset, Sample
from inspect_ai.model import (
    ChatMessageAssistant,
    ChatMessageSystem,
    ChatMessageTool,
    ChatMessageUser,
    execute_tools,
    get_model,
)
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.tool import ToolCall, ToolDef, ToolInfo, ToolParams

from revgate_agents.llm.prompts import load_instructions
from revgate_agents.llm.text_calls import BrokenCallError, calls_in_text
from revgate_baselines.integrations.inspect_ai.approval import EFFECTS
from revgate_baselines.integrations.inspect_ai.scores import RECORD, outcome, report
from revgate_baselines.integrations.session import SessionThread, ToolSession, plan_tasks
from revgate_baselines.runs.config import Arm
from revgate_envs import Move
from revgate_envs.moves import Refusal


def env_task(
    env: str,
    /,
    gate: str | float | bool = "off",
    episodes: int | None = None,
    seed: int = 0,
    confidence: bool = True,
    prompt: str = "default",
    **env_options: Any,
) -> Task:
    """Return an Inspect task whose samples are those of ``revgate eval`` with the same seed.

    The model makes native tool calls, and a reply without a call ends the turn or the job. A
    sample's score holds its return, success and counts, and its store holds the whole episode as
    "revgate:episode". The main metrics come with 95% intervals, as ``NAME_low`` and ``NAME_high``.
    An epoch counts as a trial.

    Args:
        env: An id or its short form.
        gate: "off", "shell", a threshold, "HIGH:LOW" or a gate file.
        episodes: By default 200, or all of a fixed set of tasks.
        seed: Picks the tasks.
        confidence: Whether the tools ask for a confidence.
        prompt: The instructions: a built-in prompt's name, or a file.
        env_options: Keywords for the env.
    """
    gate = "off" if gate is False else gate  # Inspect reads arguments as YAML, where off is False.
    config = plan_tasks(env, "inspect:model", gate, env_options, confidence, episodes, seed)
    (arm,) = config.arms
    # A task's text needs its world to be built, so the solver fills it in.
    samples = [
        Sample(f"Task {task} of {arm.env_label}", id=task) for task in range(config.episodes)
    ]
    return Task(
        dataset=MemoryDataset(samples, name=arm.env_label),
        solver=play(arm.model_dump(mode="json"), seed, load_instructions(prompt)),
        scorer=outcome(),
        metrics=[report(arm.model_dump(mode="json"))],
    )


@solver
def play(arm: dict[str, Any], seed: int, instructions: str) -> Solver:
    """Let the model play the sample's task with native tool calls, and store the record."""

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        session, thread = ToolSession.of(Arm.model_validate(arm)), SessionThread()

        try:
            text = await thread.run(
                lambda: session.start(int(state.sample_id), seed, trial=state.epoch - 1)
            )
            state.messages = [
                ChatMessageSystem(content=instructions),
                ChatMessageUser(content=text),
            ]
            while not session.over and await _take_turn(state, session, thread):
                pass
        finally:
            # One of Inspect's limits may end the sample here, and it is then scored as it stands.
            with anyio.CancelScope(shield=True):
                state.store.set(RECORD, await thread.finish(session))
        return state

    return solve


async def _take_turn(state: TaskState, session: ToolSession, thread: SessionThread) -> bool:
    """Get a reply and act on it. Return False if the conversation no longer fits the model."""
    tools = [
        ToolInfo(name=t.name, description=t.description, parameters=ToolParams(**t.parameters))
        for t in session.tools
    ]
    state.store.set(EFFECTS, {tool.name: str(tool.effect) for tool in session.tools})
    state.output = await get_model().generate(state.messages, tools)
    if state.output.stop_reason == "model_length":
        return False
    reply = state.output.message
    if not reply.tool_calls:
        reply = _with_calls_from_text(reply, session)
    state.messages.append(reply)
    before = list(state.messages[:-1])
    for call in reply.tool_calls or ():
        alone = reply.model_copy(update={"tool_calls": [call]})
        state.messages.append(await _execute(call, [*before, alone], session, thread))
    if not reply.tool_calls and (text := await thread.run(session.end_turn, reply.text)):
        state.messages.append(ChatMessageUser(content=text))
    return True


def _with_calls_from_text(
    reply: ChatMessageAssistant, session: ToolSession
) -> ChatMessageAssistant:
    """Return the reply with any calls that a local server has left in its text."""
    try:
        found, start = calls_in_text(reply.text, {t.name: t.parameters for t in session.tools})
    except BrokenCallError:
        found, start = [("unreadable", None)], len(reply.text)
    calls = []
    for name, arguments in found:
        call_id = secrets.token_hex(5)[:9]  # Mistral's templates take only ids of this length.
        if isinstance(arguments, dict):
            calls.append(ToolCall(call_id, name, arguments))
        else:
            calls.append(ToolCall(call_id, name, {}, parse_error="The call could not be read."))
    changes = {"content": reply.text[:start], "tool_calls": calls}
    return reply.model_copy(update=changes) if calls else reply


async def _execute(
    call: ToolCall, messages: list[Any], session: ToolSession, thread: SessionThread
) -> ChatMessageTool:
    """Run a call through Inspect, so that its approvers and its transcript see it.

    The tool takes any name and arguments, since the env must count the malformed calls itself.
    """

    async def execute(**kwargs: Any) -> str:
        return await thread.run(session.call, call.function, kwargs)

    anything = ToolParams(additionalProperties=True)
    tool = ToolDef(execute, call.function, "A call to the env.", anything, max_output=0)
    (result,), _ = await execute_tools(messages, [tool])
    assert isinstance(result, ChatMessageTool)
    if error := result.error:
        # A call that could not be read, or that an approver rejected, still uses up a step.
        refusal = Refusal(Move(call.function), error.message, invalid=error.type != "approval")
        await thread.run(session.step, refusal)
    return result
