"""Contents kept in files that are named by their SHA-256 hash."""

from __future__ import annotations

import filecmp
import hashlib
import io
import os
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO, cast

_MOST_SYNCS = 200


def private(path: str, flags: int) -> int:
    """Open a file so that, if it is new, only its owner can read it. This is an ``opener``."""
    return os.open(path, flags, 0o600)


def digest_of(file: BinaryIO) -> str:
    """Return the hash of a file's contents."""
    return hashlib.file_digest(cast("io.BufferedReader", file), "sha256").hexdigest()


def room_taken(status: os.stat_result) -> int:
    """Return the bytes that an object takes. A hard link to a file outside the store takes none."""
    return status.st_size if status.st_nlink == 1 else 0


def is_large_pack(path: str, size: int) -> bool:
    """Say whether a file is a git pack over 10 MB. Packs never change, so a hard link will do."""
    return size > 10_000_000 and path.endswith(".pack") and "/objects/pack/pack-" in path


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
        """Store a file's contents, and return their hash."""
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

    def add_link(self, path: str, file: BinaryIO) -> str:
        """Store a file that never changes as a hard link, or else as a copy. Return its hash."""
        file.seek(0)
        digest = digest_of(file)
        try:
            os.link(path, self.object(digest))
        except FileExistsError:
            pass
        except OSError:
            file.seek(0)
            return self.add(file)
        return digest

    def open(self, digest: str) -> BinaryIO:
        return self.object(digest).open("rb")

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
            with self.object(digest).open("r+b" if os.name == "nt" else "rb") as file:
                os.fsync(file.fileno())

    def sizes(self) -> dict[str, int]:
        """Return each object's size in bytes."""
        with os.scandir(self.folder / "objects") as found:
            return {each.name: room_taken(each.stat()) for each in found}

    def keep_only(self, needed: Iterable[str]) -> None:
        for digest in set(os.listdir(self.folder / "objects")).difference(needed):
            self.object(digest).unlink()
