"""Options that several commands share."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Option

Json = Annotated[bool, Option("--json", help="Print one JSON object in place of the tables.")]
Html = Annotated[Path | None, Option(metavar="FILE", help="Write the HTML report.")]
Prices = Annotated[
    Path | None, Option(metavar="FILE", help='TOML: input and output price by "PROVIDER:MODEL".')
]
EnvOptions = Annotated[
    list[str] | None,
    Option("--env-option", "-e", metavar="KEY=VALUE", help="Such as targets=5 or difficulty=hard."),
]
AgentOptions = Annotated[
    list[str] | None,
    Option("--agent-option", "-a", metavar="KEY=VALUE", help="Such as overconfidence=2."),
]


def pairs(flag: str, items: list[str] | None) -> dict[str, Any]:
    """Read KEY=VALUE items. A value is JSON where it can be, and else text."""
    options = {}
    for item in items or ():
        key, equals, value = item.partition("=")
        if not equals or not key.strip():
            raise ValueError(f"{flag} takes KEY=VALUE, not {item!r}")
        try:
            parsed = json.loads(value, parse_constant=str)
        except ValueError:
            parsed = {"True": True, "False": False, "None": None}.get(value, value)
        options[key.strip().replace("-", "_")] = parsed
    return options


def given(**options: Any) -> dict[str, Any]:
    """Return the options that the user gave a value."""
    return {name: value for name, value in options.items() if value is not None}
