"""The entry point. A hook runs before each of an agent's commands, so it skips loading the rest."""

import gc
import os
import sys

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
        case arguments:
            sys.exit(run(arguments))


def _run_hook(host: str, timeout: int) -> None:
    # A hook is short and starts no user's program, so it does without collecting garbage,
    # NumPy's threads, and pydantic's search of all installed packages for plugins.
    os.environ.update(OPENBLAS_NUM_THREADS="1", PYDANTIC_DISABLE_PLUGINS="1")
    gc.disable()
    status = answer_host(HOSTS[host], timeout)
    gc.freeze()
    sys.exit(status)


def __getattr__(name: str) -> object:
    """Give ``app``, the Typer application, when it is first asked for."""
    if name != "app":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from revgate_cli.commands import app

    return app
