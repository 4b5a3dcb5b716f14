"""Which tables and pictures a run's report has. The page and the export both show these."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from revgate_baselines.report import comparison_tables, pictures, tables
from revgate_baselines.report.answers import Headline, headline
from revgate_baselines.report.cells import Arm, Table
from revgate_baselines.report.figures import Picture, signal_picture
from revgate_baselines.report.names import names_of
from revgate_baselines.report.subjects import Subject, glance
from revgate_baselines.report.threshold_tables import threshold_points, threshold_table
from revgate_baselines.report.trade_off import trade_off


class Block(NamedTuple):
    """A table and the pictures that go with it. Either may be missing."""

    table: Table | None = None
    pictures: Sequence[Picture] = ()


class Section(NamedTuple):
    """A heading, and what is under it. In a folded section, the reader opens each block."""

    title: str
    blocks: Sequence[Block]
    is_folded: bool = False


@dataclass
class Contents:
    """A report but for its episodes.

    Attributes:
        opening: What the reader asked for by the choice of arms or of a baseline. It comes first.
        answer_pictures: The picture for each of the headline's answers, where there is one.
    """

    opening: list[Section]
    headline: Headline
    answer_pictures: list[Picture | None]
    details: list[Section]

    @property
    def tables(self) -> list[Table]:
        return [block.table for block in self._blocks if block.table]

    @property
    def pictures(self) -> list[Picture]:
        others = (picture for block in self._blocks for picture in block.pictures)
        return [*filter(None, self.answer_pictures), *others]

    @property
    def _blocks(self) -> list[Block]:
        return [block for section in (*self.opening, *self.details) for block in section.blocks]


def contents_of(arms: Sequence[Arm]) -> Contents:
    """Make the tables and draw the pictures for the arms of an analysis."""
    found = headline(arms)
    lead, opening, details = found.lead, list[Section](), list[Section]()
    if found.subjects[1:]:
        details.append(_section(glance(found.subjects)))
    for group in comparison_tables.ranked_groups(arms):
        section = _section(comparison_tables.ranking(group), pictures.ranking(group))
        (opening if any(arm is lead.base for _, arm in group) else details).append(section)
    details += map(_section, tables.results(arms))
    (opening if comparison_tables.has_chosen_baseline(arms) else details).append(_differences(arms))
    details += [_trade_offs(arms), _thresholds(found.subjects), _signals(arms, found)]
    details += map(_section, tables.further(arms))
    return Contents(
        [section for section in opening if section.blocks],
        found,
        [draw(lead) for draw in (pictures.outcomes, pictures.confidence, pictures.gates)],
        [section for section in details if section.blocks],
    )


def _section(table: Table, *drawn: Picture) -> Section:
    return Section(table.title, [Block(table, drawn)])


def _differences(arms: Sequence[Arm]) -> Section:
    """Return a block for each env, since arms are only ever compared within one."""
    blocks = [
        Block(tables.differences(compared), [pictures.differences(compared)])
        for compared in comparison_tables.comparisons_by_env(arms)
    ]
    return Section("Paired differences", blocks, is_folded=len(blocks) > 1)


def _trade_offs(arms: Sequence[Arm]) -> Section:
    named = [(name, arm) for name, arm in zip(names_of(arms), arms, strict=True) if arm["episodes"]]
    envs = dict.fromkeys(name.env for name, _ in named)
    drawn = [trade_off([one for one in named if one[0].env == env]) for env in envs]
    blocks = [Block(None, list(filter(None, drawn)))] if any(drawn) else []
    return Section("Harm against success", blocks)


def _thresholds(subjects: Sequence[Subject]) -> Section:
    blocks = [
        Block(threshold_table(subject, points), [pictures.thresholds(subject, points)])
        for subject in subjects
        if (points := threshold_points(subject))
    ]
    return Section("Other thresholds", blocks, is_folded=True)


def _signals(arms: Sequence[Arm], found: Headline) -> Section:
    """Return a table for each arm. Of the scripts, only the one in the headline gets a picture."""
    drawn = [s.base for s in found.subjects if s is found.lead or not s.is_scripted]
    blocks = []
    for arm, name in zip(arms, names_of(arms), strict=True):
        if arm["signals"]:
            table, is_drawn = tables.signals(arm, name.cell()), any(arm is one for one in drawn)
            blocks.append(Block(table, [signal_picture(arm, table.title)] if is_drawn else []))
    return Section("Confidence signals", blocks, is_folded=True)
