"""The time to start, beside ``import gymnasium``."""

from __future__ import annotations

import subprocess
import sys
from functools import partial

from bench.timing import best_times

COMMANDS = {
    "import gymnasium": ["-c", "import gymnasium"],
    "import revgate_envs": ["-c", "import revgate_envs"],
    "revgate --help": ["-m", "revgate_cli", "--help"],
}


def main() -> None:
    run = partial(subprocess.run, check=True, capture_output=True)
    jobs = {name: partial(run, [sys.executable, *words]) for name, words in COMMANDS.items()}
    times = best_times(10, **jobs)
    for name, seconds in times.items():
        print(f"{name:24}{seconds / times['import gymnasium']:6.2f}x the time")


if __name__ == "__main__":
    main()
