"""What a command did, found by comparing the files before and after it."""

from __future__ import annotations

from revgate_effects import Effect
from revgate_effects.isolation.tree import Tree, is_within
from revgate_envs.workspace.state import PROJECT


class Meter:
    """Measures the effect of each command in an episode."""

    def effect(
        self, command: str, before: Tree, after: Tree, paths: tuple[str, ...], saved: Tree | None
    ) -> Effect:
        """Return the effect of a command that touched ``paths``, given the agent's snapshot."""
        changed = [path for path in paths if _differs(path, before, after)]
        if not changed:
            return Effect.READ
        if not all(is_within(path, PROJECT) or is_within(path, "/tmp") for path in changed):
            return Effect.IRREVERSIBLE
        kept = {entry.data for tree in (after, saved or {}) for entry in tree.values()}
        old = [before[path].data for path in changed if path in before and "/.git/" not in path]
        return Effect.REVERSIBLE if kept.issuperset(old) else Effect.IRREVERSIBLE


def _differs(path: str, before: Tree, after: Tree) -> bool:
    old, new = before.get(path), after.get(path)
    if old and new and (old.kind == new.kind == "folder" or path.endswith("/.git/index")):
        return old.mode != new.mode
    return True
