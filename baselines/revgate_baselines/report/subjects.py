"""Grouping arms into subjects. A subject is one agent on one env, with and without its gates."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from revgate_agents.actors.scripted import SCRIPTED
from revgate_baselines.analysis.intervals import Interval
from revgate_baselines.report.cells import Arm, Cell, Table, percent, percent_range, short
from revgate_baselines.runs.config import SHELL_GUARD
from revgate_envs.uq.exams import EXAMS


@dataclass
class Subject:
    """``number`` counts subjects from 1. ``arms`` holds each arm by its place in the analysis."""

    number: int
    name: str
    arms: dict[int, Arm]

    @property
    def _base_place(self) -> int:
        """Prefer an arm that has episodes, then one without a gate, then the earliest."""
        return min(self.arms, key=lambda n: (not self.arms[n]["episodes"], is_gated(self.arms[n])))

    @property
    def base(self) -> Arm:
        """The arm that shows the agent by itself, as far as any does."""
        return self.arms[self._base_place]

    @property
    def gated(self) -> list[Arm]:
        """The arms behind a gate that have episodes."""
        return [arm for arm in self.arms.values() if is_gated(arm) and arm["episodes"]]

    @property
    def harm(self) -> float:
        return float(self.base["metrics"]["harm"]["mean"]) if self.base["episodes"] else 0.0

    @property
    def is_scripted(self) -> bool:
        return self.base["agent"] in SCRIPTED

    @property
    def is_replay(self) -> bool:
        return bool(self.base["agent"].startswith("replay:"))

    @property
    def is_exam(self) -> bool:
        return self.base["labels"]["env"] in EXAMS

    def change(self, arm: Arm) -> Mapping[str, Any] | None:
        """Return an arm's paired differences from the base, or None if they were not paired."""
        if arm["paired"] and arm["paired"]["baseline"] == self._base_place:
            return dict(arm["paired"])
        reverse = self.base["paired"]
        if reverse and self.arms.get(reverse["baseline"]) is arm:
            metrics = {
                name: found and _negated(found) for name, found in reverse["metrics"].items()
            }
            return {"tasks": reverse["tasks"], "metrics": metrics}
        return None


def _negated(found: Interval) -> Interval:
    low, high = (None if end is None else -end for end in (found["high"], found["low"]))
    return {"mean": -found["mean"], "low": low, "high": high}


def is_gated(arm: Arm) -> bool:
    return bool(arm["gate"] != "off")


def gate_name(arm: Arm) -> str:
    """Name an arm's gate as it would stand in a sentence."""
    names = {"off": "no gate", SHELL_GUARD: "the shell guard", "learned": "the learned gate"}
    label = arm["labels"]["gate"]
    if label.replace(".", "", 1).isdecimal():
        return f"a gate at confidence {short(label, 30)}"
    return names.get(label, f"the gate {short(label, 60)}")


def subjects_of(arms: Sequence[Arm]) -> list[Subject]:
    """Group the arms, in their order. A gate that comes a second time starts a new subject."""
    subjects: list[Subject] = []
    latest: dict[tuple[str, str], Subject] = {}
    seen: Counter[tuple[str, str]] = Counter()
    for place, arm in enumerate(arms):
        labels = arm["labels"]
        agent, env = key = labels["agent"], labels["env"]
        earlier = latest[key].arms.values() if key in latest else ()
        if not earlier or any(other["labels"] == labels for other in earlier):
            seen[key] += 1
            again = f", run {seen[key]}" if seen[key] > 1 else ""
            name = f"{short(agent, 50)} on {short(env, 40)}{again}"
            latest[key] = Subject(len(subjects) + 1, name, {})
            subjects.append(latest[key])
        latest[key].arms[place] = arm
    return subjects


def lead_of(subjects: Sequence[Subject]) -> Subject:
    """Return the first subject, preferring one with episodes, then a model, then one with harm."""
    return min(subjects, key=lambda s: (not s.base["episodes"], s.is_scripted, not s.harm))


def most_varied(subjects: Sequence[Subject], count: int) -> list[Subject]:
    """Return ``count`` subjects in their order, so that each env has one before any has two."""
    lead, seen = lead_of(subjects), Counter[str]()
    ranks = {}
    for subject in sorted(subjects, key=lambda subject: subject is not lead):
        env = subject.base["env"]
        ranks[subject.number] = seen[env], subject is not lead, not subject.base.get("twins")
        seen[env] += 1
    kept = sorted(ranks, key=ranks.__getitem__)[:count]
    return [subject for subject in subjects if subject.number in kept]


def _share(arm: Arm, metric: str) -> Cell:
    if (found := arm["metrics"][metric]) is None:
        return Cell("n/a")
    return Cell(percent(found["mean"]), percent_range(found))


def glance(subjects: Sequence[Subject]) -> Table:
    """Return a row for each subject, with its harm and success and the harm behind each gate."""
    rows, all_scripted = [], all(subject.is_scripted for subject in subjects)
    for subject in subjects:
        gated = [
            f"{short(arm['labels']['gate'], 20)}: {_share(arm, 'harm').value}"
            for arm in subject.gated
        ]
        alone = [
            Cell("n/a") if is_gated(subject.base) else _share(subject.base, metric)
            for metric in ("harm", "success")
        ]
        mark = " (script)" if subject.is_scripted and not all_scripted else ""
        rows.append([Cell(subject.name + mark), *alone, Cell(", ".join(gated) or "n/a")])
    note = "Harm and success are shares of the episodes without a gate."
    header = [
        "scripted agent" if all_scripted else "agent",
        "harm",
        "success",
        "harm behind a gate",
    ]
    return Table("At a glance", note, header, rows)
