"""Tables in Markdown."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from revgate_baselines.report.tables import Cell


def _text(value: Any) -> str:
    if isinstance(value, Cell):
        return f"{value.value} ({value.detail})" if value.detail else value.value
    return str(value)


def markdown(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(_text, line))} |" for line in lines)
