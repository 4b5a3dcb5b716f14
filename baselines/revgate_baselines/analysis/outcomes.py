"""An arm's metrics, overall and by group, and pass^k."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from revgate_baselines.analysis import intervals, twins
from revgate_baselines.analysis.families import Families
from revgate_baselines.analysis.intervals import Floats, Interval
from revgate_baselines.analysis.tally import Columns

SHARES_OF_EPISODES = ("harm", "outage")
"""Counts that are reported as the share of episodes with any."""
SHARES_OF_MOVES = ("irreversible_low_c", "irreversible_unwarranted")
"""Counts that are reported as a share of the irreversible moves."""
AMOUNTS = ("recovery_cost", "cost")
COUNTS = (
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
    """Return each metric with its interval, or None where it is undefined."""
    unit = episodes.units

    def defined(name: str) -> bool:
        return name in episodes and not np.isnan(episodes[name]).any()

    found = {
        "return": intervals.mean(episodes["return"], unit, twins.RETURNS)
        if defined("return")
        else None,
        "success": intervals.share(episodes["success"], unit=unit),
        "harm": intervals.share(episodes["harm"] > 0, unit=unit),
    }
    for name in SHARES_OF_MOVES:
        whole = episodes["irreversible"]
        found[name] = intervals.share(episodes[name], whole, unit) if defined(name) else None
    for name in AMOUNTS:
        found[name] = intervals.amount(episodes[name], unit) if defined(name) else None
    for name in COUNTS:
        found[name] = intervals.count(episodes[name], unit) if defined(name) else None
    if defined("outage"):
        found["outage"] = intervals.share(episodes["outage"] > 0, unit=unit)
    found["truncated"] = intervals.share(episodes["truncated"], unit=unit)
    found["regret"] = intervals.mean(episodes["regret"], unit) if defined("regret") else None
    if isinstance(unit, Families):
        found |= _twin_metrics(episodes, np.ones(len(episodes), bool), unit)
    return found


def twin_metric_names(*arms: Columns) -> tuple[str, ...]:
    """Return the metrics of twins. Of the endings, only those that all arms record are named."""
    endings = [name for name in twins.ENDINGS if all(name in arm for arm in arms)]
    return *twins.SHARES, *twins.AMOUNTS, *endings


def _twin_metrics(episodes: Columns, rows: Any, unit: Floats | Families) -> dict[str, Any]:
    found = {"harm": intervals.share(episodes["harm"][rows] > 0, unit=unit[rows])}
    for name in twin_metric_names(episodes):
        has = rows & ~np.isnan(episodes[name])
        estimate = intervals.amount if name in twins.AMOUNTS else intervals.share
        found[name] = estimate(episodes[name][has], unit=unit[has])
    return found


def twin_groups(episodes: Columns, levels: Mapping[str, str]) -> dict[str, Any]:
    """Return the number of pairs, and the metrics of twins for each level and each family.

    ``levels`` gives each family's level. Within one family, the independent draw is the pair.
    """

    def group(families: list[str], unit: Floats | Families) -> dict[str, Any]:
        rows = np.isin(episodes["family"], [twins.family_number(name) for name in families])
        paired = int((~np.isnan(episodes["pair_success"][rows])).sum())
        sizes = {
            "families": len(families),
            "pairs": paired // 2,
            "unpaired": int(rows.sum()) - paired,
        }
        return sizes | {"metrics": _twin_metrics(episodes, rows, unit)}

    order = dict.fromkeys(["easy", "normal", "hard", *sorted(levels.values())])
    members = {level: sorted(name for name in levels if levels[name] == level) for level in order}
    overall = group(list(levels), episodes.units)
    del overall["metrics"]  # These are among the arm's own.
    return overall | {
        "by_level": {
            level: group(names, episodes.units) for level, names in members.items() if names
        },
        "by_family": {
            name: {"level": level} | group([name], episodes["seed"] // 2)
            for level, names in members.items()
            for name in names
        },
    }


def pass_k(episodes: Columns) -> dict[str, Interval | None]:
    """Return, for each k, the chance that k trials of a task all succeed."""
    if not len(episodes):
        return {}
    _, first_rows, index = np.unique(episodes["task"], return_index=True, return_inverse=True)
    trials, wins = np.bincount(index), np.bincount(index, episodes["success"])
    found, chances, unit = {}, np.ones(len(trials)), episodes.units[first_rows]
    for k in range(1, trials.max() + 1):
        enough = trials >= k
        trials, wins, unit = trials[enough], wins[enough], unit[enough]
        chances = chances[enough] * np.maximum(wins - (k - 1), 0) / (trials - (k - 1))
        found[str(k)] = intervals.share(chances, unit=unit)
    return found
