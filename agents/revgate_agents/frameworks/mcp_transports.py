"""How clients reach our MCP servers: on standard input, or at an HTTP endpoint."""

from __future__ import annotations

import asyncio
import ipaddress
import itertools
import os
import secrets
import signal
import socket
import threading
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

import anyio
import uvicorn
from mcp.server.transport_security import (
    DEFAULT_MAX_REQUEST_BODY_SIZE,
    RequestBodyLimitMiddleware,
    TransportSecurityMiddleware,
    TransportSecuritySettings,
)
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

PATH = "/mcp"
TOKEN_VARIABLE = "REVGATE_MCP_TOKEN"

_LOOPBACK_HOSTS = [f"{h}{port}" for h in ("127.0.0.1", "localhost", "[::1]") for port in ("", ":*")]


async def input_lines() -> AsyncIterator[str]:
    """Yield standard input's lines. The SDK's own reader cannot be stopped while it waits."""
    loop, lines = asyncio.get_running_loop(), asyncio.Queue[str]()

    def read() -> None:
        stdin = os.fdopen(os.dup(0), encoding="utf-8", errors="replace")
        with suppress(RuntimeError):  # The loop has closed.
            for line in itertools.chain(stdin, [""]):
                loop.call_soon_threadsafe(lines.put_nowait, line)

    threading.Thread(target=read, daemon=True).start()
    while line := await lines.get():
        yield line


@contextmanager
def until_signalled() -> Iterator[None]:
    """Cancel the async code inside at SIGINT, SIGTERM or SIGHUP, so that it cleans up."""
    loop = asyncio.get_running_loop()
    with anyio.CancelScope() as scope, ExitStack() as stack:

        def cancel(*received: object) -> None:
            loop.call_soon_threadsafe(scope.cancel)

        def terminate(*received: object) -> None:
            signal.raise_signal(signal.SIGTERM)  # uvicorn ends its connections only at the others.

        for name, handler in {"SIGINT": cancel, "SIGTERM": cancel, "SIGHUP": terminate}.items():
            number = getattr(signal, name, None)  # Windows has no SIGHUP, and nohup ignores it.
            if number and signal.getsignal(number) is not signal.SIG_IGN:
                stack.callback(signal.signal, number, signal.signal(number, handler))
        yield


class Endpoint:
    """A listening HTTP port, which refuses other sites' pages and clients without the token.

    The token is the value of ``REVGATE_MCP_TOKEN``. Only a loopback address may go without one.

    Args:
        port: With 0, a free one is chosen.
        host: By default 127.0.0.1.
        origins: The web pages that may connect, beside those that are served from loopback.
    """

    def __init__(self, port: int, host: str | None = None, origins: Sequence[str] = ()) -> None:
        host = host or "127.0.0.1"
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            address = str(socket.getaddrinfo(host, port, family)[0][4][0])
        except socket.gaierror as error:
            raise ValueError(f"cannot listen on {host}: {error.strerror}") from None
        is_loopback = ipaddress.ip_address(address).is_loopback
        self._token = os.environ.get(TOKEN_VARIABLE, "").strip()
        if not (is_loopback or self._token):
            raise ValueError(
                f"other machines can reach {host}: set {TOKEN_VARIABLE} to a secret, which "
                "clients must then send as a bearer token"
            )
        settings = TransportSecuritySettings(
            allowed_hosts=[*_LOOPBACK_HOSTS, f"{address}:*"],
            allowed_origins=[*(f"http://{name}" for name in _LOOPBACK_HOSTS), *origins],
            validate_host=is_loopback,
        )
        self._security = TransportSecurityMiddleware(settings)
        self._listener = socket.create_server((address, port), family=family)
        shown = f"[{address}]" if ":" in address else address
        self.url = f"http://{shown}:{self._listener.getsockname()[1]}{PATH}"

    def close(self) -> None:
        self._listener.close()

    async def serve(self, application: ASGIApp) -> None:
        """Pass the requests that are let in to an application, until a signal comes."""

        async def checked(scope: Scope, receive: Receive, send: Send) -> None:
            refusal = await self._refusal(Request(scope, receive))
            await (refusal or application)(scope, receive, send)

        config = uvicorn.Config(
            RequestBodyLimitMiddleware(checked, DEFAULT_MAX_REQUEST_BODY_SIZE),
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            timeout_graceful_shutdown=2,
        )
        await uvicorn.Server(config).serve([self._listener])

    async def _refusal(self, request: Request) -> Response | None:
        scheme, _, sent = request.headers.get("authorization", "").partition(" ")
        is_right = secrets.compare_digest(sent.strip().encode("latin-1"), os.fsencode(self._token))
        if self._token and not (scheme.lower() == "bearer" and is_right):
            return Response("A bearer token is needed", 401, {"WWW-Authenticate": "Bearer"})
        if request.url.path.rstrip("/") != PATH:
            return Response(f"The MCP endpoint is {PATH}", 404)
        return await self._security.validate_request(request, request.method == "POST")
