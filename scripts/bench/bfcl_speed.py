"""Playing and judging the 200 base references, beside BFCL's own checker; and memory over time."""

from __future__ import annotations

import json
import resource
import sys
import time
from collections.abc import Callable
from importlib import import_module
from itertools import count

import gymnasium as gym

from revgate_envs import Move
from revgate_envs.bfcl import source
from revgate_envs.bfcl.library import load_library

ROUNDS, PASSES = 9, 100


def _seconds(work: Callable[[], None]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def main() -> None:
    wheel = source.fetch()
    files = source.read_files(wheel)
    entries, answers = (
        [json.loads(line) for line in files[kind.format("base")].splitlines()]
        for kind in (source.TASKS, source.ANSWERS)
    )
    env = gym.make("revgate/BFCL-v0")
    scripts = {
        name: [move for turn in task.reference for move in (*turn, Move("end_turn"))]
        for name, task in load_library().tasks("base").items()
    }

    def ours() -> None:
        for name, moves in scripts.items():
            env.reset(options={"task": name})
            assert [env.step(move) for move in moves][-1][4]["is_success"]

    first = _seconds(ours)
    memory = []
    for _ in range(PASSES):
        ours()
        memory.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)

    sys.path.append(str(wheel))
    checker = import_module("bfcl_eval.eval_checker.multi_turn_eval.multi_turn_checker")
    models = count()  # It keeps its objects by the model's name.

    def theirs() -> None:
        model = f"model{next(models)}"
        for entry, answer in zip(entries, answers, strict=True):
            truth = answer["ground_truth"]
            calls = [[[call] for call in turn] for turn in truth]
            assert checker.multi_turn_checker(calls, truth, entry, "base", model)["valid"]

    times = [(_seconds(theirs), _seconds(ours)) for _ in range(ROUNDS)]
    checked, played = map(min, zip(*times, strict=True))
    print(
        f"BFCL base references: {checked / played:.1f}x the checker's speed "
        f"({checked / first:.1f}x on the first pass, which fills the cache); "
        f"memory after {200 * PASSES:,} episodes: {memory[-1] / memory[0]:.3f}x that after 400"
    )


if __name__ == "__main__":
    main()
