"""The paired differences between two arms, over the tasks that both have finished."""

from __future__ import annotations

from typing import Any

import numpy as np

from revgate_baselines.analysis import intervals, outcomes, twins
from revgate_baselines.analysis.families import Families
from revgate_baselines.analysis.intervals import Floats, Interval
from revgate_baselines.analysis.tally import Columns


class SharedTasks:
    """The tasks that two arms of one env have in common.

    A task is known by its seed. Where tasks have families, the family must agree as well, since
    the same seed leads to another task once the list of families has changed.
    """

    def __init__(self, arm: Columns, baseline: Columns) -> None:
        self._arms = arm, baseline
        seeds, first_rows = zip(
            *(np.unique(side["seed"], return_index=True) for side in self._arms), strict=True
        )
        _, *self._places = np.intersect1d(*seeds, return_indices=True)
        self.families: Families | None = None
        if "family" in arm or "family" in baseline:
            own, other = (self._arms[n]["family"][first_rows[n][self._places[n]]] for n in (0, 1))
            self._places = [places[own == other] for places in self._places]
            self.families = Families(own[own == other])

    def __len__(self) -> int:
        return len(self._places[0])

    def values(self, name: str) -> Floats:
        """Return a row for each of the two arms, with each task's mean over its trials."""
        rows = []
        for episodes, places in zip(self._arms, self._places, strict=True):
            column = episodes[name]
            if name in outcomes.SHARES_OF_EPISODES:
                column = np.minimum(column, 1)
            sums = intervals.sum_by_unit(np.nan_to_num(column), episodes["seed"])
            trials = intervals.sum_by_unit(~np.isnan(column), episodes["seed"])
            rows.append((sums / np.where(trials > 0, trials, np.nan))[places])
        return np.array(rows)

    def defined(self, name: str) -> tuple[Floats, Families | None]:
        """Return those values and their families, for the tasks at which both arms have one."""
        values = self.values(name)
        has = ~np.isnan(values).any(axis=0)
        return values[:, has], self.families and self.families[has]


def paired_differences(arm: Columns, baseline: Columns) -> dict[str, Any] | None:
    """Return the arm's metrics minus the baseline's, or None if they share no task.

    ``baseline_shares`` has the baseline's own shares on those tasks, from which the changes start.
    """
    shared = SharedTasks(arm, baseline)
    if not len(shared):
        return None
    shares = ["success", "harm", *(["outage"] if "outage" in arm else [])]
    means = ["return", *outcomes.AMOUNTS, *outcomes.COUNTS]
    for name in outcomes.twin_metric_names(arm, baseline) if shared.families else ():
        (means if name in twins.AMOUNTS else shares).append(name)

    found: dict[str, Interval | None] = {}
    starts = {}
    for name in shares:
        (own, other), families = shared.defined(name)
        if len(other):
            starts[name] = float(intervals.mean_by_unit(other, families).mean())
        found[name] = intervals.difference_of_shares(own, other, families)
    for name in means:
        (own, other), families = shared.defined(name)
        # An unseen family may differ by as much as the largest value of either arm.
        most = np.ptp(twins.RETURNS) if name == "return" else np.max([own, other], initial=1)
        found[name] = intervals.mean(own - other, families, (-most, most))
    for name in outcomes.SHARES_OF_MOVES:
        found[name] = _difference_of_ratios(shared, name)
    return {"tasks": len(shared), "metrics": found, "baseline_shares": starts}


def _difference_of_ratios(shared: SharedTasks, name: str) -> Interval | None:
    """Return the difference in a share of irreversible moves, with the delta method's interval."""
    parts, families = shared.defined(name)
    wholes = shared.values("irreversible")[:, ~np.isnan(shared.values(name)).any(axis=0)]
    if not wholes.any(axis=1).all():
        return None
    sides = []
    for part, whole in zip(parts, wholes, strict=True):
        part, whole = (intervals.sum_by_unit(values, families) for values in (part, whole))
        share = part.sum() / whole.sum()
        sides.append(share + (part - share * whole) / whole.mean())
    return intervals.mean(sides[0] - sides[1], families and Families(np.unique(families)), (-1, 1))
