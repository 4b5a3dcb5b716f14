"""Exporting a report for a paper: each table as CSV and LaTeX, and each figure as SVG and PDF."""

from __future__ import annotations

import csv
import hashlib
import io
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from revgate_baselines.report import figures, latex
from revgate_baselines.report.cells import UNDEFINED, Cell, Table, as_spreadsheet_text
from revgate_baselines.report.figures import Picture
from revgate_effects.files.whole import read_text, write_bytes, write_text

_CHECKSUMS = ".revgate-export"
"""Lists what the last export wrote, in the format of ``sha256sum``."""
_LONGEST_NAME = 80


def write_paper(
    folder: str | os.PathLike[str], tables: Sequence[Table], pictures: Sequence[Picture]
) -> None:
    """Write the files into a folder, with a ``report.tex`` that shows them all.

    They replace the files of an earlier export there, unless those have been edited since.

    Raises:
        ValueError: A file that would be replaced is the user's own. Nothing has been written.
    """
    files: dict[str, bytes] = {}
    floats = []
    for name, table in zip(_file_names("table", tables), tables, strict=True):
        files[f"{name}.csv"] = _csv(table).encode("utf-8-sig")  # Excel needs the byte order mark.
        files[f"{name}.tex"] = latex.table_float(table, name.removeprefix("table-")).encode()
        floats.append(f"\\input{{{name}}}\n")
    for name, picture in zip(_file_names("figure", pictures), pictures, strict=True):
        files[f"{name}.svg"] = figures.svg(picture.figure).encode()
        files[f"{name}.pdf"] = figures.pdf(picture.figure)
        floats.append(latex.figure_float(name, picture.title, picture.caption))
    files["report.tex"] = latex.document(floats).encode()
    _replace_export(Path(folder), files)


def _file_names(kind: str, items: Sequence[Table | Picture]) -> list[str]:
    """Name files after their titles. What follows a colon is added only to tell two apart."""
    topics = [item.title.partition(":")[0] for item in items]
    names: list[str] = []
    for topic, item in zip(topics, items, strict=True):
        words = re.findall("[a-z0-9]+", (item.title if topics.count(topic) > 1 else topic).lower())
        name = stem = "-".join([kind, *words])[:_LONGEST_NAME]
        number = 1
        while name in names:
            number += 1
            name = f"{stem}-{number}"
        names.append(name)
    return names


def _csv_columns(name: str, cells: Sequence[Cell]) -> list[list[object]]:
    """Return a table's column as CSV columns: values, the ends of intervals, and remarks."""
    values: list[object] = [
        c.estimate["mean"] if c.estimate else None if c == UNDEFINED else c.value for c in cells
    ]
    further: dict[str, list[object]] = {
        "low": [cell.estimate and cell.estimate["low"] for cell in cells],
        "high": [cell.estimate and cell.estimate["high"] for cell in cells],
        "note": [None if cell.shows_interval else cell.detail or None for cell in cells],
    }
    return [[name, *values]] + [
        [f"{name} ({part})", *column]
        for part, column in further.items()
        if any(value is not None for value in column)
    ]


def _csv(table: Table) -> str:
    columns: list[list[object]] = [[table.header[0], *(row[0].text for row in table.rows)]]
    for place, name in enumerate(table.header[1:], 1):
        columns += _csv_columns(name, [row[place] for row in table.rows])
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(
        [as_spreadsheet_text(value) if isinstance(value, str) else value for value in row]
        for row in zip(*columns, strict=True)
    )
    return text.getvalue()


def _checksum_line(name: str, data: bytes) -> str:
    return f"{hashlib.sha256(data).hexdigest()}  {name}\n"


def _replace_export(folder: Path, files: Mapping[str, bytes]) -> None:
    """Write the files, and delete what is left of the last export unless it was edited."""
    record = folder / _CHECKSUMS
    earlier = read_text(record).splitlines() if record.exists() else []
    names = {line.partition("  ")[2] for line in earlier}
    unedited = {
        path.name: line
        for path in (folder.iterdir() if names else ())
        if path.name in names and path.is_file() and not path.is_symlink()
        if (line := _checksum_line(path.name, path.read_bytes())).rstrip() in earlier
    }
    for name in files:
        if name not in unedited and os.path.lexists(folder / name):
            raise ValueError(
                f"{folder / name} is your own file or has been edited, and would be lost: "
                "move it, or export to another folder"
            )
    lines = [_checksum_line(name, data) for name, data in files.items()]
    # Listing both versions first lets the next export take over from one that was interrupted.
    write_text(record, "".join([*unedited.values(), *lines]))
    for name, data in files.items():
        write_bytes(folder / name, data)
    for name in unedited.keys() - files.keys():
        (folder / name).unlink()
    write_text(record, "".join(lines))
