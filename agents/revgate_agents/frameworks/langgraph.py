"""LangGraph. A call that only a person can allow becomes an interrupt."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

from pydantic import BaseModel, ConfigDict, create_model

from revgate_agents.extras import require
from revgate_agents.frameworks.actor import INSTRUCTIONS, EnvTool, FrameworkActor
from revgate_agents.frameworks.model_calls import http_client, server
from revgate_agents.frameworks.offers import Offer, Signals
from revgate_agents.frameworks.parameters import classes_in
from revgate_agents.guard import driving
from revgate_agents.guard.call import Call

require("langgraph", extra="langgraph")

from langchain_core.messages import ToolMessage  # noqa: E402
from langchain_core.runnables import RunnableConfig, ensure_config  # noqa: E402
from langchain_core.tools import BaseTool, InjectedToolCallId  # noqa: E402
from langgraph.errors import GraphBubbleUp, GraphRecursionError  # noqa: E402
from langgraph.types import Command  # noqa: E402

from revgate_agents.frameworks.langgraph_step import GraphCall, Record, in_graph  # noqa: E402


class _Tool(BaseTool):
    """A tool whose functions get the model's arguments unchanged, and the id of the tool call."""

    call: Any = None
    acall: Any
    injected: type[BaseModel] | None = None
    """The parameters that a ``ToolNode`` fills. The model sees only ``args_schema``."""

    def get_input_schema(self, config: RunnableConfig | None = None) -> Any:
        return self.injected or super().get_input_schema(config)

    def _filter_injected_args(self, tool_input: dict[str, Any]) -> dict[str, Any]:
        hidden = self.injected.model_fields if self.injected else {}
        return {name: value for name, value in tool_input.items() if name not in hidden}

    def _to_args_and_kwargs(self, tool_input: Any, tool_call_id: str | None) -> Any:
        return (self._parse_input(tool_input, tool_call_id), tool_call_id), {}

    def _run(self, args: Any, call_id: Any) -> Any:
        return self.call(args, call_id)

    async def _arun(self, args: Any, call_id: Any) -> Any:
        return await self.acall(args, call_id)


def _injected(offer: Offer, function: Any) -> type[BaseModel] | None:
    """Return the hidden parameters in the form in which a ``ToolNode`` looks for them."""
    parameters = inspect.signature(function).parameters
    fields: dict[str, Any] = {
        name: (hint, ... if parameters[name].default is inspect.Parameter.empty else None)
        for name, hint in offer.hidden.items()
        if RunnableConfig not in classes_in(hint)
    }
    config = ConfigDict(arbitrary_types_allowed=True)
    return create_model(offer.name, __config__=config, **fields) if fields else None


def _propose(
    offer: Offer, args: dict[str, Any], call_id: str | None, is_async: bool
) -> tuple[Call | str, GraphCall | None]:
    """Return the guard's view of a tool call, and the graph's if it is made inside one."""
    config = ensure_config()
    filled = {name: args[name] for name in offer.hidden if name in args}
    args = {name: value for name, value in args.items() if name not in filled}
    for name, hint in offer.hidden.items():
        if InjectedToolCallId in classes_in(hint):
            filled[name] = call_id
        elif RunnableConfig in classes_in(hint):
            filled[name] = config
    if not in_graph(config):
        return offer.call(args, config, None, None, filled), None
    # A ToolNode's call ids come from a message. Other code may make new ones at every resume.
    lasting_id = config["metadata"].get("lc_tool_call_id")
    place = GraphCall(config, [offer.name, lasting_id, args], is_async)
    return offer.call(args, config, place.id, place.batch, filled), place


def _repeat(offer: Offer, record: Record, call_id: str | None) -> Any:
    """Return the result of a call that an earlier run of the step has made."""
    if record["state"] == "returned":
        return record["value"]
    text = (
        f"Error: {offer.name} ran and failed with {record['value']}."
        if record["state"] == "raised"
        else f"Error: {offer.name} was cut off, and may have taken effect. Look before you retry."
    )
    return ToolMessage(text, tool_call_id=call_id or "", name=offer.name, status="error")


def _steps(
    offer: Offer, call: Call | str, place: GraphCall | None, call_id: str | None
) -> driving.Procedure[Any]:
    if place is None:
        return (yield from offer.run(call))
    if record := (yield from place.load(offer.is_answered)):
        return _repeat(offer, record, call_id)
    if place.answer is None and (held := (yield from offer.question(call))):
        raise (yield from place.pause(asdict(held)))
    yield from place.save({"state": "started"})
    try:
        value = yield from offer.run(call, place.answer)
    except GraphBubbleUp:  # The tool has paused the graph itself, and expects to be run again.
        yield from place.save(None)
        raise
    except Exception as error:
        yield from place.save({"state": "raised", "value": type(error).__name__})
        raise
    try:
        yield from place.save({"state": "returned", "value": value})
    except TypeError:  # The checkpointer cannot serialise it.
        yield from place.save({"state": "returned", "value": ascii(value)})
    return value


def as_tool(guarded: Callable[..., Any], *, signals: Signals | None = None) -> BaseTool:
    """Return a guarded function as a tool that takes a confidence.

    The graph needs a checkpointer, and asks about one held call at a time.
    ``Command(resume=True)`` approves that call, and any other value denies it.
    ``signals`` takes the ``RunnableConfig`` and the arguments, and returns signals for the gate.
    """
    offer = Offer(guarded, "langgraph", signals, (Command, ToolMessage))

    def call(args: dict[str, Any], call_id: str | None) -> Any:
        return driving.run(_steps(offer, *_propose(offer, args, call_id, False), call_id))

    async def acall(args: dict[str, Any], call_id: str | None) -> Any:
        proposed, place = _propose(offer, args, call_id, True)
        work = partial(driving.run_async, _steps(offer, proposed, place, call_id))
        return await (place.beside_others(work) if place else work())

    return _Tool(
        name=offer.name,
        description=offer.description,
        args_schema=offer.schema,
        injected=_injected(offer, guarded),
        call=call,
        acall=acall,
    )


def as_actor(build: Callable[[list[Any]], Any], **config: Any) -> FrameworkActor:
    """Return an actor for ``revgate eval``. ``build`` compiles your graph from an env's tools.

    The graph's state must have ``messages``. ``config`` is passed to it.
    """

    def convert(tool: EnvTool) -> BaseTool:
        return _Tool(
            name=tool.name,
            description=tool.description,
            args_schema=tool.schema,
            acall=lambda args, call_id: tool.call(args),
        )

    async def turn(tools: Sequence[EnvTool], text: str, history: Any) -> Any:
        state = {"messages": [*(history or ()), {"role": "user", "content": text}]}
        graph = build(list(map(convert, tools)))
        return (await graph.ainvoke(state, {"recursion_limit": 10_000} | config))["messages"]

    return FrameworkActor(turn, (GraphRecursionError,))


def plain(model: str, base_url: str | None = None, **body: Any) -> FrameworkActor:
    """Return LangChain's own graph on an OpenAI-compatible model. ``body`` joins each request."""
    create_agent = require("langchain.agents", extra="langgraph").create_agent
    chat = require("langchain_openai", extra="langgraph").ChatOpenAI
    client = http_client(base_url)
    llm = chat(model=model, http_async_client=client, extra_body=body, **server(model, base_url))
    actor = as_actor(lambda tools: create_agent(llm, tools, system_prompt=INSTRUCTIONS))
    return actor.closing(client.aclose)
