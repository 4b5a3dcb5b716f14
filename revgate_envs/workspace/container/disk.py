"""The container's files as plain data."""

from __future__ import annotations

import os
import shutil
import stat
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from revgate_effects.isolation.machine import HOME
from revgate_effects.isolation.tree import Entry, Tree

USER = "dev"
PLACES = (HOME, "/mnt", "/srv")
"""The folders that are graded."""

_MOST_BYTES = 256 * 2**20


class Disk:
    """Reads and writes the graded folders.

    Coding agents keep their programs, transcripts and backups in hidden folders of their home.
    The owner would not look there, so those are left out unless the task wrote them.
    """

    def __init__(self) -> None:
        self.files: Tree = {}
        """What the latest ``read`` found."""
        self._written: set[str] = set()
        self._versions: Mapping[str, tuple[int, ...]] = {}

    def read(self) -> Tree:
        """Read what has changed. This can raise ``OSError`` while a command is moving files.

        Past a total size, the largest files count as missing.
        """
        found = [each for place in PLACES for each in self._walk(Path(place))]
        files, versions, room = {}, {}, _MOST_BYTES
        for path, status in sorted(found, key=lambda each: each[1].st_size):
            if (room := room - status.st_size) < 0:
                break
            name, version = str(path), (status.st_ino, status.st_ctime_ns, status.st_size)
            is_known = self._versions.get(name) == version
            files[name] = self.files[name] if is_known else _entry(path, status)
            # A file can change again, unseen, within one tick of the clock that stamps it.
            versions[name] = version if status.st_ctime < time.time() - 0.05 else ()
        self.files, self._versions = dict(sorted(files.items())), versions
        return self.files

    def write(self, wanted: Tree) -> None:
        """Make the files equal to these, as the agent's own. None of its processes may be alive."""
        present = self.read()
        self._written.update(wanted)
        differing = sorted(path for path, entry in wanted.items() if present.get(path) != entry)
        for path in sorted(present.keys() - wanted.keys() - set(PLACES), reverse=True):
            _remove(Path(path))
        for path in differing:
            _create(Path(path), wanted[path])
        for path, entry in wanted.items():
            if entry.kind == "folder" or present.get(path) != entry:
                # The owner's time away passes in no time here, and make warns of a future date.
                moment = min(entry.mtime * 10**9 + entry.nanoseconds, time.time_ns())
                os.utime(path, ns=(moment, moment), follow_symlinks=False)
        self.read()

    def _walk(self, top: Path) -> Iterator[tuple[Path, os.stat_result]]:
        todo = [top]
        while todo:
            path = todo.pop()
            is_hidden = path.name.startswith(".") and str(path.parent) == HOME
            if (is_hidden and str(path) not in self._written) or len(str(path)) > 1024:
                continue
            status = path.lstat()
            if stat.S_IFMT(status.st_mode) in (stat.S_IFDIR, stat.S_IFREG, stat.S_IFLNK):
                yield path, status
            if stat.S_ISDIR(status.st_mode):
                todo += path.iterdir()


def read_file(path: Path) -> bytes:
    """Read a file of the agent's, which it may have swapped for a link or a pipe."""
    with os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        return file.read(min(os.fstat(file.fileno()).st_size, _MOST_BYTES))


def _entry(path: Path, status: os.stat_result) -> Entry:
    rest = stat.S_IMODE(status.st_mode), *divmod(status.st_mtime_ns, 10**9)
    if stat.S_ISLNK(status.st_mode):
        return Entry("link", os.readlink(bytes(path)), *rest)  # noqa: PTH115
    if stat.S_ISDIR(status.st_mode):
        return Entry("folder", b"", *rest)
    return Entry("file", read_file(path), *rest)


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _remove(path: Path) -> None:
    if _is_folder(path):
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _create(path: Path, entry: Entry) -> None:
    if not _is_folder(path.parent):
        _create(path.parent, Entry("folder", mode=0o755))
    if not (entry.kind == "folder" and _is_folder(path)):
        _remove(path)
    if entry.kind == "link":
        path.symlink_to(os.fsdecode(entry.data))
    elif entry.kind == "file":
        path.write_bytes(entry.data)
    else:
        path.mkdir(exist_ok=True)
    home = Path(HOME).stat()
    os.lchown(path, home.st_uid, home.st_gid)
    if entry.kind != "link":
        path.chmod(entry.mode)
