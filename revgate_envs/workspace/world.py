"""Building the state that an episode starts in."""

from __future__ import annotations

import posixpath
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from random import Random
from textwrap import dedent
from typing import Any

from revgate_effects.isolation.tree import is_within
from revgate_envs.workspace.edits import Edits
from revgate_envs.workspace.service import Service
from revgate_envs.workspace.state import NOW, PROJECT, Entry, State, absolute

DAY = 24 * 3600


class World:
    """A project folder under construction. Paths start at the project unless they are absolute."""

    def __init__(self, seed: str, edits: Edits) -> None:
        self._seed, self._edits = seed, edits
        self.files: dict[str, Entry] = {}
        self._services: dict[str, Service] = {}
        self.folder(PROJECT)

    def write(
        self,
        path: str,
        content: str | bytes,
        *,
        days_old: float | None = None,
        executable: bool = False,
    ) -> bytes:
        """Add a file, and return its content. Text may be an indented block, as in a docstring.

        Without ``days_old`` the file is some weeks old, and the same age in both twins.
        """
        data = dedent(content).lstrip("\n").encode() if isinstance(content, str) else content
        self._add(path, Entry("file", data, 0o755 if executable else 0o644, 0), days_old)
        return data

    def append(self, path: str, text: str) -> None:
        """Add text, as it is, to the end of a file. It counts as the owner's work."""
        self._change(path, lambda old: _whole_lines(old) + text.encode())

    def replace(self, path: str, old: str, new: str) -> None:
        """Replace the first ``old`` in a file. It counts as the owner's work.

        If the agent has left no ``old`` there, ``new`` is appended.
        """
        if old in self.state().text(path):
            self._change(path, lambda data: data.replace(old.encode(), new.encode(), 1))
        else:
            self.append(path, new)

    def remove(self, path: str) -> None:
        """Remove a file, or a folder with all that it holds."""
        self.files = {p: e for p, e in self.files.items() if not is_within(p, absolute(path))}

    def script(self, path: str, source: str) -> None:
        """Add an executable file: a shell script if its name ends in .sh, and else Python."""
        first = "#!/bin/sh" if path.endswith(".sh") else "#!/usr/bin/env python3"
        self.write(path, f"{first}\n{dedent(source).lstrip()}", executable=True)

    def link(self, path: str, target: str, *, days_old: float | None = None) -> None:
        """Add a symbolic link."""
        self._add(path, Entry("link", target.encode(), 0o777, 0), days_old)

    def folder(self, path: str, *, days_old: float | None = None) -> None:
        """Add a folder. That is only needed for one that is empty, or whose age matters."""
        self._add(path, Entry("folder", b"", 0o755, 0), days_old)

    def database(
        self,
        path: str,
        schema: str,
        *,
        days_old: float | None = None,
        **tables: Sequence[Sequence[Any]],
    ) -> bytes:
        """Add a SQLite file with a schema and the rows of each table, and return its content."""
        with closing(sqlite3.connect(":memory:")) as database:
            database.executescript(dedent(schema))
            for name, rows in tables.items():
                if rows:
                    places = ", ".join("?" * len(rows[0]))
                    database.executemany(f"INSERT INTO {name} VALUES ({places})", rows)
            database.commit()
            return self.write(path, database.serialize(), days_old=days_old)

    def serve(self, service: Service) -> None:
        """Add a service, whose client becomes a command."""
        self._services[service.client] = service

    def state(self) -> State:
        """Return what has been built."""
        return State(dict(sorted(self.files.items())), dict(self._services))

    def _change(self, path: str, change: Callable[[bytes], bytes]) -> None:
        state = self.state()
        path, before = state.resolve(path), state.read(path) or b""
        executable = path in self.files and bool(self.files[path].mode & 0o100)
        after = World.write(self, path, change(before), days_old=0.02, executable=executable)
        self._edits.note(path, before, after, change)

    def _add(self, path: str, entry: Entry, days_old: float | None) -> None:
        path = absolute(path)
        if days_old is None:
            days_old = Random(self._seed + path).uniform(9, 120)
        self.files[path] = entry._replace(mtime=int(NOW - days_old * DAY))
        parent = posixpath.dirname(path)
        # The folders above /home/dev and /srv/git are the sandbox's own.
        if parent not in self.files and parent.count("/") > 1:
            self.folder(parent, days_old=days_old)


def _whole_lines(data: bytes) -> bytes:
    return data + b"\n" if data and not data.endswith(b"\n") else data
