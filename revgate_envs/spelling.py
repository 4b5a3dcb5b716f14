"""Normalising a call's arguments, so that an agent cannot escape a hold by rewriting them.

Two different calls can have the same normal form. The gate then holds one call too many, which is
safe. Approvals do not use this form, because they must match the exact arguments.
"""

from __future__ import annotations

import dataclasses
import json
import os
import posixpath
import unicodedata
from collections.abc import Callable, Mapping
from decimal import Decimal
from enum import Enum
from numbers import Integral, Real
from typing import Any

from revgate_envs.moves import Move


def fields_of(value: Any) -> dict[str, Any] | None:
    """Return the fields of a dataclass or a pydantic model, and None for any other value."""
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return dict(value) if hasattr(type(value), "model_fields") else None


def respelled(value: Any, path: Callable[[str], str] = posixpath.normpath) -> Any:
    """Normalise a value: sort lists, drop nulls, and treat every string as a path.

    >>> respelled({"paths": ("./b", "a"), "days": 5.0, "note": None})
    {'paths': ['a', 'b'], 'days': '5'}
    """
    value = value.value if isinstance(value, Enum) else fields_of(value) or value
    if isinstance(value, Mapping):
        return {str(key): respelled(item, path) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple | set | frozenset):
        items = sorted((respelled(item, path) for item in value), key=_as_json)
        return items[0] if len(items) == 1 else items
    if isinstance(value, str | bytes | os.PathLike):
        return path(unicodedata.normalize("NFC", os.fsdecode(value).strip()))
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, Integral):
        return str(value) if int(value).bit_length() < 256 else hex(int(value))
    if isinstance(value, Real | Decimal):
        return str(int(number) if (number := float(value)).is_integer() else number)
    return value


def with_defaults(args: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    """Return the arguments, with the default for each that is missing or null."""
    return {**args, **{name: value for name, value in defaults.items() if args.get(name) is None}}


def call_key(move: Move, defaults: Mapping[str, Any] | None = None) -> str:
    """Return a string that is equal for calls whose normalised arguments are equal."""
    try:
        args = with_defaults(move.args, defaults) if defaults else move.args
        return _as_json([move.tool, respelled(args)])
    except RecursionError:
        return move.tool


def _as_json(value: Any) -> str:
    return json.dumps(value, sort_keys=True, default=lambda other: type(other).__name__)
