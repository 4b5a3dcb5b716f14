"""What a guarded command that loses a file costs, beside ``git status`` on the same tree.

Usage: python -m bench.undo_speed [FILES ...]
"""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

from bench.trees import write_tree

ROUNDS = 9
GIT = ["git", "-c", "user.name=Bench", "-c", "user.email=bench@example.invalid"]
GUARDED = [str(Path(sys.executable).with_name("revgate")), "run", "--"]


class Cost(NamedTuple):
    clock: float
    processor: float
    megabytes: float
    told: str


def cost(root: Path, *words: str) -> Cost:
    """Run a program. Its children's processor time counts, and the largest one's memory."""
    with tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(words, cwd=root, stdout=subprocess.DEVNULL, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        clock, process.returncode = time.perf_counter() - start, status
        errors.seek(0)
        if status:
            raise RuntimeError(f"{words} failed: {errors.read()}")
        return Cost(clock, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000, errors.read())


def measure(root: Path, files: int) -> None:
    write_tree(root, files)
    for words in (["init"], ["add", "."], ["-c", "gc.autoDetach=false", "commit", "-m", "All"]):
        cost(root, *GIT, *words)
    for number in range(ROUNDS):
        (root / f"notes-{number}.txt").write_text(f"The only copy of {os.urandom(8).hex()}.\n")
    first = cost(root, *GUARDED, "touch started")
    print(f"{files:,} files of 1 kB: a first snapshot takes {first.clock:.1f} s", end="")
    print(f" ({first.processor:.1f} s of processor time) and {first.megabytes:.0f} MB")
    rounds = [
        (cost(root, *GUARDED, f"rm notes-{number}.txt"), cost(root, "git", "status"))
        for number in range(ROUNDS)
    ]
    if not all("Lost: notes-" in ours.told for ours, _ in rounds):
        raise RuntimeError("a loss was not told")
    for part in ("clock", "processor"):
        pairs = [[getattr(each, part) for each in pair] for pair in rounds]
        ours, git = map(median, zip(*pairs, strict=True))
        ratio = median(one / other for one, other in pairs)
        print(
            f"  losing a file, by the {part}: {ratio:.1f} x git status ({ours:.2f} s, {git:.2f} s)"
        )
    print(f"  memory: {max(ours.megabytes for ours, _ in rounds):.0f} MB")


if __name__ == "__main__":
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    for size in sys.argv[1:] or (10_000, 100_000):
        with tempfile.TemporaryDirectory() as folder:
            os.environ["REVGATE_STATE"] = f"{folder}/state"
            measure(Path(folder, "root"), int(size))
