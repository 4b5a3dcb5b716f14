"""Listing a folder, and reading the files in it that are new or have changed."""

# Paths are plain strings here, since pathlib would take most of a large tree's time.

from __future__ import annotations

import os
import stat
import time
from collections.abc import Callable, Iterable, Sequence

from revgate_effects.snapshots.changes import has_settled, stale_names
from revgate_effects.snapshots.databases.copying import SIDECARS, logs, with_sidecars
from revgate_effects.snapshots.listing import TOO_LONG, UNREADABLE, Entry, Lineage, Listing, parent
from revgate_effects.snapshots.objects import Objects
from revgate_effects.snapshots.reading import read_files

LeaveOut = Callable[[str, Entry], str]
"""Gives the reason to leave out a path, or "" to save it."""
Progress = Callable[[int, int], None]
"""Takes how many files have been read, and how many there are to read."""

LONGEST_PATH = 4000
"""In bytes. The system's limit is 4,096, and a restore needs room for a temporary name."""
_BATCH_FILES, _BATCH_BYTES = 2000, 200_000_000


def path_of(root: str, name: str) -> str:
    return name if name.startswith("/") else f"{root}/{name}" if name else root


def walk(
    root: str,
    known: Listing,
    tops: Sequence[str] = ("",),
    leave_out: LeaveOut | None = None,
    rules: str = "",
) -> tuple[Listing, list[str]]:
    """List everything under ``tops``, without opening a file. Also return the names examined.

    An unchanged file gets its hash from ``known``, and any other has no hash yet. If ``known`` was
    listed under the same ``rules``, only the paths that have changed are examined again.
    """
    listing, seen = Listing(time=time.time_ns(), rules=rules), []
    # A file is listed with its logs, in case it is a database.
    files = [top for top in tops if top and os.path.isfile(path_of(root, top))]
    waiting, stale = list({*tops, *with_sidecars(files)}), set()
    if rules and rules == known.rules and os.access(root, os.R_OK | os.X_OK):
        stale = {*stale_names(root, known), *known.left_out, *map(parent, known.databases), *tops}
        listing.entries = known.entries.copy()
        for name in stale:
            listing.entries.pop(name, None)
        waiting += [name for name in stale if parent(name) not in stale and name not in tops]
    entries = listing.entries
    while waiting:
        name = waiting.pop()
        path = path_of(root, name)
        try:
            if len(path) > LONGEST_PATH // 4 and len(os.fsencode(path)) > LONGEST_PATH:
                if os.path.basename(name) in os.listdir(os.path.dirname(path)):
                    listing.left_out[name] = Entry(0, content=TOO_LONG)
                continue
            entry, old = Entry.of(os.lstat(path)), known.entries.get(name)
            if old and old.but(content="") == entry and has_settled(old.changed, known.time):
                entry = old
            elif entry.kind == stat.S_IFLNK:
                entry = entry.but(content=os.readlink(path))
            if leave_out and (reason := leave_out(name, entry)):
                listing.left_out[name] = entry.but(content=reason)
            elif entry.kind in (stat.S_IFREG, stat.S_IFLNK):
                entries[name] = entry
            elif entry.is_folder and not os.access(path, os.R_OK | os.X_OK):
                os.lstat(path)  # It may only have gone.
                listing.left_out[name] = entry.but(content=UNREADABLE)
            elif entry.is_folder:
                children = (f"{name}/{child}" if name else child for child in os.listdir(path))
                waiting += sorted((each for each in children if each not in entries), reverse=True)
                entries[name] = entry
            seen.append(name)
        except (FileNotFoundError, NotADirectoryError):
            continue  # It is not there, or no longer.
        except PermissionError:
            if name not in stale:  # Else a folder above has been locked, and is left out.
                raise
    forgotten = _forget_closed_folders(listing, known, stale)
    if stale and known.lineage:
        # Reading a file may turn it into a database, whose logs then lose their entries.
        to_read = [*seen, *owners_of_logs(seen), *known.databases]
        names = known.lineage.names.union(stale, forgotten, with_sidecars(to_read))
        listing.lineage = Lineage(known.lineage.base, names)
    return listing, [name for name in seen if name in entries or name in listing.left_out]


def _forget_closed_folders(listing: Listing, known: Listing, stale: set[str]) -> list[str]:
    """Drop and return what was under a folder that is now gone, left out, or a link."""

    def is_folder(entry: Entry | None) -> bool:
        return entry is not None and entry.is_folder

    closed = {
        name
        for name in stale
        if is_folder(known.entries.get(name)) and not is_folder(listing.entries.get(name))
    }
    tops = tuple(name and f"{name}/" for name in closed if not name or parent(name) not in closed)
    names = [*listing.entries, *listing.left_out] if tops else []
    inside = [name for name in names if name and name.startswith(tops)]
    for name in inside:
        listing.take(name, Listing())
    return inside


def unread(root: str, listing: Listing, known: Listing, seen: list[str]) -> list[str]:
    """Return the files whose contents must be read, among them the databases that have changed."""
    entries = listing.entries
    # A database can change while its own file does not.
    databases = (owners_of_logs(seen) | known.databases.keys()) & entries.keys()
    for name in databases:
        if entries[name].content and entries[name].is_file:
            times = log_times(path_of(root, name))
            if times == known.databases.get(name) and all(
                has_settled(t, known.time) for t in times
            ):
                listing.databases[name] = times
            else:
                entries[name] = entries[name].but(content="")
    _drop_sidecars(listing)
    found = ((name, entries.get(name)) for name in databases.union(seen))
    return sorted(name for name, entry in found if entry and entry.is_file and not entry.content)


def read(
    root: str,
    listing: Listing,
    names: list[str],
    objects: Objects | None,
    progress: Progress | None = None,
) -> None:
    """Fill in the hashes of some files, and save their contents in ``objects``."""
    batch: list[str] = []
    size = 0
    for number, name in enumerate(names, 1):
        if name in listing.entries and not listing.entries[name].content:
            batch.append(name)
            size += listing.entries[name].size
        if len(batch) >= _BATCH_FILES or size >= _BATCH_BYTES or number == len(names):
            _read_batch(root, listing, batch, objects)
            batch, size = [], 0
            if progress:
                progress(number, len(names))


def _read_batch(root: str, listing: Listing, names: list[str], objects: Objects | None) -> None:
    entries, paths = listing.entries, {name: path_of(root, name) for name in names}
    times = {
        name: log_times(path)
        for name, path in paths.items()
        if any(name + end in entries or name + end in listing.left_out for end in SIDECARS)
    }
    inodes = {path: entries[name].inode for name, path in paths.items()}
    found = read_files(inodes, [paths[name] for name in times], objects)
    for name, path in reversed(paths.items()):  # A file's logs come before it.
        contents = found.get(path)
        if contents is None:
            del entries[name]
        elif isinstance(contents, PermissionError):
            listing.left_out[name] = entries.pop(name).but(content=UNREADABLE)
        else:
            entries[name] = entries[name].but(content=contents.digest)
            if contents.is_database:
                listing.databases[name] = times.get(name, [])
            for suffix, digest in contents.logs.items():
                log = entries.get(name + suffix, entries[name])
                entries[name + suffix] = log.but(content=digest, changed=0)
    _drop_sidecars(listing)


def owners_of_logs(names: Iterable[str]) -> set[str]:
    """Return the names of the databases to which some of these files would belong."""
    return {name.rpartition("-")[0] for name in names if name.endswith(SIDECARS)}


def log_times(path: str) -> list[int]:
    # Not the change time: SQLite, run as root, sets the owner of each log that it opens.
    return [status.st_mtime_ns for status in logs(path).values()]


def _drop_sidecars(listing: Listing) -> None:
    """Remove the entries of saved databases' logs. If a database is left out, so are its logs."""
    for suffix in SIDECARS:
        for name, entry in list(listing.left_out.items()):
            log = listing.entries.get(name + suffix)
            if log and log.kind == entry.kind == stat.S_IFREG:
                listing.left_out[name + suffix] = log.but(content=entry.content)
                del listing.entries[name + suffix]
        for name in listing.databases:
            listing.entries.pop(name + suffix, None)
            listing.left_out.pop(name + suffix, None)
