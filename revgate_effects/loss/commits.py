"""The commits, stashes and staged changes that a repository has lost.

A commit is lost when no branch, tag, HEAD or stash leads to it (the reflog does not count, since
it expires), unless what it added lives on, as after a rebase, a squash or ``git stash pop``.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterator

from revgate_effects.loss import text
from revgate_effects.loss.git import Commit, Repository
from revgate_effects.loss.report import Finding, counted, shown
from revgate_effects.loss.survivors import Survivors

_COMMIT_BYTES = 500
_DEEPEST = 100
_MOST_COMPARED = 200


def lost_commits(old: Repository, survivors: Survivors) -> Iterator[Finding]:
    """Yield a finding for each branch or tag that has lost commits, and for each lost stash."""
    reachable = _reachable(old, survivors)
    if reachable is None:
        return
    # Rebasing and amending keep the author and the time, with the subject or the parents.
    known = {commit.id for commit in old.history(old.refs.values())}
    rewrites = [commit for id, commit in reachable.items() if id not in known]
    rewritten = {(c.authored, mark) for c in rewrites for mark in (c.subject, tuple(c.parents))}
    settled, path = set(reachable), old.folder.rstrip("/") or "."
    for name, tip in sorted(old.refs.items(), key=lambda ref: not ref[0].startswith("refs/heads")):
        stash = old.commit(tip) if name.startswith("stash@") and tip not in settled else None
        if stash:
            # Its parents are the commit that it was made on, the index, and the untracked files.
            parts = [stash, *filter(None, map(old.commit, stash.parents[2:]))]
            if size := sum(_lost_bytes(old, part, survivors) or 0 for part in parts):
                what = f'{name} dropped ("{shown(stash.subject, 60)}")'
                yield Finding(path, "stashes", 1, what, size, stash.authored[1])
        dropped = list(old.history(stash.parents[:1] if stash else [tip], settled))
        settled.update(commit.id for commit in dropped)
        if dropped and _was_squashed(old, dropped, survivors):
            continue
        dropped = [
            commit
            for commit in dropped
            if not {(commit.authored, commit.subject), (commit.authored, tuple(commit.parents))}
            & rewritten
        ]
        plain = [commit for commit in dropped if len(commit.parents) < 2][:_MOST_COMPARED]
        sizes = [n for c in plain if (n := _lost_bytes(old, c, survivors)) is not None]
        is_erased = not any(each.has(tip) for each in survivors.repositories)
        if dropped and (is_erased or any(sizes) or (plain and not sizes)):
            branch = name.removeprefix("refs/").removeprefix("heads/")
            how = "erased" if is_erased else "now on no branch"
            what = (
                f"{counted(len(dropped), 'commit')} of {shown(branch)} {how} "
                f'(the last is {dropped[0].id[:7].decode()} "{shown(dropped[0].subject, 60)}")'
            )
            oldest = min(commit.authored[1] for commit in dropped)
            size, may_be_elsewhere = sum(sizes) + _COMMIT_BYTES, name.startswith("refs/remotes/")
            yield Finding(path, "commits", len(dropped), what, size, oldest, may_be_elsewhere)


def _was_squashed(old: Repository, dropped: list[Commit], survivors: Survivors) -> bool:
    """Say whether the combined change of some commits survives, even if their steps do not."""
    by_id, first = {commit.id: commit for commit in dropped}, dropped[0]
    while first.parents and first.parents[0] in by_id:
        first = by_id.pop(first.parents[0])
    is_kept = any(each.has(dropped[0].id) for each in survivors.repositories)
    return is_kept and _lost_bytes(old, dropped[0]._replace(parents=first.parents), survivors) == 0


def lost_staged(old: Repository, survivors: Survivors, reported: set[str]) -> Iterator[Finding]:
    """Yield a finding for each staged change that was thrown away and is in no working file."""
    new = next((each for each in survivors.repositories if each.folder == old.folder), None)
    for start, own in old.checkouts.items() if new else ():
        assert new is not None
        for name, id in old.staged(own).items() if f"{old.folder}{own}index" in reported else ():
            path, now = start + name, new.staged(own).get(name)
            is_discarded = now != id and path not in reported and now == old.committed(own, name)
            if is_discarded and (size := _missing(path, old.blob(now), old.blob(id), survivors)):
                yield Finding(path, "files", 1, "its staged version discarded", size, 0)


def _reachable(old: Repository, survivors: Survivors) -> dict[bytes, Commit] | None:
    """Return the commits that any repository still reaches, or ``None`` if none was dropped."""
    tips = set(old.refs.values())
    sought = tips.difference(*(each.refs.values() for each in survivors.repositories))
    sought = {commit.id for commit in map(old.commit, sought) if commit}
    reachable: dict[bytes, Commit] = {}
    for repository in survivors.repositories:
        # After a new commit, the tip that moved leads to the old one in a step.
        starts = sorted(repository.refs.values(), key=tips.__contains__)
        for commit in repository.history(starts) if sought else ():
            reachable[commit.id] = commit
            sought -= {commit.id, *filter(repository.has, sought.intersection(commit.parents))}
            if not sought:
                break
    return reachable if sought else None


def _lost_bytes(repository: Repository, commit: Commit, survivors: Survivors) -> int | None:
    """Return the size of what a commit added that is now nowhere, or ``None`` if it added none."""
    parent = repository.commit(commit.parents[0]) if commit.parents else None
    sizes = [
        _missing(path, repository.blob(was), repository.blob(id), survivors)
        for path, was, id in _changes(
            repository, parent.tree if parent else None, commit.tree, repository.work_tree or ""
        )
    ]
    return sum(sizes) if sizes else None


def _changes(
    repository: Repository, old: bytes | None, new: bytes, folder: str
) -> Iterator[tuple[str, bytes | None, bytes]]:
    """Yield the path, the old id and the new id of each file that a tree adds or changes."""
    before = repository.entries(old)
    for name, (is_folder, id) in repository.entries(new).items():
        was = before.get(name, (False, None))[1]
        if was != id and not is_folder:
            yield folder + name, was, id
        elif was != id and folder.count("/") < _DEEPEST:
            yield from _changes(repository, was, id, f"{folder}{name}/")


def _missing(path: str, old: bytes, new: bytes, survivors: Survivors) -> int:
    """Return how many of the bytes that a version of a file added are now nowhere."""
    size = len(new)
    if text.decode(new) is not None:
        added = set(text.lines_of(new)).difference(text.lines_of(old))
        size = sum(map(len, survivors.missing_here(path, added)))
    if size and not survivors.has_file(new):
        return size
    survivors.keepers.add(hashlib.sha256(new).hexdigest())
    if path in survivors.tree.files:
        survivors.rely_on(path)
    return 0
