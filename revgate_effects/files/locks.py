"""A lock on a file, which threads and processes take turns to hold."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def holding(path: Path, opener: Callable[[str, int], int] | None = None) -> Iterator[None]:
    """Wait for the lock, and hold it until the block ends or the process dies."""
    if sys.platform == "win32":
        from filelock import FileLock

        with FileLock(path):
            yield
    else:
        # Importing filelock in both of a command's hooks would take a tenth of their time.
        import fcntl

        with open(path, "ab", opener=opener) as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            try:
                yield
            finally:
                fcntl.flock(file, fcntl.LOCK_UN)  # A child forked meanwhile shares the descriptor.
