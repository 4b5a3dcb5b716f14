"""Serving the proxy over streamable HTTP."""

from __future__ import annotations

import json
import logging
import math
import secrets
from collections.abc import AsyncIterator
from typing import Any

import anyio
from anyio.abc import TaskGroup, TaskStatus
from anyio.streams.memory import MemoryObjectSendStream
from mcp import types
from mcp.server.streamable_http import MCP_SESSION_ID_HEADER, StreamableHTTPServerTransport
from mcp.shared import inbound
from mcp.shared.message import SessionMessage
from mcp.shared.subscriptions import SUBSCRIPTION_ID_META_KEY
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS
from sse_starlette import EventSourceResponse
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from revgate_agents.frameworks.mcp_transports import Endpoint, until_signalled
from revgate_agents.frameworks.proxy.connections import Connect, first_error
from revgate_agents.frameworks.proxy.relay import (
    Json,
    Relay,
    error_reply,
    meta_of,
    to_json,
    to_message,
)
from revgate_agents.frameworks.proxy.tools import ProxiedTools

logger = logging.getLogger(__name__)

MAX_SESSIONS = 64
IDLE_SECONDS = 1800.0


def _rejection(status: int, code: int, text: str, request_id: Any = None, **more: Any) -> Response:
    reply = error_reply(request_id, code, text)
    return JSONResponse({"jsonrpc": "2.0", **reply, "error": reply["error"] | more}, status)


class _Sessions:
    """Serves the protocol's versions that start with a handshake.

    Each client's session gets a connection of its own to the server.
    """

    def __init__(self, tools: ProxiedTools, connect: Connect, tasks: TaskGroup) -> None:
        self._tools, self._connect, self._tasks = tools, connect, tasks
        self._open: dict[str, StreamableHTTPServerTransport] = {}

    async def respond(self, request: Request) -> Any:
        """Return the ASGI application that answers a request."""
        if name := request.headers.get(MCP_SESSION_ID_HEADER):
            if name not in self._open:
                return _rejection(404, types.INVALID_REQUEST, "Session not found")
            return self._open[name].handle_request
        if len(self._open) >= MAX_SESSIONS:
            return _rejection(503, types.INTERNAL_ERROR, "Too many open sessions")
        name = secrets.token_hex(16)
        transport = self._open[name] = StreamableHTTPServerTransport(
            name, idle_timeout=IDLE_SECONDS
        )
        is_accepted = anyio.Event()
        await self._tasks.start(self._serve, name, is_accepted)

        async def open_session(scope: Any, receive: Any, send: Any) -> None:
            async def watch(event: Any) -> None:
                if event.get("status") == 200:
                    is_accepted.set()
                await send(event)

            try:
                await transport.handle_request(scope, receive, watch)
            finally:
                if not is_accepted.is_set() and transport.idle_scope:
                    transport.idle_scope.cancel()

        return open_session

    async def _serve(self, name: str, is_accepted: anyio.Event, task_status: TaskStatus) -> None:
        transport = self._open[name]
        try:
            async with transport.connect() as client:
                task_status.started()
                with transport.idle_scope or anyio.CancelScope():
                    await is_accepted.wait()  # A request that is no handshake starts no server.
                    async with self._connect() as server:
                        await Relay(self._tools, client, server).run()
        except* Exception as group:
            logger.warning("a session has ended: %s", first_error(group))
        finally:
            del self._open[name]
            with anyio.CancelScope(shield=True):
                await transport.terminate()


class _StatelessRequests:
    """Serves the protocol's versions that have no sessions, over one connection to the server.

    Clients choose their ids and progress tokens freely, so each request is given new ones.
    """

    def __init__(self, tools: ProxiedTools, connect: Connect, tasks: TaskGroup) -> None:
        self._tools, self._connect, self._tasks = tools, connect, tasks
        self._to_relay: MemoryObjectSendStream[SessionMessage] | None = None
        self._responses: dict[Any, MemoryObjectSendStream[Json]] = {}

    async def respond(self, request: Request) -> Any:
        """Return the ASGI application that answers a request."""
        if request.method != "POST":
            return Response(status_code=405, headers={"Allow": "POST"})
        try:
            message = to_json(to_message(await request.json()))
        except (ValueError, TypeError, RecursionError):
            return _rejection(400, types.PARSE_ERROR, "The body is not one JSON-RPC message")
        if "id" not in message or "method" not in message:
            return Response(status_code=202)  # Here a request is cancelled by closing its response.
        route = inbound.classify_inbound_request(message, headers=request.headers)
        if isinstance(route, inbound.InboundLadderRejection):
            return _rejection(400, route.code, route.message, message["id"], data=route.data)
        return EventSourceResponse(self._events(message))

    async def _events(self, request: Json) -> AsyncIterator[dict[str, str]]:
        if self._to_relay is None:
            self._to_relay, requests = anyio.create_memory_object_stream[SessionMessage](math.inf)
            self._tasks.start_soon(self._serve, requests)
        to_relay, own_id = self._to_relay, secrets.token_hex(8)
        token = meta_of(request).get("progressToken")
        if token is not None:
            meta_of(request)["progressToken"] = own_id
        self._responses[own_id], messages = anyio.create_memory_object_stream[Json](math.inf)
        to_relay.send_nowait(to_message(request | {"id": own_id}))
        is_answered = False
        try:
            while not is_answered:
                message = await messages.receive()
                content = message.get("params") or message.get("result") or {}
                if content.get("progressToken") == own_id and "method" in message:
                    content["progressToken"] = token
                if SUBSCRIPTION_ID_META_KEY in content.get("_meta", {}):
                    content["_meta"][SUBSCRIPTION_ID_META_KEY] = request["id"]
                if is_answered := "method" not in message:
                    message |= {"jsonrpc": "2.0", "id": request["id"]}
                yield {"event": "message", "data": json.dumps(message)}
        finally:
            messages.close()
            self._responses.pop(own_id).close()
            if not is_answered and to_relay is self._to_relay:
                cancel = {"method": "notifications/cancelled", "params": {"requestId": own_id}}
                to_relay.send_nowait(to_message(cancel))

    async def send(self, item: SessionMessage) -> None:
        """Take a message from the relay, as the write stream of a client would."""
        message = to_json(item)
        related = getattr(item.metadata, "related_request_id", None)
        if response := self._responses.get(related if "method" in message else message["id"]):
            response.send_nowait(message)

    async def _serve(self, requests: Any) -> None:
        try:
            async with requests, self._connect() as server:
                await Relay(self._tools, (requests, self), server, is_shared=True).run()
        except* Exception as group:
            logger.warning("the connection to the server has ended: %s", first_error(group))
        finally:
            self._to_relay = None
            for own_id, response in self._responses.items():
                text = "The MCP server has closed the connection."
                response.send_nowait(error_reply(own_id, types.CONNECTION_CLOSED, text))


async def serve_http(tools: ProxiedTools, connect: Connect, endpoint: Endpoint) -> None:
    """Serve until a signal comes."""
    async with anyio.create_task_group() as tasks:
        sessions = _Sessions(tools, connect, tasks)
        stateless = _StatelessRequests(tools, connect, tasks)

        async def application(scope: Any, receive: Any, send: Any) -> None:
            request = Request(scope, receive)
            version = request.headers.get(inbound.MCP_PROTOCOL_VERSION_HEADER)
            has_session = version is None or version in HANDSHAKE_PROTOCOL_VERSIONS
            response = await (sessions if has_session else stateless).respond(request)
            await response(scope, receive, send)

        with until_signalled():
            await endpoint.serve(application)
        tasks.cancel_scope.cancel()
