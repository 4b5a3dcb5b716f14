"""Putting imports off, so that a guarded shell command does not wait for Gymnasium and NumPy."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any


def lazy_exports(package: str, exports: Mapping[str, Sequence[str]]) -> Callable[[str], Any]:
    """Return a package's ``__getattr__``, given the names that it takes from each module."""
    modules = {name: module for module, names in exports.items() for name in names}

    def get(name: str) -> Any:
        if name in modules:
            return getattr(import_module(modules[name]), name)
        if name.isidentifier() and find_spec(f"{package}.{name}"):
            return import_module(f"{package}.{name}")
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return get


def when_imported(name: str, callback: Callable[[ModuleType], object]) -> None:
    """Call a function with a module: now if it has been imported, and else as soon as it is."""
    if name in sys.modules:
        callback(import_module(name))
    else:
        if name not in _watches:
            _watches[name] = _ImportWatch(name)
            sys.meta_path.insert(0, _watches[name])
        _watches[name].callbacks.append(callback)


class _ImportWatch:
    """An import hook that lets the usual loader load one module, and then runs the callbacks."""

    def __init__(self, name: str) -> None:
        self._name, self._is_searching = name, False
        self._loader: Any = None
        self.callbacks: list[Callable[[ModuleType], object]] = []

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if name != self._name or self._is_searching:
            return None
        self._is_searching = True
        try:
            spec = find_spec(name)
        finally:
            self._is_searching = False
        if spec:
            self._loader, spec.loader = spec.loader, self  # type: ignore[assignment]
        return spec

    def create_module(self, spec: ModuleSpec) -> Any:
        return self._loader.create_module(spec)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        sys.meta_path.remove(_watches.pop(self._name))
        for callback in self.callbacks:
            callback(module)


_watches: dict[str, _ImportWatch] = {}
