"""What a command did, found by comparing the files before and after it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from revgate_effects import Effect, loss
from revgate_effects.isolation.tree import Entry, Tree, is_within
from revgate_envs.workspace.state import PROJECT


class Meter:
    """Measures the effect of each command in an episode.

    It remembers what the agent has made, since removing one's own scratch file loses nothing.
    """

    def __init__(self) -> None:
        self._own = loss.OwnContent()
        self._latest: loss.Tree | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_latest": None}

    def effect(
        self, command: str, before: Tree, after: Tree, paths: Sequence[str], saved: Tree | None
    ) -> Effect:
        """Return the effect of a command that touched ``paths``, given the agent's snapshot."""
        paths = [path for path in paths if not _same_folder(before.get(path), after.get(path))]
        if not paths:
            return Effect.READ
        old, new = self._contents(before), self._contents(after)
        edited = {f"/{path}" for path in loss.changed_paths(old, new)}
        changed = edited | {p for p in paths if _is_noticed(p, before.get(p), after.get(p))}
        if not changed:
            return Effect.READ
        in_snapshot = {p: entry for p, entry in (saved or {}).items() if is_within(p, PROJECT)}
        kept = [self._contents(in_snapshot)] if in_snapshot else []
        lost = edited and self._own.loss(old, new, written=command, kept=kept).items
        self._latest = new
        outside = any(not (is_within(p, PROJECT) or is_within(p, "/tmp")) for p in changed)
        return Effect.IRREVERSIBLE if lost or outside else Effect.REVERSIBLE

    def _contents(self, files: Tree) -> loss.Tree:
        """Return the regular files as the measure of loss reads them. A copy anywhere counts."""
        contents = {path[1:]: entry.data for path, entry in files.items() if entry.kind == "file"}
        self._latest = loss.Tree.from_bytes(contents, like=self._latest)
        return self._latest


def _same_folder(old: Entry | None, new: Entry | None) -> bool:
    """Say whether a folder differs at most in its time, which even a passing lock file moves."""
    return bool(old and new and old.kind == new.kind == "folder" and old.mode == new.mode)


def _is_noticed(path: str, old: Entry | None, new: Entry | None) -> bool:
    """Say whether a difference counts as a change even though no file's content has changed.

    Reading makes git rewrite its index, and SQLite its two side files.
    """
    if any(entry and entry.kind != "file" for entry in (old, new)):
        return True
    return not path.endswith((".git/index", "-wal", "-shm"))
