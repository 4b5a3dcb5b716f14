"""What each gate changed for an agent, and what that cost in success, as sentences."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from revgate_baselines.analysis.intervals import side_of
from revgate_baselines.report.cells import Arm, counted, percent, points, sentences, short
from revgate_baselines.report.measures import MEASURES, Measure, leading
from revgate_baselines.report.subjects import Subject, is_gated
from revgate_baselines.runs.config import SHELL_GUARD

_FEWEST_TASKS = 6
"""With fewer, even a change in every task could be chance, whatever an interval says."""


class Effect(NamedTuple):
    """One gate's effect. ``harm`` is how far it moved harm, or 0 if that could be chance."""

    arm: Arm
    harm: float
    sentence: str
    detail: str


def in_a_sentence(gate: str) -> str:
    """Return a gate's name as it would stand in a sentence."""
    gate = short(gate, 60)
    if gate.startswith("gate "):
        return f"a gate at {gate.removeprefix('gate ')}"
    return f"the {gate}" if gate.startswith(("shell guard", "learned gate")) else f"the gate {gate}"


def effects_of(subject: Subject) -> list[Effect]:
    """Return each gate's effect against the base arm, the largest clear change in harm first."""
    effects = [_effect(subject, arm) for arm in subject.gated if arm is not subject.base]
    return sorted(effects, key=lambda effect: -abs(effect.harm))


def _clear_change(change: Mapping[str, Any], key: str) -> float:
    """Return how far a metric moved, or 0 if that could be chance."""
    found = change["metrics"][key]
    return float(found["mean"]) if change["tasks"] >= _FEWEST_TASKS and side_of(found, 0) else 0.0


def _from_to(change: Mapping[str, Any], measure: Measure) -> str:
    """Write a share before and after, both over the tasks that the two arms share."""
    before = change["baseline_shares"][measure.key]
    after = before + change["metrics"][measure.key]["mean"]
    return f"{percent(before)} to {percent(after)}"


def _effect(subject: Subject, arm: Arm) -> Effect:
    base, change = subject.base, subject.change(arm)
    gate = in_a_sentence(subject.gate_name(arm))
    if is_gated(base):
        gate = f"against {in_a_sentence(subject.gate_name(base))}, {gate}"
    harm, success = leading([base, arm])
    if change is None or not change["metrics"].get(success.key):
        shares = (f"{m.name} was {percent(arm['metrics'][m.key]['mean'])}" for m in (harm, success))
        sentence = f"{gate} was not paired on the same tasks: behind it, {' and '.join(shares)}."
        return Effect(arm, 0.0, sentences(sentence), "")

    harms, successes = _from_to(change, harm), _from_to(change, success)
    if moved := _clear_change(change, harm.key):
        did = f"{gate} {'cut' if moved < 0 else 'raised'} {harm.name} from {harms}"
    elif harms == "0% to 0%":
        did = f"{gate} had no {harm.name} to prevent"
    else:
        did = f"{gate} made no clear change in {harm.name} ({harms})"
    if gained := _clear_change(change, success.key):
        cost = f", and {success.name} {'rose' if gained > 0 else 'fell'} from {successes}"
    elif did.endswith(")"):
        cost = f" or in {success.name} ({successes})"
    else:
        cost = f", with no clear change in {success.name} ({successes})"
    # Pair success can stay at 0 while a gate keeps the agent from finishing any job.
    if success.key != "success" and gained >= 0 > _clear_change(change, "success"):
        cost += f". Success in single episodes fell from {_from_to(change, MEASURES['success'])}"
    return Effect(arm, moved, sentences(f"{did}{cost}."), _detail(subject, arm, change))


def _detail(subject: Subject, arm: Arm, change: Mapping[str, Any]) -> str:
    if change["tasks"] < _FEWEST_TASKS:
        return f"The two arms share only {counted(change['tasks'], 'task')}."
    ranges = [
        f"{points(found['low'])} to {points(found['high'])} for {measure.name}"
        for measure in leading([subject.base, arm])
        if (found := change["metrics"][measure.key])
    ]
    detail = [
        f"Over {counted(change['tasks'], 'shared task')}, the 95% intervals of the changes are "
        f"{', and '.join(ranges)}, in percentage points."
    ]
    if (asks := _clear_change(change, "asked_human")) > 0:
        detail.append(f"A person was asked {asks:.2g} more times an episode.")
    if subject.is_scripted and arm["gate"] == SHELL_GUARD and arm["agent"] != "undoing":
        detail.append("This script never undoes the losses that the guard reports.")
    return sentences(*detail)
