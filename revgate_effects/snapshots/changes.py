"""Finding the known paths that may have changed, which is most of the cost on a large tree."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice

from revgate_effects.snapshots.listing import Entry, Listing

_SECOND = 10**9
_COARSEST_TICK = 3 * _SECOND
_WORTH_A_FORK = 20_000


def stale_names(root: str, known: Listing) -> list[str]:
    """Return the listed names that may have changed. With many, a child process checks half."""
    entries, half = known.entries.items(), len(known.entries) // 2
    if len(entries) < _WORTH_A_FORK or threading.active_count() > 1:
        return _stale_among(root, entries, known.time)
    reader, writer = os.pipe()
    if not (child := os.fork()):
        try:
            with open(writer, "wb") as pipe:
                names = _stale_among(root, islice(entries, half), known.time)
                pipe.write(os.fsencode("\0".join([*names, "end"])))
        finally:
            os._exit(0)
    os.close(writer)
    with open(reader, "rb") as answer:
        stale = _stale_among(root, islice(entries, half, None), known.time)
        *others, end = os.fsdecode(answer.read()).split("\0")
    with suppress(ChildProcessError):  # A program that ignores SIGCHLD has no child to wait for.
        os.waitpid(child, 0)
    return stale + (
        others if end == "end" else _stale_among(root, islice(entries, half), known.time)
    )


def _stale_among(root: str, entries: Iterable[tuple[str, Entry]], seen: int) -> list[str]:
    stale, long_ago, lstat = [], seen - _COARSEST_TICK, os.lstat
    folder = os.open(root, os.O_RDONLY)
    try:
        for name, entry in entries:
            try:
                status = lstat(name, dir_fd=folder)
            except OSError:
                stale.append(name)
                continue
            changed = entry.changed
            if (
                status.st_ctime_ns != changed
                or status.st_ino != entry.inode
                or status.st_mtime_ns != entry.modified
                or not (changed < long_ago or has_settled(changed, seen))
            ):
                stale.append(name)
    finally:
        os.close(folder)
    return stale


def has_settled(changed: int, seen: int) -> bool:
    """Say whether a file's change time is old enough to reveal any write after ``seen``.

    Nobody can set that time back. But its clock is coarse, so two writes close together can get the
    same one. On Windows it is the creation time, which reveals nothing.
    """
    return os.name != "nt" and changed < seen - (
        _SECOND // 20 if changed % _SECOND else _COARSEST_TICK
    )
