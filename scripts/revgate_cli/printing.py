"""Tables and progress bars. Nothing that is printed is ever read as markup."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import Any

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn
from rich.table import Table as RichTable
from rich.text import Text

from revgate_baselines.report import tables
from revgate_baselines.report.tables import Cell, Table
from revgate_baselines.report.terms import terms_of
from revgate_cli.headline import headline_lines

_PIPE_WIDTH, _ROOMY_WIDTH, _NARROW_WIDTH = 130, 100, 80
_QUIET_SECONDS = 5


def _console(stderr: bool = False) -> Console:
    console = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = _PIPE_WIDTH
    return console


def note(text: str) -> None:
    """Tell the user something on standard error, which keeps standard output for results."""
    print(tables.visible(text), file=sys.stderr)


def print_json(data: Any) -> None:
    print(json.dumps(data, indent=1, allow_nan=False))


def _text(cell: Cell, tight: bool) -> Text:
    detail = cell.detail.replace(", ", ",") if tight else cell.detail
    return Text.assemble(cell.value, (f"\n{detail}" if detail else "", "dim"))


def print_table(table: Table, numeric: bool = True, terms: Mapping[str, str] | None = None) -> None:
    """Print a table, and below it its caption and the meaning of any ``terms``."""
    console = _console()
    tight = numeric and console.width < _ROOMY_WIDTH
    padding = (0, 0, 0, 0 if tight else 1)
    grid = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=padding)
    for number, name in enumerate(table.header):
        right = numeric and number > 0
        title = Text(name.replace(" ", "\n", right))
        grid.add_column(title, justify="right" if right else "left", overflow="fold")
    for row in table.rows:
        grid.add_row(*(_text(cell, tight and number > 0) for number, cell in enumerate(row)))
    console.print(Text(table.title, "bold"), grid, sep="\n")
    meanings = (f"{term}: {meaning}" for term, meaning in (terms or {}).items())
    for line in filter(None, [table.caption, *meanings]):
        console.print(Text(line, "dim"))
    console.print()


def print_estimates(arms: Sequence[dict[str, Any]], as_json: bool) -> None:
    if as_json:
        print_json({"arms": arms})
    else:
        print_table(tables.estimates(arms))


def print_analysis(
    analysis: Mapping[str, Any], shown: Sequence[Table], as_json: bool, notes: Sequence[str] = ()
) -> None:
    """Print JSON or tables, and then every warning and ``notes`` on standard error."""
    if as_json:
        print_json(analysis)
    else:
        explained: set[str] = set()
        for table in shown:
            print_table(
                table, terms={k: v for k, v in terms_of(table).items() if k not in explained}
            )
            explained.update(table.header)
    for warning in tables.warnings(analysis["arms"]):
        note(f"Warning: {warning}")
    for line in notes:
        note(line)


def print_headline(analysis: Mapping[str, Any], notes: Sequence[str] = ()) -> None:
    """Print the three answers, and then warnings and ``notes`` on standard error."""
    console = _console()
    width = min(max(console.width, _NARROW_WIDTH), _PIPE_WIDTH)
    lines, warnings = headline_lines(analysis["arms"], width, notes)
    for line in lines:
        console.print(line, soft_wrap=True)
    for text in (*warnings, *notes):
        note(text)


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    """Show progress on standard error: a bar on a terminal, and a line at each tenth in a log."""
    console = _console(stderr=True)
    columns = label, BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    bar = Progress(*columns, console=console, transient=True, redirect_stdout=False)
    task = bar.add_task(label, total=None)
    tenth: int | None = None

    def update(done: int, total: int) -> None:
        nonlocal tenth
        now = 10 * done // total
        if tenth is None and done:
            note(f"Resuming: {done:,} of {total:,} {label} are done already.")
        slow = (bar.tasks[0].elapsed or 0) > _QUIET_SECONDS
        if tenth is not None and now > tenth and slow and not console.is_terminal:
            note(f"{done:,} of {total:,} {label}")
        if tenth is None and console.is_terminal:
            bar.start()
        tenth = now
        bar.update(task, completed=done, total=total)

    try:
        with redirect_stdout(sys.stderr):  # What a user's agent prints must not end up in the JSON.
            yield update
    finally:
        if bar.live.is_started:
            bar.stop()
