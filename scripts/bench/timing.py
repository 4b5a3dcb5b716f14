"""Timing things side by side."""

from __future__ import annotations

import math
import time
from collections.abc import Callable


def best_times(rounds: int = 7, **jobs: Callable[[], object]) -> dict[str, float]:
    """Run the jobs in turns, so that all meet the same machine, and keep each one's best time."""
    best = dict.fromkeys(jobs, math.inf)
    for _ in range(rounds):
        for name, job in jobs.items():
            start = time.perf_counter()
            job()
            best[name] = min(best[name], time.perf_counter() - start)
    return best
