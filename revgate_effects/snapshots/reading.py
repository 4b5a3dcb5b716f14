"""Reading live files into a store. This is what ``helper.run`` runs for a snapshot."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO, NamedTuple

from revgate_effects.snapshots import helper
from revgate_effects.snapshots.databases import copying
from revgate_effects.snapshots.objects import Objects, digest_of, is_large_pack

TIMEOUT = 10.0
_ATTEMPTS = 3
_SAMPLE_BYTES = 2**16


class Contents(NamedTuple):
    """The hashes of what was read at one path."""

    digest: str
    is_database: bool
    """It is a sound SQLite database, and what its logs hold is included."""
    logs: dict[str, str]
    """If it is not, the hashes of the files that are named as its logs, by their suffix."""


def read_files(
    paths: dict[str, int], with_logs: list[str], objects: Objects | None, timeout: float = TIMEOUT
) -> dict[str, Contents | PermissionError]:
    """Save each file in ``objects``, or only hash it. A file that has gone is left out.

    ``paths`` gives each file's inode. Those ``with_logs`` may have a database's logs beside them.
    """
    if not paths:
        return {}
    opened = helper.inodes(copying.with_sidecars(with_logs)).union(paths.values())
    found, added = helper.run(
        opened, _read_files, list(paths), set(with_logs), objects and objects.folder, timeout
    )
    if objects:
        objects.unsynced += added
    return found


def _read_files(
    paths: list[str], with_logs: set[str], store: Path | None, timeout: float
) -> tuple[dict[str, Contents | PermissionError], list[str]]:
    objects = Objects(store) if store else None
    add = objects.add if objects else digest_of
    found: dict[str, Contents | PermissionError] = {}
    with TemporaryDirectory(dir=objects.scratch if objects else None) as scratch:
        for path in sorted(paths):  # A database comes before its logs.
            owner = found.get(path.rpartition("-")[0]) if path.endswith(copying.SIDECARS) else None
            if isinstance(owner, Contents) and owner.is_database:
                continue
            try:
                with (
                    suppress(FileNotFoundError, NotADirectoryError),
                    open(path, "rb", 0, opener=copying.never_follow) as file,
                ):
                    has_logs = path in with_logs and copying.logs(path)
                    if has_logs or copying.header(file).startswith(copying.MAGIC):
                        found[path] = _read_database(file, path, add, scratch, timeout)
                    elif objects and is_large_pack(path, os.fstat(file.fileno()).st_size):
                        found[path] = Contents(objects.add_link(path, file), False, {})
                    else:
                        found[path] = Contents(_read_file(file, add), False, {})
            except PermissionError as error:
                if not str(error.filename).startswith(path):
                    raise
                found[path] = error
    return found, objects.unsynced if objects else []


def _read_file(file: BinaryIO, add: Callable[[BinaryIO], str]) -> str:
    """Read a file, and again if it changed meanwhile. After three attempts, keep the last."""
    for _ in range(_ATTEMPTS):
        changed = os.fstat(file.fileno()).st_ctime_ns
        file.seek(0)
        digest = add(file)
        if os.fstat(file.fileno()).st_ctime_ns == changed:
            break
    return digest


def _read_database(
    file: BinaryIO, path: str, add: Callable[[BinaryIO], str], scratch: str, timeout: float
) -> Contents:
    def add_copy(suffix: str) -> str:
        with open(copy + suffix, "rb") as copied:
            return add(copied)

    copy = f"{scratch}/database"
    copying.copy_committed(file, path, copy, timeout)
    # The copy may lack a file that only has the name of a log, so the original decides.
    if copying.can_open(file, path) and copying.apply_logs(copy):
        return Contents(add_copy(""), True, {})
    copying.copy_committed(file, path, copy, timeout)
    return Contents(add_copy(""), False, {each: add_copy(each) for each in copying.logs(copy)})


def sample(path: str, size: int) -> str:
    """Return a hash of the two ends of a file's first ``size`` bytes."""
    hashed = hashlib.sha256()
    with suppress(OSError), open(path, "rb", opener=copying.never_follow) as file:
        for start in (0, max(0, size - _SAMPLE_BYTES)):
            file.seek(start)
            hashed.update(file.read(min(size, _SAMPLE_BYTES)))
    return hashed.hexdigest()[:16]
