"""Pydantic AI. A call that only a person can allow becomes a deferred tool request."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from pydantic_core import SchemaValidator, core_schema

from revgate_agents.extras import require
from revgate_agents.frameworks.actor import INSTRUCTIONS, EnvTool, FrameworkActor, server
from revgate_agents.frameworks.offers import Offer
from revgate_agents.guard.driving import run_async

if TYPE_CHECKING:
    import pydantic_ai as sdk
else:
    sdk = require("pydantic_ai", extra="pydantic-ai")


def _tool(described: Offer | EnvTool, call: Callable[..., Any], **options: Any) -> sdk.Tool[Any]:
    name, description, schema = described.name, described.description, described.schema
    tool = sdk.Tool.from_schema(call, name, description, schema, **options)
    # Unchecked, arguments that are not an object would crash the run.
    tool.function_schema.validator = SchemaValidator(core_schema.dict_schema())
    return tool


def as_tool(guarded: Callable[..., Any]) -> sdk.Tool[Any]:
    """Return a guarded function as a tool that takes a confidence.

    The agent needs ``DeferredToolRequests`` among its output types.
    """
    offer = Offer(guarded)

    async def call(context: sdk.RunContext[Any], /, **args: Any) -> str:
        ticket, approved = str(context.tool_call_id), context.tool_call_approved
        if not approved and (held := await run_async(offer.needs_person(args, ticket))):
            raise sdk.ApprovalRequired(asdict(held))
        return await run_async(offer.run(args, ticket, approved))

    return _tool(offer, call, takes_ctx=True)


def as_actor(
    build: Callable[[list[Any]], sdk.Agent[Any, Any]], **run_options: Any
) -> FrameworkActor:
    """Return an actor for ``revgate eval``. ``build`` makes your agent from an env's tools.

    ``run_options`` go to ``Agent.run``.
    """
    options: Any = {"usage_limits": sdk.UsageLimits(request_limit=None)} | run_options

    def convert(tool: EnvTool) -> sdk.Tool[Any]:
        async def call(**args: Any) -> str:
            return await tool.call(args)

        return _tool(tool, call, sequential=True)

    async def turn(tools: Sequence[EnvTool], text: str, history: Any) -> Any:
        result = await build(list(map(convert, tools))).run(
            text, message_history=history, **options
        )
        return result.all_messages()

    return FrameworkActor(turn, (sdk.UnexpectedModelBehavior, sdk.UsageLimitExceeded))


def plain(model: str, base_url: str | None = None, **body: Any) -> FrameworkActor:
    """Return its own agent on an OpenAI-compatible model. ``body`` joins each request."""
    from openai import AsyncOpenAI
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    client = AsyncOpenAI(**server(model, base_url))
    return as_actor(
        lambda tools: sdk.Agent(
            OpenAIChatModel(model, provider=OpenAIProvider(openai_client=client)),
            instructions=INSTRUCTIONS,
            model_settings=sdk.ModelSettings(extra_body=body),
            tools=tools,
        )
    ).closing(client.close)
