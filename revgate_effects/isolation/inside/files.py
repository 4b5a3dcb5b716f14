"""Reading and writing the sandbox's files on the host's behalf, so that the host opens none.

An entry is a plain tuple with the fields of ``tree.Entry``. No other process runs meanwhile.
"""

# pathlib takes longer to import than all the rest.
# ruff: noqa: PTH101, PTH102, PTH106, PTH108, PTH115, PTH123, PTH208, PTH211
from __future__ import annotations

import os
import stat
import time

Entry = tuple[str, bytes, int, int, int, str]

_KINDS = {stat.S_IFREG: "file", stat.S_IFLNK: "link", stat.S_IFDIR: "folder"}
_CLOCK_REALTIME_COARSE = 5  # The clock that the kernel stamps files with.
_LONGEST_PATH = 1024
_HOUR = 3600


class Files:
    """The entries below some folders, and what has changed in them since the last look."""

    def __init__(self, places: list[str], most_bytes: int) -> None:
        self.places, self.most_bytes = places, most_bytes
        self.born = int(time.time())
        self.entries: dict[str, Entry] = {}
        self._signatures: dict[str, object] = {}

    def count(self) -> int:
        """Return the number of entries, without walking through them."""
        return sum(disk.f_files - disk.f_ffree for disk in map(os.statvfs, self.places))

    def changes(self, now: int) -> tuple[dict[str, Entry | None], int]:
        """Return each entry that has changed, None if it has gone, and how many were left out.

        Whatever was written since the last look is given the time ``now``. What exceeds the limits
        is left out: sparse files and hard links can add up to far more than their disk holds.
        """
        found, left_out = self._walk()
        stale = [p for p, s in found.items() if self._signatures.get(p) != _signature(s)]
        self._stamp(stale, found, now)
        changed: dict[str, Entry | None] = dict.fromkeys(self.entries.keys() - found.keys())
        # A file can change again, unseen, within the tick of the clock in which it was stamped.
        tick = time.clock_gettime_ns(_CLOCK_REALTIME_COARSE)
        first_names: dict[tuple[int, int], tuple[str, bytes]] = {}
        for path in sorted(stale):
            status = found[path]
            kind = _KINDS[stat.S_IFMT(status.st_mode)]
            identity = status.st_dev, status.st_ino
            if identity not in first_names:
                first_names[identity] = path, _content(path, kind)
            first, data = first_names[identity]
            seconds, nanoseconds = divmod(status.st_mtime_ns, 10**9)
            mode = stat.S_IMODE(status.st_mode)
            entry = kind, data, mode, seconds, nanoseconds, "" if first == path else first
            if entry != self.entries.get(path):
                changed[path] = self.entries[path] = entry
            settled = status.st_ctime_ns < tick and (kind == "folder" or status.st_nlink == 1)
            self._signatures[path] = _signature(status) if settled else None
        for path in self.entries.keys() - found.keys():
            del self.entries[path]
            self._signatures.pop(path, None)
        return changed, left_out

    def _walk(self) -> tuple[dict[str, os.stat_result], int]:
        found: dict[str, os.stat_result] = {}
        left_out = 0
        for place in self.places:
            here, folders = {place: os.lstat(place)}, [place]
            while folders:
                for item in os.scandir(folders.pop()):
                    if len(item.path) > _LONGEST_PATH:
                        left_out += 1
                    elif item.is_dir(follow_symlinks=False):
                        here[item.path] = item.stat(follow_symlinks=False)
                        folders.append(item.path)
                    elif item.is_symlink() or item.is_file():
                        here[item.path] = item.stat(follow_symlinks=False)
            if sum([status.st_size for status in here.values()]) > self.most_bytes:
                left_out += self._drop_largest(here)
            found.update(here)
        return found, left_out

    def _drop_largest(self, found: dict[str, os.stat_result]) -> int:
        """Remove the largest files from ``found`` until the rest fit, and return how many."""
        sizes = {path: s.st_size for path, s in found.items() if stat.S_ISREG(s.st_mode)}
        excess, count = sum(sizes.values()) - self.most_bytes, len(found)
        for path in sorted(sizes, key=sizes.__getitem__, reverse=True):
            if excess > 0:
                excess -= found.pop(path).st_size
        return count - len(found)

    def _stamp(self, stale: list[str], found: dict[str, os.stat_result], now: int) -> None:
        """Replace real times with ``now``. Their order is kept in the nanoseconds, for make."""
        earliest, latest = self.born - _HOUR, time.time() + _HOUR
        real = {p: found[p].st_mtime_ns for p in stale if earliest < found[p].st_mtime < latest}
        ranks = {moment: rank for rank, moment in enumerate(sorted(set(real.values())))}
        for path, moment in real.items():
            _set_time(path, now, ranks[moment])
            found[path] = os.lstat(path)

    def write(self, wanted: dict[str, Entry]) -> None:
        """Make the files equal to ``wanted``, touching only those that differ."""
        present, self.entries, self._signatures = self.entries, dict(wanted), {}
        differing = {path for path, entry in wanted.items() if present.get(path) != entry}
        differing |= {path for path, entry in wanted.items() if entry[5] in differing}
        for path in sorted(differing | (present.keys() - wanted.keys()), reverse=True):
            stays = path in self.places or (path in wanted and wanted[path][0] == "folder")
            if path in present and not (stays and present[path][0] == "folder"):
                _remove(path)
        for path in sorted(differing):
            kind, data, mode, seconds, nanoseconds, same_as = wanted[path]
            if same_as in wanted and same_as < path and wanted[same_as][:2] == (kind, data):
                os.link(same_as, path, follow_symlinks=False)
            else:
                _create(path, kind, data, mode)
            _set_time(path, seconds, nanoseconds)
        for path, (kind, _, _, seconds, nanoseconds, _) in wanted.items():
            if kind == "folder":
                _set_time(path, seconds, nanoseconds)


def _signature(status: os.stat_result) -> object:
    return status.st_ino, status.st_ctime_ns


def _content(path: str, kind: str) -> bytes:
    if kind != "file":
        return os.readlink(os.fsencode(path)) if kind == "link" else b""
    with open(path, "rb", buffering=0) as file:
        return file.readall()


def _set_time(path: str, seconds: int, nanoseconds: int) -> None:
    os.utime(path, ns=(seconds * 10**9 + nanoseconds,) * 2, follow_symlinks=False)


def _remove(path: str) -> None:
    try:
        os.unlink(path)
    except IsADirectoryError:
        for name in os.listdir(path):
            _remove(f"{path}/{name}")
        os.rmdir(path)


def _create(path: str, kind: str, data: bytes, mode: int) -> None:
    try:
        if kind == "link":
            os.symlink(data, path)
            return
        if kind == "folder":
            os.mkdir(path)
        else:
            with open(path, "xb") as file:
                file.write(data)
    except FileExistsError:
        if kind != "folder" or not stat.S_ISDIR(os.lstat(path).st_mode):
            _remove(path)  # It is something that was left out, such as a named pipe.
            _create(path, kind, data, mode)
            return
    os.chmod(path, mode)
