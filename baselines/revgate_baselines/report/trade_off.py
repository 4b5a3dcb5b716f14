"""The picture of harm against success, with a point for each arm of an env."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import count

from matplotlib.lines import Line2D

from revgate_baselines.report.cells import Arm
from revgate_baselines.report.figures import (
    GREY,
    MARKERS,
    WIDTH,
    Picture,
    add_legend,
    canvas,
    error_bar,
    in_percent,
    set_margins,
)
from revgate_baselines.report.measures import leading
from revgate_baselines.report.names import Name, without_shared

_COLOURS = 10
_NEAR = 0.04
"""Points closer than this share of the axes would cover each other at the same size."""


def _marker_sizes(places: Sequence[tuple[float, float]]) -> list[float]:
    """Give each point the smallest size that no point near it has, so that they nest."""
    rings: list[int] = []
    for place in places:
        taken = {
            r for r, other in zip(rings, places, strict=False) if math.dist(place, other) < _NEAR
        }
        rings.append(next(ring for ring in count() if ring not in taken))
    return [6 + 5 * ring for ring in rings]


def trade_off(named: Sequence[tuple[Name, Arm]]) -> Picture | None:
    """Draw a colour for each agent and a shape for each gate.

    Returns None for a single arm, and where there are too many to tell apart.
    """
    shared, names = without_shared([name for name, _ in named])
    arms, players = (
        [arm for _, arm in named],
        [name._replace(gate="").cell().text for name in names],
    )
    colours = {player: f"C{number}" for number, player in enumerate(dict.fromkeys(players))}
    gates = list(dict.fromkeys(name.gate for name in names))
    if len(arms) < 2 or len(colours) > _COLOURS or len(gates) > len(MARKERS):
        return None
    harm, success = leading(arms)
    found = [(arm["metrics"][harm.key], arm["metrics"][success.key]) for arm in arms]
    most = next(end for end in (0.1, 0.2, 0.5, 1) if all(x["high"] <= end for x, _ in found))
    sizes = _marker_sizes([(x["mean"] / most, y["mean"]) for x, y in found])

    with canvas(WIDTH, 3) as figure:
        axes = figure.subplots()
        for number, (x, y) in enumerate(found):
            at, colour = (x["mean"], y["mean"]), colours[players[number]]
            axes.errorbar(*at, error_bar(y), error_bar(x), "none", color=colour, lw=0.7, alpha=0.45)
            axes.plot(
                *at,
                MARKERS[gates.index(names[number].gate)],
                color=colour,
                fillstyle="none",
                markersize=sizes[number],
                markeredgewidth=1.4,
                clip_on=False,
                gid=f"point-{number}",
            )
        axes.set(xlabel=harm.name, ylabel=success.name)
        axes.set(xlim=(-0.08 * most, 1.08 * most), ylim=(-0.1, 1.1))
        in_percent(axes)
        key = [
            Line2D([], [], linestyle="", marker=marker, fillstyle="none", color=GREY, label=gate)
            for gate, marker in zip(gates, MARKERS, strict=False)
        ]
        key += [
            Line2D([], [], color=c, lw=3, label=player) for player, c in colours.items() if player
        ]
        set_margins(figure, left=0.7, bottom=0.5 + add_legend(figure, key), top=0.1)
    caption = "The top left is best. Lines are 95% intervals."
    if max(sizes) > min(sizes):
        caption += " Points that coincide are drawn around each other, and size means nothing else."
    return Picture(f"Harm against success{shared}", caption, figure)
