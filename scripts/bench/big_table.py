"""``revgate train-gate`` on a table of a million rows, as a whole command."""

from __future__ import annotations

import csv
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from bench.timing import best_times

ROWS = 1_000_000


def main() -> None:
    rng = np.random.default_rng(0)
    confidence = rng.beta(5, 1, ROWS)
    columns = {
        "episode": np.arange(ROWS) // 3,
        "confidence": confidence.round(6),
        "harmful": np.where(rng.random(ROWS) > confidence, "yes", "no"),
        "stakes": rng.choice([2.5, 6, 15], ROWS),
    }
    with tempfile.TemporaryDirectory() as scratch:
        table = Path(scratch, "log.csv")
        with table.open("w", newline="") as file:
            rows = zip(*(column.tolist() for column in columns.values()), strict=True)
            csv.writer(file).writerows([list(columns), *rows])

        def parse() -> None:
            with table.open(newline="") as file:
                sum(1 for _ in csv.DictReader(file))

        command = [
            sys.executable,
            "-m",
            "revgate_cli",
            "train-gate",
            table,
            "--out",
            f"{table}.json",
        ]
        run = partial(subprocess.run, check=True, capture_output=True)
        jobs = {m: partial(run, [*command, "--method", m]) for m in ("sweep", "risk")}
        times = best_times(2, parse=parse, **jobs)
    for method in jobs:
        ratio = times[method] / times["parse"]
        print(
            f"{method} on {ROWS:,} rows: {times[method]:.1f} s ({ratio:.1f}x csv.DictReader's time)"
        )


if __name__ == "__main__":
    main()
