"""Choosing the paths that an undo puts back, and recording what it replaces."""

from __future__ import annotations

import os
import re
import stat
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from revgate_effects.checkpoints.listing import Listing
from revgate_effects.checkpoints.tree import UNREADABLE, place
from revgate_effects.history.measuring import ancestors, as_trees, changed_names, differs, is_within
from revgate_effects.history.plan import Plan
from revgate_effects.history.records import Command, Index
from revgate_effects.history.store import HistoryStore
from revgate_effects.loss import changed_paths


def make_readable(root: str, before: Listing, after: Listing, scope: str) -> list[str]:
    """Give back the modes of what a command made unreadable, so that it can be saved again."""
    locked = {name for name, entry in after.left_out.items() if entry.content == UNREADABLE}
    changed = []
    for name in sorted(before.entries) if locked else ():
        if is_within(name, locked) and (is_within(name, {scope}) or name in ancestors(scope)):
            with suppress(OSError):
                path, old = Path(place(root, name)), before.entries[name]
                mode = path.lstat().st_mode
                if mode != old.mode and stat.S_IFMT(mode) == old.kind != stat.S_IFLNK:
                    path.chmod(stat.S_IMODE(old.mode))
                    changed.append(name or ".")
    return changed


def plan_undo(
    store: HistoryStore,
    index: Index,
    target: Command,
    before: Listing,
    after: Listing,
    now: Listing,
    scope: str,
) -> Plan:
    """Plan the undo of ``target``, or of its changes within ``scope`` if that is not empty."""
    names, unsaved = changed_names(before, after), {*before.left_out, *after.left_out}
    if scope:
        names, unsaved = ({n for n in each if is_within(n, {scope})} for each in (names, unsaved))
        if not names and not unsaved:
            raise LookupError(f"command {target.id} did not change {scope}")
        # The command may have put a file or a link in the place of a folder on the way.
        names |= changed_names(before, after) & set(ancestors(scope)) & before.entries.keys()
    # If git only refreshed its index, putting that back would unstage later work.
    indexes = {
        n
        for n in names
        if n.endswith("/index") and differs(after.entries.get(n), now.entries.get(n))
    }
    if indexes:
        names -= indexes - set(changed_paths(*as_trees(store, before, after)))
    others = {} if scope else _changed_by_others(store, index, target, names)
    # A server that wrote to its database while the command ran has gone on writing since.
    at_stake = {item.path for item in target.loss} | _words(target.command)
    for name in names & before.databases.keys() & after.databases.keys() & now.databases.keys():
        is_busy = now.entries[name].content != after.entries[name].content
        if is_busy and target.written is None and not (scope or target.undoes or name in at_stake):
            others[name] = "changed since, and the command lost none of its rows"
    plan = Plan(before, after, now, names - others.keys(), unsaved)
    plan.kept |= others
    return plan


def _changed_by_others(
    store: HistoryStore, index: Index, target: Command, names: set[str]
) -> dict[str, str]:
    """Find the changes that a command which ran at the same time made, going by its text."""
    found = {}
    for other in index.commands:
        if other is target or not (other.after and other.ended and target.ended):
            continue
        if other.time < target.ended and target.time < other.ended:
            both = names & changed_names(*map(store.load, (other.before, other.after)))
            theirs = _words(other.command) - _words(target.command)
            for name in both:
                if other.undoes or (
                    is_within(name, theirs) and not is_within(name, _words(target.command))
                ):
                    found[name] = f"command {other.id} changed it meanwhile"
    return found


def replaced_state(store: HistoryStore, now: Listing, attempts: list[Command]) -> Listing:
    """Return what an undo replaces, with what its interrupted attempts have replaced already."""
    replaced = replace(now, entries=dict(now.entries), databases=dict(now.databases))
    for attempt in reversed(attempts):
        found, aim = map(store.load, (attempt.before, attempt.after or attempt.before))
        for name in changed_names(found, aim):
            entry, aimed = replaced.entries.get(name), aim.entries.get(name)
            if entry is None or (
                aimed and (entry.kind, entry.content) == (aimed.kind, aimed.content)
            ):
                replaced.entries.pop(name, None)
                replaced.databases.pop(name, None)
                if name in found.entries:
                    replaced.entries[name] = found.entries[name]
                if name in found.databases:
                    replaced.databases[name] = []
    return replaced


def _words(command: str) -> set[str]:
    return {os.path.normpath(word) for word in re.findall(r"[^\s'\";|&<>()]+", command)}
