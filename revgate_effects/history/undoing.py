"""Choosing what an undo puts back, so that it destroys no later work."""

from __future__ import annotations

import re
from contextlib import ExitStack

from revgate_effects.history.measuring import measure
from revgate_effects.history.records import Command, Index
from revgate_effects.loss import LostItem, text
from revgate_effects.loss.origins import words_of
from revgate_effects.loss.report import shown
from revgate_effects.snapshots.listing import (
    Entry,
    Listing,
    ancestors,
    changed_names,
    is_within,
    same_content,
    with_ancestors,
)
from revgate_effects.snapshots.plan import CHANGED_SINCE, Plan
from revgate_effects.snapshots.refs import RepositoryUndo
from revgate_effects.snapshots.source import Source, as_trees


def plan_undo(
    source: Source, index: Index, target: Command, now: Listing, scope: str
) -> tuple[Plan, list[LostItem]]:
    """Plan the undo of a command's changes within ``scope``. Also return what that would lose."""
    before, after = source.load(target.before), _end_of(source, index, target, now)
    names, unsaved = changed_names(before, after), {*before.left_out, *after.left_out}
    lost = measure(source, before, after, names=names).paths
    if scope:
        # The command may have put a file or a link in the place of a folder on the way.
        on_the_way = names & set(ancestors(scope)) & before.entries.keys()
        names, unsaved = ({n for n in each if is_within(n, {scope})} for each in (names, unsaved))
        if not names and not unsaved:
            raise LookupError(f"command {target.id} did not change {scope}")
        names |= on_the_way
    for name in names & after.left_out.keys() & now.entries.keys():
        if after.left_out[name].version == now.entries[name].version:  # It has been saved since.
            after = after.copy()
            after.take(name, now)
    plan = Plan(source, before, after, now)
    if not scope:
        plan.kept |= _changed_by_others(source, index, target, names)
    names = _plan_repositories(plan, names - plan.kept.keys(), scope, target)
    names -= _keep_later_work(plan, index, target, names, lost)
    plan.go_back(names, unsaved)
    # Removing what the command wrote is no loss. Removing what others may have written is.
    words = words_of(target.command) if not target.undoes else set()
    own = {
        name
        for name in names
        if same_content(now.entries.get(name), after.entries.get(name))
        and (name in lost or is_within(name, words) or target.undoes)
        and not (target.undoes and name not in before.entries)
    }
    loss = measure(source, now, plan.wanted, index.made, unreported=own | unsaved)
    return plan, [item for item in loss.items if item.kind != "links"]


def plan_restore(
    source: Source, origin: Command, snapshot: Listing, now: Listing, scope: str
) -> tuple[Plan, list[LostItem]]:
    """Plan to make a path as it is in a snapshot. What is new in a folder stays."""
    plan = Plan(source, snapshot, now, now)
    names = {
        n for n in changed_names(snapshot, now) if n in snapshot.entries and is_within(n, {scope})
    }
    names = _plan_repositories(plan, names, scope, origin, only_adds=True)
    plan.go_back(names, {name for name in snapshot.left_out if is_within(name, {scope})})
    return plan, measure(source, now, plan.wanted).items


def _end_of(source: Source, index: Index, command: Command, now: Listing) -> Listing:
    """Return the state after a command. If it was never measured, take the next one known."""
    later = index.commands[index.commands.index(command) + 1 :]
    digest = command.after or next((each.before for each in later), None)
    return source.load(digest) if digest else now


def _plan_repositories(
    plan: Plan, names: set[str], scope: str, target: Command, only_adds: bool = False
) -> set[str]:
    """Plan the changes inside git's folders. Return the names still to be undone as plain files."""
    used = changed_names(plan.after, plan.now)
    trees = as_trees(plan.source, plan.after, plan.before, changed_names(plan.after, plan.before))
    states = trees[1], trees[0], as_trees(plan.source, plan.after, plan.now, used)[1]
    plain = set()
    # A submodule's repository lies inside its parent's, so the longer folder comes first.
    for folder in sorted({*states[0].git_folders, *states[1].git_folders}, reverse=True):
        inside, since = ({n for n in each if n.startswith(folder)} for each in (names, used))
        names, used = names - inside, used - since
        if inside and is_within(folder.rstrip("/"), {scope}):
            with ExitStack() as cleanup:
                repositories = [tree.repository(folder, cleanup) for tree in states]
                inside = RepositoryUndo(
                    plan,
                    repositories,
                    inside,
                    since,
                    tag=f"before-{target.id}",
                    only_adds=only_adds or target.late,
                    ran_git=bool(target.undoes or re.search(r"\bgit\b", target.command)),
                ).plan()
        plain |= inside
    return names | plain


def _keep_later_work(
    plan: Plan, index: Index, target: Command, names: set[str], lost: frozenset[str]
) -> set[str]:
    """Keep both versions of each path that has changed again. Return the names to leave alone.

    If a person changed it, that version stays, and the earlier one is put beside it. If only
    guarded commands did, the earlier version comes back, and the later one is put beside it.
    """
    source, before, now = plan.source, plan.before, plan.now
    again = {
        name
        for name in names & before.entries.keys() & now.entries.keys()
        if not same_content(now.entries[name], before.entries[name])
        and (target.late or not same_content(now.entries[name], plan.after.entries.get(name)))
    }
    if not again:
        return set()
    replaced = now.copy()
    for name in again:
        replaced.take(name, before)
    at_stake = measure(source, now, replaced, index.made).paths
    by_person, staying = _changed_unguarded(source, index, target, again, now), set()
    holds_loss = with_ancestors(set(lost))
    for name in sorted(again):
        entry = now.entries[name]
        # A server may only have made an empty database, and a program an empty file.
        is_work = name in at_stake or not (
            name in now.databases or (entry.is_file and not entry.size)
        )
        # Nobody knows who caused a loss between commands, so an edit is taken to be a person's.
        is_edit = target.late and name in at_stake and _is_edit(source, before.entries[name], entry)
        if entry.is_folder or (name in by_person and is_work) or is_edit:
            plan.kept[name] = CHANGED_SINCE
            staying |= {each for each in names if is_within(each, {name})}
            if name in holds_loss and (
                beside := plan.put_beside(name, before, f"before-{target.id}")
            ):
                plan.notes.append(f"The earlier {shown(name)} is beside it: {shown(beside)}")
        elif name in at_stake and (beside := plan.put_beside(name, now, f"after-{target.id}")):
            plan.notes.append(f"The later {shown(name)} is kept as {shown(beside)}")
    return staying


def _is_edit(source: Source, old: Entry, new: Entry) -> bool:
    """Say whether a text file still has most of its lines."""
    if not (old.is_file and new.is_file):
        return False
    with source.open(old.content) as one, source.open(new.content) as other:
        lines = set(text.lines_of(one.read()))
        return 2 * len(lines.intersection(text.lines_of(other.read()))) > len(lines)


def _changed_unguarded(
    source: Source, index: Index, target: Command, names: set[str], now: Listing
) -> set[str]:
    """Return those of ``names`` that have changed after ``target``, outside any guarded command."""
    found: set[str] = set()
    commands = index.commands[index.commands.index(target) :]
    commands = [target, *(each for each in commands[1:] if each.after and not each.late)]
    starts = [*(each.before for each in commands[1:]), None]
    for command, start in zip(commands, starts, strict=True):
        left = source.load(command.after or command.before).entries
        met = (source.load(start) if start else now).entries
        found |= {name for name in names if not same_content(left.get(name), met.get(name))}
    return found


def _changed_by_others(
    source: Source, index: Index, target: Command, names: set[str]
) -> dict[str, str]:
    """Return the changed paths that only a simultaneous command names, each with a reason."""
    found, own = {}, words_of(target.command)
    for other in index.commands:
        if other is target or other.late or not (other.after and other.ended and target.ended):
            continue
        if other.time < target.ended and target.time < other.ended:
            theirs = words_of(other.command) - own
            for name in names & changed_names(*map(source.load, (other.before, other.after))):
                if other.undoes or (is_within(name, theirs) and not is_within(name, own)):
                    found[name] = f"command {other.id} changed it meanwhile"
    return found


def replaced_state(source: Source, now: Listing, attempts: list[Command]) -> Listing:
    """Return the state that an undo replaces, as it was before any interrupted attempt at it."""
    replaced = now.copy()
    for attempt in reversed(attempts):
        found, aim = map(source.load, (attempt.before, attempt.after or attempt.before))
        for name in changed_names(found, aim):
            entry = replaced.entries.get(name)
            if entry is None or same_content(entry, aim.entries.get(name)):
                replaced.take(name, found)
    return replaced
