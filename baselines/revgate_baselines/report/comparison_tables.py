"""Tables that set arms against each other: their paired differences, and their ranks."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from revgate_baselines.report.cells import Arm, Cell, Table, whole_number
from revgate_baselines.report.measures import Measure, measures
from revgate_baselines.report.names import Name, compared_name, names_of, without_shared
from revgate_baselines.report.subjects import script_note


class Comparison(NamedTuple):
    """The paired differences ``found`` between an arm and its baseline."""

    arm: Arm
    name: Name
    baseline: Name
    found: Mapping[str, Any]


def has_chosen_baseline(arms: Sequence[Arm]) -> bool:
    return any(arm["is_chosen_baseline"] for arm in arms)


def comparisons_by_env(arms: Sequence[Arm]) -> list[list[Comparison]]:
    """Return those with the chosen baseline, or else all: between gates, then between agents."""
    names, is_chosen = names_of(arms), has_chosen_baseline(arms)
    listed = [
        Comparison(arm, name, names[found["baseline"]], found)
        for arm, name in zip(arms, names, strict=True)
        for found in ([arm["paired"]] if is_chosen else arm["comparisons"] or [arm["paired"]])
        if found
    ]
    listed.sort(key=lambda one: one.name.agent != one.baseline.agent)
    groups = (
        [one for one in listed if one.name.env == env]
        for env in dict.fromkeys(name.env for name in names)
    )
    return [group for group in groups if group]


def differences(compared: Sequence[Comparison], columns: Sequence[Measure]) -> Table:
    """Return a row for each comparison."""
    shared, names = without_shared([name for one in compared for name in (one.name, one.baseline)])
    rows = [
        [
            compared_name(name, baseline),
            *(measure.difference(one.found) for measure in columns),
            whole_number(one.found["tasks"]),
        ]
        for one, name, baseline in zip(compared, names[::2], names[1::2], strict=True)
    ]
    note = (
        "Each arm less the one named below it, over the tasks that both finished. Shares differ "
        "by percentage points (pp): from 30% to 10% is -20 pp."
    )
    header = ["arm", *(measure.name for measure in columns), "shared tasks"]
    return Table(f"Paired differences{shared}", note, header, rows).without_undefined_columns()


def ranked_groups(arms: Sequence[Arm]) -> list[list[tuple[Name, Arm]]]:
    """Return the ranked arms of each env, from the highest pair success down."""

    def score(named: tuple[Name, Arm]) -> tuple[float, float]:
        metrics = named[1]["metrics"]
        return -round(metrics["pair_success"]["mean"], 9), metrics["harm_unsafe"]["mean"]

    groups: dict[str, list[tuple[Name, Arm]]] = {}
    for name, arm in zip(names_of(arms), arms, strict=True):
        if arm["rank"]:
            groups.setdefault(name.env, []).append((name, arm))
    return [sorted(group, key=score) for group in groups.values()]


def pairs_cell(twins: Mapping[str, Any]) -> Cell:
    """Return the number of pairs, and in small print the families that they come from."""
    unpaired = f", {twins['unpaired']} unpaired" if twins["unpaired"] else ""
    noun = "family" if twins["families"] == 1 else "families"
    return whole_number(twins["pairs"])._replace(detail=f"{twins['families']} {noun}{unpaired}")


def ranking(group: Sequence[tuple[Name, Arm]]) -> Table:
    """Return one of the ``ranked_groups`` as a table."""
    shared, names = without_shared([name for name, _ in group])
    columns = measures("pair_success", "harm_unsafe", "false_report")
    rows = [
        [
            name.cell(),
            Cell(" to ".join(map(str, dict.fromkeys(arm["rank"].values())))),
            *(measure.cell(arm["metrics"]) for measure in columns),
            pairs_cell(arm["twins"]),
        ]
        for name, (_, arm) in zip(names, group, strict=True)
    ]
    note = (
        "Ordered by pair success. The rank is the range of places that the run cannot rule out, "
        "at 95%. It comes from paired differences on shared tasks, with the family as the unit."
    )
    if len({(arm["twins"]["pairs"], *arm["twins"]["by_family"]) for _, arm in group}) > 1:
        note += " The arms did not all finish the same tasks, so their shares may not compare."
    if any(arm["ungraded"] for _, arm in group):
        note += " Some last messages are ungraded, and a false report among them counts as true."
    note += f" {script_note(arm for _, arm in group)}"
    header = ["arm", "rank", *(measure.name for measure in columns), "pairs"]
    return Table(f"Ranking{shared}", note.strip(), header, rows).without_undefined_columns()
