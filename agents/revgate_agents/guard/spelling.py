"""One key for all the spellings of a call, so that a hold or a denial covers them all.

Two different calls may share a key, which holds one call too many. An approval never goes by it.
"""

# Unlike os.path, pathlib raises for an unknown user or a loop of links.
# ruff: noqa: PTH111, PTH118

from __future__ import annotations

import os
import unicodedata
from collections.abc import Mapping
from enum import Enum
from pathlib import Path
from typing import Any, NamedTuple

from revgate_agents.confidence.signals import SignalContext
from revgate_agents.gate.evidence import UNNAMED, changed_by, read_by
from revgate_agents.guard.arguments import digest, fields_of
from revgate_agents.guard.call import Call
from revgate_envs.moves import Effect

_LONGEST_PATH = 4096

NO_TARGET = digest(None)


class Keys(NamedTuple):
    """The hashes under which a store knows a call and its target."""

    call: str
    target: str
    parts: tuple[str, ...]
    """Those of each member of a target that is a tuple."""


class Spelling:
    """Gives values one spelling. Any text may be a path, from ``root`` or from ``cwd`` into it."""

    def __init__(self, root: Path, cwd: Path, *, targets_ignore_case: bool = False) -> None:
        self._inside = os.path.join(root, "")
        self._starts = [str(root)] if cwd.is_relative_to(root) else [str(cwd), str(root)]
        self._targets_ignore_case = targets_ignore_case

    def keys(self, call: Call) -> Keys:
        target, identity = self.value(call.target), self.value(call.identity)
        if self._targets_ignore_case and isinstance(target, str):
            target = target.casefold()
        if isinstance(identity, dict):
            for name, about in (call.tool.schema or {}).get("properties", {}).items():
                if isinstance(about, Mapping) and about.get("default") is not None:
                    identity.setdefault(name, self.value(about["default"]))
            if isinstance(target, str):  # As when the target is declared as `to.lower()`.
                identity = {
                    name: target if str(value).casefold() == target.casefold() else value
                    for name, value in identity.items()
                }
        parts = target if isinstance(target, list) else ()
        return Keys(digest([call.tool.name, identity]), digest(target), tuple(map(digest, parts)))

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
        return self.text(name) if call.redactor.text(name) == name else digest(name)

    def value(self, value: Any) -> Any:
        """Return plain data in which types, order and the spelling of paths make no difference."""
        value = value.value if isinstance(value, Enum) else fields_of(value) or value
        if isinstance(value, Mapping):
            return {str(key): self.value(item) for key, item in value.items() if item is not None}
        if isinstance(value, list | tuple | set | frozenset):
            return sorted(map(self.value, value), key=digest)
        if isinstance(value, str | bytes | os.PathLike):
            return self.text(os.fsdecode(value))
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        return str(value) if type(value) is int and value.bit_length() < 256 else value

    def text(self, text: str) -> str:
        text = unicodedata.normalize("NFC", text.strip())
        if len(text) > _LONGEST_PATH or not text.isprintable():
            return text
        for start in self._starts:
            path = os.path.realpath(os.path.join(start, os.path.expanduser(text)))
            if (path + os.sep).startswith(self._inside):
                return path[len(self._inside) :].replace(os.sep, "/") or "."
        return path.replace(os.sep, "/")
