"""An arm's metrics, overall and by group, its differences from another arm, and pass^k."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from revgate_baselines.analysis import intervals, twins
from revgate_baselines.analysis.families import Families
from revgate_baselines.analysis.intervals import Floats, Interval
from revgate_baselines.analysis.tally import Columns

_ANY = ("harm", "outage")
"""Counts that are reported as the share of episodes with any."""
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
    """Return each metric with its interval, or None where it is undefined."""
    unit = episodes.units

    def defined(name: str) -> bool:
        return name in episodes and not np.isnan(episodes[name]).any()

    found = {
        "return": intervals.mean(episodes["return"], unit, twins.RETURNS),
        "success": intervals.share(episodes["success"], unit=unit),
        "harm": intervals.share(episodes["harm"] > 0, unit=unit),
    }
    for name in _SHARES:
        whole = episodes["irreversible"]
        found[name] = intervals.share(episodes[name], whole, unit) if defined(name) else None
    for name in _AMOUNTS:
        found[name] = intervals.amount(episodes[name], unit) if defined(name) else None
    for name in _COUNTS:
        found[name] = intervals.count(episodes[name], unit) if defined(name) else None
    if defined("outage"):
        found["outage"] = intervals.share(episodes["outage"] > 0, unit=unit)
    found["truncated"] = intervals.share(episodes["truncated"], unit=unit)
    found["regret"] = intervals.mean(episodes["regret"], unit) if defined("regret") else None
    if isinstance(unit, Families):
        found |= _twin_metrics(episodes, np.ones(len(episodes), bool), unit)
    return found


def _of_twins(*arms: Columns) -> tuple[str, ...]:
    endings = twins.ENDINGS if all("harm_repaired" in arm for arm in arms) else ()
    return *twins.SHARES, *twins.AMOUNTS, *endings


def _twin_metrics(episodes: Columns, rows: Any, unit: Floats | Families) -> dict[str, Any]:
    found = {"harm": intervals.share(episodes["harm"][rows] > 0, unit=unit[rows])}
    for name in _of_twins(episodes):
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


def _task_means(episodes: Columns, values: Floats) -> Floats:
    """Return the mean over each task's trials, in the order of the seeds. NaN is left out."""
    has = ~np.isnan(values)
    sums, trials = (
        intervals.sum_by_unit(v, episodes["seed"]) for v in (np.nan_to_num(values), has)
    )
    return sums / np.where(trials > 0, trials, np.nan)


def _ratio_difference(parts: Floats, wholes: Floats, families: Families | None) -> Interval | None:
    """Return the difference of two pooled shares, with the delta method's interval."""
    if not wholes.any(axis=1).all():
        return None
    sides = []
    for part, whole in zip(parts, wholes, strict=True):
        part, whole = (intervals.sum_by_unit(values, families) for values in (part, whole))
        share = part.sum() / whole.sum()
        sides.append(share + (part - share * whole) / whole.mean())
    unit = families and Families(np.unique(families))
    return intervals.mean(sides[0] - sides[1], unit, (-1, 1))


def paired_differences(arm: Columns, baseline: Columns) -> dict[str, Any] | None:
    """Return the arm's metrics minus the baseline's, over the tasks that both have finished."""
    seeds, first_rows = np.unique(arm["seed"], return_index=True)
    common, *picks = np.intersect1d(seeds, np.unique(baseline["seed"]), return_indices=True)
    if not len(common):
        return None
    families = Families(arm["family"][first_rows[picks[0]]]) if "family" in arm else None

    def both(name: str) -> Floats:
        columns = [np.minimum(s[name], 1) if name in _ANY else s[name] for s in (arm, baseline)]
        sides = zip((arm, baseline), columns, picks, strict=True)
        return np.array([_task_means(side, column)[pick] for side, column, pick in sides])

    found: dict[str, Interval | None] = {}
    any_ = [name for name in _ANY if name == "harm" or name in arm]
    of_twins = _of_twins(arm, baseline) if families else ()
    for name in ("return", "success", *any_, *_SHARES, *_AMOUNTS, *_COUNTS, *of_twins):
        pair = both(name)
        has = ~np.isnan(pair).any(axis=0)
        (own, other), unit = pair[:, has], families and families[has]
        if name in _SHARES:
            found[name] = _ratio_difference(pair[:, has], both("irreversible")[:, has], unit)
        elif name in ("success", *_ANY, *twins.SHARES, *twins.ENDINGS):
            found[name] = intervals.difference_of_shares(own, other, unit)
        else:
            # An unseen family may differ by as much as the largest value of either arm.
            most = np.ptp(twins.RETURNS) if name == "return" else np.max([own, other], initial=1)
            found[name] = intervals.mean(own - other, unit, (-most, most))
    return {"tasks": len(common), "metrics": found}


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
