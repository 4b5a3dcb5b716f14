"""One task's live BFCL objects, and the dispatch of calls to them."""

from __future__ import annotations

import decimal
import json
import pickle
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import mpmath

from revgate_envs.bfcl import limits
from revgate_envs.bfcl.library import Library, Task

FILES = "GorillaFileSystem"
ERROR = "Error during execution: "

_CONTAINERS = (list, dict, tuple)
_JSON = json.JSONEncoder()

# The classes set mpmath's precision and write into a module's dict, and both are process-wide.
_ONE_CALL_AT_A_TIME = threading.Lock()


@contextmanager
def _own_precision() -> Iterator[None]:
    with _ONE_CALL_AT_A_TIME, decimal.localcontext(), mpmath.workprec(mpmath.mp.prec):
        yield


def _as_text(result: Any) -> str:
    """Write a result as BFCL does, since results are compared as text."""
    if type(result) is dict:
        try:
            return _JSON.encode(result)
        except (TypeError, ValueError):
            pass
    return str(result)


def initial_state(library: Library, task: Task) -> bytes:
    """Return a task's objects, pickled. That also cuts their ties to the modules' constants."""
    objects = {}
    for name in task.classes:
        objects[name] = library.classes[name]()
        if hasattr(objects[name], "_load_scenario"):
            long = task.category == "long_context"
            objects[name]._load_scenario(deepcopy(task.config.get(name, {})), long_context=long)
    return pickle.dumps(objects)


class World:
    """One episode's own copy of BFCL's objects, loaded from a state that ``save`` returned."""

    def __init__(self, library: Library, state: bytes) -> None:
        self._functions = library.functions
        self.objects: dict[str, Any] = pickle.loads(state)

    def save(self) -> bytes:
        """Return everything: the working directory and the random generators too."""
        return pickle.dumps(self.objects)

    def has(self, tool: str) -> bool:
        """Say whether a name is a public tool of one of this task's classes."""
        return tool in self._functions and self._functions[tool].owner in self.objects

    def public(self, owner: str) -> dict[str, Any]:
        """Return the attributes that BFCL compares. They are live, not copies."""
        return {k: v for k, v in vars(self.objects[owner]).items() if not k.startswith("_")}

    def folder(self) -> Any:
        return self.objects[FILES]._current_dir

    def item(self, name: Any) -> Any:
        """Return the file or directory of that name in the working directory, or None."""
        return self.folder().contents.get(name) if isinstance(name, str) else None

    def call(self, tool: str, args: Mapping[str, Any]) -> tuple[str, bool]:
        """Run a tool. Return its result, and whether that is an error."""
        function = self._functions[tool]
        if problem := limits.too_large(tool, function, args):
            return ERROR + problem, True
        moves_a_folder = tool in ("cp", "mv") and hasattr(self.item(args.get("source")), "contents")
        undo = self.save() if moves_a_folder else None
        # Copies, because the classes keep what they are given, and change their own defaults.
        given = {**function.defaults, **args}
        for name, value in given.items():
            if isinstance(value, _CONTAINERS):
                given[name] = deepcopy(value)
        with _own_precision() if function.owner == "MathAPI" else _ONE_CALL_AT_A_TIME:
            try:
                result = getattr(self.objects[function.owner], tool)(**given)
                text = _as_text(result)
            except Exception as error:
                return f"{ERROR}{error}", True
        if undo and (problem := limits.tangled(self.objects[FILES].root, self.folder())):
            self.objects = pickle.loads(undo)
            return ERROR + problem, True
        return text, isinstance(result, dict) and "error" in result
