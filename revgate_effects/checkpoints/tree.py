"""A directory's listing: how it is read, and how a directory is made to match one."""

# Paths are plain strings here, since pathlib would take most of a large tree's time.

from __future__ import annotations

import os
import shutil
import stat
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

_NEVER_FOLLOW = sum(getattr(os, flag, 0) for flag in ("O_NOFOLLOW", "O_NONBLOCK", "O_BINARY"))
_DRAFT = ".revgate-restoring"
_SECOND = 10**9


class Entry(NamedTuple):
    """A file, folder or link. ``content`` is a file's hash, or where a link points."""

    mode: int
    owner: int
    group: int
    modified: int
    size: int
    changed: int
    inode: int
    content: str = ""

    @property
    def kind(self) -> int:
        return stat.S_IFMT(self.mode)


class Listing(NamedTuple):
    """Entries by their path from the root, which is "". Parents come before their children."""

    entries: dict[str, Entry]
    time: int


def _status(found: os.stat_result) -> tuple[int, int, int, int, int, int, int]:
    return (
        found.st_mode,
        found.st_uid,
        found.st_gid,
        found.st_mtime_ns,
        found.st_size,
        found.st_ctime_ns,
        found.st_ino,
    )


def _settled(changed: int, seen: int) -> bool:
    """Say whether any write after ``seen`` must have given a file another change time.

    Nobody can set that time back. But it ticks coarsely, and on Windows it is the creation time.
    """
    return os.name != "nt" and changed < seen - (
        _SECOND // 20 if changed % _SECOND else 3 * _SECOND
    )


def scan(root: str, known: Listing, read: Callable[[BinaryIO], str], under: str = "") -> Listing:
    """List a tree, or what is ``under`` one path. Only files that may have changed are read."""
    listing = Listing({}, time.time_ns())
    entries, old = listing.entries, known.entries
    waiting = [under]
    while waiting:
        name = waiting.pop()
        path = f"{root}/{name}" if name else root
        try:
            status = _status(os.lstat(path))
            kind, before = stat.S_IFMT(status[0]), old.get(name)
            if kind == stat.S_IFDIR:
                prefix = f"{name}/" if name else ""
                waiting += [prefix + child for child in sorted(os.listdir(path), reverse=True)]
                entries[name] = Entry(*status)
            elif before and before[:-1] == status and _settled(before.changed, known.time):
                entries[name] = before
            elif kind == stat.S_IFLNK:
                entries[name] = Entry(*status, os.readlink(path))
            elif kind == stat.S_IFREG:
                with open(os.open(path, os.O_RDONLY | _NEVER_FOLLOW), "rb") as file:
                    entries[name] = Entry(*status, read(file))
        except (FileNotFoundError, NotADirectoryError):
            continue  # It is not there, or no longer.
    return listing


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
    root: str, now: dict[str, Entry], wanted: dict[str, Entry], source: Callable[[str], Path]
) -> None:
    """Turn a tree that is as ``now`` lists it into ``wanted``. Each file changes in one step."""

    def path_of(name: str) -> str:
        return f"{root}/{name}" if name else root

    def require_saved(name: str) -> None:
        """Stop rather than destroy what was written since the tree was saved."""
        with suppress(FileNotFoundError):
            found = _status(os.lstat(path_of(name)))
            # The change time is left out: replacing one name of a file moves it for the others.
            if name not in now or found[:5] != now[name][:5] or found[6] != now[name].inode:
                raise OSError(f"{path_of(name)} changed during the restore: run it again")

    for name, entry in now.items():
        if entry.kind == stat.S_IFDIR and not os.access(path_of(name), os.W_OK | os.X_OK):
            os.chmod(path_of(name), entry.mode | stat.S_IRWXU)
    for name, entry in reversed(now.items()):
        if name in wanted and (entry.kind == stat.S_IFDIR) == (wanted[name].kind == stat.S_IFDIR):
            continue
        if entry.kind != stat.S_IFDIR:
            require_saved(name)
            os.unlink(path_of(name))
        elif name in wanted or not os.listdir(path_of(name)):  # A socket keeps its folder.
            os.rmdir(path_of(name))

    folders = [name for name, entry in wanted.items() if entry.kind == stat.S_IFDIR]
    for name in folders:
        if name not in now or now[name].kind != stat.S_IFDIR:
            os.mkdir(path_of(name), 0o700)
    for name, entry in to_write(now, wanted).items():
        draft = os.path.join(os.path.dirname(path_of(name)), f"{_DRAFT}-{os.urandom(4).hex()}")
        if entry.kind == stat.S_IFLNK:
            os.symlink(entry.content, draft)
        else:
            with (
                open(draft, "xb", opener=_private) as file,
                source(entry.content).open("rb") as saved,
            ):
                shutil.copyfileobj(saved, file)
        _dress(draft, entry)
        require_saved(name)
        os.replace(draft, path_of(name))
    for name in reversed(folders):
        _dress(path_of(name), wanted[name])


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _dress(path: str, entry: Entry) -> None:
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
