"""Hashing a call's arguments exactly, and showing them without their secrets."""

from __future__ import annotations

import hashlib
import json
import math
import os
import pickle
from collections.abc import Collection, Iterator, Mapping
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any
from uuid import UUID

from revgate_envs.spelling import fields_of

REDACTED = "[redacted]"

_SPELLED_OUT = (str, bytes, float, complex, Enum, PurePath, date, time, timedelta, Decimal, UUID)
_THIS_PROCESS = os.urandom(8).hex()
_DEEPEST = 20


def digest(value: Any) -> str:
    """Return a hash of a value, which is the same in every process for equal values of equal types.

    Stored approvals rely on it, so it must never change for plain data.
    """
    return hashlib.sha256(json.dumps(_canonical(value)).encode()).hexdigest()


def _canonical(value: Any) -> Any:
    kind = type(value).__qualname__
    if value is None or isinstance(value, int):
        return [kind, hex(value or 0)]
    if isinstance(value, _SPELLED_OUT):
        return [kind, ascii(value)]
    if isinstance(value, list | tuple):
        return [kind, *map(_canonical, value)]
    if isinstance(value, Mapping | set | frozenset):
        items = value.items() if isinstance(value, Mapping) else value
        return [kind, *sorted(map(_canonical, items), key=repr)]
    if (fields := fields_of(value)) is not None:
        return [kind, _canonical(fields)]
    try:
        return [kind, pickle.dumps(value, 5).hex()]
    except Exception:  # What cannot be pickled, such as a connection, matches only itself.
        return [kind, _THIS_PROCESS, os.getpid(), id(value)]


def _texts(value: Any, depth: int = 0) -> Iterator[str]:
    value = fields_of(value) or value
    if isinstance(value, Mapping | list | tuple | set | frozenset) and depth < _DEEPEST:
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(item, depth + 1)
    elif value is not None and not isinstance(value, bool):
        yield _text(value)


def _text(value: Any) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    # Any other object's text may show whatever it holds, such as a client's key.
    known = isinstance(value, (*_SPELLED_OUT, int))
    return (
        str(value).encode(errors="backslashreplace").decode()
        if known
        else f"<{type(value).__name__}>"
    )


class Redactor:
    """Hides the named arguments, also where a target or another argument repeats them."""

    def __init__(self, arguments: Mapping[str, Any], names: Collection[str]) -> None:
        self._names = names
        hidden = {text for name in names for text in _texts(arguments.get(name)) if text}
        self._hidden = sorted(hidden, key=len, reverse=True)

    def text(self, value: Any) -> str:
        """Return a value as text. A secret of under four characters is hidden only if it is all."""
        text = repr(self.plain(value)) if isinstance(value, tuple) else _text(value)
        for secret in self._hidden:
            if len(secret) >= 4 or text == secret:
                text = text.replace(secret, REDACTED)
        return text

    def plain(self, value: Any, depth: int = 0) -> Any:
        """Return a value as JSON data, with its secrets hidden."""
        value = fields_of(value) or value
        if isinstance(value, Mapping) and depth < _DEEPEST:
            return {
                self.text(key): REDACTED if key in self._names else self.plain(item, depth + 1)
                for key, item in value.items()
            }
        if isinstance(value, list | tuple | set | frozenset) and depth < _DEEPEST:
            return [self.plain(item, depth + 1) for item in value]
        if value is None or isinstance(value, bool):
            return value
        text = self.text(value)
        is_number = type(value) is int or (type(value) is float and math.isfinite(value))
        return value if is_number and REDACTED not in text else text
