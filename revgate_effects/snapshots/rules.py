"""What snapshots leave out, and how large their store may grow."""

from __future__ import annotations

import fnmatch
import os
import re
import stat
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from revgate_effects.snapshots.listing import FETCHABLE, LARGE, NO_ROOM, TOO_LONG, UNREADABLE, Entry
from revgate_effects.snapshots.scanning import LONGEST_PATH, path_of

_CACHE_TAG = b"Signature: 8a477f597d28d172789f06886806bc55"
_GIT_OBJECT = re.compile(r"/objects/(pack/pack-\w+\.\w+|[0-9a-f]{2}/[0-9a-f]{38,62})$")
_FETCHED = ("node_modules", "bower_components", ".tox", ".nox", ".terraform/providers")
_ENVIRONMENT = {
    *("pyvenv.cfg", "bin", "lib", "lib64", "include", "share", "etc", "man"),
    *("Scripts", "Lib", "Include", ".gitignore", ".lock", "CACHEDIR.TAG"),
}


class LeftOut(NamedTuple):
    """A path that snapshots leave out. It is ``fetchable`` if it can be fetched again."""

    path: str
    reason: str
    """A sentence for the owner."""
    fetchable: bool
    linked: bool = False
    """True if a hard link keeps it, so that it comes back unless it is rewritten in place."""


@dataclass
class Rules:
    """What snapshots leave out. These are the settings under ``[snapshots]`` in ``revgate.toml``.

    Folders with a ``CACHEDIR.TAG``, unreadable paths and paths of over 4,000 bytes are always left
    out.
    """

    leave_out: list[str] = field(default_factory=lambda: list(_FETCHED))
    """Globs for what can be fetched or built again.

    A glob matches the end of a path, or with a leading slash the whole path from the root.
    """
    virtual_environments: bool = True
    """Whether to leave out a folder that has a ``pyvenv.cfg`` and only an environment's files."""
    max_file_mb: float = 100
    """Larger files, except git's objects, get a hard link in the store in place of a copy.

    Appending to one is no loss, going by the first and last 64 kB of what it held.
    """
    max_store_mb: float = 2000
    """The size of the store. A folder that holds more gets no snapshot."""

    def __post_init__(self) -> None:
        for name in ("max_file_mb", "max_store_mb"):
            if not getattr(self, name) > 0:
                raise ValueError(f"{name} must be greater than 0")

    def reasons(self, root: str) -> Callable[[str, Entry], str]:
        """Return a function that gives the reason to leave out a path, or "" to save it."""
        globs = [glob.rstrip("/") for glob in self.leave_out]
        # Most globs are plain names, and comparing endings is far quicker than matching.
        endings = tuple(f"/{glob}" for glob in globs if not re.search(r"^/|[*?[]", glob))
        globs = [g if g.startswith("/") else f"*/{g}" for g in globs if f"/{g}" not in endings]
        matches = re.compile("|".join(map(fnmatch.translate, globs))).match
        most, environments = self.max_file_mb * 1e6, self.virtual_environments

        def reason(name: str, entry: Entry) -> str:
            if not name:
                return ""
            if (path := f"/{name}").endswith(endings) or (globs and matches(path)):
                return FETCHABLE
            if stat.S_ISDIR(entry.mode):
                path = path_of(root, name)
                is_fetched = _is_tagged(path) or (environments and _is_environment(path))
                return FETCHABLE if is_fetched else ""
            is_large = entry.size > most and stat.S_ISREG(entry.mode)
            return LARGE if is_large and not _GIT_OBJECT.search(name) else ""

        return reason

    def explain(self, name: str, entry: Entry) -> LeftOut:
        """Turn a listing's left-out entry into words."""
        why = {
            FETCHABLE: "can be fetched again",
            LARGE: f"is over max_file_mb = {self.max_file_mb:g}, or is the log of such a file",
            NO_ROOM: f"does not fit in max_store_mb = {self.max_store_mb:g}",
            UNREADABLE: "cannot be read",
            TOO_LONG: f"has a path of over {LONGEST_PATH:,} bytes",
        }[entry.content]
        return LeftOut(name, f"It {why}.", entry.content == FETCHABLE)


def _is_tagged(path: str) -> bool:
    """Say whether a folder is marked as a cache, as Cargo's ``target`` is."""
    tag = f"{path}/CACHEDIR.TAG"
    with suppress(OSError):
        if os.path.isfile(tag) and not os.path.exists(f"{path}/pyvenv.cfg"):
            with open(tag, "rb") as file:
                return file.read(len(_CACHE_TAG)) == _CACHE_TAG
    return False


def _is_environment(path: str) -> bool:
    with suppress(OSError):
        if os.access(f"{path}/pyvenv.cfg", os.F_OK):
            return all(child.name in _ENVIRONMENT for child in Path(path).iterdir())
    return False
