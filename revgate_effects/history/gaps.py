"""Finds what was lost between two commands, as by a background process or a person."""

from __future__ import annotations

import os
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from revgate_effects.history.measuring import measure
from revgate_effects.history.records import Command, Index
from revgate_effects.snapshots.listing import Listing, changed_names, is_within, with_ancestors
from revgate_effects.snapshots.source import Source


def catch_up(source: Source, index: Index, earlier: str, now: Listing, new_id: str) -> None:
    """Record what was lost since the ``earlier`` snapshot, to be reported with the next command.

    A person may have worked in the meantime. So the record holds only the lost paths, and undoing
    it touches nothing else. If no guarded process can have made an edit, it is not reported.
    """
    last = index.commands[-1] if index.commands else None
    if last and last.undoes and not last.ended:
        return  # An undo was interrupted, and has recorded what it replaces.
    previous = source.load(earlier)
    running = [each for each in index.commands if each.after is None and not each.late]
    killed = next((each for each in reversed(running) if each.before == earlier), None)
    for each in running:
        each.late = True
    has_ended = not all(map(_is_alive, index.background))
    suspected = bool(running or index.background)
    index.background = list(filter(_is_alive, index.background))
    if previous is now and not killed:
        return
    names = changed_names(previous, now)

    def is_edit(name: str) -> bool:
        old, new = (each.entries.get(name) or each.left_out.get(name) for each in (previous, now))
        if running or has_ended or (suspected and name in previous.databases):
            return False
        return bool(old and new and (2 * new.size >= old.size or not suspected))

    edits = set(filter(is_edit, {*names, *previous.left_out}))
    text = killed.text(source) if killed else ""
    loss = measure(
        source,
        previous,
        now,
        index.made,
        written=text,
        time=time.time(),
        unreported=edits,
        names=names,
    )
    items = [item for item in loss.items if killed or item.kind != "links"]
    if not items and not killed:
        return
    lost = set(loss.paths) | (
        {name for name in names if name not in now.entries} if killed else set()
    )
    left = previous.copy()
    on_the_way = with_ancestors(lost)
    for name in {*names, *previous.left_out} if items else ():
        if name in on_the_way or is_within(name, lost):
            left.take(name, now)
    if killed is None:
        at = datetime.now(UTC)
        killed = Command(new_id, "", at, earlier, ended=at, suspected=suspected)
        index.commands.append(killed)
    killed.after = source.save(left, earlier)
    killed.loss, killed.late, killed.told = items, True, not items
    killed.note_changes(previous, left)


def may_have_missed(index: Index) -> bool:
    """Say whether a command or a background process may have ended since the last snapshot."""
    is_unmeasured = any(each.after is None and not each.late for each in index.commands)
    return is_unmeasured or not all(map(_is_alive, index.background))


def left_running(root: str, since: datetime) -> list[int]:
    """Return the processes that started after a time and work in a folder. It needs Linux."""
    parents, found = {}, []
    with suppress(OSError, AttributeError):
        booted = time.time() - time.clock_gettime(time.CLOCK_BOOTTIME)
        earliest = (since.timestamp() - booted - 0.02) * os.sysconf("SC_CLK_TCK")
        for process in map(int, filter(str.isdecimal, os.listdir("/proc"))):  # noqa: PTH208
            with suppress(OSError):
                if Path(f"/proc/{process}/cwd").readlink().is_relative_to(root):
                    fields = Path(f"/proc/{process}/stat").read_bytes().rpartition(b")")[2].split()
                    parents[process] = int(fields[1])
                    found += [process] if int(fields[19]) >= earliest else []
    own = [os.getpid(), os.getppid()]  # A hook, and the shell that started it, began later too.
    while own[-1] in parents:
        own.append(parents[own[-1]])
    return [process for process in found if process not in own]


def _is_alive(process: int) -> bool:
    return Path(f"/proc/{process}/cwd").exists()
