"""``sweep`` on a log: try every threshold, and keep the best.

Every threshold is a value that the signal took, so only the order of the values matters.
"""

from __future__ import annotations

import math
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from revgate_baselines.analysis.intervals import Floats
from revgate_baselines.learning.log import Fit, Flags, Indices, Log, gate_of, levels_of

_FOLDS = 4
_USUAL_HARM = 9.0


@dataclass(frozen=True)
class Costs:
    """What each mistake costs, in any one unit.

    With the defaults, a calibrated confidence gets thresholds of 0.9 and 0.67.

    Args:
        harm: A harmful move that is let through. By default its stakes, or 9 without any.
        hold: A harmless move that is held.
        undo: A wrong move made reversibly. This sets the low threshold.
    """

    harm: float | None = None
    hold: float = 1.0
    undo: float = 2.0

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if value is not None and not 0 < value < math.inf:
                raise ValueError(f"the {name} cost must be a number above 0, not {value!r}")

    def of(self, log: Log, passed: Flags) -> Floats:
        """Return each move's cost."""
        damage = self.harm or np.nan_to_num(log.stakes, nan=_USUAL_HARM)
        return np.where(log.harmful, damage * passed, self.hold * ~passed)


class Ranked:
    """A signal's values by rank, for finding the least cost over some of a log's moves."""

    def __init__(self, log: Log, signal: str, costs: Costs) -> None:
        values = log.signals[signal]
        self.known = ~np.isnan(values)
        distinct, self.rank = np.unique(np.nan_to_num(values, nan=-1), return_inverse=True)
        self.thresholds = np.append(distinct, math.inf)
        every = np.ones(len(values), bool)
        self.for_high = costs.of(log, every) - costs.of(log, ~every)
        """What each move adds to the cost when it passes."""
        self.for_low = np.where(log.harmful, costs.undo, -costs.hold)

    def above(self, weights: Floats | Flags, moves: Flags) -> Floats:
        """Sum the weights of the moves that pass, at each threshold."""
        moves = moves & self.known
        sums = np.bincount(self.rank[moves], weights[moves], len(self.thresholds))
        return np.cumsum(sums[::-1], dtype=float)[::-1]

    def best(self, weights: Floats, moves: Flags) -> float:
        """Return the threshold of least cost, and among ties the strictest."""
        return float(self.thresholds[::-1][self.above(weights, moves)[::-1].argmin()])

    def pair(self, moves: Flags) -> tuple[float, float]:
        """Return the high and the low threshold of least cost on some moves."""
        high = self.best(self.for_high, moves)
        return high, min(high, self.best(self.for_low, moves))


def sweep_log(
    log: Log,
    *,
    signal: str | None = None,
    by_stakes: bool = False,
    costs: Costs | None = None,
    seed: int = 0,
) -> Fit:
    """Return the gate of least cost on a log.

    Each signal is judged by cross-validation: every move meets thresholds that were fitted on
    other tasks. The best one's thresholds are then fitted on all of the log. With many signals,
    the winner's score is a little too good, and only tasks that are held out give a clean one.
    """
    costs = costs or Costs()
    levels = levels_of(log.stakes) if by_stakes else None
    groups = _groups(levels, log.stakes)
    fold = (log.places(seed) * _FOLDS).astype(np.intp)[log.episode]
    held_out, passes = {}, {}
    for name in log.candidates(signal):
        ranked, passes[name] = Ranked(log, name, costs), np.zeros(len(fold), bool)
        for number in range(_FOLDS):
            highs = [ranked.best(ranked.for_high, moves & (fold != number)) for moves in groups]
            high = np.select(groups, highs, max(highs))
            passes[name] |= (fold == number) & (log.signals[name] >= high)
        held_out[name] = float(costs.of(log, passes[name]).mean())
    best = min(held_out, key=held_out.__getitem__)

    ranked = Ranked(log, best, costs)
    provenance = {
        "method": "sweep",
        "source": log.source,
        "costs": asdict(costs),
        "cost_by_signal": held_out,
        "guarantee": None,
        "scored_on": f"the log's own tasks, by {_FOLDS}-fold cross-validation",
        "scores": log.score(passes[best]),
    }
    pairs = [ranked.pair(moves) for moves in groups]
    gate = gate_of(levels, pairs, signal=best, provenance=provenance)
    return Fit(gate, log_curve(log, ranked, costs))


def _groups(levels: Floats | None, stakes: Floats) -> list[Flags]:
    """Return which moves belong to each level of stakes."""
    if levels is None:
        return [np.ones(len(stakes), bool)]
    level: Indices = np.searchsorted(levels, stakes)
    return [level == number for number in range(len(levels))]


def log_curve(log: Log, ranked: Ranked, costs: Costs) -> dict[str, Floats]:
    """Return the cost of a move, the share held and the episodes with harm, at each threshold."""
    every = np.ones(len(log.harmful), bool)
    worst = np.full(len(log.task), -1)
    np.maximum.at(
        worst, log.episode[log.harmful & ranked.known], ranked.rank[log.harmful & ranked.known]
    )
    harmed = np.bincount(worst[worst >= 0], minlength=len(ranked.thresholds))[::-1].cumsum()[::-1]
    curve: dict[str, Any] = {
        "high": ranked.thresholds,
        "cost": (costs.of(log, ~every).sum() + ranked.above(ranked.for_high, every)) / len(every),
        "harm": harmed / len(log.task),
        "held_share": 1 - ranked.above(every, every) / len(every),
    }
    return {name: column[ranked.thresholds >= 0] for name, column in curve.items()}
