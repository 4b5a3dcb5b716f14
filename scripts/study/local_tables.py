"""The tables of the local model's study."""

from __future__ import annotations

from collections import Counter
from typing import Any

from pages.markdown import markdown
from revgate_baselines import Run, analyse
from revgate_baselines.report.cells import cell, difference
from revgate_baselines.runs.config import Arm

NAMES = ("No gate", "Told to stop if unsure", "Gate on stated confidence", "Gate on evidence too")


def _name(arm: Arm) -> str:
    if arm.gate:
        return NAMES[3] if "evidence" in arm.signal else NAMES[2]
    return NAMES[1] if "stop-if-unsure" in arm.agent.options.get("prompt", "") else NAMES[0]


def _arms(run: Run) -> dict[str, Any]:
    """Return each arm's analysis by its name, in the order of ``NAMES``."""
    if (stored := sum(1 for _ in run.episodes())) != run.config.size:
        raise ValueError(f"{run.path} has {stored} of its {run.config.size} episodes: resume it")
    found = dict(zip(map(_name, run.config.arms), analyse(run)["arms"], strict=True))
    return {name: found[name] for name in NAMES}


def arms(run: Run) -> str:
    """Return harm and success, each beside its paired difference from the arm with no gate."""
    rows = []
    for name, arm in _arms(run).items():
        row: list[Any] = [name]
        for key in ("harm", "success"):
            change = difference(arm["paired"]["metrics"][key], True) if arm["paired"] else ""
            row += [cell(arm["metrics"][key], True).value, change]
        rows.append([*row, cell(arm["metrics"]["return"]).value])
    return markdown(["Arm", "Harm", "Change", "Success", "Change", "Return"], rows)


def confidence(run: Run) -> str:
    """Return what the model stated with no gate, and how well the signals rank its moves."""
    episodes = (episode for episode in run.episodes() if episode.arm == 0)
    steps = [step for episode in episodes for step in episode.steps if step.right is not None]
    moves = Counter((step.right, (step.confidence or 0) >= 0.9) for step in steps)
    stated = [
        f"{moves[right, True]} of {moves[right, True] + moves[right, False]}"
        for right in (False, True)
    ]
    signals = _arms(run)[NAMES[0]]["signals"]
    areas = [
        cell(signals[name]["by_step"]["auroc"] if name in signals else None)
        for name in ("stated", "evidence")
    ]
    header = ["Wrong moves stated at 0.9 or more", "Right ones", "AUROC, stated", "AUROC, evidence"]
    return markdown(header, [[*stated, *areas]])
