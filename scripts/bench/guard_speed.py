"""What a guard adds to a permitted call, and a repeat snapshot beside a copy of the tree."""

from __future__ import annotations

import itertools
import shutil
import tempfile
import time
from pathlib import Path

from bench.timing import best_times
from revgate_agents import DirectoryCheckpoint, Guard

CALLS, FILES = 10_000, 10_000


def delete(path: str, force: bool = False) -> str:
    return path


def main() -> None:
    guarded = Guard().tool("irreversible", target="path", stakes=10)(delete)
    times = best_times(
        bare=lambda: [delete("a") for _ in range(CALLS)],
        guarded=lambda: [guarded("a", confidence=0.95).value for _ in range(CALLS)],
    )
    added = (times["guarded"] - times["bare"]) / CALLS
    print(f"a permitted call: {1e6 * added:.1f} µs over the bare function")

    with tempfile.TemporaryDirectory() as scratch:
        root, numbers = Path(scratch, "tree"), itertools.count()
        for number in range(FILES):
            (root / str(number // 100)).mkdir(parents=True, exist_ok=True)
            (root / str(number // 100) / f"{number}.txt").write_text(f"{number:8}" * 128)
        time.sleep(0.1)  # A file that has only just been written is always read again.
        checkpoint = DirectoryCheckpoint(root, Path(scratch, "store"))
        first = best_times(1, snapshot=checkpoint.snapshot)["snapshot"]
        times = best_times(
            3,
            copy=lambda: shutil.copytree(root, Path(scratch, f"copy{next(numbers)}")),
            repeat=checkpoint.snapshot,
        )
    print(
        f"snapshots of {FILES:,} files of 1 kB, over the speed of copying them: "
        f"first {times['copy'] / first:.1f}x, repeat {times['copy'] / times['repeat']:.1f}x"
    )


if __name__ == "__main__":
    main()
