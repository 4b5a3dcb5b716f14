"""Carrying the messages between one MCP client and one server.

It works on JSON-RPC messages and not on sessions, so that capabilities, extensions and methods
which the SDK does not know pass through as they are.
"""

from __future__ import annotations

import logging
import secrets
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import anyio
from anyio.abc import TaskGroup
from mcp import MCPError, types
from mcp.shared import inbound
from mcp.shared.message import ClientMessageMetadata, ServerMessageMetadata, SessionMessage
from mcp.shared.subscriptions import SUBSCRIPTION_ID_META_KEY

from revgate_agents.frameworks.mcp import list_tools, schema_of
from revgate_agents.frameworks.proxy.tools import ProxiedTools
from revgate_agents.guard.outcome import Decision

Json = dict[str, Any]
Streams = tuple[Any, Any]
"""The read stream and the write stream of one of the SDK's transports."""

logger = logging.getLogger(__name__)

CLOSED = anyio.ClosedResourceError, anyio.BrokenResourceError
_LISTING_TIMEOUT = 30.0
_MALFORMED = KeyError, TypeError, AttributeError
"""What reading a list of tools raises if it does not follow the protocol."""


def to_json(item: SessionMessage) -> Json:
    return item.message.model_dump(mode="json", by_alias=True, exclude_unset=True)


def to_message(message: Json, metadata: Any = None) -> SessionMessage:
    parsed = types.jsonrpc_message_adapter.validate_python({"jsonrpc": "2.0"} | message)
    return SessionMessage(parsed, metadata)


def meta_of(message: Json) -> Json:
    meta = (message.get("params") or {}).get("_meta")
    return meta if isinstance(meta, dict) else {}


def error_reply(request_id: Any, code: int, text: str) -> Json:
    return {"id": request_id, "error": {"code": code, "message": text}}


@dataclass
class _Request:
    """A request that waits for its reply."""

    message: Json
    metadata: Any = None
    reply: Json | None = None
    """It stays None if the client cancels the request."""
    is_over: anyio.Event = field(default_factory=anyio.Event)
    is_awaited: bool = False
    """True if the relay itself handles the reply. Otherwise it goes straight to the client."""


@dataclass
class _PausedCall:
    """An allowed call for which the server wants more input. The client will send it again."""

    decision: Decision
    sent: tuple[Any, Any]
    """The tool's name and the arguments, as the client gave them."""
    args: Json
    server_state: Any


class Relay:
    """Passes every message on, apart from a tool call that the guard holds.

    A call that the server pauses for more input stays one call. One that the server turns into a
    task is logged as having run once the task is accepted. ``is_shared`` says that the requests
    come from several clients, who must not see each other's messages.
    """

    def __init__(
        self, tools: ProxiedTools, client: Streams, server: Streams, is_shared: bool = False
    ) -> None:
        self._tools, self._client, self._server = tools, client, server
        self._is_shared = is_shared
        self._requests: dict[Any, _Request] = {}
        self._own_requests: dict[Any, _Request] = {}
        self._paused: dict[str, _PausedCall] = {}
        self._listed: dict[str, Json] = {}
        self._version: str | None = None

    async def run(self) -> None:
        """Relay until the client leaves. Raise ``ConnectionError`` if the server does so first."""
        server_left = False
        async with anyio.create_task_group() as tasks:

            async def read_client() -> None:
                with suppress(*CLOSED):
                    async for item in self._client[0]:
                        if isinstance(item, SessionMessage):
                            await self._from_client(to_json(item), item.metadata, tasks)
                tasks.cancel_scope.cancel()

            tasks.start_soon(read_client)
            with suppress(*CLOSED):
                async for item in self._server[0]:
                    if isinstance(item, SessionMessage):
                        await self._from_server(to_json(item))
            server_left = True
            text = "The MCP server has closed the connection. A call may have taken effect."
            for request_id in list(self._requests):
                await self._reply(error_reply(request_id, types.CONNECTION_CLOSED, text))
            tasks.cancel_scope.cancel()
        if server_left:
            raise ConnectionError("the MCP server has closed the connection")

    async def _from_client(self, message: Json, metadata: Any, tasks: TaskGroup) -> None:
        method, params = message.get("method"), message.get("params") or {}
        if method and "id" in message:
            if message["id"] in self._requests:
                text = "A request with this id is still in progress."
                await self._to_client(error_reply(message["id"], types.INVALID_REQUEST, text))
                return
            request = self._requests[message["id"]] = _Request(message, metadata)
            if method == "tools/call":
                request.is_awaited = True
                tasks.start_soon(self._call_tool, request)
                return
        elif method == "tools/call":
            logger.warning("dropped a tool call that has no id")
            return
        elif method == "notifications/cancelled" and isinstance(params.get("requestId"), int | str):
            await self._cancel(params["requestId"])
        await self._to_server(message)

    async def _cancel(self, request_id: int | str) -> None:
        if request := self._requests.pop(request_id, None):
            request.is_over.set()
            if end_response := getattr(request.metadata, "on_request_unanswered", None):
                await end_response()

    async def _from_server(self, message: Json) -> None:
        if "method" in message:
            if message["method"] == "notifications/tools/list_changed":
                self._listed = {}
            related = ServerMessageMetadata(related_request_id=self._related_request(message))
            await self._to_client(message, related)
            return
        request = self._own_requests.get(message["id"]) or self._requests.get(message["id"])
        if request is None:
            if message["id"] is None:  # An error that belongs to no request.
                await self._to_client(message)
        elif request.is_awaited:
            request.reply = message
            request.is_over.set()
        else:
            method, result = request.message["method"], message.get("result") or {}
            if method == "initialize":
                self._version = result.get("protocolVersion")
            elif method == "tools/list":
                with suppress(*_MALFORMED):
                    self._offer(result)
            await self._reply(message)

    def _offer(self, page: Json) -> None:
        """Remember a page of the server's tools, and add the confidence argument for the client."""
        self._listed |= {tool["name"]: tool for tool in page["tools"]}
        page["tools"] = list(map(self._tools.offered, page["tools"]))
        if page.get("nextCursor") is None:
            self._tools.warn_of_unknown(self._listed)

    def _related_request(self, message: Json) -> Any:
        """Return the request on whose HTTP response a message of the server's should travel."""
        if (subscription := meta_of(message).get(SUBSCRIPTION_ID_META_KEY)) is not None:
            return subscription
        token = (message.get("params") or {}).get("progressToken")
        candidates = [
            request_id
            for request_id, request in self._requests.items()
            if request.message["method"] != "subscriptions/listen"
            and token in (None, meta_of(request.message).get("progressToken"))
        ]
        return candidates[-1] if candidates and not (self._is_shared and candidates[1:]) else None

    async def _call_tool(self, request: _Request) -> None:
        request_id, params = request.message["id"], dict(request.message.get("params") or {})
        name, given = params.get("name"), params.get("arguments") or {}
        if not (name and isinstance(name, str) and isinstance(given, dict)):
            text = "A tool call needs a name, and its arguments must be an object."
            await self._reply(error_reply(request_id, types.INVALID_PARAMS, text))
            return
        paused = self._paused.pop(str(params.get("requestState")), None)
        if paused and paused.sent == (name, given):
            decision, args = paused.decision, paused.args
            del params["requestState"]
            params |= {} if paused.server_state is None else {"requestState": paused.server_state}
        else:
            try:
                decision, args = await self._tools.decide(await self._find(name, request), given)
            except (ValueError, *_MALFORMED) as error:
                text = f"The guard cannot judge this call, so it did not run: {error}"
                await self._reply(error_reply(request_id, types.INTERNAL_ERROR, text))
                return
        if not decision.allowed:
            await self._reply(_held_reply(request.message, self._tools.held_text(decision)))
            return
        params |= {"arguments": args} if given else {}
        try:
            if not request.is_over.is_set():
                await self._to_server(request.message | {"params": params})
                await request.is_over.wait()
        finally:
            result = (request.reply or {}).get("result")
            if result and result.get("resultType") == "input_required":
                token = secrets.token_hex(16)
                state, result["requestState"] = result.get("requestState"), token
                self._paused[token] = _PausedCall(decision, (name, given), args, state)
            else:
                with anyio.CancelScope(shield=True):
                    await anyio.to_thread.run_sync(self._record, decision, result)
        if request.reply:
            await self._reply(request.reply)

    def _record(self, decision: Decision, result: Json | None) -> None:
        self._tools.guard.record(decision, failed=result is None or bool(result.get("isError")))

    async def _find(self, name: str, request: _Request) -> Json:
        """Return a tool's description. One that the server does not list has only its name."""
        meta = {k: v for k, v in meta_of(request.message).items() if k != "progressToken"}

        async def list_page(cursor: str | None) -> Any:
            params = {"_meta": meta} | ({} if cursor is None else {"cursor": cursor})
            message = {"id": secrets.token_hex(8), "method": "tools/list", "params": params}
            listing = self._own_requests[message["id"]] = _Request(message, is_awaited=True)
            try:
                await self._to_server(message)
                await listing.is_over.wait()
            finally:
                del self._own_requests[message["id"]]
            assert listing.reply is not None
            if error := listing.reply.get("error"):
                raise MCPError(error["code"], error["message"])
            return listing.reply["result"]

        if name not in self._listed:
            with suppress(MCPError, *_MALFORMED), anyio.move_on_after(_LISTING_TIMEOUT):
                self._listed = await list_tools(list_page)
                self._tools.warn_of_unknown(self._listed)
        return self._listed.get(name, {"name": name})

    async def _reply(self, reply: Json) -> None:
        if self._requests.pop(reply["id"], None):
            await self._to_client(reply)

    async def _to_client(self, message: Json, metadata: Any = None) -> None:
        with suppress(*CLOSED):
            await self._client[1].send(to_message(message, metadata))

    async def _to_server(self, message: Json) -> None:
        metadata = ClientMessageMetadata(headers=_headers(message, self._version, self._listed))
        with suppress(*CLOSED):
            await self._server[1].send(to_message(message, metadata))


def _held_reply(call: Json, text: str) -> Json:
    # As an error, since a client would check any other result against the tool's output schema.
    result = {"content": [{"type": "text", "text": text}], "isError": True}
    if types.PROTOCOL_VERSION_META_KEY in meta_of(call):
        result["resultType"] = "complete"
    return {"id": call["id"], "result": result}


def _headers(message: Json, version: str | None, tools: Mapping[str, Json]) -> dict[str, str]:
    """Return the headers with which a message must reach a server over HTTP."""
    stateless = meta_of(message).get(types.PROTOCOL_VERSION_META_KEY)
    if not isinstance(stateless, str):
        return {inbound.MCP_PROTOCOL_VERSION_HEADER: version} if version else {}
    method, params = message["method"], message["params"]
    headers = {inbound.MCP_PROTOCOL_VERSION_HEADER: stateless, inbound.MCP_METHOD_HEADER: method}
    if isinstance(name := params.get(inbound.NAME_BEARING_METHODS.get(method)), str):
        headers[inbound.MCP_NAME_HEADER] = inbound.encode_header_value(name)
        if method == "tools/call" and name in tools:
            mapped = inbound.x_mcp_header_map(schema_of(tools[name]))
            headers |= inbound.mcp_param_headers(mapped, params.get("arguments") or {})
    return headers
