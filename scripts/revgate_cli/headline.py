"""A report's three answers, laid out to fit one screen of a terminal."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Sequence

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.text import Text

from revgate_baselines.report import comparison_tables, tables
from revgate_baselines.report.answers import Headline, headline
from revgate_baselines.report.cells import Arm, Cell, Table, counted, short
from revgate_baselines.report.measures import leading
from revgate_baselines.report.subjects import by_variety, glance

MOST_LINES = 25
_MOST_WARNINGS = 2
_FEWEST_ROWS = 6
_HEADER_LINES = 3
"""A blank line, and the names of the columns in two."""
_NARROWEST_NAME = 30


def headline_lines(
    arms: Sequence[Arm], width: int, notes: Sequence[str]
) -> tuple[list[Text], list[str]]:
    """Return the lines for standard output and the warnings, which with ``notes`` fit a screen.

    If they would not, the table loses rows. Then the answers lose their details, and last the
    sentences about further gates give way to rows of the table.
    """
    found = headline(arms)
    warnings = [f"Warning: {short(text, 3 * width - 9)}" for text in _warnings(found)]
    room = MOST_LINES - 1 - sum(math.ceil(cell_len(line) / width) for line in (*warnings, *notes))
    table = _chosen_table(arms, found)
    needed = _HEADER_LINES + min(len(table.rows), _FEWEST_ROWS) if table else 0
    lines = _answers(found, width, details=True, other_gates=True)
    if len(lines) + needed > room:
        lines = _answers(found, width, details=False, other_gates=True)
    if len(lines) + min(needed, _HEADER_LINES + 2) > room:
        lines = _answers(found, width, details=False, other_gates=False)
        table = table or glance(found.subjects)
    wanted = len(table.rows) if table else 0
    rows = max(0, min(wanted, room - len(lines) - _HEADER_LINES))
    if table and rows:
        lines += [Text(), *_table_lines(table._replace(rows=table.rows[:rows]), width)]
    left_out = {
        "more row": wanted - rows,
        "more warning": len(tables.warnings(arms)) - len(warnings),
    }
    more = " and ".join(counted(count, noun) for noun, count in left_out.items() if count)
    return [*lines, Text(f"--full prints the tables{more and ', with '}{more}.", "dim")], warnings


def _chosen_table(arms: Sequence[Arm], found: Headline) -> Table | None:
    """Return the differences from a chosen baseline, or the ranking, or the other subjects."""
    if comparison_tables.has_chosen_baseline(arms):
        compared = [one for group in comparison_tables.comparisons_by_env(arms) for one in group]
        if compared:
            return comparison_tables.differences(compared, leading(one.arm for one in compared))
    for group in comparison_tables.ranked_groups(arms):
        if any(arm is found.lead.base for _, arm in group):
            return comparison_tables.ranking(group)
    return glance(by_variety(found.subjects)) if found.subjects[1:] else None


def _warnings(found: Headline) -> list[str]:
    """Return the first warnings, those of lost episodes first. Other scripts' can wait."""
    subjects = [s for s in found.subjects if s is found.lead or not s.is_scripted]
    arms = [arm for subject in subjects for arm in subject.arms.values()]
    return tables.warnings(sorted(arms, key=lambda arm: not arm["errors"]))[:_MOST_WARNINGS]


def _wrapped(text: str, width: int, style: str = "", indent: str = "") -> list[Text]:
    lines = Text(text, style).wrap(Console(), width - len(indent)) if text else ()
    for line in lines:
        line.rstrip()
    return [Text(indent) + line for line in lines]


def _answers(found: Headline, width: int, details: bool, other_gates: bool) -> list[Text]:
    lines = _wrapped(found.scope, width)
    for answer in found.answers:
        lines += _wrapped(f"{answer.question} {answer.verdict}", width, "bold")
        lines += _wrapped(answer.detail if details else "", width, indent="  ")
        for sentence in answer.other_gates if other_gates else ():
            lines += _wrapped(sentence, width, "bold", indent="  ")
        lines += _wrapped(answer.others, width, indent="  ")
    return lines


def _table_lines(table: Table, width: int) -> list[Text]:
    """Return a header and a line for each row.

    Intervals are shown only if they fit. Then names are shortened, and then columns are left off.
    """
    names = [table.header[0], *(row[0].text for row in table.rows)]
    longest = max(map(cell_len, names))
    columns = _columns(table, intervals=True)
    if longest + _width(columns) > width:
        columns = _columns(table, intervals=False)
    while min(longest, _NARROWEST_NAME) + _width(columns) > width:
        columns.pop()
    room = min(longest, width - _width(columns))
    first = [set_cell_size(short(name, room), room) for name in ("", *names)]
    lines = ["  ".join(cells) for cells in zip(first, *columns, strict=True)]
    return [Text(line, "bold" if n < 2 else "") for n, line in enumerate(lines) if line.strip()]


def _columns(table: Table, intervals: bool) -> list[list[str]]:
    """Return each column but the first as lines of one length: two of its name, then its cells."""

    def text(cell: Cell) -> str:
        return f"{cell.value} ({cell.detail})" if intervals and cell.shows_interval else cell.value

    columns = []
    for place, name in enumerate(table.header[1:], 1):
        cells = [text(row[place]) for row in table.rows]
        title = next(
            lines
            for size in range(max(map(len, cells)), len(name) + max(map(len, cells)))
            if len(lines := textwrap.wrap(name, size, break_long_words=False)) <= 2
        )
        column = [*["", *title][-2:], *cells]
        columns.append([line.rjust(max(map(len, column))) for line in column])
    return columns


def _width(columns: Sequence[Sequence[str]]) -> int:
    return sum(2 + len(column[0]) for column in columns)
