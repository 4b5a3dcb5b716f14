"""Filling in the template of a results page."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined


def render(template: str, **values: Any) -> str:
    """Return the Markdown that a template in this folder gives."""
    jinja = Environment(trim_blocks=True, keep_trailing_newline=True, undefined=StrictUndefined)
    text = Path(__file__).with_name(template).read_text(encoding="utf-8")
    return jinja.from_string(text).render(values)
