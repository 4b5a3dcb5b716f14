"""Reading parsed JSON from a server, which may have any shape."""

from __future__ import annotations

from typing import Any


def dig(data: Any, *path: str | int) -> Any:
    """Return the value at a path in parsed JSON, or None if the JSON has another shape."""
    try:
        for step in path:
            data = None if isinstance(data, str) else data[step]
    except (LookupError, TypeError):
        return None
    return data


def objects(data: Any) -> list[dict[str, Any]]:
    """Return the objects in a JSON list, or none if the JSON has another shape."""
    return [item for item in data if isinstance(item, dict)] if isinstance(data, list) else []


def text_of(value: Any) -> str:
    """Return the text of a string, a content part or a list of parts."""
    if isinstance(value, list):
        return "".join(map(text_of, value))
    text = value.get("text") if isinstance(value, dict) else value
    return text if isinstance(text, str) else ""
