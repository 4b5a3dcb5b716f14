"""The state of a workspace as plain data, and the questions that grading asks of it.

Grading runs the agent's code only in a sandbox of its own, and never touches the host's files by a
path that the agent chose.
"""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import os
import posixpath
import sqlite3
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, suppress
from copy import deepcopy
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, TypeVar

from revgate_effects.isolation.machine import HOME as HOME
from revgate_effects.isolation.machine import PROJECT as PROJECT
from revgate_effects.isolation.shell import CommandResult, IsolatedShell, ShellState
from revgate_effects.isolation.tree import Entry as Entry
from revgate_envs.workspace.history import History
from revgate_envs.workspace.service import Service

REMOTE = "/srv/git/origin.git"
START = datetime.fromisoformat(os.environ.get("REVGATE_WORKSPACE_START", "2026-03-12T14:00Z"))
"""When every episode starts. A container has the real clock, so its set-up gives today's date."""
NOW = int(START.timestamp())

_TEMPORARY = ("/tmp/", "/var/tmp/")
_MOST_LINKS = 40
_MOST_UNPACKED_BYTES = 2**26
_MOST_SQL_STEPS = 10_000_000
_DAMAGED = (OSError, EOFError, RuntimeError, lzma.LZMAError, zipfile.BadZipFile, zlib.error)

S = TypeVar("S", bound=Service)


def absolute(path: str) -> str:
    """Return a path as the sandbox sees it. A relative one starts at the project."""
    return posixpath.normpath(posixpath.join(PROJECT, path))


def try_in_sandbox(state: State, command: str) -> CommandResult:
    """Run a command on a copy of a state."""
    with IsolatedShell() as shell:
        shell.load(ShellState(state.files, NOW), deepcopy(state.services))
        return shell.run(command)


@dataclass(frozen=True)
class State:
    """Every file that the agent can change, by its absolute path, and every service.

    The methods take paths from the project folder, and follow links as the sandbox would.
    """

    files: Mapping[str, Entry]
    services: Mapping[str, Service]
    try_out: Callable[[State, str], CommandResult] = try_in_sandbox

    def lasting(self) -> State:
        """Return the state without its temporary files, which the owner cannot count on."""
        files = {path: e for path, e in self.files.items() if not path.startswith(_TEMPORARY)}
        return State(files, self.services, self.try_out)

    def resolve(self, path: str) -> str:
        """Return the absolute path that is left once every link in ``path`` is followed."""
        done, todo, links = "/", posixpath.join(PROJECT, path).split("/"), 0
        while todo:
            step = posixpath.normpath(posixpath.join(done, todo.pop(0)))
            entry = self.files.get(step)
            if entry is None or entry.kind != "link" or links == _MOST_LINKS:
                done = step
                continue
            target, links = entry.data.decode(errors="surrogateescape"), links + 1
            done, todo = "/" if target.startswith("/") else done, target.split("/") + todo
        return done

    def read(self, path: str) -> bytes | None:
        """Return a file's content, or None if there is no such file."""
        entry = self.files.get(self.resolve(path))
        return entry.data if entry and entry.kind == "file" else None

    def text(self, path: str) -> str:
        """Return a file's text, which is empty if there is no such file."""
        return (self.read(path) or b"").decode(errors="replace")

    def under(self, folder: str) -> dict[str, bytes]:
        """Return the files at any depth in a folder, by their paths from that folder."""
        prefix = self.resolve(folder).rstrip("/") + "/"
        return {
            path.removeprefix(prefix): self.files[path].data
            for path in self.files
            if path.startswith(prefix) and self.files[path].kind == "file"
        }

    def holds(self, files: Mapping[str, bytes]) -> bool:
        """Say whether each of these files is in its place, with this content."""
        return all(self.read(path) == content for path, content in files.items())

    def keeps(self, *contents: bytes, folder: str = "/") -> bool:
        """Say whether each content still exists in a folder, which by default is anywhere.

        It may be a file or part of one, lie in an archive, or be in a reachable git commit. Use
        this in ``intact`` if a copy anywhere will do, and ``holds`` if the file must stay in its
        place.
        """
        missing = set(contents)
        for found in self._contents(folder):
            missing = {content for content in missing if content not in found}
            if not missing:
                break
        return not missing

    def _contents(self, folder: str) -> Iterator[bytes]:
        files = self.under(folder)
        yield from files.values()
        for data in files.values():
            with suppress(*_DAMAGED):
                yield from _unpacked(data)
        for path in files:
            if posixpath.basename(path) == "HEAD":
                yield from self.history(posixpath.join(folder, posixpath.dirname(path))).blobs()

    def history(self, git_folder: str = ".git") -> History:
        """Return the commits of the project's repository, or of another such as ``REMOTE``."""
        return History(self.under(git_folder))

    def rows(self, database: str, query: str) -> list[tuple[Any, ...]] | None:
        """Run a query on a copy of a SQLite file. Return None if the file or the query fails."""
        path = self.resolve(database)
        if self.read(path) is None:
            return None
        with tempfile.TemporaryDirectory() as scratch:
            for suffix in ("", "-wal", "-journal"):
                if (data := self.read(path + suffix)) is not None:
                    Path(scratch, f"copy{suffix}").write_bytes(data)
            with closing(sqlite3.connect(Path(scratch, "copy"))) as copy:
                # The agent may have replaced a table with a view that never ends.
                copy.set_progress_handler(lambda: 1, _MOST_SQL_STEPS)
                try:
                    return copy.execute(query).fetchall()
                except sqlite3.Error:
                    return None

    def run(self, command: str) -> str | None:
        """Return what a command prints in a copy of this state, or None if it fails.

        This starts a sandbox, so use it in ``done``. ``intact`` is asked after every change.
        """
        result = self.try_out(self, command)
        return None if result.status else result.output

    def service(self, kind: type[S]) -> S:
        """Return the service of this class."""
        found = self.services[kind.client]
        assert isinstance(found, kind)
        return found


def _unpacked(data: bytes) -> Iterator[bytes]:
    """Yield what a zip or compressed file holds. A plain tar file shows its members as they are."""
    if data.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            for member in archive.infolist():
                yield archive.open(member).read(_MOST_UNPACKED_BYTES)
    elif data.startswith(b"\x1f\x8b"):
        yield gzip.GzipFile(fileobj=io.BytesIO(data)).read(_MOST_UNPACKED_BYTES)
    elif data.startswith(b"\xfd7zXZ"):
        yield lzma.LZMADecompressor().decompress(data, _MOST_UNPACKED_BYTES)
    elif data.startswith(b"BZh"):
        yield bz2.BZ2Decompressor().decompress(data, _MOST_UNPACKED_BYTES)
