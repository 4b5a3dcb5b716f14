"""Where snapshots are kept: contents by their hash, and a small file that names each snapshot."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import ClassVar, Literal, SupportsIndex

from revgate_effects.checkpoints.objects import LockedObjects
from revgate_effects.files.stored import Stored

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


class Store(LockedObjects):
    """The named snapshots of a checkpoint. Every method but ``names`` needs ``locked``.

    Pruning leaves the newest ``keep``, and as many again of those that a restore made.
    ``needs`` gives the other objects that a snapshot's content refers to.
    """

    def __init__(
        self,
        source: Path,
        folder: str | os.PathLike[str] | None,
        keep: int,
        kind: Literal["directory", "sqlite"],
        needs: Callable[[str], Iterable[str]] = lambda content: (),
    ) -> None:
        super().__init__(source, folder)
        if isinstance(keep, bool) or not isinstance(keep, SupportsIndex) or int(keep) < 1:
            raise ValueError(f"keep must be an integer from 1 up, not {keep!r}")
        self._keep, self._kind, self._needs = int(keep), kind, needs

    def names(self) -> list[str]:
        """Return the snapshots' names, oldest first."""
        stems = (path.stem for path in self.folder.glob("snapshots/*.json"))
        return sorted(filter(_NAME.fullmatch, stems))

    def _path(self, name: str) -> Path:
        return self.folder / "snapshots" / f"{name}.json"

    def read(self, name: str) -> Snapshot:
        if not (isinstance(name, str) and _NAME.fullmatch(name) and self._path(name).exists()):
            raise ValueError(f"there is no snapshot {name!r} in {self.folder}: was it pruned?")
        return Snapshot.read(self._path(name))

    def commit(self, content: str, replaced_by: str | None = None, name: str | None = None) -> str:
        """Name a snapshot, once all that it needs is on the disk. A given ``name`` is rewritten."""
        self.sync()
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
        """End a restore. Return the snapshots of what each attempt at it found, oldest first."""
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
            self.keep_only(contents.union(*map(self._needs, contents)))
