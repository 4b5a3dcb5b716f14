"""The entry point. A hook runs before each of an agent's commands, so it skips loading the rest."""

import gc
import os
import sys
from collections.abc import Callable

from revgate_cli.hooks.answering import answer_host
from revgate_cli.hooks.hosts import DEFAULT_TIMEOUT, HOSTS


def run(arguments: list[str]) -> int:
    """Run a command and return its exit status. REVGATE_TRACEBACK=1 shows errors in full."""
    from revgate_cli.commands import dispatch

    return dispatch(arguments)


def main() -> None:
    match sys.argv[1:]:
        case ["hook", host] if host in HOSTS:
            _run_hook(host, DEFAULT_TIMEOUT)
        case ["hook", host, "--timeout", seconds] if host in HOSTS and seconds.isdecimal():
            _run_hook(host, int(seconds))
        case ["run", *_] as arguments:
            _exit_soon(lambda: run(arguments))
        case arguments:
            sys.exit(run(arguments))


def _run_hook(host: str, timeout: int) -> None:
    # A hook starts no user's program, so it can turn off pydantic's search for plugins.
    os.environ["PYDANTIC_DISABLE_PLUGINS"] = "1"
    _exit_soon(lambda: answer_host(HOSTS[host], timeout))


def _exit_soon(job: Callable[[], int]) -> None:
    """Do a short job without collecting garbage, and exit with its status."""
    gc.disable()
    status = job()
    gc.freeze()
    sys.exit(status)


def __getattr__(name: str) -> object:
    """Give ``app``, the Typer application, when it is first asked for."""
    if name != "app":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from revgate_cli.commands import app

    return app
