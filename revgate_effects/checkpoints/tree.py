"""Listing a directory, and making a directory match a listing."""

# Paths are plain strings here, since pathlib would take most of a large tree's time.

from __future__ import annotations

import math
import os
import shutil
import stat
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from revgate_effects.checkpoints.databases.copying import SIDECARS, logs, with_sidecars
from revgate_effects.checkpoints.listing import Entry, Listing, status_of
from revgate_effects.checkpoints.objects import Objects, private
from revgate_effects.checkpoints.reading import read_files

DRAFT = ".revgate-restoring"
"""The start of the name under which a file is written before it takes its place."""
UNREADABLE = "unreadable"
_SECOND = 10**9
_COARSEST_TICK = 3 * _SECOND


def path_of(root: str, name: str) -> str:
    return f"{root}/{name}" if name else root


def scan(root: str, known: Listing, objects: Objects | None, under: str = "") -> Listing:
    """List and read a whole tree, or what is ``under`` one path. All of it must be readable."""
    listing = walk(root, known, under)
    read(root, listing, known, objects)
    for name in listing.left_out:
        raise PermissionError(f"{path_of(root, name)} cannot be read, so no snapshot can save it")
    return listing


def walk(
    root: str, known: Listing, under: str = "", leave_out: Callable[[str, Entry], str] | None = None
) -> Listing:
    """List a tree without opening its files. ``leave_out`` gives the reason to skip a path.

    A file has its hash from ``known`` if it cannot have changed since, and otherwise none yet.
    """
    listing = Listing(time=time.time_ns())
    # A file is listed with its logs, in case it is a database.
    is_file = under and os.path.isfile(path_of(root, under))
    waiting = list(with_sidecars([under])) if is_file else [under]
    entries, known_entry = listing.entries, known.entries.get
    # Nearly every file is older than this, which spares asking of each whether it has settled.
    long_ago = -math.inf if os.name == "nt" else known.time - _COARSEST_TICK
    while waiting:
        name = waiting.pop()
        path = f"{root}/{name}" if name else root
        try:
            status, entry = status_of(os.lstat(path)), known_entry(name)
            if not (
                entry
                and entry[:-1] == status
                and (entry.changed < long_ago or _settled(entry.changed, known.time))
            ):
                entry = Entry(*status, os.readlink(path) if stat.S_ISLNK(status[0]) else "")
            if leave_out and (reason := leave_out(name, entry)):
                listing.left_out[name] = entry._replace(content=reason)
            elif stat.S_ISREG(entry.mode) or stat.S_ISLNK(entry.mode):
                entries[name] = entry
            elif stat.S_ISDIR(entry.mode) and not os.access(path, os.R_OK | os.X_OK):
                os.lstat(path)  # It may only have gone.
                listing.left_out[name] = entry._replace(content=UNREADABLE)
            elif stat.S_ISDIR(entry.mode):
                prefix = f"{name}/" if name else ""
                waiting += [prefix + child for child in sorted(os.listdir(path), reverse=True)]
                entries[name] = entry
        except (FileNotFoundError, NotADirectoryError):
            continue  # It is not there, or no longer.
    return listing


def read(root: str, listing: Listing, known: Listing, objects: Objects | None) -> bool:
    """Fill in the hashes that ``walk`` left open, and return whether any file had to be read.

    What is read is saved in ``objects``.
    """
    entries = listing.entries
    with_logs = owners_of_logs([*entries, *listing.left_out])
    # A database can change while its own file does not.
    for name in (with_logs | known.databases.keys()) & entries.keys():
        if entries[name].content and entries[name].kind == stat.S_IFREG:
            times = _log_times(path_of(root, name))
            if times == known.databases.get(name) and all(_settled(t, known.time) for t in times):
                listing.databases[name] = times
            else:
                entries[name] = entries[name]._replace(content="")
    _drop_sidecars(listing)

    unread = {
        name: path_of(root, name)
        for name, entry in entries.items()
        if not entry.content and stat.S_ISREG(entry.mode)
    }
    log_times = {name: _log_times(unread[name]) for name in with_logs & unread.keys()}
    inodes = {path: entries[name].inode for name, path in unread.items()}
    found = read_files(inodes, [unread[name] for name in log_times], objects)
    for name, path in reversed(unread.items()):  # A file's logs come before it.
        contents = found.get(path)
        if contents is None:
            del entries[name]
        elif isinstance(contents, PermissionError):
            listing.left_out[name] = entries.pop(name)._replace(content=UNREADABLE)
        else:
            entries[name] = entries[name]._replace(content=contents.digest)
            if contents.is_database:
                listing.databases[name] = log_times.get(name, [])
            for suffix, digest in contents.logs.items():
                log = entries.get(name + suffix, entries[name])
                entries[name + suffix] = log._replace(content=digest, changed=0)
    _drop_sidecars(listing)
    return bool(unread)


def owners_of_logs(names: Iterable[str]) -> set[str]:
    """Return the names of the databases to which some of these files would belong."""
    return {name.rpartition("-")[0] for name in names if name.endswith(SIDECARS)}


def _log_times(path: str) -> list[int]:
    # Not the change time: SQLite, run as root, sets the owner of each log that it opens.
    return [status.st_mtime_ns for status in logs(path).values()]


def _drop_sidecars(listing: Listing) -> None:
    """Remove the logs that a database's content includes, and leave out a left-out file's."""
    for suffix in SIDECARS:
        for name, entry in list(listing.left_out.items()):
            log = listing.entries.get(name + suffix)
            if log and log.kind == entry.kind == stat.S_IFREG:
                listing.left_out[name + suffix] = log._replace(content=entry.content)
                del listing.entries[name + suffix]
        for name in listing.databases:
            listing.entries.pop(name + suffix, None)
            listing.left_out.pop(name + suffix, None)


def _settled(changed: int, seen: int) -> bool:
    """Say whether any write after ``seen`` must have given a file another change time.

    Nobody can set that time back. But it ticks coarsely, and on Windows it is the creation time.
    """
    return os.name != "nt" and changed < seen - (
        _SECOND // 20 if changed % _SECOND else _COARSEST_TICK
    )


def to_write(now: dict[str, Entry], wanted: dict[str, Entry]) -> dict[str, Entry]:
    """Return the files and links that are not as they should be."""

    def look(entry: Entry | None) -> object:
        return entry and (entry[:4], entry.content)

    return {
        name: entry
        for name, entry in wanted.items()
        if entry.kind != stat.S_IFDIR and look(entry) != look(now.get(name))
    }


def rebuild(
    root: str, now: Listing, wanted: dict[str, Entry], source: Callable[[str], Path]
) -> None:
    """Turn a tree that is as ``now`` lists it into ``wanted``. Each file changes in one step."""
    old = now.entries

    def clear_to_replace(name: str) -> str:
        """Stop rather than destroy what was written since the tree was saved."""
        path = place(root, name)
        with suppress(FileNotFoundError):
            found = Entry(*status_of(os.lstat(path)))
            # The change time is left out: replacing one name of a file moves it for the others.
            same = name in old and found[:5] == old[name][:5] and found.inode == old[name].inode
            if not same or (name in now.databases and _log_times(path) != now.databases[name]):
                raise OSError(f"{path} changed during the restore: run it again")
        for suffix in SIDECARS if name in now.databases else ():
            with suppress(FileNotFoundError):
                os.unlink(path + suffix)
        return path

    for name, entry in sorted(old.items()):  # A folder sorts before what is in it.
        if entry.kind == stat.S_IFDIR and not os.access(path_of(root, name), os.W_OK | os.X_OK):
            os.chmod(_folder(root, name), entry.mode | stat.S_IRWXU)
    for name, entry in sorted(old.items(), reverse=True):
        if name in wanted and (entry.kind == stat.S_IFDIR) == (wanted[name].kind == stat.S_IFDIR):
            continue
        if entry.kind != stat.S_IFDIR:
            with suppress(FileNotFoundError):
                os.unlink(clear_to_replace(name))
        elif name in wanted or not os.listdir(_folder(root, name)):  # A socket keeps its folder.
            os.rmdir(place(root, name))

    folders = sorted(name for name, entry in wanted.items() if entry.kind == stat.S_IFDIR)
    for name in folders:
        if name not in old or old[name].kind != stat.S_IFDIR:
            os.mkdir(place(root, name), 0o700)
    for name, entry in to_write(old, wanted).items():
        draft = f"{os.path.dirname(place(root, name))}/{DRAFT}-{os.urandom(4).hex()}"
        try:
            if entry.kind == stat.S_IFLNK:
                os.symlink(entry.content, draft)
            else:
                with (
                    open(draft, "xb", opener=private) as file,
                    source(entry.content).open("rb") as saved,
                ):
                    shutil.copyfileobj(saved, file)
            set_attributes(draft, entry)
            os.replace(draft, clear_to_replace(name))
        except BaseException:
            Path(draft).unlink(missing_ok=True)
            raise
    for name in reversed(folders):
        set_attributes(_folder(root, name), wanted[name])


def place(root: str, name: str) -> str:
    """Return a name's path, having checked that no folder on the way has become a link."""
    return _folder(root, name.rpartition("/")[0]) + f"/{name.rpartition('/')[2]}" if name else root


def _folder(root: str, name: str) -> str:
    path = path_of(root, name)
    if os.path.realpath(path) != os.path.normpath(path):
        raise OSError(f"{path} became a link during the restore: run it again")
    return path


def set_attributes(path: str, entry: Entry) -> None:
    """Give a path its owner, where we may, and its mode and modification time."""
    if hasattr(os, "lchown"):
        with suppress(PermissionError):
            os.lchown(path, entry.owner, entry.group)
    if entry.kind != stat.S_IFLNK:
        if os.lstat(path).st_mode != entry.mode:
            os.chmod(path, stat.S_IMODE(entry.mode))
        with suppress(PermissionError):
            os.utime(path, ns=(time.time_ns(), entry.modified))
    elif os.utime in os.supports_follow_symlinks:
        os.utime(path, ns=(time.time_ns(), entry.modified), follow_symlinks=False)
