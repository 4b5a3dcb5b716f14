"""Comparing a folder with its snapshot, to find the content that now exists nowhere in it."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import ExitStack
from typing import NamedTuple

from revgate_effects.loss import archives, commits, report, rows, text
from revgate_effects.loss.database import Database
from revgate_effects.loss.git import Repository
from revgate_effects.loss.report import Finding, LostItem, counted, in_units
from revgate_effects.loss.survivors import Survivors
from revgate_effects.loss.tree import Tree, changed_paths

_MOST_BYTES = 2**29
"""How many bytes of the old files are read. Any others count as lost unless a copy is left."""
_OWNERS_IN_GIT = re.compile(r"(^|/)(hooks/[^/.]+|lfs/objects/.+)$")


class Loss(NamedTuple):
    """The result of `find_loss`. It has no ``items`` if nothing was lost."""

    items: list[LostItem]
    """What was lost, by size times age, with build output last.

    Five or more files with similar names become one item, so that an odd or much older file among
    them keeps an item of its own.
    """
    keepers: frozenset[str] = frozenset()
    """The hashes of the files that hold content which would otherwise be lost."""
    paths: frozenset[str] = frozenset()
    """Each file and git folder that has lost something. The items group them."""


def find_loss(
    before: Tree,
    after: Tree,
    *,
    written: str = "",
    kept: Sequence[Tree] = (),
    disposable: Container[str] = (),
    changed: Sequence[str] | None = None,
    more: Sequence[Finding] = (),
) -> Loss:
    """Return the content that ``before`` holds and ``after`` does not.

    Tools' own files are left out, such as ``__pycache__`` and lock files that were made again.

    Args:
        before: The folder before a command.
        after: The folder after it.
        written: The text that the agent wrote, such as the command. An edit is not reported if this
            spells out the old lines, or spells out the new ones and most of the file is still
            there. Replacing a value that looks like a key is reported all the same.
        kept: Other trees, whose content counts as still existing.
        disposable: The files whose loss is not reported.
        changed: What ``changed_paths`` returns, if the caller has it.
        more: Findings of the caller's own, to be ranked with the others.
    """
    changed = changed_paths(before, after) if changed is None else changed
    old = [path for path in changed if path in before.files]
    if not old and not more:
        return Loss([])
    with ExitStack() as cleanup:
        survivors = Survivors(before, after, changed, kept, cleanup)
        candidates = [
            path
            for path in old
            if (file := before.files[path]).size
            and path not in disposable
            and not survivors.has_copy(file.digest)
            and not report.is_no_news(path, rewritten=path in after.files)
            and (not path.startswith(before.git_folders) or _OWNERS_IN_GIT.search(path))
        ]
        findings = list(more)
        compared = set(before.within(_MOST_BYTES, sorted(candidates, key=report.is_built)))
        for path in candidates:
            if path in compared:
                findings += _lost_from(path, before, survivors, written, cleanup)
            else:
                findings.append(_whole_file(path, before, survivors))
        for folder in before.git_folders:
            if any(path.startswith(folder) for path in old):
                findings += _lost_from_git(before.repository(folder, cleanup), old, survivors)
        paths = frozenset(finding.path for finding in findings)
        return Loss(report.ranked(findings), frozenset(survivors.keepers), paths)


def _lost_from(
    path: str, before: Tree, survivors: Survivors, written: str, cleanup: ExitStack
) -> Iterable[Finding]:
    old, modified = before.read(path), before.files[path].modified
    new = survivors.tree.read(path) if path in survivors.tree.files else None
    if new is not None and new.startswith(old):
        return []
    if survivors.has_file(old) or (archives.is_archive(path) and survivors.has_unpacked(old)):
        return []
    if (database := Database(old, cleanup)).is_readable:
        found = list(rows.lost_rows(path, database, modified, survivors))
        is_empty = not any(next(database.rows(name), None) for name in database.tables)
        return [_whole_file(path, before, survivors)] if is_empty and new is None else found
    if text.decode(old) is None:
        return [] if survivors.has_bytes(old) else [_whole_file(path, before, survivors)]

    lines = text.lines_of(old)
    if new is not None and text.only_respaced(old, new):
        return []
    missing = survivors.missing_lines(path, lines)
    lost = [line for line in lines if line in missing]
    if lost and new is not None:
        lost = text.unexplained(lost, lines, text.lines_of(new), written)
    if not lost or survivors.has_bytes(old):
        return []
    total = len(old.splitlines())
    count = total if len(lost) == len(lines) else len(lost)
    if new is None and count == total:
        return [_whole_file(path, before, survivors, f"{counted(total, 'line')}, ")]
    amount = counted(count, "line", total)
    what = f"deleted, with {amount} kept nowhere else" if new is None else f"{amount} gone"
    size = sum(map(len, lost)) + len(lost)
    return [Finding(path, "lines", count, what, size, modified, report.is_built(path))]


def _whole_file(path: str, before: Tree, survivors: Survivors, lines: str = "") -> Finding:
    file, how = before.files[path], "overwritten" if path in survivors.tree.files else "deleted"
    what = f"{how} ({lines}{in_units(file.size)})"
    return Finding(path, "files", 1, what, file.size, file.modified, report.is_built(path))


def _lost_from_git(old: Repository, changed: list[str], survivors: Survivors) -> Iterator[Finding]:
    yield from commits.lost_commits(old, survivors)
    # A working file that changed has been judged already.
    yield from commits.lost_staged(old, survivors, set(changed))
    objects = [path for path in changed if path.startswith(f"{old.folder}objects/")]
    if objects and not any(map(old.commit, old.refs.values())) and not survivors.repositories:
        what = "deleted, with a history that could not be read"
        yield Finding(old.folder.rstrip("/") or ".", "files", len(objects), what, 0, 0)
