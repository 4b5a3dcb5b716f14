"""Timing things side by side."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from statistics import median


def best_times(rounds: int = 7, **jobs: Callable[[], object]) -> dict[str, float]:
    """Run the jobs in turns, so that all meet the same machine, and keep each one's best time."""
    best = dict.fromkeys(jobs, math.inf)
    for _ in range(rounds):
        for name, job in jobs.items():
            start = time.perf_counter()
            job()
            best[name] = min(best[name], time.perf_counter() - start)
    return best


def speed(job: Callable[[], object], beside: Callable[[], object], rounds: int = 15) -> float:
    """Return how many times as fast ``job`` is as ``beside``: the median over rounds of both.

    On a shared machine two best times can come from a quiet moment and a busy one.
    """
    times = [best_times(1, job=job, beside=beside) for _ in range(rounds)]
    return median(each["beside"] / each["job"] for each in times)
