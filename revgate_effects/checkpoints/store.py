"""Where snapshots are kept: contents by their hash, and a small file that names each snapshot."""

from __future__ import annotations

import hashlib
import os
import re
import secrets
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO, ClassVar, Literal, SupportsIndex

from filelock import FileLock
from platformdirs import user_state_path

from revgate_effects.files.stored import Stored

_NAME = re.compile(r"\d{8}-[0-9a-f]{6}")
_MOST_SYNCS = 200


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


class Store:
    """The snapshots of one thing. All but ``names`` needs ``locked``.

    Pruning leaves the newest ``keep``, and as many again of those that a restore made.
    """

    def __init__(
        self,
        source: Path,
        folder: str | os.PathLike[str] | None,
        keep: int,
        kind: Literal["directory", "sqlite"],
        needs: Callable[[str], Iterable[str]] = lambda content: (),
    ) -> None:
        # Each source has a folder of its own, so that several can share one store.
        own = hashlib.sha256(os.fsencode(source)).hexdigest()[:16]
        base = (
            user_state_path("revgate") / "snapshots" if folder is None else Path(folder).resolve()
        )
        if base.resolve().is_relative_to(source):
            raise ValueError(f"the store {base} is inside {source}, and would be lost with it")
        if isinstance(keep, bool) or not isinstance(keep, SupportsIndex) or int(keep) < 1:
            raise ValueError(f"keep must be an integer from 1 up, not {keep!r}")
        self.folder, self._keep = base / own, int(keep)
        self._kind, self._needs = kind, needs
        self._lock = FileLock(self.folder / "lock")
        self._unsynced: list[Path] = []

    @contextmanager
    def locked(self) -> Iterator[None]:
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        for folder in (self.folder, self.folder / "objects", self.folder / "snapshots"):
            folder.mkdir(mode=0o700, exist_ok=True)
        with self._lock:
            self._unsynced = []
            yield

    def object(self, digest: str) -> Path:
        return self.folder / "objects" / digest

    @property
    def draft(self) -> Path:
        """A place to build a file. Under the lock, one name is enough."""
        return self.folder / "draft"

    def add(self, source: BinaryIO) -> str:
        """Keep a file's contents, and return their hash."""
        hashed, draft = hashlib.sha256(), self.folder / "incoming"
        with draft.open("wb") as file:
            while block := source.read(1 << 20):
                hashed.update(block)
                file.write(block)
        # Replacing an object that is there already mends it, should it have been damaged.
        self._unsynced.append(draft.replace(self.object(hashed.hexdigest())))
        return hashed.hexdigest()

    def verify(self, digest: str) -> Path:
        """Return an object's file, or raise if it is not what was saved."""
        try:
            with self.object(digest).open("rb") as file:
                if hashlib.file_digest(file, "sha256").hexdigest() == digest:
                    return self.object(digest)
        except FileNotFoundError:
            pass
        raise ValueError(f"the snapshot is damaged, so nothing was restored: {self.object(digest)}")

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

    def commit(self, content: str, replaced_by: str | None = None) -> str:
        """Name a snapshot, once all that it needs is on the disk."""
        self._sync()
        last = max(self.names(), default="0")
        name = f"{int(last[:8]) + 1:08}-{secrets.token_hex(3)}"
        Snapshot(
            kind=self._kind,
            time=datetime.now(UTC),
            content=content,
            replaced_by=replaced_by,
            unfinished=replaced_by is not None,
        ).write(self._path(name))
        return name

    def _sync(self) -> None:
        paths, self._unsynced = self._unsynced, []
        if len(paths) > _MOST_SYNCS and hasattr(os, "sync"):
            os.sync()
            return
        for path in paths:
            with path.open("r+b") as file:
                os.fsync(file.fileno())

    def finish_restore(self, restored: str) -> str:
        """End a restore. Return what it replaced: if it had been interrupted, the first time."""
        attempts = []
        for name in self.names():
            snapshot = self.read(name)
            if snapshot.unfinished:
                attempts += [name] if snapshot.replaced_by == restored else []
                snapshot.model_copy(update={"unfinished": False}).write(self._path(name))
        self.prune(spare=[restored, *attempts])
        return attempts[0]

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
            needed = contents.union(*map(self._needs, contents))
            for digest in set(os.listdir(self.folder / "objects")) - needed:  # noqa: PTH208
                self.object(digest).unlink()
