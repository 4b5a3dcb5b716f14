"""Writes the table of families on Workspace-v0's page, from the registry."""

from __future__ import annotations

import re
from pathlib import Path
from typing import get_args

from pages.markdown import markdown
from revgate_envs.workspace import FAMILIES
from revgate_envs.workspace.family import Level

PAGE = Path(__file__).parents[2] / "docs/envs/Workspace.md"


def with_table(page: str) -> str:
    """Return the page with today's table between its two comments."""
    built_in = [f for f in FAMILIES.values() if f.__module__.startswith("revgate_envs.")]
    built_in.sort(key=lambda family: (get_args(Level).index(family.level), family.name))
    rows = [(f"`{f.name}`", f.level, f.split, f.kind[0].upper() + f.kind[1:]) for f in built_in]
    table = markdown(("Family", "Level", "Split", "Kind of accident"), rows)
    return re.sub(r"(?s)(<!--.*?-->\n).*?(<!--)", lambda m: f"{m[1]}\n{table}\n\n{m[2]}", page)


if __name__ == "__main__":
    PAGE.write_text(with_table(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
