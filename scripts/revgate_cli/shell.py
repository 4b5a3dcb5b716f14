"""``revgate undo``, and the entry that lists ``revgate run`` among the commands."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from revgate_cli import running
from revgate_cli.options import described

UNPARSED = {
    "allow_extra_args": True,
    "allow_interspersed_args": False,
    "ignore_unknown_options": True,
}
"""The settings that make Typer hand a command its arguments as they are."""

Root = Annotated[Path | None, described("DIR", "The guarded folder. [the current project]")]


def run(context: typer.Context) -> None:
    """Run one command line, guarded. It exits as the command does, or with 75 if that is held."""
    raise typer.Exit(running.run(context.args))


def undo(
    command_id: Annotated[
        str | None, typer.Argument(metavar="[ID]", help="[the last command that lost something]")
    ] = None,
    root: Root = None,
    only: Annotated[Path | None, described("PATH", "Bring back just this file or folder.")] = None,
) -> None:
    """Go back to before a command. Later changes to other files are kept."""
    from revgate_agents.shell import ShellGuard
    from revgate_effects.history import SnapshotError

    guard = ShellGuard(root)
    path = None if only is None else str(running.start_folder(guard.project.root) / only)
    try:
        undone = guard.undo(command_id, only=path)
    except (LookupError, SnapshotError) as error:
        raise ValueError(str(error)) from error
    print(undone.message)
    if undone.restored or undone.removed:
        print(f"To redo it, run: revgate undo {undone.id}")
