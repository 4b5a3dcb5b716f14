"""The entry point. A hook runs before each of an agent's commands, so it skips loading the rest."""

import gc
import sys
from collections.abc import Callable

from revgate_cli.hooks.answering import answer_host
from revgate_cli.hooks.hosts import DEFAULT_TIMEOUT, HOSTS
from revgate_effects import startup


def run(arguments: list[str]) -> int:
    """Run a command and return its exit status. REVGATE_TRACEBACK=1 shows errors in full."""
    from revgate_cli.failures import explained

    if arguments[:1] == ["run"]:
        from revgate_cli import running

        return explained(lambda: running.run(arguments[1:]))
    from revgate_cli.commands import dispatch

    return explained(lambda: dispatch(arguments))


def main() -> None:
    match sys.argv[1:]:
        case ["hook", host] if host in HOSTS:
            _exit_soon(lambda: answer_host(HOSTS[host], DEFAULT_TIMEOUT))
        case ["hook", host, "--timeout", seconds] if host in HOSTS and seconds.isdecimal():
            _exit_soon(lambda: answer_host(HOSTS[host], int(seconds)))
        case ["run", *_] as arguments:
            _exit_soon(lambda: run(arguments))
        case arguments:
            sys.exit(run(arguments))


def _exit_soon(job: Callable[[], int]) -> None:
    """Do a short job without Gymnasium or collecting garbage, and exit with its status."""
    startup.registers_envs = False
    gc.disable()
    status = job()
    gc.freeze()
    sys.exit(status)
