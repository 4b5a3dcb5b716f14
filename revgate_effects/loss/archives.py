"""Looking inside archives, since a file that was packed or unpacked is not lost."""

from __future__ import annotations

import hashlib
import importlib
import io
from collections.abc import Iterator
from contextlib import suppress
from typing import IO

_COMPRESSORS = {b"\x1f\x8b": "gzip", b"BZh": "bz2", b"\xfd7zXZ": "lzma"}
SUFFIXES = (".zip", ".tar", ".tgz", ".tbz2", ".txz", ".gz", ".bz2", ".xz")
_MOST_BYTES = 2**28


def is_archive(path: str) -> bool:
    return path.lower().endswith(SUFFIXES)


def member_digests(data: bytes) -> set[str] | None:
    """Return the hashes of an archive's files, or ``None`` if it cannot be read to its end."""
    digests, budget = set(), _MOST_BYTES
    with suppress(Exception):  # Each format has errors of its own.
        for member in _members(data):
            content = member.read(budget + 1)
            if (budget := budget - max(len(content), 4096)) < 0:
                return None
            if content:
                digests.add(hashlib.sha256(content).hexdigest())
        return digests
    return None


def _members(data: bytes) -> Iterator[IO[bytes]]:
    import tarfile
    import zipfile

    if data.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            yield from map(archive.open, archive.infolist())
    elif tarfile.is_tarfile(io.BytesIO(data)):
        with tarfile.open(fileobj=io.BytesIO(data)) as tar:
            yield from filter(None, (tar.extractfile(each) for each in tar if each.isfile()))
    else:
        (module,) = (name for start, name in _COMPRESSORS.items() if data.startswith(start))
        yield importlib.import_module(module).open(io.BytesIO(data))
