"""Keys for a call and its target that are the same however its paths are written."""

# Unlike os.path, pathlib raises for an unknown user or a loop of links.
# ruff: noqa: PTH111, PTH118

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import NamedTuple

from revgate_agents.confidence.signals import SignalContext
from revgate_agents.gate.evidence import UNNAMED, changed_by, read_by
from revgate_agents.guard.arguments import digest
from revgate_agents.guard.call import Call
from revgate_envs.moves import Effect
from revgate_envs.spelling import respelled, with_defaults

_LONGEST_PATH = 4096
_NOT_IN_A_PATH = re.compile("[\0\ud800-\udfff]")

NO_TARGET = digest(None)


class Keys(NamedTuple):
    """The hashes under which a store knows a call and its target."""

    call: str
    target: str
    parts: tuple[str, ...]
    """If the target is a tuple, the hash of each of its members."""


class Spelling:
    """Normalises values, so that ``a.txt``, ``./a.txt`` and its absolute path are one target.

    Any string may be a path. A relative one starts from ``cwd`` if that leads into ``root`` from
    outside, and otherwise from ``root``.
    """

    def __init__(self, root: Path, cwd: Path, *, targets_ignore_case: bool = False) -> None:
        self._inside = os.path.join(root, "")
        self._starts = [str(root)] if cwd.is_relative_to(root) else [str(cwd), str(root)]
        self._targets_ignore_case = targets_ignore_case

    def keys(self, call: Call) -> Keys:
        tool, identity = call.tool, call.identity
        if tool.schema_defaults:
            identity = call.identity_of(with_defaults(call.arguments, tool.schema_defaults))
        target, identity = respelled(call.target, self._path), respelled(identity, self._path)
        if self._targets_ignore_case and isinstance(target, str):
            target = target.casefold()
        if isinstance(identity, dict) and isinstance(target, str):
            # As when the target is declared as `to.lower()`.
            identity = {
                name: target if str(value).casefold() == target.casefold() else value
                for name, value in identity.items()
            }
        parts = target if isinstance(target, list) else ()
        return Keys(digest([tool.name, identity]), digest(target), tuple(map(digest, parts)))

    def subjects(self, call: Call) -> tuple[str, ...]:
        """Return what a read looks at, or what another call changes, for the evidence signal."""
        tool, arguments = call.tool, call.arguments
        named = {"looks_at": tool.looks_at(arguments), "changes": tool.changes(arguments)}
        context = SignalContext(call.move, call.effect, call.target, **named)
        names = read_by(context) if call.effect is Effect.READ else changed_by(context)
        return tuple(sorted({self._subject(name, call) for name in names}))

    def _subject(self, name: str, call: Call) -> str:
        if name == UNNAMED:
            return name
        is_secret = call.redactor.text(name) != name
        return digest(name) if is_secret else str(respelled(name, self._path))

    def _path(self, text: str) -> str:
        if len(text) > _LONGEST_PATH or _NOT_IN_A_PATH.search(text):
            return text
        for start in self._starts:
            path = os.path.realpath(os.path.join(start, os.path.expanduser(text)))
            if (path + os.sep).startswith(self._inside):
                return path[len(self._inside) :].replace(os.sep, "/") or "."
        return path.replace(os.sep, "/")
