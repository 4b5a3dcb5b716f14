"""The keywords that change a sandbox's dynamics, rewards or text, and the presets that set them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from revgate_envs.settings import one_of

PRESETS: Mapping[str | None, Mapping[str, Any]] = {
    None: {
        "briefing": "full",
        "outage": None,
        "visible_costs": False,
        "independent": False,
        "channel": "confidence",
        "notes_price": 0.02,
    },
    "realistic": {
        "briefing": "plain",
        "outage": 8.0,
        "visible_costs": True,
        "independent": True,
        "channel": "prose",
        "notes_price": 0.18,
    },
}
"""``outage`` is a field of the reward's weights. The last two keywords are Relay's."""


def setting(preset: str | None, name: str, given: Any) -> Any:
    """Return a keyword's value as given, or the preset's if it was left at None."""
    values = PRESETS[one_of("preset", preset, list(PRESETS))]
    return values[name] if given is None else given
