"""``revgate prune``, and finding the snapshot stores of other projects and worktrees."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

if TYPE_CHECKING:
    from revgate_effects.history.records import Index
    from revgate_effects.reach.project import Project


@dataclass
class ProjectStore:
    folder: Path
    """The history's folder. The project's log and approvals are two levels above it."""
    index: Index


def all_stores() -> Iterator[ProjectStore]:
    from revgate_effects.history.records import Index
    from revgate_effects.reach.project import state_folder

    for folder in sorted(Path(state_folder()).glob("projects/*/snapshots/*-history")):
        try:
            index = Index.read(folder)
            index.root = index.root or _first_root(folder)
            yield ProjectStore(folder, index)
        except (OSError, ValueError) as error:
            print(f"Skipped: {error}", file=sys.stderr)


def _first_root(folder: Path) -> str | None:
    """Find the project's root for a version 1 history, which does not store it."""
    from revgate_agents.guard.database import SQLiteStore
    from revgate_effects.snapshots.store import Store

    approvals = folder.parents[1] / "approvals.sqlite"
    start = Path(SQLiteStore(approvals).get("settings", "cwd", "/") if approvals.exists() else "/")
    places = (each for each in (start, *start.parents) if not folder.is_relative_to(each))
    return next(
        (str(p) for p in places if Store.place(p, folder.parent, "-history") == folder), None
    )


def worktrees_of(project: Project) -> list[ProjectStore]:
    """Return the stores of the other checkouts of a project's repository, even of removed ones."""
    from revgate_effects.snapshots.folder import outside_repository

    shared = outside_repository(project.root) or f"{project.root}/.git"
    return [
        store
        for store in all_stores()
        if store.index.root != project.root
        and shared in (f"{store.index.root}/.git", *store.index.repositories)
    ]


def prune(
    yes: Annotated[bool, Option("--yes", help="Delete the listed snapshots.")] = False,
    older_than: Annotated[
        float,
        Option(metavar="DAYS", min=0, max=100_000, help="Only snapshots older than this."),
    ] = 0,
    root: Annotated[
        Path | None, Option(metavar="DIR", help="The guarded folder. [the current project]")
    ] = None,
) -> None:
    """List the snapshots of this project and of deleted projects. With --yes, delete them."""
    from revgate_agents.guard.outcome import printable
    from revgate_cli.running import require_a_person
    from revgate_effects.history.retention import Retention
    from revgate_effects.loss.report import counted, in_units
    from revgate_effects.reach.project import Project
    from revgate_effects.snapshots.store import Store

    if yes:
        require_a_person()
    project, found = Project.find(root), False
    before = datetime.now(UTC) - timedelta(days=older_than)
    for store in all_stores():
        folder, index = store.folder, store.index
        is_gone = index.root is not None and not Path(index.root).exists()
        if not is_gone and not folder.is_relative_to(project.folder):
            continue
        old = [c for c in index.commands if c.time < before and (is_gone or c.after is not None)]
        is_whole = is_gone and len(old) == len(index.commands)
        if not old and not is_whole:
            continue
        found, size = True, _size(folder)
        name = f"{index.root or project.root}{' (deleted)' * is_gone}"
        print(printable(f"{name}: {counted(len(old), 'command')}, in a store of {in_units(size)}"))
        for command in old:
            for item in command.loss:
                print(f"  {command.id}  {command.time.astimezone():%Y-%m-%d}  Lost: {item.summary}")
        if yes and is_whole:
            with Store(folder).locked():
                shutil.rmtree(folder)
        elif yes:
            Retention(Store(folder), float("inf")).drop({command.id for command in old})
        if yes:
            print(f"  Dropped, which freed {in_units(max(0, size - _size(folder)))}.")
    if not found:
        print("There is nothing to drop.")
    elif not yes:
        print("Nothing was dropped. With --yes, the losses above can no longer be brought back.")


def _size(folder: Path) -> int:
    from revgate_effects.snapshots.objects import room_taken

    return sum(room_taken(os.lstat(path)) for path in folder.glob("*/*"))
