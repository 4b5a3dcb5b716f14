"""Adds and removes one item in a JSON text, and leaves every other character as it is.

The text must be valid JSON. A place is the keys and indexes that lead to a value.
"""

import json
import re
from collections.abc import Sequence
from typing import NamedTuple

Place = Sequence[str | int]

_PUNCTUATION = re.compile(r"[\s,:]*")
_decode = json.JSONDecoder().raw_decode


class _Item(NamedTuple):
    key: str | int
    start: int
    value_start: int
    end: int


class _Container(NamedTuple):
    """An object or an array, with the positions of its two brackets."""

    opening: int
    items: list[_Item]
    closing: int


def _skip(text: str, at: int) -> int:
    match = _PUNCTUATION.match(text, at)
    assert match is not None
    return match.end()


def _container(text: str, place: Place) -> _Container:
    if place:
        siblings = _container(text, place[:-1]).items
        opening = next(item.value_start for item in siblings if item.key == place[-1])
    else:
        opening = _skip(text, 0)
    items: list[_Item] = []
    at = _skip(text, opening + 1)
    while text[at] not in "]}":
        key, key_end = _decode(text, at) if text[opening] == "{" else (len(items), at)
        value_start = _skip(text, key_end)
        items.append(_Item(key, at, value_start, _decode(text, value_start)[1]))
        at = _skip(text, items[-1].end)
    return _Container(opening, items, at)


def _indentation(text: str, at: int) -> str:
    line = text[text.rfind("\n", 0, at) + 1 : at]
    return line.removesuffix(line.lstrip())


def append(text: str, place: Place, value: object, key: str | None = None) -> str:
    """Add a value to the end of an array, or of an object under ``key``, in the text's style."""
    opening, items, closing = _container(text, place)
    label = "" if key is None else f"{json.dumps(key)}: "
    newline = "\r\n" if "\r\n" in text else "\n"
    first_indented = re.search(r"\n([ \t]+)\S", text)
    step = first_indented[1] if first_indented else "  "
    outer = _indentation(text, opening)
    inner = _indentation(text, items[-1].start) if items else outer + step
    lines = (label + json.dumps(value, indent=step, ensure_ascii=False)).split("\n")
    block = "".join(newline + inner + line for line in lines)
    if not items:
        return text[: opening + 1] + block + newline + outer + text[closing:]
    if "\n" not in text[opening:closing]:
        block = f" {label}{json.dumps(value, ensure_ascii=False)}"
    return f"{text[: items[-1].end]},{block}{text[items[-1].end :]}"


def delete(text: str, place: Place) -> str:
    """Remove the item at a place. It takes back exactly what `append` added."""
    opening, items, closing = _container(text, place[:-1])
    at = [item.key for item in items].index(place[-1])
    if len(items) == 1:
        return text[: opening + 1] + text[closing:]
    if at == 0:
        return text[: items[0].start] + text[items[1].start :]
    return text[: items[at - 1].end] + text[items[at].end :]
