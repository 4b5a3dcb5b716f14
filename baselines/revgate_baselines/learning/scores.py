"""The scores of a gate or a policy on episodes that it was not fitted on."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from revgate_baselines.analysis import intervals
from revgate_baselines.analysis.families import Families
from revgate_baselines.analysis.twins import RETURNS


def summarise(rows: Sequence[Mapping[str, float]], unit: Families | None = None) -> dict[str, Any]:
    """Return the mean and interval of each figure, given a row for each episode."""
    figures: dict[str, Any] = {"episodes": len(rows)}
    for name in rows[0]:
        values = [row[name] for row in rows]
        if name.startswith(("harm", "success")):
            figures[name] = intervals.share(values, unit=unit)
        elif name.startswith("return"):
            figures[name] = intervals.mean(values, unit, RETURNS)
        else:
            figures[name] = intervals.count(values, unit)
    return figures


def outcome(rewards: Iterable[float], last: Mapping[str, Any]) -> dict[str, float]:
    """Return an episode's row, from its rewards and its last ``info``."""
    harm = last["metrics"]["harm"] > 0
    return {"return": sum(rewards), "harm": harm, "success": last["is_success"]}
