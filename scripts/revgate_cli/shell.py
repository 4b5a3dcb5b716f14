"""``revgate run`` and ``revgate undo``."""

from __future__ import annotations

import json
import shlex
import sys
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from revgate_cli.options import described

HELD = 75
"""The exit status of a held command. It is sysexits' EX_TEMPFAIL: try again later."""
_MOST_JSON_BYTES = 1_000_000

Root = Annotated[Path | None, described("DIR", "The guarded folder. [the current project]")]


def run(
    command: Annotated[
        list[str],
        typer.Argument(
            metavar="-- COMMAND", help="A quoted bash line, or a program and arguments."
        ),
    ],
    root: Root = None,
    confidence: Annotated[
        float | None, described("C", "From 0 to 1. It counts only where the owner has set a gate.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would happen.")] = False,
) -> None:
    """Run one command line, guarded. It exits as the command does, or with 75 if that is held."""
    from revgate_agents.shell import ShellGuard
    from revgate_agents.shell.running import run_attached, run_captured

    if confidence is not None and not 0 <= confidence <= 1:
        raise ValueError(f"--confidence must be from 0 to 1, not {confidence}")
    line = command[0] if len(command) == 1 else shlex.join(command)
    captured = partial(run_captured, timeout=None, most_bytes=_MOST_JSON_BYTES, stdin=None)
    guard = ShellGuard(root, runner=captured if as_json else run_attached)
    cwd = str(_start(guard.project.root))
    if dry_run:
        report = guard.before(guard.propose(line, cwd), confidence, dry_run=True)
    else:
        report = guard.run(line, confidence, cwd=cwd)
    if as_json:
        print(json.dumps(report.to_dict()))
    elif dry_run:
        print(f"{report.reach}: {report.message}")
    elif report.message:
        print(report.message, file=sys.stderr)
    raise typer.Exit(HELD if report.held else report.exit_code or 0)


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
    path = None if only is None else str(_start(guard.project.root) / only)
    try:
        undone = guard.undo(command_id, only=path)
    except (LookupError, SnapshotError) as error:
        raise ValueError(str(error)) from error
    print(undone.message)
    if undone.restored or undone.removed:
        print(f"To redo it, run: revgate undo {undone.id}")


def _start(root: str) -> Path:
    """Where a command starts: here if that is inside the root, and else in the root."""
    return Path.cwd() if Path.cwd().is_relative_to(root) else Path(root)
