"""What a history's snapshots leave out, and how large its store may grow."""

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

from revgate_effects.checkpoints.listing import Entry
from revgate_effects.checkpoints.tree import UNREADABLE

FETCHABLE, LARGE, NO_ROOM = "fetchable", "large", "no room"
"""With ``UNREADABLE``, the reasons that a listing gives for leaving a path out."""

_FETCHED = ("node_modules", "bower_components", ".tox", ".nox", ".terraform/providers")
_ENVIRONMENT = {
    *("pyvenv.cfg", "bin", "lib", "lib64", "include", "share", "etc", "man"),
    *("Scripts", "Lib", "Include", ".gitignore", ".lock", "CACHEDIR.TAG"),
}


class LeftOut(NamedTuple):
    """A path from the root that no snapshot saves."""

    path: str
    reason: str
    """A sentence for the owner."""
    fetchable: bool


@dataclass
class Rules:
    """The owner's settings for snapshots."""

    leave_out: list[str] = field(default_factory=lambda: list(_FETCHED))
    """What can be fetched or built again. A glob matches the end of a path, or with a leading
    slash the whole path from the root."""
    virtual_environments: bool = True
    """Whether to leave out a folder that has a ``pyvenv.cfg`` and nothing foreign beside it."""
    max_file_mb: float = 100
    """Larger files are left out, except git's objects: a repository is of no use in part."""
    max_store_mb: float = 2000

    def __post_init__(self) -> None:
        for name in ("max_file_mb", "max_store_mb"):
            if not getattr(self, name) > 0:
                raise ValueError(f"{name} must be greater than 0")

    def describe(self) -> str:
        """Return the rules in words."""
        folders = [*self.leave_out, *["virtual environments"] * self.virtual_environments]
        return (
            f"Snapshots leave out {', '.join([*folders, 'files'])} over {self.max_file_mb:g} MB. "
            f"Their store holds up to {self.max_store_mb:g} MB."
        )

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
                return FETCHABLE if environments and _is_environment(f"{root}/{name}") else ""
            is_large = entry.size > most and stat.S_ISREG(entry.mode)
            return LARGE if is_large and ".git/objects/" not in name else ""

        return reason

    def explain(self, name: str, entry: Entry) -> LeftOut:
        """Turn a listing's left-out entry into words."""
        why = {
            FETCHABLE: "can be fetched again",
            LARGE: f"is over max_file_mb = {self.max_file_mb:g}, or is the log of such a file",
            NO_ROOM: f"does not fit in max_store_mb = {self.max_store_mb:g}",
            UNREADABLE: "cannot be read",
        }[entry.content]
        return LeftOut(name, f"{name} {why}, so no snapshot saves it.", entry.content == FETCHABLE)


def _is_environment(path: str) -> bool:
    with suppress(OSError):
        if os.access(f"{path}/pyvenv.cfg", os.F_OK):
            return all(child.name in _ENVIRONMENT for child in Path(path).iterdir())
    return False
