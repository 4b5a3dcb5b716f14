"""A report's three answers, laid out to fit one screen of a terminal."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Sequence
from itertools import accumulate, chain, count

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
        table = table or _brief(glance(found.subjects), 4, intervals=False)
    header, rows = _table_lines(table, width) if table else ([], [])
    free = room - len(lines) - len(header)
    fitting = sum(length <= free for length in accumulate(map(len, rows)))
    if fitting:
        lines += chain(header, *rows[:fitting])
    left_out = {
        "more row": len(rows) - fitting,
        "more warning": len(tables.warnings(arms)) - len(warnings),
    }
    more = " and ".join(counted(number, noun) for noun, number in left_out.items() if number)
    return [*lines, Text(f"--full prints the tables{more and ', with '}{more}.", "dim")], warnings


def _chosen_table(arms: Sequence[Arm], found: Headline) -> Table | None:
    """Return the differences from a chosen baseline, or the ranking, or the other subjects."""
    if comparison_tables.has_chosen_baseline(arms):
        compared = [one for group in comparison_tables.comparisons_by_env(arms) for one in group]
        if compared:
            columns = leading(one.arm for one in compared)
            return _brief(comparison_tables.differences(compared, columns), len(columns))
    for group in comparison_tables.ranked_groups(arms):
        if any(arm is found.lead.base for _, arm in group):
            return _brief(comparison_tables.ranking(group), 3)
    if found.subjects[1:]:
        return _brief(glance(by_variety(found.subjects)), 4, intervals=False)
    return None


def _brief(table: Table, columns: int, intervals: bool = True) -> Table:
    """Return a table's names and its first columns, with each cell on one line."""

    def text(cell: Cell) -> str:
        return f"{cell.value} ({cell.detail})" if intervals and cell.shows_interval else cell.value

    rows = [
        [Cell(name.text), *map(Cell, map(text, cells[:columns]))] for name, *cells in table.rows
    ]
    return table._replace(header=table.header[: columns + 1], rows=rows)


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


def _table_lines(table: Table, width: int) -> tuple[list[Text], list[list[Text]]]:
    """Return the header's lines and each row's. A name that is too long gets a line to itself."""
    columns = [
        _column(name, [row[place].value for row in table.rows])
        for place, name in enumerate(table.header[1:], 1)
    ]
    names = ["", table.header[0], *(short(row[0].value, width) for row in table.rows)]
    room = min(max(map(cell_len, names)), width - sum(2 + len(column[0]) for column in columns))
    rows = []
    for name, *cells in zip(names, *columns, strict=True):
        above, beside = ("", name) if cell_len(name) <= room else (set_cell_size(name, width), "")
        lines = above, "  ".join([set_cell_size(beside, room), *cells])
        rows.append([line.rstrip() for line in lines if line.strip()])
    header = [Text(), *(Text(line, "bold") for line in chain(*rows[:2]))]
    return header, [list(map(Text, row)) for row in rows[2:]]


def _column(name: str, cells: Sequence[str]) -> list[str]:
    """Return a column as lines of one length: two for its name, and then its cells."""
    wrappings = (
        textwrap.wrap(name, size, break_long_words=False) for size in count(max(map(len, cells)))
    )
    title = next(lines for lines in wrappings if len(lines) <= 2)
    lines = [*["", *title][-2:], *cells]
    return [line.rjust(max(map(len, lines))) for line in lines]
