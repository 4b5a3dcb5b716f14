"""Undoing a command in a git repository, which is treated as refs and objects and not as files.

A ref goes back only if it still is where the command left it, and otherwise both are kept. Objects
are only ever added. Git itself is never run.
"""

from __future__ import annotations

import hashlib
import io
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain, groupby
from typing import Any

from revgate_effects.loss.git import Repository, index_entries
from revgate_effects.loss.report import shown
from revgate_effects.snapshots.listing import same_content
from revgate_effects.snapshots.plan import CHANGED_SINCE, Plan

_USED_SINCE = "git has been used there since"
_STASH, _STASH_LOG = "refs/stash", "logs/refs/stash"
_NOT_PLAIN = re.compile(r"(objects|refs|logs|reftable)(/|$)|packed-refs$|.*\.lock$|gc\.")
_OF_A_CHECKOUT = re.compile(
    r"(worktrees/[^/]+/)?([A-Z_]+|index|logs/HEAD|(rebase-\w+|sequencer).*)"
)


class RepositoryUndo:
    """Plans the undo of one repository, given its states before the command, after it, and now.

    Args:
        names: The files in its git folder that the command changed.
        used: Those that have changed since.
        tag: The suffix for a new ref to an earlier commit, as in ``main-TAG``.
        only_adds: Move and delete no ref, because somebody else may have made the changes.
        ran_git: Whether the command names git. If not, new commits may be a person's, and stay.
    """

    def __init__(
        self,
        plan: Plan,
        states: Sequence[Repository],
        names: set[str],
        used: set[str],
        *,
        tag: str,
        only_adds: bool,
        ran_git: bool,
    ) -> None:
        self._plan, (self._old, self._left, self._now), self._tag = plan, states, tag
        self._folder, self._only_adds = self._now.folder, only_adds
        self._names, self._used = ({n[len(self._folder) :] for n in each} for each in (names, used))
        heads = {n.removesuffix("HEAD") for each in states for n in each.pointers if _is_head(n)}
        ours = {own for each in states for own in each.checkouts.values()}
        ours |= set() if self._folder.startswith("/") else {""}
        self._foreign = {own for own in heads - ours if f"{own}HEAD" in self._now.pointers}
        """The worktrees outside the root. Other people may work there, and they share the refs."""
        self._advanced = set() if ran_git else set(filter(self._has_advanced, self._left.pointers))
        self._moved_on = {own for own in heads if self._has_moved_on(own)}
        self._packed = self._now.read("packed-refs")

    def plan(self) -> set[str]:
        """Plan the refs, the stash, the indexes and the objects. Return the plain files to undo."""
        if not (self._used or self._foreign or self._only_adds or self._advanced):
            self._note_moves()  # Nothing has happened since, so every byte can go back.
            return {self._folder + name for name in self._names}
        if "HEAD" not in self._old.pointers or any(n.startswith("reftable/") for n in self._names):
            self._plan.kept[self._folder.rstrip("/")] = _USED_SINCE
            return set()
        plain = {name for name in self._names if self._is_plain(name)}
        plain |= self._plan_refs()
        self._plan_stash()
        plain -= {name for name in plain if name.endswith("index") and self._plan_index(name)}
        self._bring_back_objects()
        return {self._folder + name for name in plain}

    def _has_advanced(self, name: str) -> bool:
        """Say whether a ref is new, or has only gained commits, since before the command."""
        old, left = self._old.pointers.get(name), self._left.pointers[name]
        if old == left or _branch(left):
            return False
        if name == _STASH:
            return left not in self._old.stashes
        return old is None or any(commit.id == old for commit in self._left.history([left]))

    def _has_moved_on(self, own: str) -> bool:
        """Say whether a checkout is no longer on the branch and commit that the command left."""
        head, old, left, now = f"{own}HEAD", self._old, self._left, self._now
        if own in self._foreign or self._only_adds:
            return head in now.pointers
        if head not in old.pointers:
            return any(name.startswith(own) for name in self._used)
        branches = [_branch(each.pointers.get(head)) for each in (old, left)]
        if self._advanced & {head, *branches}:
            return True
        return any(left.pointers.get(name) != now.pointers.get(name) for name in [head, *branches])

    def _is_plain(self, name: str) -> bool:
        own = match[0] if (match := re.match(r"worktrees/[^/]+/", f"{name}/")) else ""
        if own in self._moved_on and (own or _OF_A_CHECKOUT.fullmatch(name)):
            is_our_index = name == f"{own}index" and own not in self._foreign
            if is_our_index and self._old.staged(own) != self._left.staged(own):
                self._plan.kept[self._folder + name] = _USED_SINCE
            return False
        if name.removeprefix(own) == "logs/HEAD":
            return name not in self._used
        return not _NOT_PLAIN.match(name)

    def _plan_refs(self) -> set[str]:
        """Plan the refs. Return the reflogs that can go back with them, as plain files."""
        old, left, now, logs = self._old.pointers, self._left.pointers, self._now.pointers, set()
        checked_out = {_branch(now.get(f"{own}HEAD")) for own in self._moved_on}
        changed = {name for name in {*old, *left} - {_STASH} if old.get(name) != left.get(name)}
        for name in sorted(changed, key=lambda name: (name in old, name)):  # Deletions come first.
            if now.get(name) == old.get(name):
                continue
            if _is_head(name):  # If it can go back, it does so as a plain file.
                if name.removesuffix("HEAD") in self._moved_on:
                    self._keep_both(name)
                continue
            is_ours = not (self._only_adds or name in checked_out or name in self._advanced)
            # Somebody in another checkout may have made a new ref while the command ran.
            is_ours = is_ours and (name in old or not self._foreign)
            can_move = now.get(name) == left.get(name) and (is_ours or name not in now)
            if can_move and self._point(name, old.get(name)):
                self._note_move(name)
                logs |= {f"logs/{name}"} & self._names - self._used
            else:
                self._keep_both(name)
        return logs

    def _point(self, name: str, value: bytes | None) -> bool:
        """Set or delete a ref. Return False if its name clashes with another, as a/b with a."""
        if value is not None:
            others = {*self._now.pointers}.difference(self._deleted())
            if any(o.startswith(f"{name}/") or name.startswith(f"{o}/") for o in others):
                return False
            return self._write(name, value + b"\n")
        self._plan.remove(self._folder + name)
        line = rb"(?m)^\w+ %s\n(\^\w+\n)?" % re.escape(name.encode(errors="surrogateescape"))
        if (packed := re.sub(line, b"", self._packed)) != self._packed:
            self._packed = packed
            self._write("packed-refs", packed)
        return True

    def _deleted(self) -> list[str]:
        packed, wanted = self._packed.decode(errors="surrogateescape"), self._plan.wanted.entries
        made = self._left.pointers.keys() - self._old.pointers.keys()
        return [n for n in made if self._folder + n not in wanted and f" {n}\n" not in packed]

    def _keep_both(self, name: str) -> None:
        """Leave a ref where it is, and give its earlier commit a ref if none leads to it."""
        value, now = self._old.pointers.get(name), self._now
        earlier = self._old.commit(value) if value and not _branch(value) else None
        if value and earlier and all(c.id != earlier.id for c in now.history(now.refs.values())):
            kind, _, short = name.removeprefix("refs/").partition("/")
            kind, short = ("heads", "detached") if _is_head(name) else (kind, short or kind)
            beside = f"refs/{kind}/{short.replace('/', '-')}-{self._tag}"
            if beside not in now.pointers and self._point(beside, value):
                self._plan.notes.append(
                    f"{_short(name)} may hold later work, so it stays where it is. Its earlier "
                    f"commit {earlier.id[:7].decode()} is now on {_short(beside)}."
                )
        elif name.removesuffix("HEAD") not in self._foreign:
            self._plan.kept[_short(name)] = _USED_SINCE

    def _note_moves(self) -> None:
        old, left = self._old.pointers, self._left.pointers
        for name in sorted({*old, *left}) if old and left else ():
            if old.get(name) != left.get(name):
                self._note_move(name)

    def _note_move(self, name: str) -> None:
        old, left = (each.pointers.get(name, b"") for each in (self._old, self._left))
        was, back = (_short(_branch(value)) or value[:7].decode() for value in (left, old))
        what = f"is back at {back}" if old else "is removed"
        self._plan.notes.append(f"{_short(name)} {what}{f' (it was at {was})' * bool(left)}.")

    def _plan_stash(self) -> None:
        """Bring back the stashes that the command dropped, and drop those that it made."""
        old, left, now = (each.stashes for each in (self._old, self._left, self._now))
        is_theirs = self._foreign or self._only_adds or _STASH in self._advanced
        made = set() if is_theirs else left.keys() - old.keys()
        dropped = {id: line for id, line in old.items() if id not in left and id not in now}
        if not dropped and not made & now.keys():
            return
        kept = dropped | {id: line for id, line in now.items() if id not in made}
        places = {id: place for place, id in enumerate(dict.fromkeys([*old, *now]))}
        ids = sorted(kept, key=places.__getitem__)
        self._point(_STASH, ids[-1] if ids else None)
        if ids:
            # Each line starts with the id of the one before, by which git counts back.
            earlier = [b"0" * len(ids[0]), *ids[:-1]]
            lines = (
                was + kept[id][len(id) :] + b"\n" for was, id in zip(earlier, ids, strict=True)
            )
            self._write(_STASH_LOG, b"".join(lines))
        else:
            self._plan.remove(self._folder + _STASH_LOG)
        for id, what in [(id, "back") for id in dropped] + [
            (id, "removed") for id in made & {*now}
        ]:
            self._plan.notes.append(f"The stash {id[:7].decode()} is {what}.")

    def _plan_index(self, name: str) -> bool:
        """Undo what the command staged, and keep later staging.

        Return False if there is no later staging, so that the index can go back as a plain file.
        """
        if not _OF_A_CHECKOUT.fullmatch(name) or name not in self._used:
            return False
        try:
            old, left, now = (_by_path(each, name) for each in (self._old, self._left, self._now))
        except ValueError:
            self._plan.kept[self._folder + name] = CHANGED_SINCE
            return True

        def staged(entries: dict[bytes, list[Any]], path: bytes) -> list[Any]:
            return [(entry.stage(), entry.mode, entry.sha) for entry in entries.get(path, ())]

        back = {
            path: old.get(path, [])
            for path in {*old, *left}
            if staged(old, path) != staged(left, path) == staged(now, path)
        }
        if back:
            from dulwich import index, object_format

            merged, data, algorithm = now | back, io.BytesIO(), self._now.algorithm
            entries = list(chain.from_iterable(merged[path] for path in sorted(merged)))
            index.write_index(
                data, entries, object_format=object_format.get_object_format(algorithm)
            )
            self._write(name, data.getvalue() + hashlib.new(algorithm, data.getvalue()).digest())
        return True

    def _bring_back_objects(self) -> None:
        """Restore the loose objects and packs that hold anything that git has pruned since."""
        plan, start = self._plan, f"{self._folder}objects/"
        for name, entry in plan.before.files().items():
            if not name.startswith(start) or same_content(entry, plan.now.entries.get(name)):
                continue
            if loose := re.fullmatch(r"([0-9a-f]{2})/([0-9a-f]+)", name[len(start) :]):
                if name in plan.now.entries or not self._now.has("".join(loose.groups()).encode()):
                    plan.put(name, entry)
            elif name.endswith(".pack"):
                ids = self._old.packed_in(name[len(self._folder) :])
                if name in plan.now.entries or not all(map(self._now.has, ids)):
                    for part in (f"{name[:-4]}{end}" for end in ("pack", "idx", "promisor")):
                        with suppress(KeyError):
                            plan.put(part, plan.before.entries[part])

    def _write(self, name: str, data: bytes) -> bool:
        like = self._plan.before.entries[f"{self._folder}HEAD"]
        return self._plan.write(self._folder + name, data, like)


def _by_path(repository: Repository, name: str) -> dict[bytes, list[Any]]:
    """Return an index's entries, of which a path in conflict has several."""
    entries = index_entries(repository.read(name), repository.algorithm)
    if entries is None or any(not entry.name or entry.is_sparse_dir() for entry in entries):
        raise ValueError("the index is damaged, split or sparse")
    return {path: list(group) for path, group in groupby(entries, lambda entry: entry.name)}


def _is_head(name: str) -> bool:
    return not name.startswith("refs/")


def _branch(value: bytes | None) -> str:
    """Return the ref that a symbolic ref names, or "" for any other value."""
    return value[5:].decode(errors="surrogateescape") if value and value[:5] == b"ref: " else ""


def _short(name: str) -> str:
    return shown(name.removeprefix("refs/").removeprefix("heads/"))
