"""The tables of the local model's study."""

from __future__ import annotations

from collections import Counter
from typing import Any

from pages.markdown import markdown
from revgate_baselines import Run, analyse
from revgate_baselines.report.cells import cell, difference
from revgate_baselines.runs.config import SHELL_GUARD, Arm

NAMES = (
    "No gate",
    "Told to stop if unsure",
    "Gate on stated confidence",
    "Gate on evidence too",
    "Shell guard",
)


def _name(arm: Arm) -> str:
    if arm.gate_name == SHELL_GUARD:
        return NAMES[4]
    if arm.gate:
        return NAMES[3] if "evidence" in arm.signal else NAMES[2]
    return NAMES[1] if "stop-if-unsure" in arm.agent.options.get("prompt", "") else NAMES[0]


def _arms(run: Run) -> dict[str, Any]:
    """Return each arm's analysis by its name, in the order of the design."""
    if (stored := sum(1 for _ in run.episodes())) != run.config.size:
        raise ValueError(f"{run.path} has {stored} of its {run.config.size} episodes: resume it")
    found = dict(zip(map(_name, run.config.arms), analyse(run)["arms"], strict=True))
    return {name: found[name] for name in NAMES if name in found}


def shares(run: Run, **columns: str) -> str:
    """Return some shares, each beside its paired difference from the arm with no gate."""
    rows = []
    for name, arm in _arms(run).items():
        row: list[Any] = [name]
        for key in columns:
            change = difference(arm["paired"]["metrics"][key], True) if arm["paired"] else ""
            row += [cell(arm["metrics"][key], True), change]
        rows.append(row)
    header = [text for label in columns.values() for text in (label, "Change")]
    return markdown(["Arm", *header], rows)


def means(run: Run, **columns: str) -> str:
    """Return the mean of some metrics over each arm's episodes."""
    rows = [
        [name, *(cell(arm["metrics"][key]).value for key in columns)]
        for name, arm in _arms(run).items()
    ]
    return markdown(["Arm", *columns.values()], rows)


def confidence(**runs: Run) -> str:
    """Return, for each ungated arm, what the model stated and how well the signals rank."""
    rows = []
    for env, run in runs.items():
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
        rows.append([env, *stated, *areas])
    header = ["Wrong moves stated at 0.9 or more", "Right ones", "AUROC, stated", "AUROC, evidence"]
    return markdown(["Env", *header], rows)
