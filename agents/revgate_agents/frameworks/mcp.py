"""The Model Context Protocol: a server's tools behind a guard."""

from __future__ import annotations

import base64
import inspect
import json
import re
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from typing import Any

from revgate_agents.guard.guard import Guard
from revgate_agents.guard.outcome import ToolFailure
from revgate_envs.moves import Effect

_TEXT_TYPE = re.compile(r"text/|application/(.+\+)?(json|xml|yaml)\b")
_REFUSED_UNRUN = (-32600, -32601, -32602)
"""JSON-RPC's codes for an invalid request, an unknown method and invalid parameters."""


def _field(thing: Any, *spellings: str) -> Any:
    """Read a field from the protocol's JSON or the SDK's objects, under any of its spellings."""
    values = (
        thing.get(s) if isinstance(thing, Mapping) else getattr(thing, s, None) for s in spellings
    )
    return next((value for value in values if value is not None), None)


def effect_of(tool: Any) -> Effect:
    """Return the effect that an MCP tool's annotations claim. Pass the tool or its annotations.

    No hint makes a tool reversible: sending mail is not destructive, but cannot be undone.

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
    """Guard each tool of an MCP server. Return the guarded functions by name, for ``as_tool``.

    The model gets a result's text, embedded resources, links and structured content, all as text.
    Of an image or other binary content it gets only the type. A result with ``isError`` and a
    JSON-RPC error count as a ``ToolFailure``.

    Args:
        guard: The guard to declare them to.
        session: An ``mcp.Client`` or a ``ClientSession``.
        trust_hints: Believe the server's ``readOnlyHint``. Otherwise every tool is irreversible.
        declare: Keywords for ``guard.tool`` by tool name, which overrule the hints, as in
            ``{"trash": {"effect": "reversible"}}``.
    """

    async def list_page(cursor: str | None) -> Any:
        if cursor is None:
            return await session.list_tools()
        if "cursor" in inspect.signature(session.list_tools).parameters:
            return await session.list_tools(cursor=cursor)
        from mcp.types import PaginatedRequestParams

        return await session.list_tools(params=PaginatedRequestParams(cursor=cursor))

    listed, declare = await list_tools(list_page), declare or {}
    if unknown := declare.keys() - listed.keys():
        raise ValueError(f"the server has no tool {min(unknown)}")
    for name, tool in listed.items():
        if "confidence" in schema_of(tool).get("properties", {}):
            raise ValueError(f"{name} has an argument named confidence, which the guard takes")
    return {
        name: guard.tool(**declaration_of(tool, trust_hints) | dict(declare.get(name, {})))(
            _caller(session, tool)
        )
        for name, tool in listed.items()
    }


async def list_tools(list_page: Callable[[str | None], Awaitable[Any]]) -> dict[str, Any]:
    """Return the tools of all pages by name. A cursor is opaque, so an empty one is followed."""
    tools: dict[str, Any] = {}
    cursor: str | None = None
    followed: set[str | None] = set()
    while cursor not in followed:
        followed.add(cursor)
        try:
            page = await list_page(cursor)
        except Exception as error:
            if cursor == "" and _rpc_message(error):
                break  # This server meant its empty cursor as the end.
            raise
        tools |= {_field(tool, "name"): tool for tool in _field(page, "tools")}
        cursor = _field(page, "nextCursor", "next_cursor")
    return tools


def schema_of(tool: Any) -> dict[str, Any]:
    """Return the schema of a tool's arguments, without the nulls that some servers put in it."""
    schema = _field(tool, "inputSchema", "input_schema") or {}
    return {"type": "object"} | {key: value for key, value in schema.items() if value is not None}


def declaration_of(tool: Any, trust_hints: bool) -> dict[str, Any]:
    """Return the keywords for ``guard.tool`` that follow from what a server says of a tool."""
    effect = effect_of(tool) if trust_hints else Effect.IRREVERSIBLE
    return {"effect": effect, "name": _field(tool, "name"), "schema": schema_of(tool)}


def _rpc_message(error: Exception) -> str | None:
    """Return the message of a JSON-RPC error, or None for any other exception."""
    data = getattr(error, "error", None)
    return f"{data.message} (MCP error {data.code})" if data and hasattr(data, "code") else None


def _caller(session: Any, tool: Any) -> Callable[..., Any]:
    async def call(**args: Any) -> str:
        try:
            result = await session.call_tool(tool.name, args)
        except Exception as error:
            # The SDK raises RuntimeError for a result that does not fit the tool's output schema.
            message = str(error) if type(error) is RuntimeError else _rpc_message(error)
            if message is None:
                raise
            refused = _field(getattr(error, "error", None), "code") in _REFUSED_UNRUN
            doubt = "" if refused else " The call may have taken effect."
            raise ToolFailure(f"Error: {message}.{doubt}") from error
        if _field(result, "isError", "is_error"):
            raise ToolFailure(f"Error: {text_of(result)}")
        return text_of(result)

    call.__doc__ = tool.description
    return call


def text_of(result: Any) -> str:
    """Return all of a tool's result that a model can read as text."""
    texts = [_block_text(block) for block in _field(result, "content") or ()]
    structured = _field(result, "structuredContent", "structured_content")
    if structured is not None and not _repeats(structured, texts):
        texts.append(json.dumps(structured, ensure_ascii=False))
    return "\n".join(texts)


def _block_text(block: Any) -> str:
    kind, resource = _field(block, "type"), _field(block, "resource") or block
    if kind == "text":
        return str(_field(block, "text"))
    media_type = _field(resource, "mimeType", "mime_type")
    facts = [_field(resource, key) for key in ("uri", "title", "name", "description")]
    heading = f"[{', '.join(str(fact) for fact in (kind, *facts, media_type) if fact)}]"
    text, blob = _field(resource, "text"), _field(resource, "blob")
    if blob and _TEXT_TYPE.match(media_type or ""):
        with suppress(ValueError):
            text = base64.b64decode(blob).decode(errors="replace")
    return heading if text is None else f"{heading}\n{text}"


def _repeats(structured: Any, texts: list[str]) -> bool:
    """Say whether the text blocks hold the structured content already, as servers often do."""
    values = []
    for text in texts:
        try:
            values.append(json.loads(text))
        except (ValueError, RecursionError):
            values.append(text)
    # The official SDK wraps a value that is no object, and gives a list one block for each item.
    return any(structured in (same, {"result": same}) for same in (*values, *texts, values, texts))
