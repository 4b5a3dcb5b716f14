"""Deciding whether two calls are equivalent.

They are if they have the same tool and, after defaults are filled in, the same values. 65 equals
65.0, and tags, mentions and doors can be in any order. Free text must have the same words, in any
case, spacing and punctuation. A file tool must also have the same working directory.
"""

from __future__ import annotations

import re
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

from revgate_envs.bfcl.library import Function
from revgate_envs.bfcl.world import FILES, World

_FREE_TEXT = frozenset(
    {"content", "message", "comment_content", "title", "description", "resolution"}
)
_UNORDERED = frozenset({"tags", "mentions", "mentioned_usernames", "door"})
# A number keeps its sign and its decimal point: 1.5 and -15 must not read alike.
_WORD = re.compile(r"(?<!\w)-?\d+(?:[.,]\d+)*|\w+")


class Signature(NamedTuple):
    """Equivalent calls have equal signatures. Reworded ones differ in ``wording`` alone."""

    tool: str
    place: tuple[str, ...]
    values: Hashable
    wording: Hashable


def _plain(value: Any) -> Hashable:
    if type(value) is str:
        return value
    if isinstance(value, Mapping):
        return frozenset((key, _plain(item)) for key, item in value.items())
    if isinstance(value, list | tuple):
        return tuple(map(_plain, value))
    # Python already takes 65 for 65.0, but would take 1 for True as well.
    return ("bool", value) if isinstance(value, bool) else value


def signature(
    tool: str, function: Function, args: Mapping[str, Any], world: World | None
) -> Signature:
    """Return a call's signature. With a world, a file tool's includes the working directory."""
    given = {**function.defaults, **args}
    if isinstance(given.get("updates"), dict):
        given |= {name: value for name, value in given.pop("updates").items() if value is not None}
    values, wording = [], []
    for name, value in given.items():
        if name in _FREE_TEXT and isinstance(value, str):
            wording.append((name, tuple(_WORD.findall(value.casefold()))))
        elif name in _UNORDERED and isinstance(value, list | tuple):
            values.append((name, _plain(sorted(value, key=repr))))
        else:
            values.append((name, _plain(value)))
    place = []
    folder = world.folder() if world and function.owner == FILES else None
    while folder is not None:
        place.append(str(folder.name))
        folder = folder.parent
    return Signature(tool, tuple(place), frozenset(values), frozenset(wording))
