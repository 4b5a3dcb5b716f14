"""What other thresholds would have done for an agent, beside what its gates did do."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import pairwise
from typing import Any, NamedTuple

from revgate_agents.gate.thresholds import STATED
from revgate_baselines.report.cells import Arm, Cell, Table
from revgate_baselines.report.measures import measures
from revgate_baselines.report.names import threshold_text
from revgate_baselines.report.subjects import Subject, is_gated

COLUMNS = measures("harm", "success")
_ABOVE_ALL = 2.0


class Point(NamedTuple):
    """The metrics at one threshold. ``arm`` is None where they are an estimate."""

    label: str
    metrics: Mapping[str, Any]
    arm: Arm | None = None


def _threshold(arm: Arm) -> float:
    """Return where a gate stands among the thresholds on stated confidence, or else after them."""
    thresholds = arm["thresholds"]
    if not thresholds or thresholds["by_stakes"] or thresholds["signal"] != STATED:
        return _ABOVE_ALL
    return _ABOVE_ALL if thresholds["high"] == "never" else float(thresholds["high"])


def threshold_points(subject: Subject) -> list[Point]:
    """Return the points from no gate to the strictest, or none if the env allows no estimate.

    An estimate is left out if it equals the one before it, unless a gate was tried there.
    """
    base = subject.base
    if is_gated(base) or not base["threshold_curve"] or STATED not in base["signals"]:
        return []
    tried = {_threshold(arm) for arm in subject.gated}
    placed = [(0.0, Point(subject.gate_name(base), base["metrics"], base))]
    for before, point in pairwise(base["threshold_curve"]):
        if (at := point["threshold"]) in tried or point["metrics"] != before["metrics"]:
            placed.append(
                (at, Point(threshold_text(at) if at <= 1 else "over 1", point["metrics"]))
            )
    if len(placed) == 1:
        return []
    placed += [
        (_threshold(arm), Point(subject.gate_name(arm), arm["metrics"], arm))
        for arm in subject.gated
    ]
    return [point for _, point in sorted(placed, key=lambda item: item[0])]


def threshold_table(subject: Subject, points: list[Point]) -> Table:
    rows = [
        [
            Cell(point.label),
            Cell("measured" if point.arm else "estimated"),
            *(measure.cell(point.metrics) for measure in COLUMNS),
        ]
        for point in points
    ]
    note = (
        "An estimate drops each irreversible move that the ungated arm stated below the threshold. "
        "A real gate also checks and asks, so it can keep more success. Thresholds that change "
        "nothing are left out."
    )
    header = ["threshold", "source", *(measure.name for measure in COLUMNS)]
    return Table(f"Thresholds: {subject.name}", note, header, rows)
