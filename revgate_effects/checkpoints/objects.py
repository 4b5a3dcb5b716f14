"""Contents kept in files that are named by their SHA-256 hash."""

from __future__ import annotations

import filecmp
import hashlib
import io
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, cast

from revgate_effects.files.locks import holding

_MOST_SYNCS = 200


def private(path: str, flags: int) -> int:
    """Open a file so that, if it is new, only its owner can read it. This is an ``opener``."""
    return os.open(path, flags, 0o600)


def digest_of(file: BinaryIO) -> str:
    """Return the hash of a file's contents."""
    return hashlib.file_digest(cast("io.BufferedReader", file), "sha256").hexdigest()


class Objects:
    """The ``objects`` of a store, and the ``scratch`` folder in which they are prepared."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.scratch = folder, folder / "scratch"
        self.unsynced: list[str] = []
        """The hashes of the objects that were added since the last ``sync``."""

    def prepare(self) -> None:
        """Make the folders, and clear away what a killed process left. The caller has the lock."""
        shutil.rmtree(self.scratch, ignore_errors=True)
        for folder in (self.folder / "objects", self.scratch):
            folder.mkdir(mode=0o700, exist_ok=True)
        self.unsynced = []

    def object(self, digest: str) -> Path:
        return self.folder / f"objects/{digest}"

    def add(self, source: BinaryIO) -> str:
        """Keep a file's contents, and return their hash."""
        hashed, draft = hashlib.sha256(), f"{self.scratch}/incoming-{os.getpid()}"
        with open(draft, "wb", opener=private) as file:
            while block := source.read(1 << 20):
                hashed.update(block)
                file.write(block)
        path = f"{self.folder}/objects/{hashed.hexdigest()}"
        # An object that is there but differs has been damaged, and this mends it.
        if os.path.exists(path) and filecmp.cmp(draft, path, shallow=False):
            os.unlink(draft)
        else:
            os.replace(draft, path)
            self.unsynced.append(hashed.hexdigest())
        return hashed.hexdigest()

    def verify(self, digest: str) -> Path:
        """Return an object's file, or raise if it is not what was saved."""
        try:
            with self.object(digest).open("rb") as file:
                if digest_of(file) == digest:
                    return self.object(digest)
        except FileNotFoundError:
            pass
        raise ValueError(f"the snapshot is damaged, so nothing was restored: {self.object(digest)}")

    def sync(self) -> None:
        """Wait until the new objects would survive a power cut."""
        digests, self.unsynced = self.unsynced, []
        if len(digests) > _MOST_SYNCS and hasattr(os, "sync"):
            os.sync()
            return
        for digest in digests:
            with self.object(digest).open("r+b") as file:
                os.fsync(file.fileno())

    def sizes(self) -> dict[str, int]:
        """Return each object's size in bytes."""
        with os.scandir(self.folder / "objects") as found:
            return {each.name: each.stat().st_size for each in found}

    def keep_only(self, needed: Iterable[str]) -> None:
        for digest in set(os.listdir(self.folder / "objects")).difference(needed):
            self.object(digest).unlink()


def default_store() -> Path:
    """Return the folder that holds all snapshots for which no other was chosen."""
    from platformdirs import user_state_path  # The shell guard has a folder of its own.

    return user_state_path("revgate") / "snapshots"


class LockedObjects(Objects):
    """The objects of one source, in a private folder that processes take turns to use."""

    def __init__(self, source: Path, base: str | os.PathLike[str] | None, suffix: str = "") -> None:
        base = (default_store() if base is None else Path(base)).resolve()
        if base.is_relative_to(source):
            raise ValueError(f"the store {base} is inside {source}, and would be lost with it")
        # Each source has a folder of its own, so that several can share one store.
        super().__init__(base / (hashlib.sha256(os.fsencode(source)).hexdigest()[:16] + suffix))

    @contextmanager
    def locked(self) -> Iterator[None]:
        self.folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.folder.mkdir(mode=0o700, exist_ok=True)
        with holding(self.folder / "lock", private):
            self.prepare()
            yield
