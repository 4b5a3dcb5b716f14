"""Pydantic AI. A call that only a person can allow becomes a deferred tool request."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel
from pydantic_core import SchemaValidator, core_schema

from revgate_agents.extras import require
from revgate_agents.frameworks.actor import INSTRUCTIONS, EnvTool, FrameworkActor
from revgate_agents.frameworks.model_calls import http_client, server
from revgate_agents.frameworks.offers import Offer, Signals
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


def _batch(response: sdk.ModelResponse) -> str:
    return response.timestamp.isoformat()


def _rejected_tickets(messages: Sequence[sdk.ModelMessage], tool: str) -> set[str]:
    """Return the tickets of the calls that a person denied, for which no tool is ever called."""
    tickets, batch = set[str](), ""
    for message in messages:
        if isinstance(message, sdk.ModelResponse):
            batch = _batch(message)
        results = [part for part in message.parts if isinstance(part, sdk.ToolReturnPart)]
        denied = [part for part in results if (part.tool_name, part.outcome) == (tool, "denied")]
        tickets.update(f"{batch}/{part.tool_call_id}" for part in denied)
    return tickets


def as_tool(guarded: Callable[..., Any], *, signals: Signals | None = None) -> sdk.Tool[Any]:
    """Return a guarded function as a tool that takes a confidence.

    The agent needs ``DeferredToolRequests`` among its output types. ``signals`` takes the
    ``RunContext`` and the arguments, and returns signals for the gate.
    """
    results = sdk.ToolReturn, sdk.BinaryContent, sdk.FileUrl, BaseModel
    offer = Offer(guarded, "pydantic_ai", signals, results)

    async def before_turn(context: sdk.RunContext[Any], definition: Any) -> Any:
        if rejected := _rejected_tickets(context.messages, offer.name):
            await asyncio.to_thread(offer.record_rejections, rejected.__contains__)
        return definition

    async def call(context: sdk.RunContext[Any], /, **args: Any) -> Any:
        responses = (m for m in reversed(context.messages) if isinstance(m, sdk.ModelResponse))
        batch, call_id = next(map(_batch, responses), ""), str(context.tool_call_id)
        proposed = offer.call(args, context, f"{batch}/{call_id}", batch)
        if context.tool_call_approved:
            # A history that has been through a web page comes back with new timestamps.
            await asyncio.to_thread(
                offer.recover_ticket, proposed, lambda old: old.split("/", 1)[-1] == call_id
            )
            return await run_async(offer.run(proposed, True))
        if held := await run_async(offer.question(proposed)):
            raise sdk.ApprovalRequired(asdict(held))
        return await run_async(offer.run(proposed))

    tool = _tool(offer, call, takes_ctx=True)
    tool.prepare = before_turn
    return tool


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

    mistakes = sdk.UnexpectedModelBehavior, sdk.UsageLimitExceeded
    return FrameworkActor(
        turn, mistakes, (sdk.exceptions.ContentFilterError,), (sdk.ModelAPIError,)
    )


def plain(model: str, base_url: str | None = None, **body: Any) -> FrameworkActor:
    """Return its own agent on an OpenAI-compatible model. ``body`` joins each request."""
    from openai import AsyncOpenAI
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    client = AsyncOpenAI(**server(model, base_url), http_client=http_client(base_url))
    return as_actor(
        lambda tools: sdk.Agent(
            OpenAIChatModel(model, provider=OpenAIProvider(openai_client=client)),
            instructions=INSTRUCTIONS,
            model_settings=sdk.ModelSettings(extra_body=body),
            tools=tools,
        )
    ).closing(client.close)
