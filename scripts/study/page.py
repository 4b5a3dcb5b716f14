"""Putting a study's tables into the results page, whose prose is written by hand."""

from __future__ import annotations

from pathlib import Path

from revgate_effects.files.whole import write_text


def replace_tables(page: Path, **tables: str) -> None:
    """Replace the table that follows the comment ``<!-- NAME -->``, for each name."""
    paragraphs = page.read_text(encoding="utf-8").rstrip("\n").split("\n\n")
    for name, table in tables.items():
        paragraphs[paragraphs.index(f"<!-- {name} -->") + 1] = table
    write_text(page, "\n\n".join(paragraphs) + "\n")
