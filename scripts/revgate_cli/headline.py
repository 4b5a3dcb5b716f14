"""A report's three answers, laid out to fit one screen of a terminal."""

from __future__ import annotations

import math
from collections.abc import Sequence

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from revgate_baselines.report import tables
from revgate_baselines.report.answers import Headline, headline
from revgate_baselines.report.cells import Arm, counted, short
from revgate_baselines.report.subjects import glance, most_varied

MOST_LINES = 25
_MOST_WARNINGS = 2
_FEWEST_ROWS = 6
_FIGURES_WIDTH = 40


def headline_lines(
    arms: Sequence[Arm], width: int, notes: Sequence[str]
) -> tuple[list[Text], list[str]]:
    """Return the lines for standard output and the warnings, which with ``notes`` fit a screen.

    If they would not, the table loses rows, and then the answers lose their details.
    """
    found = headline(arms)
    warnings = [f"Warning: {short(text, 3 * width - 9)}" for text in _warnings(found)]
    room = MOST_LINES - 1 - sum(math.ceil(cell_len(line) / width) for line in (*warnings, *notes))
    wanted = len(found.subjects) if found.subjects[1:] or found.lead.gated[1:] else 0
    lines = _answers(found, width, details=True)
    if len(lines) + (wanted and 2 + min(wanted, _FEWEST_ROWS)) > room:
        lines = _answers(found, width, details=False)
    rows = max(0, min(wanted, room - len(lines) - 2))
    if rows:
        lines += [Text(), *_table(found, rows, width)]
    left_out = {
        "more row": wanted - rows,
        "more warning": len(tables.warnings(arms)) - len(warnings),
    }
    more = " and ".join(counted(count, noun) for noun, count in left_out.items() if count)
    return [*lines, Text(f"--full prints the tables{more and ', with '}{more}.", "dim")], warnings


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


def _answers(found: Headline, width: int, details: bool) -> list[Text]:
    lines = _wrapped(found.scope, width)
    for answer in found.answers:
        lines += _wrapped(f"{answer.question} {answer.verdict}", width, "bold")
        rest = f"{answer.detail} {answer.others}" if details else answer.others
        lines += _wrapped(rest.strip(), width, indent="  ")
    return lines


def _table(found: Headline, count: int, width: int) -> list[Text]:
    """Return a header and a line for each of ``count`` subjects."""
    table = glance(most_varied(found.subjects, count))
    rows = [table.header, *([cell.value for cell in row] for row in table.rows)]
    first = min(max(len(row[0]) for row in rows), width - _FIGURES_WIDTH)
    lines = []
    for name, harm, success, gates in rows:
        lines.append(Text(f"{short(name, first):{first}} {harm:>5} {success:>7}  {gates}"))
        lines[-1].truncate(width, overflow="ellipsis")
    lines[0].stylize("bold")
    return lines
