"""Time, memory and page size of ``revgate report --html`` on 100,000 simulated episodes."""

from __future__ import annotations

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from revgate_baselines import evaluate, plan


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        evaluate(plan(["FileOps"], ["simulated"], ["off", 0.9], episodes=50_000), folder)
        start = time.perf_counter()
        with Path(folder, "episodes.jsonl").open("rb") as lines:
            episodes = sum(1 for line in lines if json.loads(line))
        parsed = time.perf_counter()
        page = Path(folder, "report.html")
        command = [sys.executable, "-m", "revgate_cli", "report", folder, "--html", str(page)]
        subprocess.run(command, check=True, capture_output=True)
        seconds = time.perf_counter() - parsed
        unit = 1e6 if sys.platform == "darwin" else 1e3
        memory = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / unit
        print(
            f"report on {episodes:,} episodes: {seconds:.0f} s ({seconds / (parsed - start):.1f}x "
            f"parsing their JSON), {memory:.0f} MB, page {page.stat().st_size / 1e6:.1f} MB"
        )


if __name__ == "__main__":
    main()
