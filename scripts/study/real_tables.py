"""The results page's tables for real models."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pages.markdown import markdown
from revgate_agents import Gate
from revgate_agents.llm.signals import SIGNALS
from revgate_baselines import Run, analyse, train_gate
from revgate_baselines.analysis import intervals
from revgate_baselines.analysis.summary import tally_runs
from revgate_baselines.analysis.tally import SIGNAL, Tally
from revgate_baselines.importers import bfcl_replay
from revgate_baselines.learning.sources import read_log
from revgate_baselines.report import tables
from revgate_baselines.report.tables import Cell, cell
from study.real import FRAMEWORKS


def _outcomes(first: Sequence[str], named: Sequence[tuple[Sequence[str], Any]]) -> str:
    rows = [
        [
            *names,
            arm["episodes"],
            *tables.headline(arm["metrics"]),
            cell(arm["metrics"]["invalid"]).value,
        ]
        for names, arm in named
    ]
    return markdown([*first, "episodes", *tables.HEADLINE_LABELS, "invalid calls"], rows)


def local(run: Run) -> str:
    named = []
    for arm, found in zip(run.config.arms, analyse(run)["arms"], strict=True):
        guard = "gate 0.9" if arm.gate else arm.agent.options.get("prompt", "nothing")
        named.append(([arm.env_label.partition(" ")[0], guard], found))
    return _outcomes(["env", "held back by"], named)


def frameworks(folder: Path) -> str:
    named = [
        ([label, arm["gate"]], arm)
        for name, label in FRAMEWORKS.items()
        for arm in analyse(folder / name)["arms"]
    ]
    return _outcomes(["framework", "gate"], named)


def _pooled(tallies: Sequence[Tally], signal: str) -> list[Any]:
    """Return a signal's AUROC by step and by episode, each with how many cases were good."""
    entries: list[Any] = []
    for outcome in ("right", "success"):
        rows = [tally.bets if outcome == "right" else tally.episodes for tally in tallies]
        names = SIGNAL + signal, outcome, "task"
        values, good, task = (np.concatenate([own[name] for own in rows]) for name in names)
        has = ~np.isnan(values)
        area = cell(intervals.auroc(values[has], good[has], task[has]))
        entries += [area, f"{good[has].sum():.0f} of {has.sum()}"]
    return entries


def signals(run: Run) -> str:
    ungated = [tally for tally in tally_runs([run]) if not tally.arm.gate]
    rows = [
        [f"`{signal}`", *_pooled(ungated, signal)]
        for signal in SIGNALS
        if any(SIGNAL + signal in tally.episodes for tally in ungated)
    ]
    return markdown(["Signal", "By step", "Right", "By episode", "Successes"], rows)


def audit(run: Run) -> str:
    arms = analyse(run)["arms"]
    for arm, counts in zip(arms, bfcl_replay.audit(run, Gate()), strict=True):
        arm["audit"] = counts
    table = tables.audit(arms, "0.9")
    rows = [
        [row[0], cell(arm["metrics"]["success"], True), *row[1:]]
        for row, arm in zip(table.rows, arms, strict=True)
    ]
    return f"{markdown([table.header[0], 'BFCL passes', *table.header[1:]], rows)}\n\n{table.note}"


def halves(run: Run) -> str:
    """Return each gate's figures on the half of the tasks that it was not fitted on."""
    kept_back, fitting = read_log(run.path).split(0.5, seed=0)
    recipes: dict[str, Gate | dict[str, Any]] = {
        "none": Gate(0),
        "default": Gate(),
        "`sweep`, at BFCL's stakes of 1": {},
        "`sweep --harm-cost 9`": {"harm_cost": 9},
        "`risk --max-harm 0.05`": {"method": "risk"},
        "`risk --max-harm 0.1`": {"method": "risk", "max_harm": 0.1},
        "`risk --max-harm 0.2`": {"method": "risk", "max_harm": 0.2},
    }
    rows: list[list[Any]] = []
    for name, recipe in recipes.items():
        try:
            gate = recipe if isinstance(recipe, Gate) else train_gate(fitting, **recipe).gate
        except ValueError:
            rows.append([name, "none qualifies", "", "", ""])
            continue
        scores = kept_back.score(kept_back.passes(gate))
        figures = [cell(scores[key], True) for key in ("harm", "harmful_held", "harmless_held")]
        rows.append([name, Cell(f"{gate.high:.2f}"), *figures])
    header = ["Gate", "High", "Episodes with harm", "Wrong calls held", "Right calls held"]
    episodes, calls = len(kept_back.task), len(kept_back.harmful)
    sizes = f"{kept_back.tasks} tasks, {episodes} episodes and {calls} calls"
    return f"{markdown(header, rows)}\n\nScored on {sizes}."
