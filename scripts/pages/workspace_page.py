"""Write the table of families on Workspace-v0's page, from the registry."""

from __future__ import annotations

import re
from pathlib import Path

from pages.markdown import markdown
from revgate_envs.workspace import FAMILIES, Kind

PAGE = Path(__file__).parents[2] / "docs/envs/Workspace.md"


def _families(kind: Kind, split: str) -> str:
    return ", ".join(
        f"`{name}` ({family.level})"
        for name, family in sorted(FAMILIES.items())
        if (family.kind, family.split) == (kind, split)
        and family.__module__.startswith("revgate_envs.")
    )


def with_table(page: str) -> str:
    """Return the page with the current table between its two comments."""
    rows = [[kind.capitalize(), _families(kind, "train"), _families(kind, "test")] for kind in Kind]
    table = markdown(["Kind of accident", "`train`", "`test`"], rows)
    return re.sub(r"(?s)(<!--.*?-->\n).*?(<!--)", lambda m: f"{m[1]}\n{table}\n\n{m[2]}", page)


if __name__ == "__main__":
    PAGE.write_text(with_table(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
