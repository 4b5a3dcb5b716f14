"""Tracks the files that guarded commands made, since losing those is often not worth reporting."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

from revgate_effects.loss import report, text
from revgate_effects.loss.compare import Loss
from revgate_effects.loss.tree import Tree
from revgate_effects.snapshots.databases.copying import MAGIC

REMEMBERED_SECONDS = 12 * 3600
"""How long an agent may remove a file that it made, by name, without a report."""
_MOST_FILES = 50_000
_COMPILED = re.compile(r"\.(o|lo|class|py[co]|rlib|rmeta|gcda|gcno)$")


class Origin(NamedTuple):
    """A file that guarded commands made, and that nothing else has changed."""

    digest: str
    is_written: bool
    """True if the agent spelled out its content, and False if a program made it."""
    time: float


def words_of(command: str) -> set[str]:
    """Return every word of a command that may be a path."""
    return {posixpath.normpath(word) for word in re.findall(r"[^\s'\"`;|&<>()=,]+", command)}


class Change:
    """What one command did to a tree.

    Args:
        origins: The files that guarded commands made, by path. `learn` updates it.
        written: The command, and any other text that the agent wrote for it.
    """

    def __init__(
        self,
        origins: dict[str, Origin],
        before: Tree,
        after: Tree,
        changed: Iterable[str],
        written: str,
        time: float,
    ) -> None:
        self._origins, self._before, self._after = origins, before, after
        self._changed, self._written, self._time = list(changed), written, time
        self._filters: dict[str, Any] = {}
        self._ignored: dict[str, bool] = {}

    def disposable(self) -> set[str]:
        """Return the changed files whose loss is not reported."""
        return {p for p in self._changed if p in self._before.files and self._is_disposable(p)}

    def _is_disposable(self, path: str) -> bool:
        if (origin := self._origin(path)) is None:
            return bool(_COMPILED.search(path)) and self._is_ignored(path)
        if self._is_named(path) and self._time - origin.time < REMEMBERED_SECONDS:
            return True
        return not origin.is_written and self._is_ignored(path)

    def learn(self, loss: Loss) -> None:
        """Note the files that the command made, unless they are last copies of older content."""
        before, after, origins = self._before.files, self._after.files, self._origins
        known = {path: self._origin(path) for path in self._changed if path in before}
        by_digest = {before[path].digest: origin for path, origin in known.items()}
        last_copies = loss.keepers.union(
            before[path].digest
            for path, origin in known.items()
            if not origin and (path not in after or 2 * after[path].size < before[path].size)
        )
        for path in self._changed:
            origins.pop(path, None)
            if path not in after or path.startswith(self._after.git_folders):
                continue
            digest, old = after[path].digest, known.get(path)
            if digest in by_digest:  # It was moved.
                if moved := by_digest[digest]:
                    origins[path] = moved
            elif path not in before or old or self._is_built_anew(path, loss):
                is_written = bool(old and old.is_written) or self._is_written(path)
                origins[path] = Origin(digest, is_written, self._time)
        stale = [path for path, origin in origins.items() if origin.digest in last_copies]
        if stale:  # It is not the last copy if a file whose loss would be reported has it too.
            told = {file.digest for path, file in after.items() if path not in origins}
            stale = [path for path in stale if origins[path].digest not in told]
        for path in {*stale, *islice(origins, max(0, len(origins) - _MOST_FILES))}:
            del origins[path]

    def _origin(self, path: str) -> Origin | None:
        origin = self._origins.get(path)
        return origin if origin and origin.digest == self._before.files[path].digest else None

    def _is_built_anew(self, path: str, loss: Loss) -> bool:
        """Say whether a program rebuilt output that is older than the guard.

        That loss is reported once, and from then on the file counts as build output.
        """
        if path not in loss.paths or not self._is_ignored(path):
            return False
        with self._after.open(path) as file:
            start = file.read(4096)
        is_binary = text.decode(start) is None
        return not start.startswith(MAGIC) and (is_binary or report.is_in_build_folder(path))

    @cached_property
    def _words(self) -> set[str]:
        return {posixpath.basename(word) for word in words_of(self._written)}

    def _is_named(self, path: str) -> bool:
        name = posixpath.basename(path)
        return name in self._words or (" " in name and name in self._written)

    def _is_written(self, path: str) -> bool:
        if not self._is_named(path):
            return False
        with self._after.open(path) as file:
            lines = text.lines_of(file.read(4096))[:5]
        # A variable may have been expanded in it, so the start of any line will do.
        return any(line.partition("=")[0][:12] in self._written for line in lines)

    def _is_ignored(self, path: str) -> bool:
        """Say whether git ignores a path, by the tree's own files. A folder ends in a slash."""
        parts = re.findall(r"[^/]+/?", path)
        for depth in range(1, len(parts) + 1):
            if (start := "".join(parts[:depth])) not in self._ignored:
                answers = (
                    rules.is_ignored("".join(parts[level:depth]).encode(errors="replace"))
                    for level in reversed(range(depth))
                    if (rules := self._rules_in("".join(parts[:level])))
                )
                self._ignored[start] = next((a for a in answers if a is not None), False)
            if self._ignored[start]:
                return True
        return False

    def _rules_in(self, folder: str) -> Any:
        if folder not in self._filters:
            self._filters[folder] = None
            names = (f"{folder}.git/info/exclude", f"{folder}.gitignore")
            if found := [name for name in names if name in self._before.files]:
                from dulwich import ignore

                patterns = []
                for name in found:
                    with self._before.open(name) as file:
                        patterns += list(ignore.read_ignore_patterns(file))
                with suppress(ValueError, re.error):  # Then nothing there counts as ignored.
                    self._filters[folder] = ignore.IgnoreFilter(patterns)
        return self._filters[folder]
