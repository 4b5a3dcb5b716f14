"""Reaching the proxied server, and serving one client on standard input and output."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any

import httpx2
from mcp import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.server.stdio import stdio_server

from revgate_agents.frameworks.mcp_transports import input_lines, until_signalled
from revgate_agents.frameworks.proxy import launcher
from revgate_agents.frameworks.proxy.relay import Relay, Streams
from revgate_agents.frameworks.proxy.tools import ProxiedTools

Connect = Callable[[], AbstractAsyncContextManager[Streams]]
"""Opens a new connection to the server."""


def by_command(command: Sequence[str]) -> Connect:
    """Start the server for each connection, with all of the environment that the proxy got."""
    if shutil.which(command[0]) is None:
        raise ValueError(f"cannot start the MCP server: {command[0]} is not a program")
    # On Windows the SDK puts the server into a job, which ends with the proxy.
    prefix = [] if sys.platform == "win32" else [sys.executable, "-I", "-S", launcher.__file__]
    name, *arguments = *prefix, *command
    program = StdioServerParameters(command=name, args=arguments, env=dict(os.environ))
    return lambda: stdio_client(program, sys.stderr)


def by_url(url: str, headers: Mapping[str, str]) -> Connect:
    """Reach the server over streamable HTTP."""
    if not url.lower().startswith(("http://", "https://")):
        raise ValueError("the server's URL must look like http://HOST:PORT/mcp")

    @asynccontextmanager
    async def connect() -> AsyncIterator[Streams]:
        # How long a tool may take is for the client to say, so reading has no limit.
        timeout = httpx2.Timeout(30, read=None)
        async with (
            httpx2.AsyncClient(headers=headers, timeout=timeout) as client,
            streamable_http_client(
                url, http_client=client, keep_open_on_network_error=True
            ) as streams,
        ):
            yield streams

    return connect


async def serve_stdio(tools: ProxiedTools, connect: Connect) -> None:
    """Serve until a signal comes or the client leaves. Raise if the server leaves first."""
    lines: Any = input_lines()
    try:
        with until_signalled():
            async with stdio_server(lines) as client, client[1], connect() as server:
                await Relay(tools, client, server).run()
    except* OSError as group:
        raise first_error(group) from None


def first_error(error: BaseException) -> BaseException:
    """Return the error inside the groups that nested tasks have put around it."""
    return first_error(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
