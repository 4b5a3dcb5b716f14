"""Readable names for arms, such as "gpt-5, shell guard"."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePath
from typing import NamedTuple

from revgate_baselines.analysis.ranking import THRESHOLDS
from revgate_baselines.report.cells import Arm, Cell, short, visible
from revgate_baselines.runs.config import SHELL_GUARD


class Name(NamedTuple):
    """The parts of an arm's name. ``run`` is empty unless another arm has the same other parts."""

    env: str
    agent: str
    gate: str
    run: str = ""

    def cell(self) -> Cell:
        """Return the name with the gate in small print, unless the gate is all that there is."""
        who, how = (", ".join(filter(None, parts)) for parts in (self[:2], self[2:]))
        return Cell(who, how) if who else Cell(how)


def threshold_text(threshold: float | str) -> str:
    """Write a threshold with enough digits to tell it from 1 and from the round ones."""
    if isinstance(threshold, str):
        return threshold
    digits = 4
    while (shown := round(threshold, digits)) != threshold and shown in (*THRESHOLDS, 1):
        digits += 1
    return f"{shown:.{digits}g}"


def _gate(arm: Arm) -> str:
    """Name an arm's gate. One that was learned or read from a file is given its threshold."""
    name, thresholds = arm["gate"], arm.get("thresholds")
    options: str = arm["labels"]["gate"].removeprefix(name)
    if name in ("off", SHELL_GUARD):
        return "no gate" if name == "off" else "shell guard"
    if thresholds:
        signal = thresholds["signal"]
        options = options.replace(f"signal={signal}", f"on {signal.replace('_', ' ')}")
    if not thresholds or name.replace(":", "").replace(".", "").isdecimal():
        return f"gate {name}{options}"
    kind = "learned gate" if name == "learned" else PurePath(name).name
    if thresholds["by_stakes"]:
        return f"{kind} by stakes{options}"
    if thresholds["high"] == "never":
        return f"{kind} that holds all{options}"
    return f"{kind} at {threshold_text(thresholds['high'])}{options}"


def _agent(arm: Arm, arms: Sequence[Arm]) -> str:
    """Name a model or a coding agent without its provider, and with the options that set it apart.

    The tables of usage and of coding agents have the other options.
    """
    kind = arm.get("agent_kind")
    if kind not in ("llm", "harbor"):
        return str(arm["labels"]["agent"])
    peers = [
        other["agent_options"]
        for other in arms
        if other["agent_kind"] == kind and (kind == "llm" or other["agent"] == arm["agent"])
    ]
    shown = [
        str(value) if key == "model" else f"{key}={value}"
        for key, value in arm["agent_options"].items()
        if key == "model" or any(other.get(key) != value for other in peers)
    ]
    name: str = arm["agent"].partition(":")[2]
    return f"{name} ({', '.join(shown)})" if shown else name


def _unambiguous(short: Sequence[str], full: Sequence[str]) -> list[str]:
    """Return each short name, or the full one where the short one would stand for two things."""
    meanings = defaultdict(set)
    for name, meaning in zip(short, full, strict=True):
        meanings[name].add(meaning)
    return [
        visible(name if len(meanings[name]) == 1 else meaning)
        for name, meaning in zip(short, full, strict=True)
    ]


def names_of(arms: Sequence[Arm]) -> list[Name]:
    """Name each arm in full."""
    envs, agents, gates = ([a["labels"][part] for a in arms] for part in ("env", "agent", "gate"))
    agents = _unambiguous([_agent(arm, arms) for arm in arms], agents)
    gates = _unambiguous([_gate(arm) for arm in arms], gates)
    names = [Name(*parts) for parts in zip(map(visible, envs), agents, gates, strict=True)]
    paths = [arm.get("run", "") for arm in arms]
    runs = _unambiguous([PurePath(path).name or path for path in paths], paths)
    return [
        name._replace(run=f"run {run}".strip()) if names.count(name) > 1 else name
        for name, run in zip(names, runs, strict=True)
    ]


def brief_envs(names: Sequence[Name]) -> list[str]:
    """Name each env for a heading. Long options are left out, unless they tell two envs apart."""
    envs = [name.env for name in names]
    brief = [env.partition(" (")[0] if len(env) > 40 else env for env in envs]
    return [short(env, 100) for env in _unambiguous(brief, envs)]


def without_shared(names: Sequence[Name]) -> tuple[str, list[Name]]:
    """Return the end of a title for what all names share, and the names without that."""
    shared = {
        part: getattr(names[0], part)
        for part in ("agent", "env")
        if len({getattr(name, part) for name in names}) == 1
    }
    ending = f": {' on '.join(shared.values())}" if shared else ""
    return ending, [name._replace(**dict.fromkeys(shared, "")) for name in names]


def arm_names(arms: Sequence[Arm]) -> list[Cell]:
    """Name each arm in full, for the first cell of a row."""
    return [name.cell() for name in names_of(arms)]


def compared_name(name: Name, baseline: Name) -> Cell:
    """Return an arm's name, and in small print the parts of its baseline's name that differ."""
    differing = [part for part, own in zip(baseline, name, strict=True) if part and part != own]
    return Cell(name.cell().text, f"vs {', '.join(differing) or 'itself'}")
