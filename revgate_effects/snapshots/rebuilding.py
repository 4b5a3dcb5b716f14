"""Making a folder match a listing."""

from __future__ import annotations

import os
import shutil
import stat
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from revgate_effects.snapshots.databases.copying import SIDECARS
from revgate_effects.snapshots.listing import Entry, Listing, differs, parent
from revgate_effects.snapshots.objects import private
from revgate_effects.snapshots.scanning import log_times, path_of

DRAFT = ".revgate-restoring"
"""The start of the name under which a file is written before it takes its place."""


def to_write(now: dict[str, Entry], wanted: dict[str, Entry]) -> dict[str, Entry]:
    """Return the files and links that are not as they should be."""
    return {
        name: entry
        for name, entry in wanted.items()
        if not entry.is_folder and differs(entry, now.get(name))
    }


def rebuild(
    root: str, now: Listing, wanted: dict[str, Entry], source: Callable[[str], Path]
) -> None:
    """Turn a tree that is as ``now`` lists it into ``wanted``. Each file changes in one step."""
    old, checked = now.entries, set[str]()

    def clear_to_replace(name: str) -> str:
        """Stop rather than destroy what was written since the tree was saved."""
        path = place(root, name, checked)
        with suppress(FileNotFoundError):
            found = Entry.of(os.lstat(path))
            # The change time is not compared: replacing one hard link changes it for the others.
            same = name in old and (found.mode, found.version) == (
                old[name].mode,
                old[name].version,
            )
            if not same or (name in now.databases and log_times(path) != now.databases[name]):
                raise OSError(f"{path} changed during the restore: run it again")
        for suffix in SIDECARS if name in now.databases else ():
            with suppress(FileNotFoundError):
                os.unlink(path + suffix)
        return path

    for name, entry in sorted(old.items()):  # A folder sorts before what is in it.
        if entry.kind == stat.S_IFDIR and not os.access(path_of(root, name), os.W_OK | os.X_OK):
            os.chmod(_folder(root, name, checked), entry.mode | stat.S_IRWXU)
    for name, entry in sorted(old.items(), reverse=True):
        if name in wanted and (entry.kind == stat.S_IFDIR) == (wanted[name].kind == stat.S_IFDIR):
            continue
        if entry.kind != stat.S_IFDIR:
            with suppress(FileNotFoundError):
                os.unlink(clear_to_replace(name))
        elif name in wanted or not os.listdir(
            _folder(root, name, checked)
        ):  # A socket keeps its folder.
            os.rmdir(place(root, name, checked))

    folders = sorted(name for name, entry in wanted.items() if entry.kind == stat.S_IFDIR)
    for name in folders:
        if name not in old or old[name].kind != stat.S_IFDIR:
            os.mkdir(place(root, name, checked), 0o700)
    for name, entry in to_write(old, wanted).items():
        draft = f"{os.path.dirname(place(root, name, checked))}/{DRAFT}-{os.urandom(4).hex()}"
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
        set_attributes(_folder(root, name, checked), wanted[name])


def place(root: str, name: str, checked: set[str] | None = None) -> str:
    """Return a name's path, having checked that no folder on the way has become a link."""
    if name:
        _folder(root, parent(name), set() if checked is None else checked)
    return path_of(root, name)


def _folder(root: str, name: str, checked: set[str]) -> str:
    """Return a folder's path, or raise if it or a folder above it has become a link.

    ``checked`` remembers the folders above, or a deep tree would take cubic time.
    """
    above = name
    while above == name or above not in checked:
        if os.path.islink(path_of(root, above)):
            raise OSError(f"{path_of(root, above)} became a link during the restore: run it again")
        checked.add(above)
        if not above:
            break
        above = parent(above)
    return path_of(root, name)


def set_attributes(path: str, entry: Entry) -> None:
    """Give a path an entry's mode and modification time, and its owner if that is permitted."""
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
