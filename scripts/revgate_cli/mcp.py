"""``revgate mcp proxy``."""

from __future__ import annotations

import logging
import sys
from collections import defaultdict
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from revgate_cli.options import described

if TYPE_CHECKING:
    from revgate_agents.frameworks.mcp_transports import Endpoint
    from revgate_agents.guard.guard import Guard

app = typer.Typer(rich_markup_mode=None, help="Guard the tools of an MCP server.")

Names = list[str] | None
Port = Annotated[
    int | None, described("PORT", "Serve HTTP in place of stdio. 0 picks a free port.")
]
Host = Annotated[str | None, described("HOST", "Where to listen. [127.0.0.1]")]
Origins = Annotated[Names, described("ORIGIN", "A web page that may connect.")]


@app.command(context_settings={"allow_interspersed_args": False})
def proxy(
    command: Annotated[
        Names, Argument(metavar="-- COMMAND...", help="Starts the server.", show_default=False)
    ] = None,
    url: Annotated[str | None, described("URL", "A server on HTTP, in place of a command.")] = None,
    header: Annotated[Names, described("NAME:VALUE", "Sent to the server at --url.")] = None,
    gate: Annotated[
        str | None,
        described("GATE", "Run calls by the model's confidence: HIGH, HIGH:LOW, a file, or off."),
    ] = None,
    trust_hints: Annotated[
        bool | None,
        Option(
            "--trust-hints/--no-trust-hints",
            help="Believe the server that a tool only reads. [yes, unless there is a --gate]",
            show_default=False,
        ),
    ] = None,
    read: Annotated[Names, described("TOOL", "A tool that changes nothing.")] = None,
    reversible: Annotated[Names, described("TOOL", "A tool whose work can be undone.")] = None,
    allow: Annotated[Names, described("TOOL", "A tool that runs without approval.")] = None,
    hold: Annotated[Names, described("TOOL", "A tool that always needs approval.")] = None,
    target: Annotated[Names, described("TOOL=ARGUMENT", "What the tool acts on.")] = None,
    redact: Annotated[Names, described("ARGUMENT", "Hide it in the log and in pending.")] = None,
    root: Annotated[Path | None, described("DIR", "The project. [the one that you are in]")] = None,
    approvals: Annotated[Path | None, described("FILE", "For held calls. [the project's]")] = None,
    log: Annotated[Path | None, described("FILE", "The audit log. [the project's]")] = None,
    port: Port = None,
    host: Host = None,
    allow_origin: Origins = None,
) -> None:
    """Serve another MCP server, with its tool calls behind a guard.

    Reads run. Without --gate, every other call waits for `revgate approve`. Run that in the
    project, or give it the same --root or --approvals.

    With --gate, each tool that the gate judges gets an optional argument `confidence`, which the
    server never sees. It is `revgate_confidence` if the tool has one of that name. A held call is
    judged at its lowest confidence until the model reads something new, or with --target until it
    reads that target. With --gate off, every call runs and is only logged.

    The server ends with the proxy, even if that is killed: its input closes, and then it gets
    SIGTERM and SIGKILL, each after two seconds. At SIGINT, SIGTERM or SIGHUP the proxy first logs
    the calls in flight as failed. It does no OAuth with a server at --url.

    With --port it serves /mcp. If REVGATE_MCP_TOKEN is set, clients must send it as a bearer token,
    and any --host but loopback needs it. Each session gets its own server, up to 64, and ends after
    30 idle minutes. Stateless clients share one server. A request may have up to 4 MiB.
    """
    if bool(command) == bool(url):
        raise ValueError("give the server's command after --, or else its --url")
    if header and not url:
        raise ValueError("--header is for a server at --url")
    check_address(port, host, allow_origin)
    declare = _declarations(read or [], reversible or [], allow or [], hold or [], target or [])
    headers = dict(_split("--header", "NAME:VALUE", ":", item) for item in header or ())

    from revgate_agents.frameworks.proxy import connections
    from revgate_agents.frameworks.proxy.tools import ProxiedTools

    connect = connections.by_url(url, headers) if url else connections.by_command(command or [])
    server = repr([url, headers] if url else [command, str(Path.cwd())])
    tools = ProxiedTools(
        _guard(gate, root, approvals, log),
        server,
        trust_hints=gate is None if trust_hints is None else trust_hints,
        by_confidence=gate is not None,
        declare=declare,
        redact=tuple(redact or ()),
    )
    logging.basicConfig(format="revgate: %(message)s")

    import anyio

    if port is None:
        anyio.run(connections.serve_stdio, tools, connect)
        return
    from revgate_agents.frameworks.proxy import http

    with closing(listen(port, host, allow_origin)) as endpoint:
        anyio.run(http.serve_http, tools, connect, endpoint)


def check_address(port: int | None, host: str | None, origins: Names) -> None:
    if port is None and (host or origins):
        raise ValueError("--host and --allow-origin need --port")
    if not 0 <= (port or 0) <= 65535:
        raise ValueError(f"--port must be from 0 to 65535, not {port}")


def listen(port: int, host: str | None, origins: Names) -> Endpoint:
    """Open a port, and tell the operator its address."""
    from revgate_agents.frameworks.mcp_transports import Endpoint

    endpoint = Endpoint(port, host, origins or ())
    print(f"revgate: serving {endpoint.url}", file=sys.stderr, flush=True)
    return endpoint


def _split(flag: str, form: str, separator: str, item: str) -> tuple[str, str]:
    name, _, value = (part.strip() for part in item.partition(separator))
    if not name or not value:
        raise ValueError(f"{flag} takes {form}")  # A header's text may be a secret.
    return name, value


def _declarations(
    read: list[str], reversible: list[str], allow: list[str], hold: list[str], targets: list[str]
) -> dict[str, dict[str, Any]]:
    """Return the keywords for ``guard.tool`` that the options give to each tool."""
    declare: dict[str, dict[str, Any]] = defaultdict(dict)
    options: list[tuple[list[str], dict[str, Any]]] = [
        (read, {"effect": "read"}),
        (reversible, {"effect": "reversible"}),
        (allow, {"effect": "irreversible", "allow": True}),
        (hold, {"effect": "irreversible", "allow": False}),
    ]
    for names, keywords in options:
        for name in set(names):
            if name in declare:
                flags = "--read, --reversible, --allow and --hold"
                raise ValueError(f"{name} can have only one of {flags}")
            declare[name] |= keywords
    for item in targets:
        name, argument = _split("--target", "TOOL=ARGUMENT", "=", item)
        declare[name]["target"] = argument
    return dict(declare)


def _guard(
    choice: str | None, root: Path | None, approvals: Path | None, log: Path | None
) -> Guard:
    from revgate_agents.guard.guard import Guard

    if approvals is None or log is None:
        from revgate_effects.reach.project import Project

        project = Project.find(root)
        project.create()
        approvals, log = approvals or Path(project.approvals), log or Path(project.log)
    gate = None
    if choice is not None:
        from revgate_baselines.runs.plan.arms import parse_gate

        name, gate = parse_gate(choice)
        if gate is None and name != "off":
            raise ValueError(
                f"--gate {name} is not for the proxy: leave it out to hold each change"
            )
    return Guard(gate, approvals=approvals, log=log, shadow=choice is not None and gate is None)
