"""The root folder as a command sees it: paths, links and globs."""

import os
import posixpath
import stat
from fnmatch import fnmatchcase
from typing import Protocol

from revgate_effects.reach.unknown import UnreadableError, known

_MAX_LINKS = 40
_MAX_GLOB_FOLDERS = 50_000
MAX_TEXT_BYTES = 200_000
_KINDS = {stat.S_IFREG: "file", stat.S_IFDIR: "folder", stat.S_IFLNK: "link"}


def within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


class Disk(Protocol):
    """The file system that a command will see. Paths are absolute, with no link before the end."""

    def kind(self, path: str) -> str | None:
        """``"file"``, ``"folder"``, ``"link"`` or ``"other"``, or None if nothing is there."""

    def link(self, path: str) -> str:
        """A link's target."""

    def names(self, path: str) -> list[str]:
        """The names in a folder."""

    def read(self, path: str) -> bytes:
        """A file's content. It may stop after `MAX_TEXT_BYTES`."""


class LocalDisk:
    """This machine's file system."""

    def kind(self, path: str) -> str | None:
        try:
            return _KINDS.get(stat.S_IFMT(os.lstat(path).st_mode), "other")
        except (OSError, ValueError):
            return None

    def link(self, path: str) -> str:
        return os.readlink(path)

    def names(self, path: str) -> list[str]:
        return os.listdir(path) if os.access(path, os.R_OK) else []

    def read(self, path: str) -> bytes:
        with open(path, "rb") as file:
            return file.read(MAX_TEXT_BYTES)


class Folder:
    """Answers questions about absolute paths, some of which may hold unknown text."""

    def __init__(self, root: str, disk: Disk | None = None) -> None:
        self._disk = disk or LocalDisk()
        self.links: dict[str, str | None] = {}
        """Each path's link target. It includes links that earlier parts of the command make."""
        self.root = self.resolve(root if disk else os.path.realpath(root))

    def relative(self, path: str) -> str | None:
        """The path from the root, or None if it lies outside."""
        return path[len(self.root) :].lstrip("/") or "." if within(path, self.root) else None

    def _kind(self, resolved: str) -> str | None:
        # What /proc shows to this process is not what it will show to the command.
        return (
            self._disk.kind(resolved) if known(resolved) and not within(resolved, "/proc") else None
        )

    def resolve(self, path: str, follow: bool = True) -> str:
        """The path without ``..`` and links. ``follow`` says whether a last link is followed."""
        pending = path.split("/")[::-1]
        resolved, links = "", 0
        while pending:
            part = pending.pop()
            if part == "..":
                resolved = resolved.rpartition("/")[0]
            elif part not in ("", "."):
                target = self._link(f"{resolved}/{part}") if follow or pending else None
                if target is None or (links := links + 1) > _MAX_LINKS:
                    resolved = f"{resolved}/{part}"
                else:
                    pending += target.split("/")[::-1]
                    resolved = "" if target.startswith("/") else resolved
        return resolved or "/"

    def _link(self, path: str) -> str | None:
        if path not in self.links:
            self.links[path] = self._disk.link(path) if self._kind(path) == "link" else None
        return self.links[path]

    def exists(self, path: str) -> bool:
        return self._kind(self.resolve(path, follow=False)) is not None

    def is_folder(self, path: str) -> bool:
        return self._kind(self.resolve(path)) == "folder"

    def above(self, path: str, name: str) -> str | None:
        """The nearest folder, from ``path`` upward, that has an entry with this name."""
        path = self.resolve(path)
        while not self.exists(f"{path}/{name}"):
            if path == "/":
                return None
            path = posixpath.dirname(path)
        return path

    def text(self, path: str) -> str | None:
        """The content of a small text file, or None."""
        path = self.resolve(path)
        try:
            content = self._disk.read(path) if self._kind(path) == "file" else b"\0"
        except OSError:
            return None
        return None if len(content) >= MAX_TEXT_BYTES or b"\0" in content else os.fsdecode(content)

    def glob(self, pattern: str, cwd: str) -> list[str]:
        """What bash expands the pattern to. A literal ``*``, ``?`` or ``[`` is in brackets."""
        found = [""]
        for part in pattern.split("/"):
            if len(found) > _MAX_GLOB_FOLDERS:
                raise UnreadableError(f"a pattern searches over {_MAX_GLOB_FOLDERS:,} folders")
            if set(part) & set("*?["):
                found = [
                    f"{start}{name}/"
                    for start in found
                    for name in self._listing(posixpath.join(cwd, start))
                    if fnmatchcase(name, part.replace("[^", "[!"))
                    and (part.startswith(".") or not name.startswith("."))
                ]
            else:
                found = [f"{start}{part}/" for start in found]
        is_there = self.is_folder if pattern.endswith("/") else self.exists
        return [path[:-1] for path in found if is_there(posixpath.join(cwd, path[:-1]))]

    def _listing(self, path: str) -> list[str]:
        return sorted(self._disk.names(self.resolve(path))) if self.is_folder(path) else []
