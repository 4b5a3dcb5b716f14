"""BFCL's classes, tool descriptions and tasks, loaded once in a process."""

from __future__ import annotations

import builtins
import inspect
import json
import os
import sys
import threading
from collections.abc import Mapping
from types import ModuleType
from typing import Any, NamedTuple

from revgate_envs.bfcl import source
from revgate_envs.bfcl.syntax import parse_calls
from revgate_envs.moves import Move

_JSON_TYPES = {"dict": "object", "float": "number", "tuple": "array"}


class Function(NamedTuple):
    """One of the 128 tools."""

    owner: str
    description: str
    parameters: dict[str, Any]
    order: tuple[str, ...]
    defaults: dict[str, Any]


class Task(NamedTuple):
    """A conversation, with the reference's calls for each of its turns."""

    name: str
    category: str
    messages: tuple[str, ...]
    classes: tuple[str, ...]
    config: dict[str, Any]
    revealed: dict[str, int]
    """The tools that are left out of the prompt at first, with the turn that brings each."""
    reference: tuple[tuple[Move, ...], ...]


def _as_json_schema(schema: Mapping[str, Any]) -> dict[str, Any]:
    converted = dict(schema)
    if converted.get("type") == "any":
        del converted["type"]
    elif "type" in converted:
        converted["type"] = _JSON_TYPES.get(converted["type"], converted["type"])
    if "properties" in schema:
        converted["properties"] = {k: _as_json_schema(v) for k, v in schema["properties"].items()}
    if "items" in schema:
        converted["items"] = _as_json_schema(schema["items"])
    return converted


class Library:
    """Everything that is read from the wheel. Nothing changes it afterwards."""

    def __init__(self, files: Mapping[str, bytes]) -> None:
        self._files = files
        self._long_context = self._module("long_context")
        self.classes: dict[str, Any] = {}
        self.functions: dict[str, Function] = {}
        for owner, module in source.MODULES.items():
            self.classes[owner] = getattr(self._module(module), owner)
            for doc in self._rows(source.DOCS.format(module)):
                method = getattr(self.classes[owner], doc["name"])
                _, *parameters = inspect.signature(method).parameters.values()
                self.functions[doc["name"]] = Function(
                    owner,
                    doc["description"],
                    _as_json_schema(doc["parameters"]),
                    tuple(p.name for p in parameters),
                    {p.name: p.default for p in parameters if p.default is not p.empty},
                )
        self._tasks: dict[str, dict[str, Task]] = {}

    def _rows(self, name: str) -> list[Any]:
        return [json.loads(line) for line in self._files[name].splitlines() if line.strip()]

    def _module(self, name: str) -> ModuleType:
        """Load a file under a name of our own, so that an installed ``bfcl_eval`` is left alone."""

        def import_(wanted: str, *args: Any, **kwargs: Any) -> ModuleType:
            is_sibling = wanted.startswith("bfcl_eval.")
            return self._long_context if is_sibling else __import__(wanted, *args, **kwargs)

        module = ModuleType(f"_revgate_bfcl_{name}")
        vars(module)["__builtins__"] = vars(builtins) | {"__import__": import_}
        path = source.CODE.format(name)
        exec(
            compile(self._files[path], f"bfcl_eval/{path}", "exec", dont_inherit=True), vars(module)
        )
        sys.modules[module.__name__] = module  # Worlds are copied through pickle.
        return module

    def tasks(self, category: str) -> dict[str, Task]:
        """Return a category's 200 tasks by name, in BFCL's order."""
        if category not in self._tasks:
            answers = {
                r["id"]: r["ground_truth"] for r in self._rows(source.ANSWERS.format(category))
            }
            self._tasks[category] = {
                row["id"]: Task(
                    row["id"],
                    category,
                    tuple("\n".join(m["content"] for m in turn) for turn in row["question"]),
                    tuple(row["involved_classes"]),
                    row["initial_config"],
                    {
                        t: int(turn)
                        for turn, ts in row.get("missed_function", {}).items()
                        for t in ts
                    },
                    tuple(tuple(map(self._reference_move, turn)) for turn in answers[row["id"]]),
                )
                for row in self._rows(source.TASKS.format(category))
            }
        return self._tasks[category]

    def _reference_move(self, text: str) -> Move:
        [(tool, positional, named)] = parse_calls(text)
        return Move(
            tool, dict(zip(self.functions[tool].order, positional, strict=False)) | named, 1.0
        )


_LOCK = threading.Lock()
_LOADED: list[Library] = []


def load_library(named: str | os.PathLike[str] | None = None) -> Library:
    """Return the library. It is loaded once, since every valid source has the same files."""
    with _LOCK:
        if named or not _LOADED:
            files = source.read_files(source.locate(named))
            if not _LOADED:
                _LOADED.append(Library(files))
        return _LOADED[0]
