"""What the benchmarks of guarded commands share: a large tree, and the time of other processes."""

from __future__ import annotations

import resource
import time
from pathlib import Path


def write_tree(root: Path, files: int) -> None:
    """Write files of 1 kB, 25 to a folder. The first are ``0/0/0.txt`` to ``0/0/24.txt``."""
    for number in range(files):
        path = root / f"{number // 1000}/{number // 25}/{number}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"This is a line of file number {number}.\n" * 25)
    time.sleep(0.1)  # A file that has only just been written is read twice.


def now() -> tuple[float, float]:
    """Return the seconds on the clock, and those of CPU that finished child processes have used."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter(), usage.ru_utime + usage.ru_stime
