"""LangGraph. A call that only a person can allow becomes an interrupt."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from contextvars import ContextVar
from functools import lru_cache, partial
from typing import Annotated, Any, cast

from pydantic import BaseModel, ConfigDict, create_model

from revgate_agents.extras import require
from revgate_agents.frameworks.actor import INSTRUCTIONS, EnvTool, FrameworkActor
from revgate_agents.frameworks.model_calls import http_client, server
from revgate_agents.frameworks.offers import Offer, Signals
from revgate_agents.frameworks.parameters import classes_in
from revgate_agents.frameworks.reply_watch import current_watch
from revgate_agents.guard.call import Call
from revgate_agents.guard.callbacks import in_thread
from revgate_envs.moves import Effect

require("langgraph", extra="langgraph")

from langchain_core.callbacks import AsyncCallbackHandler  # noqa: E402
from langchain_core.messages import ToolMessage  # noqa: E402
from langchain_core.runnables import RunnableConfig, ensure_config  # noqa: E402
from langchain_core.runnables.config import merge_configs  # noqa: E402
from langchain_core.tools import BaseTool, InjectedToolCallId  # noqa: E402
from langgraph.errors import GraphRecursionError  # noqa: E402
from langgraph.prebuilt import InjectedState  # noqa: E402
from langgraph.runtime import get_runtime  # noqa: E402
from langgraph.types import Command  # noqa: E402

from revgate_agents.frameworks.langgraph_task import CannotAskError, TaskCall  # noqa: E402

_STATE = "revgate_state"
_INJECTED: ContextVar[tuple[dict[str, Any], str | None]] = ContextVar("injected")
"""What a ``ToolNode`` has filled in for the current call, and the id of that call."""


class _Tool(BaseTool):
    """A tool whose functions get the model's arguments unchanged."""

    call: Any = None
    acall: Any
    injected: type[BaseModel] | None = None
    """The parameters that a ``ToolNode`` fills. The model sees only ``args_schema``."""

    def get_input_schema(self, config: RunnableConfig | None = None) -> Any:
        return self.injected or super().get_input_schema(config)

    def _set_aside(self, args: Any, call_id: str | None) -> Any:
        """Take the injected arguments out and return the rest, so that traces never see them."""
        if self.injected is None or not isinstance(args, dict):
            return args
        filled = {name: args[name] for name in self.injected.model_fields if name in args}
        _INJECTED.set((filled, call_id))
        return {name: value for name, value in args.items() if name not in filled}

    def run(self, tool_input: Any, *more: Any, **options: Any) -> Any:
        args = self._set_aside(tool_input, options.get("tool_call_id"))
        return super().run(args, *more, **options)

    async def arun(self, tool_input: Any, *more: Any, **options: Any) -> Any:
        args = self._set_aside(tool_input, options.get("tool_call_id"))
        return await super().arun(args, *more, **options)

    def _run(self, /, **args: Any) -> Any:
        return self.call(args)

    async def _arun(self, /, **args: Any) -> Any:
        return await self.acall(args)


def _injected(offer: Offer, function: Any) -> type[BaseModel]:
    """Return the hidden parameters in the form in which a ``ToolNode`` looks for them."""
    parameters = inspect.signature(function).parameters
    fields: dict[str, Any] = {_STATE: (Annotated[Any, InjectedState], None)} | {
        name: (hint, ... if parameters[name].default is inspect.Parameter.empty else None)
        for name, hint in offer.hidden.items()
        if RunnableConfig not in classes_in(hint)
    }
    return create_model(offer.name, __config__=ConfigDict(arbitrary_types_allowed=True), **fields)


def _call_tool(offer: Offer, args: dict[str, Any]) -> Any:
    config, (filled, call_id) = ensure_config(), _INJECTED.get()
    args = {name: value for name, value in args.items() if name not in offer.hidden}
    state = filled.pop(_STATE, None)
    for name, hint in offer.hidden.items():
        if InjectedToolCallId in classes_in(hint):
            filled[name] = call_id
        elif RunnableConfig in classes_in(hint):
            filled[name] = config
    info = getattr(get_runtime(), "execution_info", None)
    if info is None:  # The tool is called outside a graph.
        return offer.run(offer.call(args, config, None, None, filled))
    task = TaskCall(offer, args, info, config["metadata"], state)
    # If the graph cannot pause, the model repeats the call. With no ticket, this hold is then
    # closed by the answer to the repeat.
    ticket = task.ticket if task.can_pause or filled else None
    call = offer.call(args, config, ticket, info.checkpoint_id if task.can_pause else None, filled)
    if isinstance(call, str):
        return call
    answer = None
    if held := offer.hold(call):
        try:
            answer = task.answer(held)
        except CannotAskError:
            return (
                f"Held {offer.name}: it did not run, and waits for a person under the id "
                f"{held.id}. To ask them, make this call again in a message with no other call."
            )
    if call.effect is Effect.READ:
        return offer.run(call, answer)
    return _run_once(offer, call, answer, task.ticket, _results(info.task_id))


@lru_cache(256)
def _results(task_id: str) -> dict[str, Any]:
    """Return a recent task's results, by ticket. They may hold secrets, so they stay in memory."""
    return {}


def _run_once(
    offer: Offer, call: Call, answer: bool | None, ticket: str, results: dict[str, Any]
) -> Any:
    """Make a call, unless it was made before the task was resumed."""
    if offer.recall(ticket):
        doubt = f"{offer.name} was started already, and may have taken effect."
        return results.get(ticket, f"Error: {doubt} Look before you retry.")
    offer.remember(ticket, True)
    try:
        results[ticket] = offer.run(call, answer)
    except Exception as error:
        # A retry policy may call again, and so does LangGraph after a tool's own interrupt.
        offer.remember(ticket, isinstance(error, CancelledError))
        raise
    return results[ticket]


def as_tool(guarded: Callable[..., Any], *, signals: Signals | None = None) -> BaseTool:
    """Return a guarded function as a LangChain tool that also takes a confidence.

    The graph needs a checkpointer. Each held call is an interrupt, whose value is the ``HeldCall``
    as a dict. ``Command(resume={"approve": question.value["id"]})`` approves it, and any other
    value but True denies it. With several interrupts pending, LangGraph wants the answers by
    interrupt id. You can also answer with ``guard.approve`` or ``revgate approve``, and go on with
    ``graph.invoke(None, thread)``.

    LangGraph does not tell a tool which question an answer was for. So it matters where the call is
    made:

    - In ``create_agent``, or as the only call of its message in a ``ToolNode``, the graph pauses,
      and True also approves.
    - In a node of your own, it pauses for the first held call. True approves, unless the node has
      had another interrupt.
    - In a subgraph, in the functional API, or as one of several calls that you route with ``Send``,
      it pauses, but True raises ``ValueError``. Resume again with the id.
    - In a ``ToolNode`` that runs several calls as one task, it cannot pause. The call does not run,
      and the model is told to make it again in a message of its own. The same happens if the guard
      does not remember asking, as in a new process with no ``approvals`` file.

    A change is not repeated when its node runs again. The model gets the first result, or after a
    crash is told that the call may have taken effect.

    LangGraph fills parameters of the types ``ToolRuntime``, ``InjectedState``, ``InjectedStore``,
    ``InjectedToolCallId`` and ``RunnableConfig``. A ``Command`` or ``ToolMessage`` that the
    function returns reaches it unchanged.

    Args:
        guarded: A function that was declared with ``guard.tool``, or ``Guard.shell(root)``.
        signals: Takes the ``RunnableConfig`` and the arguments, and returns signals for the gate.
    """
    offer = Offer(guarded, "langgraph", signals, (Command, ToolMessage))
    return _Tool(
        name=offer.name,
        description=offer.description,
        args_schema=offer.schema,
        injected=_injected(offer, guarded),
        call=partial(_call_tool, offer),
        acall=partial(in_thread, _call_tool, offer),
    )


class _Reporter(AsyncCallbackHandler):
    raise_error = True

    async def on_chat_model_start(self, *details: Any, **more: Any) -> None:
        current_watch().allow_call()

    async def on_llm_end(self, response: Any, **more: Any) -> None:
        if message := getattr(response.generations[0][0], "message", None):
            used, about = message.usage_metadata or {}, message.response_metadata
            details = used.get("input_token_details", {})
            counts = used.get("input_tokens"), used.get("output_tokens")
            current_watch().report(
                message.text,
                about.get("finish_reason") or about.get("stop_reason") or about.get("status"),
                bool(message.tool_calls),
                (*counts, details.get("cache_read"), details.get("cache_creation")),
            )


def as_actor(build: Callable[[list[Any]], Any], **config: Any) -> FrameworkActor:
    """Return an actor for ``revgate eval``. ``build`` compiles your graph from an env's tools.

    The graph's state must have ``messages``. ``config`` is passed to it.
    """

    def convert(tool: EnvTool) -> BaseTool:
        name, description, schema, call = tool
        return _Tool(name=name, description=description, args_schema=schema, acall=call)

    async def turn(tools: Sequence[EnvTool], text: str, history: Any) -> Any:
        state = {"messages": [*(history or ()), {"role": "user", "content": text}]}
        graph = build(list(map(convert, tools)))
        ours: RunnableConfig = {"recursion_limit": 10_000, "callbacks": [_Reporter()]}
        merged = merge_configs(ours, cast(RunnableConfig, config))
        return (await graph.ainvoke(state, merged))["messages"]

    return FrameworkActor(turn, (GraphRecursionError,))


def plain(model: str, base_url: str | None = None, **body: Any) -> FrameworkActor:
    """Return LangChain's default agent on an OpenAI-compatible model, for ``revgate eval``.

    Other keywords, such as ``temperature``, go into each request. Its price is that of
    ``openai:MODEL``.
    """
    create_agent = require("langchain.agents", extra="langgraph").create_agent
    chat = require("langchain_openai", extra="langgraph").ChatOpenAI
    client = http_client(base_url)
    llm = chat(model=model, http_async_client=client, extra_body=body, **server(model, base_url))
    actor = as_actor(lambda tools: create_agent(llm, tools, system_prompt=INSTRUCTIONS))
    return actor.closing(client.aclose)
