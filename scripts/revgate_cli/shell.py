"""``revgate undo``, ``restore`` and ``diff``, and the help entry for ``revgate run``."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from revgate_cli import running
from revgate_cli.options import described

if TYPE_CHECKING:
    from revgate_agents.shell import ShellGuard

UNPARSED = {
    "allow_extra_args": True,
    "allow_interspersed_args": False,
    "ignore_unknown_options": True,
}
"""The settings that make Typer hand a command its arguments as they are."""

Root = Annotated[Path | None, described("DIR", "The guarded folder. [the current project]")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Only say what it would do.")]


def run(context: typer.Context) -> None:
    """Run one command line, guarded. It exits as the command does, or with 75 if that is held."""
    raise typer.Exit(running.run(context.args))


def undo(
    command_id: Annotated[
        str | None, typer.Argument(metavar="[ID]", help="[the last command that lost something]")
    ] = None,
    root: Root = None,
    only: Annotated[Path | None, described("PATH", "Undo just this file or folder.")] = None,
    dry_run: DryRun = False,
) -> None:
    """Put back what a command changed. Later work is kept.

    If a file has changed again since, both versions are kept, one of them as NAME.before-ID or
    NAME.after-ID. An undo has an id too, so it can be undone. If it is interrupted, run it again.

    It cannot bring back anything outside the project, folders such as node_modules that snapshots
    leave out, or a file over max_file_mb that was rewritten in place.
    """
    with _guard(root, command_id) as guard:
        path = None if only is None else _from_here(guard, only)
        print(guard.undo(command_id, only=path, dry_run=dry_run).message)


def restore(
    path: Annotated[Path, typer.Argument(metavar="PATH", help="A file or folder.")],
    command_id: Annotated[
        str | None,
        typer.Option("--from", metavar="ID", help="As before this command. [the last that has it]"),
    ] = None,
    root: Root = None,
    dry_run: DryRun = False,
) -> None:
    """Bring back one file or folder from a snapshot, replacing what is there.

    By default it comes from the last snapshot that has another version of it. New files in a folder
    stay. A restore can be undone by its id.
    """
    with _guard(root) as guard:
        print(guard.restore(_from_here(guard, path), command_id, dry_run=dry_run).message)


def diff(
    command_id: Annotated[str, typer.Argument(metavar="ID", help="An id from revgate log.")],
    root: Root = None,
) -> None:
    """Show the paths and git refs that a command changed, with a diff of text files up to 1 MB."""
    with _guard(root, command_id) as guard:
        guard.history.catch_up()
        print(guard.history.diff(command_id))


@contextmanager
def _guard(root: Path | None, command_id: str | None = None) -> Iterator[ShellGuard]:
    """Yield the project's guard, or that of the worktree in which a command ran."""
    from revgate_agents.shell import ShellGuard
    from revgate_cli.stores import worktrees_of
    from revgate_effects.history import SnapshotError

    guard = ShellGuard(root)
    try:
        if command_id and not any(c.id.startswith(command_id) for c in guard.history.commands()):
            for store in worktrees_of(guard.project):
                if any(command.id.startswith(command_id) for command in store.index.commands):
                    guard = ShellGuard(store.index.root)
                    print(f"That command ran in {guard.project.root!r}.")
        yield guard
    except (LookupError, SnapshotError) as error:
        raise ValueError(str(error)) from error


def _from_here(guard: ShellGuard, path: Path) -> str:
    return str(running.start_folder(guard.project.root) / path)
