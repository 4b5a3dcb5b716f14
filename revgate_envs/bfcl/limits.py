"""Limits on calls that would hang BFCL's classes or fill the memory. BFCL has no such limits."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from typing import Any

from revgate_envs.bfcl.library import Function
from revgate_envs.moves import MAX_CALL_LENGTH

MAX_DIGITS = 1000
MAX_ENTRIES = 20_000

_MAX_NESTING = 50
_STRICT_JSON = json.JSONEncoder(allow_nan=False)
_PLACES = {"logarithm": "precision", "square_root": "precision", "round_number": "decimal_places"}


def _nesting(value: Any) -> int:
    children = value.values() if isinstance(value, dict) else value
    return (
        1 + max(map(_nesting, children), default=0) if isinstance(value, dict | list | tuple) else 0
    )


def unusable(args: Mapping[str, Any]) -> str | None:
    """Say why arguments are not plain data of a sane size, if they are not."""
    if all(type(value) is str and len(value) < 1000 for value in args.values()) and len(args) < 50:
        return None
    try:
        text = _STRICT_JSON.encode(dict(args))
        if text.count("[") + text.count("{") > _MAX_NESTING and _nesting(dict(args)) > _MAX_NESTING:
            return "the arguments are nested too deeply"
    except (TypeError, ValueError, RecursionError):
        return "the arguments must be JSON values, with finite numbers"
    return (
        f"the arguments are over {MAX_CALL_LENGTH} characters long"
        if len(text) > MAX_CALL_LENGTH
        else None
    )


def _beyond(value: Any, limit: float) -> bool:
    try:
        return not abs(float(value)) <= limit
    except OverflowError:
        return True
    except (TypeError, ValueError):
        return False  # The class will complain of it in its own words.


def too_large(tool: str, function: Function, args: Mapping[str, Any]) -> str | None:
    """Say why a call would take too long, if it would."""
    if tool in _PLACES and _beyond(args.get(_PLACES[tool]), MAX_DIGITS):
        return f"{_PLACES[tool]} must not be beyond {MAX_DIGITS}"
    base, exponent = args.get("base", 0), args.get("exponent", 0)
    exact = tool == "power" and isinstance(base, int) and isinstance(exponent, int)
    if exact and abs(base) > 1 and exponent > 4 * MAX_DIGITS / math.log10(abs(base)):
        return f"the result would have over {4 * MAX_DIGITS} digits"
    # Python multiplies a string or a list by an integer, however large.
    if int not in map(type, args.values()):
        return None
    properties = function.parameters["properties"]
    numbers = [
        v for k, v in args.items() if properties.get(k, {}).get("type") in ("number", "integer")
    ]
    if any(isinstance(v, str | list | tuple) for v in numbers) and any(
        isinstance(v, int) and abs(v) > 100_000 for v in numbers
    ):
        return "an argument that must be a number is not one"
    return None


def tangled(*folders: Any) -> str | None:
    """Say why a file tree is unusable, if it is. BFCL's ``cp`` can create cycles."""
    sizes: dict[int, float] = {}

    def size(item: Any) -> float:
        contents = getattr(item, "contents", None)
        if contents is None:
            return 1
        if id(contents) not in sizes:
            sizes[id(contents)] = math.inf  # Met again before this returns, it is a loop.
            sizes[id(contents)] = 1 + sum(map(size, contents.values()))
        return sizes[id(contents)]

    largest = max(map(size, folders))
    if largest == math.inf:
        return "a directory cannot be put inside itself"
    return (
        f"the file system would have over {MAX_ENTRIES} entries" if largest > MAX_ENTRIES else None
    )
