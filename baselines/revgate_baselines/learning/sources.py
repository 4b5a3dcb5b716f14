"""From a run, an audit log or a table to a ``Log``."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from revgate_baselines.folder import Run
from revgate_baselines.learning.log import Log, LogBuilder
from revgate_baselines.learning.table import read_table


def read_log(path: str | os.PathLike[str], arms: Sequence[int] = ()) -> Log:
    """Read a run's folder, a guard's audit log, or a table.

    Of a run, ``arms`` picks some by number, from 0. By default they are the ungated ones.
    """
    path = Path(path)
    if path.is_dir() or (path.name in ("run.json", "episodes.jsonl") and _in_a_run(path)):
        return _from_run(Run(path), arms)
    if arms:
        raise ValueError(f"only a run has arms, and {path} is not one")
    return read_table(path)


def _in_a_run(path: Path) -> bool:
    return path.with_name("run.json").is_file()


def _from_run(run: Run, arms: Sequence[int]) -> Log:
    every = run.config.arms
    if wrong := [number for number in arms if not 0 <= number < len(every)]:
        raise ValueError(f"{run.path} has arms 0 to {len(every) - 1}, not {wrong[0]}")
    chosen = arms or [n for n, arm in enumerate(every) if arm.gate is None] or range(len(every))
    builder = LogBuilder(str(run.path))
    moves = {}
    for episode in run.episodes():
        if episode.arm in chosen:
            moves[episode.task, episode.arm, episode.trial] = [
                (step.all_signals().values, not step.right, step.stakes)
                for step in episode.steps
                if step.effect == "irreversible" and step.right is not None
            ]
    # In order, so that the fit does not depend on which episode happened to finish first.
    for key in sorted(moves):
        builder.start_episode(key[0])
        for move in moves[key]:
            builder.add(*move)
    names = "; ".join(f"{n} ({', '.join(every[n].labels.values())})" for n in chosen)
    return builder.log(*([f"The moves are those of arms {names}."] if len(every) > 1 else []))
