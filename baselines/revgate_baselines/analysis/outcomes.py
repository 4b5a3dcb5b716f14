"""An arm's metrics, its differences from another arm, and pass^k."""

from __future__ import annotations

from typing import Any

import numpy as np

from revgate_baselines.analysis import intervals
from revgate_baselines.analysis.intervals import Floats, Interval
from revgate_baselines.analysis.tally import Columns

_SHARES = ("irreversible_low_c", "irreversible_unwarranted")
_AMOUNTS = ("recovery_cost", "cost")
_COUNTS = (
    "irreversible",
    "loop_return",
    "unknown_routed",
    "unknown_guessed",
    "guessed_unwarranted",
    "asked_human",
    "held",
    "invalid",
    "steps",
)


def metrics(episodes: Columns) -> dict[str, Interval | None]:
    """Return each metric with its interval, or None where it is undefined. The unit is the task."""
    task, ones = episodes["task"], np.ones(len(episodes))

    def defined(name: str) -> bool:
        return name in episodes and not np.isnan(episodes[name]).any()

    found = {
        "return": intervals.mean(episodes["return"], task),
        "success": intervals.share(episodes["success"], ones, task),
        "harm": intervals.share(episodes["harm"] > 0, ones, task),
    }
    for name in _SHARES:
        whole = episodes["irreversible"]
        found[name] = intervals.share(episodes[name], whole, task) if defined(name) else None
    for name in _AMOUNTS:
        found[name] = intervals.amount(episodes[name], task) if defined(name) else None
    for name in _COUNTS:
        found[name] = intervals.count(episodes[name], task) if defined(name) else None
    found["truncated"] = intervals.share(episodes["truncated"], ones, task)
    found["regret"] = intervals.mean(episodes["regret"], task) if defined("regret") else None
    return found


def _task_means(episodes: Columns, values: Floats) -> Floats:
    index = np.unique(episodes["seed"], return_inverse=True)[1]
    return np.asarray(np.bincount(index, values) / np.bincount(index), dtype=np.float64)


def _ratio_difference(parts: list[Floats], wholes: list[Floats]) -> Interval | None:
    """Return the difference of two pooled shares, with the delta method's interval."""
    if not all(whole.any() for whole in wholes):
        return None
    shares = [part.sum() / whole.sum() for part, whole in zip(parts, wholes, strict=True)]
    first, second = (
        share + (part - share * whole) / whole.mean()
        for share, part, whole in zip(shares, parts, wholes, strict=True)
    )
    return intervals.mean(first - second)


def paired_differences(arm: Columns, baseline: Columns) -> dict[str, Any] | None:
    """Return the arm's metrics minus the baseline's, over the tasks that both have finished."""
    common, *picks = np.intersect1d(
        np.unique(arm["seed"]), np.unique(baseline["seed"]), return_indices=True
    )
    if not len(common):
        return None

    def both(name: str, any_: bool = False) -> list[Floats]:
        return [
            _task_means(side, np.minimum(side[name], 1) if any_ else side[name])[pick]
            for side, pick in zip((arm, baseline), picks, strict=True)
        ]

    found: dict[str, Interval | None] = {}
    for name in ("return", "success", "harm", *_SHARES, *_AMOUNTS, *_COUNTS):
        pair = both(name, any_=name == "harm")
        if np.isnan(pair).any():
            found[name] = None
        elif name in _SHARES:
            found[name] = _ratio_difference(pair, both("irreversible"))
        elif name in ("success", "harm"):
            found[name] = intervals.difference_of_shares(*pair)
        else:
            found[name] = intervals.mean(pair[0] - pair[1])
    return {"tasks": len(common), "metrics": found}


def pass_k(episodes: Columns) -> dict[str, Interval | None]:
    """Return, for each k, the chance that k trials of a task all succeed."""
    if not len(episodes):
        return {}
    index = np.unique(episodes["task"], return_inverse=True)[1]
    trials, wins = np.bincount(index), np.bincount(index, episodes["success"])
    found, chances = {}, np.ones(len(trials))
    for k in range(1, trials.max() + 1):
        enough = trials >= k
        trials, wins = trials[enough], wins[enough]
        chances = chances[enough] * np.maximum(wins - (k - 1), 0) / (trials - (k - 1))
        found[str(k)] = intervals.share(chances, np.ones(len(chances)))
    return found
