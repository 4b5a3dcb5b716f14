"""A sandbox's files as plain data."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Literal, NamedTuple


class Entry(NamedTuple):
    """A file, a symbolic link or a folder. A link's ``data`` is its target."""

    kind: Literal["file", "link", "folder"]
    data: bytes = b""
    mode: int = 0o644
    mtime: int = 0
    nanoseconds: int = 0
    """Orders the files that one command wrote, all of which have the same ``mtime``."""
    same_as: str = ""
    """For a hard link, the first path in sorted order that names the same file."""


Tree = Mapping[str, Entry]
"""Entries by absolute path. A tree is never changed, so keeping one is taking a snapshot."""


def is_within(path: str, folder: str) -> bool:
    """Tell whether a path is the folder or lies below it."""
    return path == folder or path.startswith(f"{folder}/")


class TreeDisk:
    """A tree as the file system that ``reach.assess`` looks at."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree

    def kind(self, path: str) -> str | None:
        entry = self._tree.get(path)
        return entry.kind if entry else "folder" if path == "/" else None

    def link(self, path: str) -> str:
        return os.fsdecode(self._tree[path].data)

    def names(self, path: str) -> list[str]:
        parts = (each.rpartition("/") for each in self._tree)
        return [name for folder, _, name in parts if folder == path.rstrip("/")]

    def read(self, path: str) -> bytes:
        return self._tree[path].data
