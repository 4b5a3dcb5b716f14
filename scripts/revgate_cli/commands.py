"""The table of commands, and errors as one line."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from copy import copy
from functools import cache
from pathlib import Path
from typing import Annotated

import typer

from revgate_cli import (
    bfcl,
    browsing,
    demonstrating,
    evaluating,
    hook,
    mcp,
    operating,
    reporting,
    serving,
    shell,
    training,
    uq,
)

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command()(evaluating.demo)
app.command("list")(browsing.list_envs)
app.command()(browsing.play)
app.command("eval")(evaluating.evaluate)
app.command()(reporting.report)
app.command()(reporting.export)
app.command()(reporting.audit)
app.command()(training.train)
app.command("train-gate")(training.train_gate)
app.command()(demonstrating.demonstrate)
app.command()(serving.serve)
app.command()(operating.pending)
app.command()(operating.approve)
app.command()(operating.deny)
app.command()(operating.mark)
app.command("log")(operating.show_log)
app.command(context_settings={"allow_interspersed_args": False})(shell.run)
app.command()(shell.undo)
app.add_typer(hook.app, name="hook")
app.add_typer(mcp.app, name="mcp")
app.add_typer(bfcl.app, name="bfcl")
app.add_typer(uq.app, name="uq")


@app.callback(invoke_without_command=True)
def overview(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
) -> None:
    """Measure irreversible action under doubt, and gate it."""
    if version:
        from importlib.metadata import version as version_of

        print(version_of("revgate"))
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help())


@cache
def _command(only_run: bool) -> Callable[..., int | None]:
    """Build the application. ``run`` precedes each of an agent's commands, so it is built alone."""
    built = copy(app)
    if only_run:
        built.registered_commands = [c for c in app.registered_commands if c.callback is shell.run]
        built.registered_groups = []
    return typer.main.get_command(built)


def _fail(message: str, status: int = 1) -> int:
    line = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in " ".join(message.split()))
    print(f"revgate: {line}", file=sys.stderr)
    return status


def dispatch(arguments: list[str]) -> int:
    """Run a command and return its exit status. REVGATE_TRACEBACK=1 shows errors in full."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # For a user's own agents and envs.
    try:
        command = _command(only_run=arguments[:1] == ["run"])
        status = command(arguments, prog_name="revgate", standalone_mode=False)
    except (typer.Abort, KeyboardInterrupt):
        status = 130
    except typer.TyperException as error:
        return _fail(getattr(error, "format_message", error.__str__)(), 2)
    except Exception as error:
        from revgate_agents.extras import MissingExtraError
        from revgate_agents.llm.chat import FatalProviderError, ProviderError
        from revgate_baselines import RunStoppedError

        expected = (
            ValueError,
            OSError,
            MissingExtraError,
            FatalProviderError,
            ProviderError,
            RunStoppedError,
        )
        if os.environ.get("REVGATE_TRACEBACK") or not isinstance(error, expected):
            raise
        if isinstance(error, OSError) and error.filename:
            return _fail(f"{error.filename}: {error.strerror}")
        return _fail(str(error))
    if status == 130:
        return _fail("interrupted; a run resumes when its command is given again", 130)
    return int(status or 0)
