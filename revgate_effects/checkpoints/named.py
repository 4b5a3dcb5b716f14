"""The names of a checkpoint's snapshots, each of which is a small file in its store."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import ClassVar, Literal, SupportsIndex

from revgate_effects.files.stored import Stored
from revgate_effects.snapshots.store import Store

_NAME = re.compile(r"\d{8}-[0-9a-f]{6}")


class Snapshot(Stored):
    """``snapshots/NAME.json``."""

    noun: ClassVar[str] = "snapshot"
    format: str = "revgate.snapshot"
    version: int = 1
    kind: Literal["directory", "sqlite"]
    time: datetime
    content: str
    """The object that holds the database, or the directory's listing."""
    replaced_by: str | None = None
    """The snapshot whose restore replaced this state."""
    unfinished: bool = False
    """That restore has not ended yet."""


class NamedSnapshots:
    """Names and prunes a checkpoint's snapshots. Every method but ``names`` needs the store's lock.

    Pruning keeps the newest ``keep``, and as many again of those that restores made.
    """

    def __init__(self, store: Store, keep: int, kind: Literal["directory", "sqlite"]) -> None:
        if isinstance(keep, bool) or not isinstance(keep, SupportsIndex) or int(keep) < 1:
            raise ValueError(f"keep must be an integer from 1 up, not {keep!r}")
        self._store, self._keep, self._kind = store, int(keep), kind

    def names(self) -> list[str]:
        """Return the snapshots' names, oldest first."""
        stems = (path.stem for path in self._store.folder.glob("snapshots/*.json"))
        return sorted(filter(_NAME.fullmatch, stems))

    def _path(self, name: str) -> Path:
        return self._store.folder / "snapshots" / f"{name}.json"

    def read(self, name: str) -> Snapshot:
        if not (isinstance(name, str) and _NAME.fullmatch(name) and self._path(name).exists()):
            raise ValueError(
                f"there is no snapshot {name!r} in {self._store.folder}: was it pruned?"
            )
        return Snapshot.read(self._path(name))

    def commit(self, content: str, replaced_by: str | None = None, name: str | None = None) -> str:
        """Give stored content a snapshot's name, and return that. A given ``name`` is reused."""
        self._store.sync()
        last = max(self.names(), default="0")
        name = name or f"{int(last[:8]) + 1:08}-{os.urandom(3).hex()}"
        Snapshot(
            kind=self._kind,
            time=datetime.now(UTC),
            content=content,
            replaced_by=replaced_by,
            unfinished=replaced_by is not None,
        ).write(self._path(name))
        return name

    def finish_restore(self, restored: str) -> list[str]:
        """Mark a restore as done. Return the snapshot that each attempt took, oldest first."""
        attempts = []
        for name in self.names():
            snapshot = self.read(name)
            if snapshot.unfinished:
                attempts += [name] if snapshot.replaced_by == restored else []
                snapshot.model_copy(update={"unfinished": False}).write(self._path(name))
        self.prune(spare=[restored, *attempts])
        return attempts

    def prune(self, spare: Iterable[str] = ()) -> None:
        names = self.names()
        if len(names) <= self._keep:
            return
        snapshots = {name: self.read(name) for name in names}
        kept = set(spare)
        for replaced in (False, True):
            alike = [n for n, s in snapshots.items() if (s.replaced_by is not None) == replaced]
            kept.update(alike[-self._keep :])
        for name, snapshot in snapshots.items():
            if snapshot.unfinished:
                kept.update([name, snapshot.replaced_by or name])
        for name in snapshots.keys() - kept:
            self._path(name).unlink()
        contents = {snapshots[name].content for name in kept & snapshots.keys()}
        if contents != {snapshot.content for snapshot in snapshots.values()}:
            is_listing = self._kind == "directory"
            self._store.keep_only(self._store.needed_by(contents) if is_listing else contents)
