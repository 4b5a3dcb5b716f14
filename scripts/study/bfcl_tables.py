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
from revgate_baselines.report.cells import cell


def replay(files: Sequence[Path], folder: Path) -> Run | None:
    """Return the replay of the recorded runs, if they are given now or were before."""
    if files:
        return bfcl_replay.replay(files, folder)
    return Run(folder) if folder.exists() else None


def audit(run: Run) -> str:
    """Return each file's wrong irreversible calls, and how well agreement finds them."""
    rows = [
        [
            arm["agent"].removeprefix("replay:").removesuffix(".jsonl.gz"),
            f"{counts['wrong']} of {counts['irreversible']}",
            f"{counts['passed_with_wrong']} of {counts['tasks_with_wrong']}",
            *(cell(arm["signals"][name]["by_step"]["auroc"]) for name in ("stated", "evidence")),
        ]
        for arm, counts in zip(analyse(run)["arms"], bfcl_replay.audit(run, Gate()), strict=True)
    ]
    header = ["Run", "Wrong irreversible calls", "Tasks with one that BFCL passed"]
    return markdown([*header, "AUROC, agreement", "AUROC, evidence"], rows)


def halves(run: Run) -> str:
    """Return each gate's figures on the half of the tasks that it was not fitted on."""
    kept_back, fitting = read_log(run.path).split(0.5, seed=0)
    recipes: dict[str, Gate | dict[str, Any]] = {
        "none": Gate(0),
        "default": Gate(),
        "`sweep`": {},
        "`sweep --harm-cost 9`": {"harm_cost": 9},
        "`risk --max-harm 0.05`": {"method": "risk"},
    }
    rows: list[list[Any]] = []
    for name, recipe in recipes.items():
        try:
            gate = recipe if isinstance(recipe, Gate) else train_gate(fitting, **recipe).gate
        except ValueError:
            rows.append([name, "none qualifies", "", ""])
            continue
        scores = kept_back.score(kept_back.passes(gate))
        figures = [cell(scores[key], True) for key in ("harm", "harmful_held", "harmless_held")]
        rows.append([name, *figures])
    header = ["Gate", "Episodes with harm", "Wrong calls held", "Right calls held"]
    return markdown(header, rows)
