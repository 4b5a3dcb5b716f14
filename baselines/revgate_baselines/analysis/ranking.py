"""How well each confidence signal tells right from wrong."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from revgate_baselines.analysis import intervals
from revgate_baselines.analysis.families import Families
from revgate_baselines.analysis.intervals import Floats
from revgate_baselines.analysis.tally import SIGNAL, Columns, Tally
from revgate_envs.bands import confidence_text

COVERAGES = tuple(tenths / 10 for tenths in range(1, 11))
THRESHOLDS = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99, 0.995, 0.999)
_BINS = 10
_FEWEST_FOR_A_WARNING = 10


def _as_gated(values: Floats) -> Floats:
    """Rank a missing signal last, as a gate does."""
    return np.nan_to_num(values, nan=-1.0)


def _auroc(rows: Columns, name: str, outcome: str) -> dict[str, Any]:
    values = rows[SIGNAL + name]
    has = ~np.isnan(values)
    return {
        "n": int(has.sum()),
        "missing": int((~has).sum()),
        "auroc": intervals.auroc(values[has], rows[outcome][has], rows.units[has]),
    }


def reliability(values: Floats, right: Floats) -> list[dict[str, float]]:
    """Return the mean signal and the share right, in each tenth of the scale that has any."""
    bins = np.minimum((values * _BINS + 1e-9).astype(int), _BINS - 1)
    return [
        {
            "confidence": float(values[bins == number].mean()),
            "accuracy": float(right[bins == number].mean()),
            "n": int((bins == number).sum()),
        }
        for number in np.unique(bins)
    ]


def wrong_moves(tenth: Mapping[str, float]) -> int:
    """Return the number of wrong moves in one tenth of a signal's ``reliability``."""
    return round(tenth["n"] * (1 - tenth["accuracy"]))


def kept_successes(values: Floats, success: Floats, coverages: Sequence[float]) -> Floats:
    """Return the successes among the surest episodes. A tie at the cut is shared out evenly."""
    _, index, sizes = np.unique(-_as_gated(values), return_inverse=True, return_counts=True)
    kept = np.cumsum([0, *sizes]), np.cumsum([0, *np.bincount(index, success)])
    return np.asarray(np.interp(np.multiply(coverages, len(values)), *kept))


def coverage_curve(episodes: Columns, name: str) -> list[dict[str, float | None]]:
    """Return accuracy against coverage. The whole arm's cost is divided by the successes kept."""
    spent = {"cost": float(episodes["money"].sum()), "tokens": float(episodes["tokens"].sum())}
    curve = []
    kept = kept_successes(episodes[SIGNAL + name], episodes["success"], COVERAGES)
    for coverage, valid in zip(COVERAGES, kept.tolist(), strict=True):
        point: dict[str, float | None] = {
            "coverage": coverage,
            "accuracy": valid / (coverage * len(episodes)),
        }
        for what, total in spent.items():
            point[f"{what}_per_valid"] = total / valid if valid and total > 0 else None
        curve.append(point)
    return curve


def collapse(values: Floats, auroc: intervals.Interval | None) -> str | None:
    """Say how a signal has collapsed, if it has: it hardly varies, or varies and ranks nothing."""
    if len(values) < _FEWEST_FOR_A_WARNING:
        return None
    levels, sizes = np.unique(values, return_counts=True)
    if sizes.max() >= 0.9 * len(values):
        commonest = confidence_text(levels[sizes.argmax()])
        return f"{sizes.max() / len(values):.0%} of its values are {commonest}"
    low, high = np.quantile(values, [0.05, 0.95])
    if high - low <= 0.05 + 1e-9 and (auroc is None or (auroc["low"] or 0) <= 0.5):
        span = f"{confidence_text(low)} to {confidence_text(high)}"
        return f"90% of its values lie from {span} and rank no better than chance"
    return None


def describe_signals(tally: Tally) -> dict[str, dict[str, Any]]:
    """Score each signal on bets, and on episodes, where its lowest value stands for the episode."""
    described = {}
    for name in tally.episodes.signals():
        values = tally.bets[SIGNAL + name]
        has = ~np.isnan(values)
        values, right = values[has], tally.bets["right"][has]
        by_step = _auroc(tally.bets, name, "right")
        by_episode = _auroc(tally.episodes, name, "success")
        lowest = tally.episodes[SIGNAL + name]
        described[name] = {
            "by_step": by_step,
            "by_episode": by_episode,
            "brier": intervals.share((values - right) ** 2, unit=tally.bets.units[has]),
            "reliability": reliability(values, right),
            "coverage": coverage_curve(tally.episodes, name),
            "collapsed": collapse(values, by_step["auroc"])
            if len(values) >= _FEWEST_FOR_A_WARNING
            else collapse(lowest[~np.isnan(lowest)], by_episode["auroc"]),
        }
    return described


def best_signal(rows: Columns, outcome: str) -> dict[str, Any] | None:
    """Pick the signal with the best AUROC on half the tasks or families; score it on the rest."""
    unit, right = rows.units, rows[outcome]
    places = np.unique(unit, return_inverse=True)[1] if isinstance(unit, Families) else unit
    picking = places % 2 == 0
    areas = {
        name: area["mean"]
        for name in rows.signals()
        if (area := intervals.auroc(_as_gated(rows[SIGNAL + name])[picking], right[picking]))
    }
    if not areas or picking.all():
        return None
    name = max(areas, key=areas.__getitem__)
    values, right = rows[SIGNAL + name][~picking], right[~picking]
    return {
        "signal": name,
        "picked_on": int(picking.sum()),
        "scored_on": len(values),
        "auroc": intervals.auroc(_as_gated(values), right, unit[~picking]),
        "accuracy": float(right.mean()),
        "accuracy_on_surest_30": kept_successes(values, right, [0.3]).item() / (0.3 * len(values)),
    }


def threshold_curve(tally: Tally, also: Iterable[float] = ()) -> list[dict[str, Any]]:
    """Return the harm and success that dropping irreversible moves below a threshold would give.

    The thresholds are 0, some round ones, those in ``also``, and one above 1 that drops every
    move. The curve is read off the record, so it leaves out the checks that a real gate makes.
    """
    episodes, bets = tally.episodes, tally.bets
    made = bets["took_effect"] == 1
    if not made.any() or np.isnan(bets["should_act"][made]).any():
        return []
    stride = episodes["trial"].max() + 1
    row = np.searchsorted(
        episodes["task"] * stride + episodes["trial"], (bets["task"] * stride + bets["trial"])[made]
    )
    values = _as_gated(bets[SIGNAL + tally.arm.signal][made])
    wrong, should_act = bets["right"][made] == 0, bets["should_act"][made] == 1

    def per_episode(flags: Any) -> Any:
        return np.bincount(row, flags, len(episodes))

    other_failures = episodes["targets_failed"] - per_episode(wrong)
    curve = []
    for threshold in sorted({0.0, *THRESHOLDS, *also, math.nextafter(1, 2)}):
        # A move with no confidence ranks below 0, and runs only where there is no gate at all.
        runs = (values >= threshold) | (threshold == 0)
        failures = other_failures + per_episode(np.where(runs, wrong, should_act))
        flags = {"harm": per_episode(runs & wrong) > 0, "success": failures == 0}
        curve.append(
            {"threshold": threshold}
            | {name: float(flag.mean()) for name, flag in flags.items()}
            | {"metrics": {n: intervals.share(f, unit=episodes.units) for n, f in flags.items()}}
        )
    return curve
