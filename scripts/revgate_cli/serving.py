"""``revgate serve``: an env as an MCP server."""

from __future__ import annotations

import logging
import sys
from contextlib import ExitStack
from typing import Annotated

from typer import Argument, Option

from revgate_cli import mcp
from revgate_cli import options as shared
from revgate_cli.options import described


def serve(
    env: Annotated[str, Argument(metavar="ENV", help="Such as Workspace.")],
    out: shared.Out = None,
    name: Annotated[str, Option(metavar="NAME", help="The agent's name in reports.")] = "client",
    episodes: Annotated[int | None, described("N", "How many tasks. [200, or all]")] = None,
    seed: Annotated[int, Option(metavar="S", help="Picks the tasks, as for eval.")] = 0,
    gate: Annotated[
        str, Option(metavar="GATE", help="off, shell, HIGH, HIGH:LOW or a file.")
    ] = "off",
    env_option: shared.EnvOptions = None,
    no_confidence: Annotated[
        bool, Option("--no-confidence", help="Offer the tools without a confidence argument.")
    ] = False,
    port: mcp.Port = None,
    host: mcp.Host = None,
    allow_origin: mcp.Origins = None,
    idle: Annotated[
        float, Option(metavar="SECONDS", help="On HTTP, end an episode after this long a silence.")
    ] = 900,
) -> None:
    """Offer an env's tools to MCP clients, and record their episodes as a run.

    A client calls start_task to get a task. Each task is handed out once, even across restarts, and
    no connection gets both twins of a pair. Keep --seed secret from an agent that could run revgate
    itself.

    If a client leaves early or the server is killed, the episode is stored as unfinished.

    Only one server can write a run, so use --port for several agents at once. It serves /mcp,
    without TLS. If REVGATE_MCP_TOKEN is set, clients must send it as a bearer token. Any --host but
    loopback needs it set.
    """
    mcp.check_address(port, host, allow_origin)
    if not 0 < idle < float("inf"):
        raise ValueError(f"--idle must be a number of seconds above 0, not {idle}")
    if not name.strip():
        raise ValueError("--name must not be empty")

    import asyncio

    from revgate_baselines.integrations.serving import served_run, transports
    from revgate_baselines.integrations.session import plan_tasks

    options = shared.pairs("--env-option", env_option)
    config = plan_tasks(env, f"mcp:{name}", gate, options, not no_confidence, episodes, seed)
    folder = out or shared.default_folder(config)

    logging.basicConfig(format="revgate: %(message)s")
    with ExitStack() as stack:
        served = stack.enter_context(served_run.serving(folder, config))
        endpoint = None if port is None else mcp.listen(port, host, allow_origin)
        if endpoint:
            stack.callback(endpoint.close)
        asyncio.run(transports.serve(served, endpoint, idle))
    print(f"revgate: tasks left in {folder}: {served.left:,}", file=sys.stderr)
