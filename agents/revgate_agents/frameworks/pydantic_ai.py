"""Pydantic AI. A call that only a person can allow becomes a deferred tool request."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel
from pydantic_core import SchemaValidator, core_schema

from revgate_agents.extras import require
from revgate_agents.frameworks.actor import INSTRUCTIONS, EnvTool, FrameworkActor
from revgate_agents.frameworks.model_calls import http_client, server
from revgate_agents.frameworks.offers import Offer, Signals
from revgate_agents.frameworks.reply_watch import current_watch
from revgate_agents.guard.call import Call
from revgate_agents.guard.callbacks import in_thread

if TYPE_CHECKING:
    import pydantic_ai as sdk
else:
    sdk = require("pydantic_ai", extra="pydantic-ai")


def _tool(described: Offer | EnvTool, call: Callable[..., Any], **options: Any) -> sdk.Tool[Any]:
    name, description, schema = described.name, described.description, described.schema
    takes_ctx = isinstance(described, Offer)
    unchecked = sdk.Tool.from_schema(call, name, description, schema, takes_ctx).function_schema
    # Arguments that are not an object would crash the run.
    checked = replace(unchecked, validator=SchemaValidator(core_schema.dict_schema()))
    return sdk.Tool(call, name=name, description=description, function_schema=checked, **options)


def _batch(response: sdk.ModelResponse) -> str:
    return response.timestamp.isoformat()


def _rejected_tickets(messages: Sequence[sdk.ModelMessage], tool: str) -> set[str]:
    """Return the tickets of the calls that a person denied. Pydantic AI never passes those on."""
    tickets, batch = set[str](), ""
    for message in messages:
        if isinstance(message, sdk.ModelResponse):
            batch = _batch(message)
        results = [part for part in message.parts if isinstance(part, sdk.ToolReturnPart)]
        denied = [part for part in results if (part.tool_name, part.outcome) == (tool, "denied")]
        tickets.update(f"{batch}/{part.tool_call_id}" for part in denied)
    return tickets


def _recover_ticket(offer: Offer, call: Call, call_id: str) -> None:
    """Give an approved call the ticket under which it was held.

    A ticket includes its message's timestamp, which changes when a web page sends the history back.
    """
    tickets = [hold.ticket for hold in offer.guard.holds.of(call) if hold.ticket]
    if call.ticket not in tickets:
        same_id = (old for old in reversed(tickets) if old.split("/", 1)[-1] == call_id)
        call.ticket = next(same_id, call.ticket)


def as_tool(guarded: Callable[..., Any], *, signals: Signals | None = None) -> sdk.Tool[Any]:
    """Return a guarded function as a Pydantic AI tool that also takes a confidence.

    The agent needs ``DeferredToolRequests`` among its output types, since that is how a run ends
    when a call needs a person. Answer with ``DeferredToolResults(approvals=...)``. Pydantic AI
    fills a ``RunContext`` parameter. JSON data and its own types, such as ``ToolReturn``, reach it
    unchanged, and any other result becomes text.

    Args:
        guarded: A function that was declared with ``guard.tool``, or ``Guard.shell(root)``.
        signals: Takes the ``RunContext`` and the arguments, and returns signals for the gate.
    """
    results = sdk.ToolReturn, sdk.BinaryContent, sdk.FileUrl, BaseModel
    offer = Offer(guarded, "pydantic_ai", signals, results)

    async def before_turn(context: sdk.RunContext[Any], definition: Any) -> Any:
        if rejected := _rejected_tickets(context.messages, offer.name):
            await in_thread(offer.record_rejections, rejected.__contains__)
        return definition

    async def call(context: sdk.RunContext[Any], /, **args: Any) -> Any:
        responses = (m for m in reversed(context.messages) if isinstance(m, sdk.ModelResponse))
        batch, call_id = next(map(_batch, responses), ""), str(context.tool_call_id)
        proposed = offer.call(args, context, f"{batch}/{call_id}", batch)
        if context.tool_call_approved and not isinstance(proposed, str):
            await in_thread(_recover_ticket, offer, proposed, call_id)
            return await offer.arun(proposed, True)
        if held := await in_thread(offer.question, proposed):
            raise sdk.ApprovalRequired(asdict(held))
        return await offer.arun(proposed)

    return _tool(offer, call, prepare=before_turn)


async def _report(context: Any, *, request_context: Any, handler: Any) -> sdk.ModelResponse:
    current_watch().allow_call()
    response: sdk.ModelResponse = await handler(request_context)
    used = response.usage
    counts = used.input_tokens, used.output_tokens, used.cache_read_tokens, used.cache_write_tokens
    current_watch().report(response.text, response.finish_reason, bool(response.tool_calls), counts)
    return response


def as_actor(
    build: Callable[[list[Any]], sdk.Agent[Any, Any]], **run_options: Any
) -> FrameworkActor:
    """Return an actor for ``revgate eval``. ``build`` makes your agent from an env's tools.

    ``run_options`` go to ``Agent.run``.
    """
    options: Any = {"usage_limits": sdk.UsageLimits(request_limit=None)} | run_options
    reporter = sdk.capabilities.Hooks(model_request=_report)
    options["capabilities"] = [*(options.get("capabilities") or ()), reporter]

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
    """Return Pydantic AI's default agent on an OpenAI-compatible model, for ``revgate eval``.

    Other keywords, such as ``temperature``, go into each request. Its price is that of
    ``openai:MODEL``.
    """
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
