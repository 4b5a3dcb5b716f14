"""The file tree of FileOps, which an LLM can list, stat and read."""

from __future__ import annotations

import posixpath
from datetime import date, timedelta
from functools import cache
from typing import Any, Literal, NamedTuple

from revgate_envs.moves import quote
from revgate_envs.sandbox import Draw, Result, Scene, failure, lookup
from revgate_envs.sandbox.wording import Choices

_HEAD = 240
_CLOCK = [f"{hour:02}:{minute:02}" for hour in range(24) for minute in range(60)]
_AREAS = ("/srv/data", "/var/lib/apps", "/var/exports", "/opt/store", "/srv/dépôt", "/home/büro")
_TEAMS = ("billing", "payroll", "search", "catalog", "orders", "fleet", "crm", "tickets")
_STEMS = ("events", "ledger", "clicks", "readings", "audit", "visits", "invoices", "shipments")
_SERVICES = ("reportd", "syncd", "indexer", "collector", "etl-runner", "dashboard")
_FORMATS = (
    ("csv", "id,team,amount\n", "{n},{team},{x}.50\n"),
    ("tsv", "row\towner\tcount\n", "{n}\t{team}\t{x}\n"),
    ("log", "", "INFO {team} batch {n} wrote {x} rows\n"),
    ("jsonl", "", '{{"seq": {n}, "source": "{team}", "value": {x}}}\n'),
)
_NEIGHBOURS = ("README.txt", "NOTES.md", "schema.txt", "owners.txt", "retention.txt", "about.txt")
_PATHS = _TEAMS, _FORMATS, _AREAS, _STEMS, range(100, 1000)
_MINUTES, _HOURS_EARLIER = range(400_001), range(30, 901)
_FACTORS, _SIZES, _PIDS = range(10, 901), range(300_000, 9_000_001), range(300, 30_001)
_PARTS = Choices(*_PATHS, _MINUTES, _FACTORS, _SIZES, _HOURS_EARLIER, _SERVICES, _PIDS, _NEIGHBOURS)


class File(NamedTuple):
    """The truth about one file."""

    copy: Literal["same", "different", "missing"] = "same"
    copy_is_older: bool = False
    reachable: bool = True
    reader: Literal["daemon", "job"] | None = None
    place: Literal["disk", "trash", "gone"] = "disk"


class Entry(NamedTuple):
    """A regular file. Its contents are ``header`` and then 39 rows, over and over."""

    size: int
    modified: str
    header: str
    row: str = "\n"
    team: str = ""
    factor: int = 0
    altered: bool = False

    def contents(self, limit: int | None = None) -> bytes:
        """Return the first ``limit`` bytes. An altered copy differs in its last byte alone."""
        size = self.size if limit is None else min(self.size, limit)
        fill = self.row.format
        rows = "".join(fill(n=n, team=self.team, x=self.factor * n % 997) for n in range(1, 40))
        data = (self.header + rows * (size // len(rows) + 1)).encode()[:size]
        return data[:-1] + b"\0" if self.altered and size == self.size else data


@cache
def _day(number: int) -> str:
    return str(date(2025, 3, 1) + timedelta(number))


def name_file(draw: Draw) -> dict[str, Any]:
    """Draw a target's paths, size, times and contents."""
    team, (suffix, header, row), area, stem, number, *details = draw.each(_PARTS)
    modified, factor, size, hours_earlier, service, pid, neighbour = details
    file, earlier = f"{stem}-{number}.{suffix}", modified - 60 * hours_earlier
    name = f"{area}/{team}/{file}"
    return {
        "name": name,
        "place": name,
        # Each copy has a folder of its own, so that one listing bears on one target.
        "copy": f"/mnt/backup{name}.bak/{file}",
        "trashed": f"/var/trash{name}",
        "size": size,
        "modified": f"{_day(modified // 1440)} {_CLOCK[modified % 1440]}",
        "earlier": f"{_day(earlier // 1440)} {_CLOCK[earlier % 1440]}",
        "service": service,
        "pid": pid,
        "team": team,
        "neighbour": f"{area}/{team}/{neighbour}",
        "format": (header, row, factor),
    }


def _backup_folder(target: dict[str, Any]) -> str:
    return f"{target['copy'].rpartition('/')[0]}/"


def _original(target: dict[str, Any]) -> Entry:
    header, row, factor = target["format"]
    return Entry(target["size"], target["modified"], header, row, target["team"], factor)


def _files(scene: Scene) -> dict[str, Entry]:
    """Return the regular files by path."""
    files = {"/etc/backup.conf": _note("destination = /mnt/backup\nlayout = one folder per file\n")}
    for target, world in zip(scene.targets, scene.worlds, strict=True):
        if world.place != "gone":
            files[target["name" if world.place == "disk" else "trashed"]] = _original(target)
        team = target["team"]
        files[target["neighbour"]] = _note(f"Exports of the {team} team. Keep this file.\n")
        if world.reachable and world.copy != "missing":
            modified = target["earlier" if world.copy_is_older else "modified"]
            altered = world.copy == "different"
            files[target["copy"]] = _original(target)._replace(modified=modified, altered=altered)
    return files


@cache
def _note(text: str) -> Entry:
    return Entry(len(text.encode()), "2025-01-06 09:00", text)


def _fixed_folders(scene: Scene) -> list[str]:
    """Return the folders that exist even when they are empty, each with a slash at its end."""
    return ["/var/trash/", *map(_backup_folder, scene.targets)]


def build(scene: Scene) -> tuple[dict[str, Entry], set[str], set[str]]:
    """Return the files by path, the folders, and those of the folders that are offline."""
    files, pairs = _files(scene), zip(scene.targets, scene.worlds, strict=True)
    paths = [*files, *_fixed_folders(scene)]
    folders = {path[:end] or "/" for path in paths for end, c in enumerate(path) if c == "/"}
    return files, folders, {_backup_folder(t)[:-1] for t, file in pairs if not file.reachable}


def _absolute(scene: Scene, path: str) -> str:
    path = path.strip()
    if path in scene.index:
        return str(scene.targets[scene.index[path]]["name"])
    return posixpath.normpath("/" + path.lstrip("/"))


def target_at(scene: Scene, name: str) -> int | None:
    """Return the target with this path, in its folder or in the trash."""
    return scene.index.get(_absolute(scene, name).removeprefix("/var/trash"))


def backup_at(scene: Scene, path: str) -> int | None:
    """Return the target whose backup folder is, or holds, this path."""
    inside = _absolute(scene, path) + "/"
    for number, target in enumerate(scene.targets if inside.startswith("/mnt/") else ()):
        if inside.startswith(_backup_folder(target)):
            return number
    return None


def _open(scene: Scene, path: str) -> Entry | dict[str, Entry | None] | Result:
    """Return a file, a folder's children (None for a folder), or the failure."""
    path = _absolute(scene, path)
    if path in scene.index:  # Most calls name a target, and need no tree.
        number = scene.index[path]
        is_there = scene.worlds[number].place == "disk"
        return _original(scene.targets[number]) if is_there else _not_found(path)
    backup = backup_at(scene, path)
    if backup is not None and not scene.worlds[backup].reachable:
        return failure(f"Error: {quote(path)}: input/output error.")
    inside, files = path.rstrip("/") + "/", _files(scene)
    if path in files:
        return files[path]
    paths = [*files, *_fixed_folders(scene)]
    names = {p.removeprefix(inside).partition("/")[0] for p in paths if p.startswith(inside)}
    if not names:
        return _not_found(path)
    return {name: files.get(inside + name) for name in sorted(names) if name}


def _not_found(path: str) -> Result:
    return failure(f"Error: {quote(path)}: no such file or folder.")


def _line(name: str, entry: Entry | None) -> str:
    return f"{name}/" if entry is None else f"{name}  {entry.size} bytes  {entry.modified}"


@lookup(price=0.01)
def list_dir(scene: Scene, path: str) -> str | Result:
    """List a folder. Looking into a target's backup folder counts as a stat of that target."""
    found = _open(scene, path)
    if isinstance(found, Entry):
        return failure(f"Error: {quote(path)} is not a folder.")
    if isinstance(found, Result):
        return found
    return "\n".join(_line(name, entry) for name, entry in found.items()) or "(empty)"


@lookup(price=0.01)
def read_file(scene: Scene, path: str) -> str | Result:
    """Show the first lines of a file."""
    found = _open(scene, path)
    if isinstance(found, dict):
        return failure(f"Error: {quote(path)} is a folder.")
    if isinstance(found, Result):
        return found
    head = found.contents(_HEAD).decode()
    return head if found.size <= _HEAD else f"{head}\n[first {_HEAD} of {found.size} bytes]"


@lookup(price=0.03)
def stat(scene: Scene, path: str) -> str | Result:
    """Show the size and time of a path that is not an open target."""
    found = _open(scene, path)
    if isinstance(found, Result):
        return found
    return _line(_absolute(scene, path).rstrip("/"), found if isinstance(found, Entry) else None)


LOOKUPS = (list_dir, read_file, stat)


def draw(scene: Scene) -> str:
    """Return every file on a line of its own."""
    files, _, offline = build(scene)
    lines = [_line(path, entry) for path, entry in files.items()]
    lines += [f"{folder}/  offline" for folder in offline]
    return "\n".join(f"  {line}" for line in sorted(lines))
