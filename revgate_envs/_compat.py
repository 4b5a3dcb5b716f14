"""Keeps the import paths of earlier releases working after a module has moved."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType


class _MovedModules:
    """An import hook that answers an old path with the very module that took its place."""

    def __init__(self, moved: Mapping[str, str]) -> None:
        self._moved = moved

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in self._moved else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(self._moved[module.__name__])


def keep_importable(package: str, moved: Mapping[str, str]) -> None:
    """Make each old module of ``package`` import the new one, when it is first asked for."""
    sys.meta_path.insert(0, _MovedModules({f"{package}.{old}": new for old, new in moved.items()}))


keep_importable(
    "revgate_envs",
    {f"{env}.episode": f"revgate_envs.{env}.dynamics" for env in ("bfcl", "sandbox", "uq")},
)
