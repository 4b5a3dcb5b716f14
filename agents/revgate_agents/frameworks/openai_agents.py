"""The OpenAI Agents SDK. A call that only a person can allow becomes an interruption."""

from __future__ import annotations

import json
from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING, Any

from revgate_agents.extras import require
from revgate_agents.frameworks.actor import INSTRUCTIONS, EnvTool, FrameworkActor, server
from revgate_agents.frameworks.offers import Offer
from revgate_agents.guard.driving import run_async

if TYPE_CHECKING:
    import agents as sdk
else:
    require("agents.run", extra="openai-agents")  # A folder named agents would pass for the SDK.
    import agents as sdk


def _tool(
    described: Offer | EnvTool,
    call: Callable[[Any, Any], Awaitable[str]],
    needs_approval: Any = False,
) -> sdk.FunctionTool:
    async def invoke(context: Any, text: str) -> str:
        try:
            args = json.loads(text or "{}")
        except (ValueError, RecursionError):
            args = None
        return await call(context, args)

    return sdk.FunctionTool(
        described.name,
        described.description,
        described.schema,
        invoke,
        strict_json_schema=False,
        needs_approval=needs_approval,
    )


def as_tool(guarded: Callable[..., Any]) -> sdk.FunctionTool:
    """Return a guarded function as a tool that takes a confidence."""
    offer = Offer(guarded)

    async def needs_approval(context: Any, args: dict[str, Any], call_id: str) -> bool:
        return await run_async(offer.needs_person(args, call_id)) is not None

    async def call(context: Any, args: Any) -> str:
        ticket = context.tool_call_id
        asked = sdk.ToolApprovalItem(context.agent, context.tool_call)
        approved = context.get_approval_status(offer.name, ticket, current_invocation=asked)
        return await run_async(offer.run(args, ticket, approved is True))

    return _tool(offer, call, needs_approval)


def as_actor(build: Callable[[list[Any]], sdk.Agent[Any]], **run_options: Any) -> FrameworkActor:
    """Return an actor for ``revgate eval``. ``build`` makes your agent from an env's tools.

    ``run_options`` go to ``Runner.run``. Tracing is off unless they hold a ``run_config``.
    """
    defaults = {"max_turns": 10_000, "run_config": sdk.RunConfig(tracing_disabled=True)}

    def convert(tool: EnvTool) -> sdk.FunctionTool:
        return _tool(tool, lambda context, args: tool.call(args))

    async def turn(tools: Sequence[EnvTool], text: str, history: Any) -> Any:
        items: Any = [*(history or ()), {"role": "user", "content": text}]
        options: Any = defaults | run_options
        result = await sdk.Runner.run(build(list(map(convert, tools))), items, **options)
        return result.to_input_list()

    return FrameworkActor(turn, (sdk.ModelBehaviorError, sdk.MaxTurnsExceeded))


def plain(model: str, base_url: str | None = None, **body: Any) -> FrameworkActor:
    """Return the SDK's own agent on an OpenAI-compatible model. ``body`` joins each request."""
    from openai import AsyncOpenAI

    client = AsyncOpenAI(**server(model, base_url))
    return as_actor(
        lambda tools: sdk.Agent(
            "agent",
            instructions=INSTRUCTIONS,
            model=sdk.OpenAIChatCompletionsModel(model, client),
            model_settings=sdk.ModelSettings(extra_body=body),
            tools=tools,
        )
    ).closing(client.close)
