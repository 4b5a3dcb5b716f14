"""The table of commands."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Annotated

import typer

from revgate_cli import (
    bfcl,
    browsing,
    demonstrating,
    doctor,
    evaluating,
    harbor,
    hook,
    mcp,
    operating,
    reporting,
    serving,
    shell,
    stores,
    training,
    uq,
)
from revgate_cli.failures import INTERRUPTED, UsageError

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
app.command(context_settings=shell.UNPARSED, add_help_option=False)(shell.run)
app.command()(shell.undo)
app.command()(shell.restore)
app.command()(shell.diff)
app.command()(stores.prune)
app.command()(doctor.doctor)
app.add_typer(hook.app, name="hook")
app.add_typer(mcp.app, name="mcp")
app.add_typer(harbor.app, name="harbor")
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
def _command() -> Callable[..., int | None]:
    return typer.main.get_command(app)


def dispatch(arguments: list[str]) -> int:
    """Run a command and return its exit status."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # For a user's own agents and envs.
    try:
        status = _command()(arguments, prog_name="revgate", standalone_mode=False)
    except typer.Abort:
        status = INTERRUPTED
    except typer.TyperException as error:
        raise UsageError(getattr(error, "format_message", error.__str__)()) from None
    if status == INTERRUPTED:
        raise KeyboardInterrupt
    return int(status or 0)
