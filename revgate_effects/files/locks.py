"""A file lock for threads and processes, with a timeout."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

LONGEST_WAIT = 20.0
"""How many seconds to wait for a lock."""


@contextmanager
def holding(path: Path, opener: Callable[[str, int], int] | None = None) -> Iterator[None]:
    """Wait for the lock, and hold it until the block ends or the process dies."""
    if sys.platform == "win32":
        from filelock import FileLock

        with FileLock(path, LONGEST_WAIT):
            yield
    else:
        # Importing filelock in both of a command's hooks would take a tenth of their time.
        import fcntl

        with open(path, "ab", opener=opener) as file:
            start = time.monotonic()
            while True:
                with suppress(BlockingIOError):
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                if (waited := time.monotonic() - start) > LONGEST_WAIT:
                    raise still_locked(path)
                time.sleep(min(0.0005 + waited / 10, 0.02))
            try:
                yield
            finally:
                fcntl.flock(file, fcntl.LOCK_UN)  # A child forked meanwhile shares the descriptor.


def still_locked(path: str | os.PathLike[str], unknown: str = "another process") -> TimeoutError:
    """Return the error for a lock that timed out. On Linux it names the process that holds it."""
    holders = {}
    with suppress(OSError):
        inode = f":{Path(path).stat().st_ino}"
        for lock in map(str.split, Path("/proc/locks").read_text().splitlines()):
            if lock[5].endswith(inode):
                process = Path("/proc", lock[4])
                command = (process / "cmdline").read_text(errors="replace").replace("\0", " ")
                is_stopped = "(stopped)" in (process / "status").read_text(errors="replace")
                holders[lock[4]] = f"({command.strip()[:200]}{', which is stopped' * is_stopped})"
    named = " and ".join(f"process {number} {what}" for number, what in holders.items())
    return TimeoutError(f"{os.fspath(path)} is locked by {named or unknown}")
