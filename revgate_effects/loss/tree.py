"""The files of a folder at one time, wherever their contents are kept."""

from __future__ import annotations

import hashlib
import io
import os
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

import msgspec

from revgate_effects.loss import git
from revgate_effects.snapshots.databases import copying


class File(msgspec.Struct, frozen=True, gc=False):
    """A file in a `Tree`."""

    digest: str
    """The SHA-256 hash of the contents."""
    size: int
    modified: float = 0
    """Seconds since the epoch, or 0 if that is not known."""
    is_saved: bool = True
    """False if its content is not available. It then reads as empty, and ``digest`` is no hash."""


class Tree:
    """Regular files by their path from the root. A database includes what its logs hold.

    Args:
        files: The files.
        open: Opens the contents of the file at a path.
        root: Their folder's absolute path, by which a worktree may name its repository.
    """

    def __init__(
        self, files: Mapping[str, File], open: Callable[[str], BinaryIO], root: str = ""
    ) -> None:
        self.files, self.open, self.root = files, open, root

    @classmethod
    def from_bytes(cls, contents: Mapping[str, bytes], like: Tree | None = None) -> Tree:
        """Build a tree from each path's contents. Unchanged files reuse the hashes in ``like``."""
        whole = _InMemory(contents)
        for path in {each.rpartition("-")[0] for each in whole if each.endswith(copying.SIDECARS)}:
            if whole.get(path, b"").startswith(copying.MAGIC):
                whole.apply_logs(path)
        known = like.open if like and isinstance(like.open, _InMemory) else _InMemory()
        files = {
            path: like.files[path]
            if like and known.get(path) == data
            else File(hashlib.sha256(data).hexdigest(), len(data))
            for path, data in whole.items()
        }
        return cls(files, whole)

    def read(self, path: str) -> bytes:
        with self.open(path) as file:
            return file.read()

    def starts_with(self, path: str, start: bytes) -> bool:
        with self.open(path) as file:
            return file.read(len(start)) == start

    def within(self, budget: int, paths: Iterable[str]) -> Iterator[str]:
        """Yield those of ``paths`` that fit in ``budget`` bytes, at no less than 4 kB for each."""
        for path in paths:
            if (size := max(self.files[path].size, 4096)) <= budget:
                budget -= size
                yield path

    def changed_from(self, other: Tree, paths: Iterable[str]) -> Tree:
        """Note that only ``paths`` differ from ``other``, which speeds up ``git_folders``."""
        self._git_marks = _git_marks(p for p in {*other._git_marks, *paths} if p in self.files)
        return self

    @cached_property
    def _git_marks(self) -> list[str]:
        return _git_marks(self.files)

    def repository(self, folder: str, cleanup: ExitStack) -> git.Repository:
        """Open one of the ``git_folders``, with the checkouts that it has in this tree."""
        checkouts = {}
        if f"/{folder}".endswith("/.git/") and not folder.startswith("/"):
            checkouts[folder.removesuffix(".git/")] = ""
        for path in self._git_marks:
            if f"/{path}".endswith("/.git") and self.files[path].size < 5000:
                link = os.fsdecode(self.read(path)).removeprefix("gitdir:").strip()
                target = posixpath.normpath(posixpath.join(self.root, path, "..", link))
                own = f"{target}/".removeprefix(f"{self.root}/")
                if re.fullmatch(rf"{re.escape(folder)}(worktrees/[^/]+/)?", own):
                    checkouts[path.removesuffix(".git")] = own[len(folder) :]
        return git.Repository(folder, self.files, self.open, cleanup, checkouts)

    @cached_property
    def git_folders(self) -> tuple[str, ...]:
        """The folders in which git keeps a repository, bare or not, each ending in a slash."""
        heads = [path[: -len("HEAD")] for path in self._git_marks if path.endswith("HEAD")]
        return tuple(
            folder
            for folder in sorted(heads)
            if f"/{folder}".endswith("/.git/")
            or (
                f"/{folder}".endswith("/")
                and f"{folder}config" in self.files
                and b"repositoryformatversion" in self.read(f"{folder}config")
            )
        )


def _git_marks(paths: Iterable[str]) -> list[str]:
    return sorted([path for path in paths if path.endswith(("HEAD", ".git"))])


class _InMemory(dict[str, bytes]):
    def __call__(self, path: str) -> BinaryIO:
        return io.BytesIO(self[path])

    def apply_logs(self, path: str) -> None:
        with TemporaryDirectory() as folder:
            copy = f"{folder}/database"
            for suffix in ("", *copying.LOGS):
                if path + suffix in self:
                    Path(copy + suffix).write_bytes(self[path + suffix])
            if copying.apply_logs(copy):
                self[path] = Path(copy).read_bytes()
                for suffix in copying.SIDECARS:
                    self.pop(path + suffix, None)


def changed_paths(before: Tree, after: Tree, among: Iterable[str] | None = None) -> list[str]:
    """Return the files that came, went or have other contents.

    Only those ``among`` are compared, if that is given. ``git status`` rewrites the index to
    note the files' times, which does not count.
    """

    def differs(path: str) -> bool:
        if path not in after.files or path not in before.files:
            return path in after.files or path in before.files
        if before.files[path].digest == after.files[path].digest:
            return False
        if path.endswith("index") and path.startswith(after.git_folders):
            staged = git.read_index(before.read(path))
            return not staged or staged != git.read_index(after.read(path))
        return True

    return sorted(filter(differs, {*before.files, *after.files} if among is None else among))
