"""The OpenAI Agents SDK. A call that only a person can allow becomes an interruption."""

from __future__ import annotations

import inspect
import json
import secrets
from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING, Any

from revgate_agents.extras import require
from revgate_agents.frameworks.actor import INSTRUCTIONS, EnvTool, FrameworkActor
from revgate_agents.frameworks.model_calls import http_client, server
from revgate_agents.frameworks.offers import Offer, Signals
from revgate_agents.frameworks.reply_watch import current_watch
from revgate_agents.guard.call import Call
from revgate_agents.guard.callbacks import in_thread

if TYPE_CHECKING:
    import agents as sdk
else:
    # The name of the package alone would also be found in a folder of the user's.
    require("agents.tool_guardrails", extra="openai-agents")
    import agents as sdk


_RUN_NAME = "revgate.run"


def _tool(
    described: Offer | EnvTool, call: Callable[[Any, Any], Awaitable[Any]], **options: Any
) -> sdk.FunctionTool:
    async def invoke(context: Any, text: str) -> Any:
        try:
            args = json.loads(text or "{}")
        except (ValueError, RecursionError):
            args = None
        return await call(context, args)

    name, description, schema = described.name, described.description, described.schema
    return sdk.FunctionTool(name, description, schema, invoke, strict_json_schema=False, **options)


def _run_name(context: sdk.RunContextWrapper[Any]) -> str:
    """Return a random name for the run, since some servers give the same call ids in every run.

    The name must survive a saved ``RunState``, and the SDK has no field for that. Decisions on
    tools do survive, so the name is stored as the rejection message of a tool that does not exist.
    """
    name = context.get_rejection_message(_RUN_NAME, "")
    if name is None:
        name = secrets.token_hex(8)
        item = sdk.ToolApprovalItem(sdk.Agent(_RUN_NAME), {"name": _RUN_NAME}, tool_name=_RUN_NAME)
        context.reject_tool(item, always_reject=True, rejection_message=name)
    return name


def as_tool(
    guarded: Callable[..., Any],
    *,
    signals: Signals | None = None,
    failure_error_function: Callable[..., Any] | None = sdk.default_tool_error_function,
) -> sdk.FunctionTool:
    """Return a guarded function as a tool of the Agents SDK that also takes a confidence.

    A call that needs a person appears in ``result.interruptions``. Answer it with ``state.approve``
    or ``state.reject``. The SDK fills parameters of the types ``RunContextWrapper`` and
    ``ToolContext``. JSON data and the SDK's own output types reach it unchanged, and any other
    result becomes text.

    Args:
        guarded: A function that was declared with ``guard.tool``, or ``Guard.shell(root)``.
        signals: Takes the run's context and the arguments, and returns signals for the gate.
        failure_error_function: As for ``function_tool``, it says what the model is told when the
            tool raises. With None, the exception ends the run.
    """
    results = sdk.ToolOutputText, sdk.ToolOutputImage, sdk.ToolOutputFileContent
    offer = Offer(guarded, "openai_agents", signals, results)

    def propose(context: Any, args: Any, call_id: str) -> Call | str:
        run = _run_name(context)
        return offer.call(args, context, f"{run}/{call_id}", f"{run}/{context.usage.requests}")

    async def before_turn(context: Any, agent: Any) -> bool:
        """Tell the guard of rejected calls, for which the SDK never invokes the tool."""
        run = f"{_run_name(context)}/"

        def rejected(ticket: str) -> bool:
            call_id = ticket.removeprefix(run)
            return call_id != ticket and context.is_tool_approved(offer.name, call_id) is False

        await in_thread(offer.record_rejections, rejected)
        return True

    async def needs_approval(context: Any, args: dict[str, Any], call_id: str) -> bool:
        return await in_thread(offer.question, propose(context, args, call_id)) is not None

    async def call(context: Any, args: Any) -> Any:
        call_id = context.tool_call_id
        asked = context.tool_call and sdk.ToolApprovalItem(context.agent, context.tool_call)
        approved = context.get_approval_status(offer.name, call_id, current_invocation=asked)
        proposed = propose(context, args, call_id)
        try:
            return await offer.arun(proposed, approved)
        except Exception as error:
            if failure_error_function is None:
                raise
            told = failure_error_function(context, error)
            return await told if inspect.isawaitable(told) else told

    return _tool(offer, call, needs_approval=needs_approval, is_enabled=before_turn)


class _Reporter(sdk.RunHooks[Any]):
    async def on_llm_start(self, *details: Any) -> None:
        current_watch().allow_call()

    async def on_llm_end(self, context: Any, agent: Any, response: sdk.ModelResponse) -> None:
        used, cache = response.usage, response.usage.input_tokens_details
        current_watch().report(
            "".join(sdk.ItemHelpers.extract_text(item) or "" for item in response.output),
            None,  # The SDK drops the finish reason.
            any(item.type == "function_call" for item in response.output),
            (used.input_tokens, used.output_tokens, cache.cached_tokens, cache.cache_write_tokens),
        )


def as_actor(build: Callable[[list[Any]], sdk.Agent[Any]], **run_options: Any) -> FrameworkActor:
    """Return an actor for ``revgate eval``. ``build`` makes your agent from an env's tools.

    ``run_options`` go to ``Runner.run``. Tracing is off unless they hold a ``run_config``. If they
    hold ``hooks``, tokens are counted only through a watched client.
    """
    defaults = {"max_turns": 10_000, "run_config": sdk.RunConfig(tracing_disabled=True)}

    def convert(tool: EnvTool) -> sdk.FunctionTool:
        return _tool(tool, lambda context, args: tool.call(args))

    async def turn(tools: Sequence[EnvTool], text: str, history: Any) -> Any:
        items: Any = [*(history or ()), {"role": "user", "content": text}]
        options: Any = defaults | {"hooks": _Reporter()} | run_options
        result = await sdk.Runner.run(build(list(map(convert, tools))), items, **options)
        return result.to_input_list()

    mistakes = sdk.ModelBehaviorError, sdk.MaxTurnsExceeded
    return FrameworkActor(turn, mistakes, (sdk.ModelRefusalError,), (sdk.ModelTimeoutError,))


def plain(model: str, base_url: str | None = None, **body: Any) -> FrameworkActor:
    """Return the SDK's default agent on an OpenAI-compatible model, for ``revgate eval``.

    Other keywords, such as ``temperature``, go into each request. Its price is that of
    ``openai:MODEL``.
    """
    from openai import AsyncOpenAI

    client = AsyncOpenAI(**server(model, base_url), http_client=http_client(base_url))
    return as_actor(
        lambda tools: sdk.Agent(
            "agent",
            instructions=INSTRUCTIONS,
            model=sdk.OpenAIChatCompletionsModel(model, client),
            model_settings=sdk.ModelSettings(extra_body=body),
            tools=tools,
        )
    ).closing(client.close)
