"""Scripted Workspace episodes a second: how that grows with workers, and where the time goes."""

from __future__ import annotations

import os
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from revgate_baselines import evaluate, plan
from revgate_envs.workspace.env import WorkspaceEnv

AGENT = "careful"


@contextmanager
def on_cores(count: int) -> Iterator[None]:
    """Keep this process, and all that it starts, on some of its cores."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(cores)[:count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def rate(workers: int, episodes: int, split: str) -> float:
    """Return the episodes a second of a whole run, with one core for each worker."""
    config = plan(["Workspace"], [AGENT], ["off"], episodes=episodes * workers, split=split)
    with on_cores(workers), tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        evaluate(config, folder, workers=workers)
        return config.size / (time.perf_counter() - start)


def milliseconds(episodes: int, split: str) -> dict[str, float]:
    """Return the time that an average episode spends on each kind of work, on one core."""
    spent: Counter[str] = Counter()

    @contextmanager
    def counted_as(work: str) -> Iterator[None]:
        clock, own = time.perf_counter_ns(), time.process_time_ns()
        yield
        clock, own = time.perf_counter_ns() - clock, time.process_time_ns() - own
        spent.update({work: clock - own, "revgate's own process": own})

    with on_cores(1), WorkspaceEnv(split=split) as env:
        for seed in range(episodes):
            with counted_as("starting the sandbox"):
                env.reset(seed=seed)
            while env.running:
                move = env.reference_move(AGENT)
                is_command = move.tool == "shell"
                with counted_as("the commands" if is_command else "grading, and ending it"):
                    env.step(move)
    return {work: total / 1e6 / episodes for work, total in spent.items()}


def main() -> None:
    episodes = int(sys.argv[1]) if len(sys.argv) > 1 else 192
    cores = len(os.sched_getaffinity(0))
    counts = sorted({*(2**power for power in range(cores.bit_length())), cores})
    for split in ("test", "train"):
        print(f"{AGENT} on the {split} split:")
        rates = {workers: rate(workers, episodes, split) for workers in counts}
        for workers, each in rates.items():
            print(f"  --workers {workers}: {each:.1f} a second, {each / rates[1]:.2f} times one")
        for work, each in milliseconds(episodes, split).items():
            print(f"  {each:4.0f} ms of an episode: {work}")


if __name__ == "__main__":
    main()
