"""Dot plots: a row for each estimate, with its name, its value and its interval.

Every label and every point has a row to itself, so none can cover another, whatever the numbers.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from revgate_baselines.analysis.intervals import Interval
from revgate_baselines.report.cells import percent, points
from revgate_baselines.report.figures import (
    BLUE,
    GREY,
    LINE_HEIGHT,
    WIDTH,
    canvas,
    error_bar,
    text_width,
    wrapped,
)

# Lengths are in inches.
_WIDEST_LABEL = 1.25
_ROW_HEIGHT = 0.34
_MARGIN = 0.05
_GAP = 0.2
"""The room on each side of a panel, for the labels of its outer ticks."""
_TICKS_HEIGHT = 0.3


class Row(NamedTuple):
    """A label, and an estimate for each panel. ``heading`` stands above the rows that share it."""

    label: str
    estimates: Sequence[Interval | None]
    heading: str = ""
    colour: str = BLUE
    is_hollow: bool = False


def dot_plot(titles: Sequence[str], rows: Sequence[Row], differences: bool = False) -> Figure:
    """Draw shares, or differences between shares, in a panel for each title."""
    labels = [wrapped(row.label, _WIDEST_LABEL) for row in rows]
    left = _MARGIN + max(map(text_width, labels))
    slot = (WIDTH - left - _MARGIN) / len(titles)
    titles = [wrapped(title, slot - _GAP, bold=True) for title in titles]
    top = 2 * _MARGIN + max(map(_height, titles))
    headings, middles, height = _lay_out(rows, labels)
    whole = top + height + _TICKS_HEIGHT

    with canvas(WIDTH, whole) as figure:
        figure.set_layout_engine(None)
        for depth, heading in headings:
            at = _MARGIN / WIDTH, 1 - (top + depth) / whole
            behind = {"facecolor": "white", "linewidth": 0, "pad": 1}
            figure.text(*at, heading, va="center", fontweight="bold", bbox=behind)
        for depth, label in zip(middles, labels, strict=True):
            figure.text(left / WIDTH, 1 - (top + depth) / whole, label, ha="right", va="center")
        for panel, title in enumerate(titles):
            start, width = left + panel * slot + _GAP, slot - 2 * _GAP
            axes = figure.add_axes(
                (start / WIDTH, _TICKS_HEIGHT / whole, width / WIDTH, height / whole)
            )
            axes.set_title(title, fontsize=9, fontweight="bold", y=1, pad=4)
            axes.set(ylim=(height, 0), yticks=[])
            shown = [(d, row, row.estimates[panel]) for d, row in zip(middles, rows, strict=True)]
            _scale(axes, [found for row in rows for found in row.estimates if found], differences)
            for depth, row, found in shown:
                _draw(axes, depth, row, found, differences)
    return figure


def _height(text: str) -> float:
    return LINE_HEIGHT * (text.count("\n") + 1)


def _lay_out(
    rows: Sequence[Row], labels: Sequence[str]
) -> tuple[list[tuple[float, str]], list[float], float]:
    """Return each heading with its depth below the top, each row's depth, and the whole height."""
    headings, middles, depth, current = [], [], 0.0, ""
    for row, label in zip(rows, labels, strict=True):
        if row.heading != current:
            current, heading = row.heading, wrapped(row.heading, WIDTH - 2 * _MARGIN, bold=True)
            headings.append((depth + _MARGIN + _height(heading) / 2, heading))
            depth += _height(heading) + _MARGIN
        height = max(_ROW_HEIGHT, _height(label) + _MARGIN)
        middles.append(depth + height / 2 + 0.04)  # The value stands above the point.
        depth += height
    return headings, middles, depth + _MARGIN


def _scale(axes: Axes, estimates: Sequence[Interval], differences: bool) -> None:
    """Use the shortest round scale that holds every interval. All panels have the same."""
    ends = [abs(end or 0) for one in estimates for end in (one["mean"], one["low"], one["high"])]
    most = next((end for end in (0.1, 0.2, 0.5) if end >= max(ends, default=1)), 1.0)
    ticks = [-most, 0, most] if differences else [0, most / 2, most]
    write = _signed if differences else percent
    axes.set_xticks(ticks, [write(tick) for tick in ticks], fontsize=7.5)
    axes.set_xlim(ticks[0], most)
    axes.spines["left"].set_visible(False)
    if differences:
        axes.axvline(0, color=GREY, linewidth=0.8)


def _signed(share: float) -> str:
    return f"{'+' if share > 1e-12 else ''}{points(share)}"


def _draw(axes: Axes, depth: float, row: Row, found: Interval | None, differences: bool) -> None:
    least, most = axes.get_xlim()
    if found is None:
        axes.text((least + most) / 2, depth, "n/a", ha="center", va="center", color=GREY)
        return
    if error_bar(found):
        ends = [found["low"] or 0, found["high"] or 0]
        axes.plot(ends, [depth, depth], color=row.colour, linewidth=1.2, clip_on=False)
    axes.plot(
        found["mean"],
        depth,
        "o",
        markersize=5.5,
        color=row.colour,
        markerfacecolor="white" if row.is_hollow else row.colour,
        clip_on=False,
        zorder=3,
        gid=f"point-{len(axes.figure.axes)}-{len(axes.texts)}",
    )
    value = f"{_signed(found['mean'])} pp" if differences else percent(found["mean"])
    # The value is centred on the point, unless it would then reach into the next panel.
    inch = (most - least) / (axes.get_position().width * WIDTH)
    inset = max(0.0, text_width(value) / 2 - _GAP / 2) * inch
    across = min(max(found["mean"], least + inset), most - inset)
    behind = {"facecolor": "white", "linewidth": 0, "pad": 0}
    axes.text(across, depth - 0.065, value, ha="center", va="bottom", fontsize=8, bbox=behind)
