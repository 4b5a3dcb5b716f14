"""The results page's tables for the recorded BFCL runs."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pages.markdown import markdown
from revgate_agents import Gate
from revgate_baselines import Run, analyse, train_gate
from revgate_baselines.importers import bfcl_replay
from revgate_baselines.learning.sources import read_log
from revgate_baselines.report import tables
from revgate_baselines.report.tables import Cell, cell


def replay(files: Sequence[Path], folder: Path) -> Run | None:
    """Return the replay of the recorded runs, if they are given now or were before."""
    if files:
        return bfcl_replay.replay(files, folder)
    return Run(folder) if folder.exists() else None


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
