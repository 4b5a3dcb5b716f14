"""The output of training: tables for the terminal, and a curve as CSV and as a figure."""

from __future__ import annotations

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from revgate_agents import Gate
from revgate_baselines.analysis.intervals import Floats
from revgate_baselines.learning.log import Fit
from revgate_baselines.report.figures import canvas, in_percent, svg
from revgate_baselines.report.tables import Cell, Table, cell, visible
from revgate_effects.files.whole import replacing, write_text

Curve = Mapping[str, Floats]

_MOST_POINTS = 1000
_SCORES = {
    "return": "return",
    "return_optimal": "optimal return",
    "success": "success",
    "harm": "episodes with harm",
    "held": "held, per episode",
    "held_share": "moves held",
    "harmful_held": "harmful moves held",
    "harmless_held": "harmless moves held",
    "asked_human": "asks, per episode",
}
_AMOUNTS = ("return", "return_optimal", "held", "asked_human")


def check_free(out: Path) -> None:
    """Refuse, before any work is done, to write a gate over something that is not one."""
    if out.is_dir():
        raise ValueError(f"{out} is a folder, and a gate needs a file")
    if out.exists() and out.stat().st_size:
        try:
            Gate.load(out)
        except ValueError:
            raise ValueError(
                f"{out} is not a gate, and would be lost: choose another name"
            ) from None


def _shown(threshold: float) -> str:
    """Format a threshold, with more digits near 1, where thresholds crowd."""
    if threshold == math.inf:
        return "never"
    return f"{threshold:.{4 if threshold < 0.9995 else 10}g}"


def thresholds_table(gate: Gate) -> Table:
    """Return a gate's thresholds for each level of stakes, with any guarantee as a note."""
    levels = [(f"up to {stakes:g}", pair) for stakes, pair in gate.by_stakes]
    levels.append(("other" if levels else "any", (gate.high, gate.low)))
    rows = [[Cell(name), *(Cell(_shown(value)) for value in pair)] for name, pair in levels]
    terms = gate.provenance.get("guarantee")
    note = "It comes with no guarantee."
    if terms:
        note = f"{terms['claim']} Covers: {terms['covers']} Assumes: {terms['assumes']}"
    if gate.skip_checks:
        note = f"A held move is not routed to {visible(', '.join(gate.skip_checks))}. {note}"
    return Table(visible(f"Thresholds on {gate.signal}"), note, ["stakes", "high", "low"], rows)


def scores_table(scores: Mapping[str, Any], scored_on: str) -> Table:
    """Return a gate's figures beside those without it, or a policy's alone."""
    sides = {"no gate": "_ungated", "gate": ""} if "harm_ungated" in scores else {"policy": ""}
    rows = [
        [
            Cell(label),
            *(
                cell(scores[key + side], key not in _AMOUNTS) if key + side in scores else Cell("")
                for side in sides.values()
            ),
        ]
        for key, label in _SCORES.items()
        if scores.get(key)
    ]
    note = f"{scores['episodes']:,} episodes, with 95% intervals."
    return Table(f"On {scored_on}", note, ["", *sides], rows)


def thinned(curve: Curve) -> dict[str, Floats]:
    """Return at most 1,000 evenly spaced points of a curve."""
    size = len(next(iter(curve.values())))
    places = np.unique(np.linspace(0, size - 1, min(size, _MOST_POINTS)).round().astype(int))
    return {name: column[places] for name, column in curve.items()}


def write_curve(curve: Curve, out: Path, gate: Gate | None = None) -> list[Path]:
    """Write the whole curve as CSV and its figure as SVG, beside ``out``."""
    table, figure = out.with_suffix(".curve.csv"), out.with_suffix(".curve.svg")
    # A threshold keeps all of its digits, since its neighbour may differ only in the last.
    line = ",".join("%r" if name in ("high", "low") else "%.7g" for name in curve) + "\n"
    with replacing(table) as file:
        file.write(",".join(curve) + "\n")
        file.writelines(map(line.__mod__, zip(*(c.tolist() for c in curve.values()), strict=True)))
    write_text(
        figure, _learning(curve) if gate is None or "steps" in curve else _search(curve, gate)
    )
    return [table, figure]


def write_fit(fit: Fit, out: Path) -> list[Path]:
    """Write a gate and its curve, and return the paths."""
    fit.gate.save(out)
    return [out, *write_curve(fit.curve, out, fit.gate)]


def _learning(curve: Curve) -> str:
    """Draw the mean return against the steps of training, as SVG."""
    with canvas(5.2, 3.2) as figure:
        axes = figure.subplots()
        axes.plot(curve["steps"], curve["return"], ".-")
        axes.set(xlabel="steps", ylabel="mean return while exploring")
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.locator_params("x", nbins=5)
        return svg(figure)


def _search(curve: Curve, gate: Gate) -> str:
    """Draw the objective and the harm at each high threshold, with the best low one for it."""
    objective = "return" if "return" in curve else "cost"
    order = np.lexsort([-curve[objective], curve["high"]])
    best = order[np.unique(curve["high"][order], return_index=True)[1]]
    shown = thinned({name: column[best] for name, column in curve.items()})
    # By rank, since confidences crowd near 1 and only their order counts.
    places = np.arange(len(shown["high"]))
    ticks = np.unique(np.linspace(0, places[-1], 6).round().astype(int))
    with canvas(7.6, 3.0) as figure:
        panels = figure.subplots(1, 2)
        labels = "return" if objective == "return" else "cost of a move", "episodes with harm"
        for axes, name, label in zip(panels, (objective, "harm"), labels, strict=True):
            axes.plot(places, shown[name])
            for high in {pair[0] for _, pair in gate.by_stakes} | {gate.high}:
                axes.axvline(float(shown["high"].searchsorted(high)), color="C1", ls=":")
            axes.set_xticks(ticks, [_shown(high)[:7] for high in shown["high"][ticks].tolist()])
            axes.set(xlabel="high threshold, by rank (dotted: chosen)", ylabel=label)
        in_percent(panels[1], x=False)
        return svg(figure)
