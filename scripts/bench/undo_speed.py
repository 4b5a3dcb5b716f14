"""What the snapshot before a local command and the measurement after it add, imports included.

Usage: python -m bench.undo_speed [FILES ...]
"""

from __future__ import annotations

import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from bench.trees import now, write_tree

ROUNDS = 5
START = "from revgate_effects.history import History; import os; h = History('root', 'store'); "
BEFORE, AFTER = "h.before('rm file', 'id'); ", "assert h.after('id').loss; "


def timed(folder: str, *programs: str) -> tuple[float, float]:
    """Run each program in a new process, and return the seconds on the clock and of CPU."""
    start = now()
    for program in programs:
        subprocess.run([sys.executable, "-c", program], cwd=folder, check=True)
    return now()[0] - start[0], now()[1] - start[1]


def measure(files: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_tree(Path(folder, "root"), files)
        first = timed(folder, START + BEFORE)
        print(f"{files:,} files of 1 kB: the first snapshot takes {first[0]:.2f} s")
        removals = (f"os.remove('root/0/0/{number}.txt'); " for number in range(2 * ROUNDS))
        rounds = [
            {
                "in one process": timed(folder, START + BEFORE + next(removals) + AFTER),
                "in two processes": timed(folder, START + BEFORE + next(removals), START + AFTER),
                "(a bare interpreter)": timed(folder, "pass"),
            }
            for _ in range(ROUNDS)
        ]
        for way in rounds[0]:
            clock, cpu = (median(each[way][part] for each in rounds) for part in (0, 1))
            print(f"  a command that loses a file, {way}: {clock:.2f} s ({cpu:.2f} s of CPU)")


if __name__ == "__main__":
    for size in sys.argv[1:] or (10_000, 100_000):
        measure(int(size))
