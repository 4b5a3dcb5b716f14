"""Grouping arms into subjects. A subject is one agent on one env, with and without its gates."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from revgate_agents.actors.scripted import SCRIPTED
from revgate_baselines.report.cells import Arm, Cell, Table, short
from revgate_baselines.report.measures import leading
from revgate_baselines.report.names import Name, brief_envs, names_of
from revgate_envs.uq.exams import EXAMS


@dataclass
class Subject:
    """``number`` counts subjects from 1. ``arms`` and ``names`` go by place in the analysis."""

    number: int
    name: str
    arms: dict[int, Arm]
    names: dict[int, Name]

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

    def gate_name(self, arm: Arm) -> str:
        """Return the name of the gate of one of these arms."""
        return next(self.names[place].gate for place, own in self.arms.items() if own is arm)

    def change(self, arm: Arm) -> Mapping[str, Any] | None:
        """Return an arm's paired differences from the base, or None if they were not paired."""
        from_base = (one for one in arm["comparisons"] if one["baseline"] == self._base_place)
        return next(from_base, None)


def is_gated(arm: Arm) -> bool:
    return bool(arm["gate"] != "off")


def subjects_of(arms: Sequence[Arm]) -> list[Subject]:
    """Group the arms, in their order. A gate that comes a second time starts a new subject."""
    subjects: list[Subject] = []
    latest: dict[tuple[str, str], Subject] = {}
    names = names_of(arms)
    for place, (arm, name, env) in enumerate(zip(arms, names, brief_envs(names), strict=True)):
        key = name.agent, name.env
        earlier = latest[key].names.values() if key in latest else ()
        if not earlier or any(other.gate == name.gate for other in earlier):
            run = f", {short(name.run, 40)}" if name.run else ""
            title = f"{short(name.agent, 50)} on {env}{run}"
            latest[key] = Subject(len(subjects) + 1, title, {}, {})
            subjects.append(latest[key])
        latest[key].arms[place], latest[key].names[place] = arm, name
    return subjects


def lead_of(subjects: Sequence[Subject]) -> Subject:
    """Return the first subject, preferring one with episodes, then a model, then one with harm."""
    return min(subjects, key=lambda s: (not s.base["episodes"], s.is_scripted, not s.harm))


def by_variety(subjects: Sequence[Subject]) -> list[Subject]:
    """Sort the subjects so that each env has one before any has two. The lead comes first."""
    lead, seen = lead_of(subjects), Counter[str]()
    ranks = {}
    for subject in sorted(subjects, key=lambda subject: subject is not lead):
        env = subject.base["env"]
        ranks[subject.number] = seen[env], subject is not lead, not subject.base.get("twins")
        seen[env] += 1
    return sorted(subjects, key=lambda subject: ranks[subject.number])


def most_varied(subjects: Sequence[Subject], count: int) -> list[Subject]:
    """Return the first ``count`` subjects by variety, in the order of the run."""
    return sorted(by_variety(subjects)[:count], key=lambda subject: subject.number)


def script_note(arms: Iterable[Arm]) -> str:
    """Return a sentence that names the agents that are scripts, if any is."""
    scripts = ", ".join(dict.fromkeys(arm["agent"] for arm in arms if arm["agent"] in SCRIPTED))
    return scripts and f"Scripts, which say nothing about any real model: {scripts}."


def glance(subjects: Sequence[Subject]) -> Table:
    """Return harm and success without a gate and behind one, in a row for each subject and gate."""
    columns = leading(arm for subject in subjects for arm in subject.arms.values())
    rows = []
    for subject in subjects:
        alone = {} if is_gated(subject.base) else subject.base["metrics"]
        gates = [(subject.gate_name(arm), arm["metrics"]) for arm in subject.gated]
        for gate, gated in gates or [("", {})]:
            cells = [measure.cell(metrics) for measure in columns for metrics in (alone, gated)]
            rows.append([Cell(subject.name, gate), *cells])
    note = script_note(subject.base for subject in subjects)
    header = ["agent", *(name for m in columns for name in (m.name, f"gated {m.name}"))]
    table = Table("Every agent at a glance", note, header, rows)
    return table.without_undefined_columns()
