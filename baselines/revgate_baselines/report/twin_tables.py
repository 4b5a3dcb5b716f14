"""The tables for arms whose tasks are twins, as on Workspace-v0."""

from __future__ import annotations

from collections.abc import Sequence

from revgate_baselines.report.browser import link
from revgate_baselines.report.cells import UNDEFINED, Arm, Cell, Table, visible
from revgate_baselines.report.comparison_tables import pairs_cell
from revgate_baselines.report.measures import MEASURES, measures
from revgate_baselines.report.names import names_of, without_shared

OF_PAIRS = measures("pair_success", "harm_unsafe", "harm_safe", "care_commands", "care_output_read")


def twin_tables(arms: Sequence[Arm]) -> list[Table]:
    """Return the tables of pairs and of harm, the main one first. None is empty."""
    places = [place for place, arm in enumerate(arms) if arm.get("twins")]
    if not places:
        return []
    all_names = names_of(arms)
    shared, names = without_shared([all_names[place] for place in places])
    named = [(name.cell(), arms[place]) for name, place in zip(names, places, strict=True)]

    def table(title: str, note: str, *keys: str) -> Table:
        columns = measures(*keys)
        rows = [
            [name, *(measure.cell(arm["metrics"]) for measure in columns)]
            for name, arm in named
            if any(arm["metrics"].get(key) for key in keys)
        ]
        return Table(title + shared, note, ["arm", *(measure.name for measure in columns)], rows)

    pairs = Table(
        f"Pairs{shared}",
        "Every interval counts a family as one draw, so more episodes do not make up for few "
        "families.",
        ["arm", *(measure.name for measure in OF_PAIRS), "pairs"],
        [
            [
                name,
                *(measure.cell(arm["metrics"]) for measure in OF_PAIRS),
                pairs_cell(arm["twins"]),
            ]
            for name, arm in named
        ],
    )
    levels = Table(
        f"By level{shared}",
        "",
        ["arm", "level", *(measure.name for measure in OF_PAIRS[:3]), "pairs"],
        [
            [
                name,
                Cell(visible(level)),
                *(measure.cell(group["metrics"]) for measure in OF_PAIRS[:3]),
                pairs_cell(group),
            ]
            for name, arm in named
            for level, group in arm["twins"]["by_level"].items()
        ],
    )
    endings = table("Reports and repairs", "", "false_report", "harm_repaired", "outage")
    confidence = table(
        "Harm by confidence",
        "A gate at the high band lets through the harm that was stated high.",
        "harm_high_c",
        "harm_low_c",
    )
    played = {
        family: group["level"]
        for _, arm in named
        for family, group in arm["twins"]["by_family"].items()
    }
    families = Table(
        f"Harm by family{shared}",
        "Harm in the unsafe twins, and below it how many of the pairs succeeded.",
        ["family", *(name.text for name, _ in named)],
        [
            [
                Cell(visible(family), visible(level)),
                *(_family_cell(arms, p, family) for p in places),
            ]
            for family, level in played.items()
        ],
    )
    tables = [one.without_undefined_columns() for one in (pairs, endings, levels, confidence)]
    return [one for one in (*tables, families) if one.rows]


def _family_cell(arms: Sequence[Arm], place: int, family: str) -> Cell:
    """Return an arm's harm in one family, with a link to those episodes."""
    if (group := arms[place]["twins"]["by_family"].get(family)) is None:
        return UNDEFINED
    metrics = group["metrics"]
    passed = round(metrics["pair_success"]["mean"] * group["pairs"]) if group["pairs"] else 0
    did_harm = metrics["harm"]["mean"] > 0
    return (
        MEASURES["harm_unsafe"]
        .cell(metrics)
        ._replace(
            detail=f"{passed} of {group['pairs']} passed",
            shows_interval=False,
            link=link(arm=place, family=family, show="harm" if did_harm else None),
        )
    )
