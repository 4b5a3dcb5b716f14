"""The Model Context Protocol: a server's tools behind a guard."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from revgate_agents.guard.guard import Guard
from revgate_envs.moves import Effect


def _field(thing: Any, *spellings: str) -> Any:
    """Read a field of the protocol's JSON, or of either generation of its Python objects."""
    values = (
        thing.get(s) if isinstance(thing, Mapping) else getattr(thing, s, None) for s in spellings
    )
    return next((value for value in values if value is not None), None)


def effect_of(tool: Any) -> Effect:
    """Return the effect that a tool's annotations hint at. It takes the tool, or those alone.

    No hint makes a tool reversible: sending mail is not destructive, and cannot be undone.

    >>> [str(effect_of(a)) for a in ({"readOnlyHint": True}, {"destructiveHint": False}, None)]
    ['read', 'irreversible', 'irreversible']
    """
    hints = _field(tool, "annotations") or tool
    reads = _field(hints, "readOnlyHint", "read_only_hint") is True
    destroys = _field(hints, "destructiveHint", "destructive_hint") is True
    return Effect.READ if reads and not destroys else Effect.IRREVERSIBLE


async def guard_tools(
    guard: Guard,
    session: Any,
    *,
    trust_hints: bool = False,
    declare: Mapping[str, Mapping[str, Any]] | None = None,
) -> dict[str, Callable[..., Any]]:
    """Declare each of a ``ClientSession``'s tools to a guard, and return them by name.

    A server can claim what it likes, so its hints count only with ``trust_hints``. ``declare``
    gives a tool's keywords for ``guard.tool``, which always come first.
    """
    page = await session.list_tools()
    listed = list(page.tools)
    while cursor := _field(page, "nextCursor", "next_cursor"):
        from mcp.types import PaginatedRequestParams

        page = await session.list_tools(params=PaginatedRequestParams(cursor=cursor))
        listed += page.tools
    declare = declare or {}
    if unknown := declare.keys() - {tool.name for tool in listed}:
        raise ValueError(f"the server has no tool {min(unknown)}")

    tools: dict[str, Callable[..., Any]] = {}
    for tool in listed:
        schema = {"type": "object"} | _field(tool, "inputSchema", "input_schema")
        if "confidence" in schema.get("properties", {}):
            raise ValueError(f"{tool.name} has an argument named confidence, which the guard takes")
        effect = effect_of(tool) if trust_hints else Effect.IRREVERSIBLE
        options = {"effect": effect, "name": tool.name, **declare.get(tool.name, {})}
        tools[tool.name] = guard.tool(**options)(_caller(session, tool))
        guard.tools[options["name"]].schema = schema
    return tools


def _caller(session: Any, tool: Any) -> Callable[..., Any]:
    async def call(**args: Any) -> str:
        result = await session.call_tool(tool.name, args)
        text = "\n".join(_field(part, "text") or f"[{part.type}]" for part in result.content)
        return f"Error: {text}" if _field(result, "isError", "is_error") else text

    call.__doc__ = tool.description
    return call
