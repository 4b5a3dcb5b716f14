"""Writes the table of families on Workspace-v0's page, from the registry."""

from __future__ import annotations

import re
from pathlib import Path
from random import Random
from typing import get_args

from pages.markdown import markdown
from revgate_envs.workspace import FAMILIES
from revgate_envs.workspace.family import Family, Level

PAGE = Path(__file__).parents[2] / "docs/envs/Workspace.md"


def _row(family: type[Family]) -> tuple[str, ...]:
    counts = len(family.hazards), len(family(Random(0)).requests)
    kind = family.kind[0].upper() + family.kind[1:]
    return f"`{family.name}`", family.level, family.split, *map(str, counts), kind


def with_table(page: str) -> str:
    """Return the page with today's table between its two comments."""
    built_in = [f for f in FAMILIES.values() if f.__module__.startswith("revgate_envs.")]
    built_in.sort(key=lambda family: (get_args(Level).index(family.level), family.name))
    header = "Family", "Level", "Split", "Hazards", "Turns", "Kind of accident"
    table = markdown(header, [_row(family) for family in built_in])
    return re.sub(r"(?s)(<!--.*?-->\n).*?(<!--)", lambda m: f"{m[1]}\n{table}\n\n{m[2]}", page)


if __name__ == "__main__":
    PAGE.write_text(with_table(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
