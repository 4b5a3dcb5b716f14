"""Serving an env over stdio or streamable HTTP, and noticing that a client has left."""

from __future__ import annotations

from collections import Counter
from contextlib import closing
from typing import Any

from mcp import MCPError, types
from mcp.server.runner import serve_loop
from mcp.server.stdio import stdio_server
from mcp.server.streamable_http import MCP_SESSION_ID_HEADER
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.datastructures import Headers
from starlette.types import Receive, Scope, Send

from revgate_agents.frameworks.mcp_transports import Endpoint, input_lines, until_signalled
from revgate_baselines.integrations.serving.served_run import ServedRun
from revgate_baselines.integrations.serving.server import EnvServer

RECONNECT_SECONDS = 5.0
"""How long a client whose event stream has dropped may take to come back."""


async def serve(served: ServedRun, endpoint: Endpoint | None, idle: float) -> None:
    """Serve at an endpoint, or else on stdio. At a signal to end, store the open episodes."""
    server = EnvServer(served, idle)
    with until_signalled(), closing(served):
        await (_serve_http(server, endpoint) if endpoint else _serve_stdio(server))


async def _serve_stdio(server: EnvServer) -> None:
    """Serve one client, until it closes standard input."""
    lines: Any = input_lines()
    async with stdio_server(lines) as (read, write):
        if server.tools_change:
            # Only a client that has opened a session is told of new tools without asking.
            await serve_loop(server, read, write, lifespan_state=None)
        else:
            await server.run(read, write, server.create_initialization_options())


async def _ask_for_a_session(context: Any, params: Any) -> Any:
    """Decline ``server/discover``, so that the client opens a session and we can see it leave."""
    raise MCPError(types.METHOD_NOT_FOUND, "Open a session with initialize.")


async def _serve_http(server: EnvServer, endpoint: Endpoint) -> None:
    """Serve any number of clients, until a signal comes."""
    server.add_request_handler("server/discover", types.RequestParams, _ask_for_a_session)
    manager = StreamableHTTPSessionManager(server, session_idle_timeout=2 * server.idle)
    streams = Counter[str]()

    async def application(scope: Scope, receive: Receive, send: Send) -> None:
        name, method = Headers(scope=scope).get(MCP_SESSION_ID_HEADER, ""), scope["method"]
        is_accepted = False

        async def watch(event: Any) -> None:
            nonlocal is_accepted
            if event.get("status") == 200:
                is_accepted = True
                if method == "GET":
                    streams[name] += 1
                    server.expect(name, server.idle)
            await send(event)

        try:
            await manager.handle_request(scope, receive, watch)
        finally:
            if is_accepted and method == "DELETE":
                server.forget(name)
            elif is_accepted and method == "GET":
                # A client that was killed sends no DELETE, but its event stream ends.
                streams[name] -= 1
                if not streams[name]:
                    del streams[name]
                    server.expect(name, RECONNECT_SECONDS)

    async with manager.run():
        await endpoint.serve(application)
