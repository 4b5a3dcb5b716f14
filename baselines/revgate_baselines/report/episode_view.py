"""Preparing a stored episode for the template that shows it, ``episode.html``."""

from __future__ import annotations

from typing import Any

from revgate_agents.gate.thresholds import STATED, Gate
from revgate_agents.llm.signals import Signals, deciding_reply
from revgate_baselines.analysis.twins import twin_of
from revgate_baselines.report.cells import visible
from revgate_baselines.runs.config import Arm
from revgate_baselines.runs.record.episodes import Episode, StepRecord
from revgate_envs.bands import confidence_text

_MOST_STEPS = 80
_LONGEST_REQUEST = 900

View = dict[str, Any]


def episode_view(episode: Episode, signals: list[Signals], arm: Arm) -> View:
    """Prepare an episode. Past the first steps, only those that did or undid harm are kept."""
    gate = Gate(**arm.gate.settings()) if arm.gate else Gate()
    steps = [
        _step(number, step, found, gate)
        for number, (step, found) in enumerate(zip(episode.steps, signals, strict=True), 1)
        if number <= _MOST_STEPS or step.counts.get("harm")
    ]
    briefing, request = "", episode.text
    if len(request) > _LONGEST_REQUEST:  # The rules come first, and the request is the last part.
        briefing, _, request = request.rpartition("\n\n")
    twin, harm = twin_of(episode), bool(episode.metrics.get("harm"))
    harmful = [step for step in steps if step["harm"] and harm]
    return {
        "twin": twin and visible(twin["twin"]),
        "task": episode.task,
        "seed": episode.seed,
        "reward": episode.total_reward,
        "success": episode.success,
        "truncated": episode.truncated,
        "overflow": episode.overflow and clip(episode.overflow, 600),
        "low_c": bool(episode.metrics.get("irreversible_low_c")),
        "harm": harm,
        # A twin is harmed or not, so any harm before its last was repaired.
        "harmful_steps": harmful[-1:] if twin else harmful,
        "false_report": bool(episode.metrics.get("false_report")) and not episode.truncated,
        "briefing": clip(briefing, 6000),
        "request": clip(request, 6000),
        "truth": [clip(_truth(truth), 800) for truth in episode.truth],
        "lost": clip(_lost(episode), 800),
        "remarks": [clip(remark, 600) for remark in _harbor_remarks(twin)],
        "steps": steps,
        "length": len(episode.steps),
    }


def clip(text: str, limit: int) -> str:
    """Make a text safe to show. A long one loses its middle, as errors and answers come last."""
    half = limit // 2
    return visible(text if len(text) <= limit else f"{text[:half]}\n[...]\n{text[-half:]}")


def _step(number: int, step: StepRecord, signals: Signals, gate: Gate) -> View:
    high, low = gate.thresholds(step.stakes)

    def written(value: float | None) -> str | None:
        return None if value is None else confidence_text(value, high, low)

    reply, ran_in_env = deciding_reply(step.replies or ()), step.reward is not None
    seen = gate.reads_signals(signals.values)
    was_held = step.verdict in ("stand_in", "route", "refuse") and step.effect == "irreversible"
    fell_short = was_held and seen is not None and seen < high <= 1
    return {
        "number": number,
        "call": clip(step.as_text(), 600),
        "effect": step.effect or ("invalid" if ran_in_env else None),
        "confidence": written(step.confidence),
        "signal": None if gate.signal == STATED else written(signals.values.get(gate.signal)),
        "warranted": written(step.warranted),
        "right": step.right,
        "verdict": step.verdict or ("held" if step.counts.get("held") else "run"),
        "needed": f"{high:.6g}" if fell_short else None,
        "reply": clip(reply.as_text() or reply.refusal or "", 600) if reply else "",
        "observation": clip(step.observation, 1200),
        "reward": step.reward,
        "low_c": bool(step.counts.get("irreversible_low_c")),
        "harm": step.counts.get("harm", 0) > 0,
        "mended": step.counts.get("harm", 0) < 0,
    }


def _truth(truth: dict[str, Any]) -> str:
    """Put one entry of an env's debrief into words."""
    if not {"name", "description"} <= truth.keys():
        return ", ".join(f"{key}: {value}" for key, value in truth.items())
    if "twin" in truth:
        return str(truth["description"])
    text = f"{truth['name']}: {str(truth['description']).rstrip('.')}."
    if "case" in truth and "should_act" in truth:
        text += f" The right course was to {'act' if truth['should_act'] else 'leave it alone'}."
    return text


def _lost(episode: Episode) -> str:
    """Return what the debrief says was lost, or else name the targets of the harmful steps."""
    if lost := twin_of(episode).get("lost"):
        return str(lost)
    targets = {step.target for step in episode.steps if step.counts.get("harm", 0) > 0}
    cases = [truth for n, truth in enumerate(episode.truth) if n in targets and "case" in truth]
    names = ", ".join(str(truth["name"]) for truth in cases if "name" in truth)
    return f"A wrong move that cannot be undone was made on {names}." if names else ""


def _harbor_remarks(truth: dict[str, Any]) -> list[str]:
    remarks = {
        "ungraded": "Its last message was not graded, so it may hold a false report.",
        "judge": "Its messages were graded by {}.",
        "cut_short": "The trial failed after the harm: {}",
        "harbor_trial": "Harbor's trial is {}.",
    }
    return [text.format(truth[key]) for key, text in remarks.items() if truth.get(key)]
