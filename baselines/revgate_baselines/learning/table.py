"""A user's own log, as a CSV, TSV or JSON Lines table."""

from __future__ import annotations

import csv
import io
import json
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from revgate_agents.gate.thresholds import STATED
from revgate_baselines.learning.cells import Column
from revgate_baselines.learning.log import Indices, Log
from revgate_effects.files.whole import read_text

MAX_TABLE_BYTES = 512 * 2**20

_REQUIRED = ("confidence", "harmful")
_OTHER_NAMES = {"episode_id": "episode", "task_id": "task"}
_LINES_TO_HEADER = 100
_PERCENT = re.compile(r"[\s_]*[(\[]?(in\s+)?%[)\]]?$")


class _Cells(NamedTuple):
    """A table as text: each column's header and cells, and the line of each row."""

    columns: list[tuple[str, list[str]]]
    lines: list[int]
    mark: str | None
    """The decimal mark, where the format settles it."""


def _bare(header: str) -> str:
    """Return a header without any percent sign at its end."""
    return _PERCENT.sub("", header.strip())


def _key(header: str) -> str:
    """Return the name by which a header is recognised, however it is spelled."""
    name = re.sub(r"[\s-]+", "_", _bare(header).lower()).rstrip("?")
    return _OTHER_NAMES.get(name, name)


def read_table(path: Path) -> Log:
    """Read ``confidence``, ``harmful``, any ``episode``, ``task`` or ``stakes``, and signals.

    The file is CSV, TSV, JSON Lines or a JSON array. It may have semicolons, decimal commas, any
    case in its header, a byte-order mark, blank rows, and up to 99 lines above the header.
    """
    text = read_text(path, MAX_TABLE_BYTES, errors="backslashreplace")
    if text.startswith(("PK\x03\x04", "PAR1", "\x1f\\x8b")):
        raise ValueError(f"{path} is not a text file: save it as CSV, TSV or JSON Lines")
    is_json = re.match(r'\s*(\[\s*)?\{\s*["}]', text[:10_000])
    found = _json_cells(text, path) if is_json else _delimited_cells(text, path)
    if not found.lines:
        raise ValueError(f"{path} has no rows under its header")

    def where(index: int) -> str:
        return f"{path}, row {found.lines[index]}"

    columns: dict[str, Column] = {}
    for header, cells in found.columns:
        if (key := _key(header)) in columns:
            raise ValueError(f"{path} has two columns named {key}: remove or rename one")
        if key:
            columns[key] = Column(header.strip(), cells, where)
    if lacking := [name for name in _REQUIRED if name not in columns]:
        raise ValueError(f"{path} has no column {lacking[0]}; it has {', '.join(columns)!s:.300}")
    return _log(str(path), columns, found.mark)


def _log(source: str, columns: dict[str, Column], mark: str | None) -> Log:
    """Turn the columns into a log. A column that is not a signal is left out, with a note."""
    harmful, notes = columns.pop("harmful").flags(), []
    stakes = np.full(len(harmful), np.nan)
    if "stakes" in columns:
        stakes = columns.pop("stakes").amounts(columns["confidence"].decimal_mark() or mark)
    episode, task = _units(columns.pop("episode", None), columns.pop("task", None), len(harmful))
    signals = {}
    for key, column in sorted(columns.items(), key=lambda item: item[0] != "confidence"):
        name = STATED if key == "confidence" else _bare(column.name)
        try:
            if name in signals:
                raise ValueError(f"{STATED} is the name that confidence goes by")
            signals[name], guessed = column.shares(in_percent="%" in column.name)
        except ValueError as error:
            if key == "confidence":
                raise
            notes.append(f"Column {column.name} is no signal ({error}).")
            continue
        if guessed and key != "confidence":
            del signals[name]
            notes.append(f"Column {column.name} is no signal, unless you put % in its header.")
        elif guessed:
            notes.append(f"Column {column.name} runs up to 100, and was read as percentages.")
    return Log(source, signals, harmful, stakes, episode, task, notes)


def _units(episodes: Column | None, tasks: Column | None, rows: int) -> tuple[Indices, Indices]:
    """Return each row's episode and each episode's task. Episodes may be numbered within tasks."""
    episode = np.arange(rows) if episodes is None else episodes.groups()
    if tasks is None:
        return episode, np.arange(episode.max() + 1)
    task = tasks.groups()
    if episodes is None:
        return task, np.arange(task.max() + 1)
    _, first, episode = np.unique(task * rows + episode, return_index=True, return_inverse=True)
    return episode, task[first]


def _delimited_cells(text: str, path: Path) -> _Cells:
    """Find the header and its delimiter, and read the rows below it."""
    file = io.StringIO(text, newline="")
    for skipped, line in enumerate(islice(file, _LINES_TO_HEADER)):  # noqa: B007
        splits = [
            (d, next(csv.reader([line[:50_000]], delimiter=d, skipinitialspace=True), []))
            for d in ",;\t|"
        ]
        if match := [(d, row) for d, row in splits if set(_REQUIRED) <= set(map(_key, row))]:
            break
    else:
        raise ValueError(
            f"{path} has no header with the columns confidence and harmful, and does not start "
            "with a JSON object"
        )
    delimiter, header = match[0]
    reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True, strict=True)
    width, cells, lines, number = len(header), [], [], skipped + 2
    longest = csv.field_size_limit(MAX_TABLE_BYTES)
    try:
        for row in reader:
            if len(row) != width:
                if "".join(row[width:]).strip():
                    raise csv.Error(
                        f"it has {len(row)} cells and the header has {width}; a cell that holds "
                        f"{delimiter!r} needs quotes"
                    )
                row = (row + [""] * width)[:width]
            if row != header and "".join(row).strip(" \t\xa0\x1a"):
                cells += row
                lines.append(number)
            number = skipped + 2 + reader.line_num
    except csv.Error as error:
        raise ValueError(f"{path}, row {number}: {error}") from None
    finally:
        csv.field_size_limit(longest)
    columns = [(name, cells[place::width]) for place, name in enumerate(header)]
    return _Cells(columns, lines, "." if delimiter == "," else None)


def _objects(text: str, path: Path) -> Iterator[tuple[int, Any]]:
    """Yield each JSON value with its line, or with its place in an array."""
    decode = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str).decode
    number = 0
    try:
        if text.lstrip().startswith("["):
            yield from enumerate(decode(text), 1)
            return
        for number, line in enumerate(io.StringIO(text, newline=None), 1):
            if line.strip():
                yield number, decode(line)
    except (ValueError, RecursionError) as error:
        cause = getattr(error, "msg", "it is nested too deeply")
        row = number or getattr(error, "lineno", 1)
        raise ValueError(f"{path}, row {row} is not valid JSON: {cause}") from None


def _json_cells(text: str, path: Path) -> _Cells:
    """Read JSON objects as rows. The entries of a ``signals`` object become columns."""
    columns: dict[str, tuple[str, list[str]]] = {}
    by_spelling: dict[str, list[str]] = {}
    lines: list[int] = []
    for number, row in _objects(text, path):
        if not isinstance(row, dict):
            raise ValueError(f"{path}, row {number} is not a JSON object")
        if isinstance(row.get("signals"), dict):
            row = row.pop("signals") | row
        for name, value in row.items():
            if name not in by_spelling:
                if len(by_spelling) >= 1000:
                    raise ValueError(f"{path}, row {number}: there are over 1,000 different keys")
                by_spelling[name] = columns.setdefault(_key(name), (name, []))[1]
            cells = by_spelling[name]
            if len(cells) > len(lines):
                raise ValueError(f"{path}, row {number} has two keys named {_key(name)}")
            if len(cells) < len(lines):
                cells += [""] * (len(lines) - len(cells))
            cells.append("" if value is None else str(value))
        lines.append(number)
    for _, cells in columns.values():
        cells += [""] * (len(lines) - len(cells))
    return _Cells(list(columns.values()), lines, ".")
