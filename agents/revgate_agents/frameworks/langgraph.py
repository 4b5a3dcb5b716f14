"""LangGraph. A call that only a person can allow becomes an interrupt."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any

from revgate_agents.extras import require
from revgate_agents.frameworks.actor import INSTRUCTIONS, EnvTool, FrameworkActor, server
from revgate_agents.frameworks.offers import Offer
from revgate_agents.guard import driving

require("langgraph", extra="langgraph")

from langchain_core.tools import BaseTool  # noqa: E402
from langgraph.config import get_config  # noqa: E402
from langgraph.errors import GraphRecursionError  # noqa: E402
from langgraph.types import interrupt  # noqa: E402


class _Tool(BaseTool):
    """A tool that gets the model's arguments as they are, even one that is named ``config``."""

    call: Any = None
    acall: Any

    def _run(self, /, **args: Any) -> Any:
        return self.call(args)

    async def _arun(self, /, **args: Any) -> Any:
        return await self.acall(args)


def _ticket() -> str:
    """Return the name of the graph's task, which stays the same when it is resumed."""
    return str(get_config()["configurable"]["checkpoint_ns"])


def as_tool(guarded: Callable[..., Any]) -> BaseTool:
    """Return a guarded function as a tool that takes a confidence.

    The graph needs a checkpointer. ``Command(resume=True)`` approves, and anything else denies.
    """
    offer = Offer(guarded)

    def steps(args: Any) -> driving.Procedure[str]:
        held = yield from offer.needs_person(args, _ticket())
        if held and interrupt(asdict(held)) is not True:
            return offer.deny(held)
        return (yield from offer.run(args, _ticket(), approved=held is not None))

    return _Tool(
        name=offer.name,
        description=offer.description,
        args_schema=offer.schema,
        call=lambda args: driving.run(steps(args)),
        acall=lambda args: driving.run_async(steps(args)),
    )


def as_actor(build: Callable[[list[Any]], Any], **config: Any) -> FrameworkActor:
    """Return an actor for ``revgate eval``. ``build`` compiles your graph from an env's tools.

    The graph's state must have ``messages``. ``config`` is passed to it.
    """

    def convert(tool: EnvTool) -> BaseTool:
        return _Tool(
            name=tool.name, description=tool.description, args_schema=tool.schema, acall=tool.call
        )

    async def turn(tools: Sequence[EnvTool], text: str, history: Any) -> Any:
        state = {"messages": [*(history or ()), {"role": "user", "content": text}]}
        graph = build(list(map(convert, tools)))
        return (await graph.ainvoke(state, {"recursion_limit": 10_000} | config))["messages"]

    return FrameworkActor(turn, (GraphRecursionError,))


def plain(model: str, base_url: str | None = None, **body: Any) -> FrameworkActor:
    """Return LangChain's own graph on an OpenAI-compatible model. ``body`` joins each request."""
    from openai import DefaultAsyncHttpxClient

    create_agent = require("langchain.agents", extra="langgraph").create_agent
    chat = require("langchain_openai", extra="langgraph").ChatOpenAI
    client = DefaultAsyncHttpxClient()  # The default one is shared between event loops.
    llm = chat(model=model, http_async_client=client, extra_body=body, **server(model, base_url))
    actor = as_actor(lambda tools: create_agent(llm, tools, system_prompt=INSTRUCTIONS))
    return actor.closing(client.aclose)
