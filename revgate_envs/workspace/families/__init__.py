"""The families of tasks, by name. Each other module in this folder is one family."""

from __future__ import annotations

import pkgutil
from importlib import import_module
from typing import TypeVar, get_args

from revgate_envs.settings import one_of
from revgate_envs.workspace.family import Family, Level

F = TypeVar("F", bound=type[Family])

FAMILIES: dict[str, type[Family]] = {}


def check_family(family: F) -> F:
    """Return a family if it is fully declared, and its name is not another's."""
    if missing := [name for name in ("name", "kind", "level") if not hasattr(family, name)]:
        raise TypeError(f"family {family.__name__} must set {', '.join(missing)}")
    one_of(f"the level of {family.name}", family.level, get_args(Level))
    one_of(f"the split of {family.name}", family.split, ("train", "test"))
    known = FAMILIES.get(family.name, family)
    if (known.__module__, known.__qualname__) != (family.__module__, family.__qualname__):
        raise ValueError(f"there is a family named {family.name} already, in {known.__module__}")
    return family


def register_family(family: F) -> F:
    """Make a family known by its name. This works as a class decorator too."""
    check_family(family)
    FAMILIES[family.name] = family
    return family


def _register_this_folder() -> None:
    for found in pkgutil.iter_modules(__path__, f"{__name__}."):
        for value in vars(import_module(found.name)).values():
            if isinstance(value, type) and issubclass(value, Family) and value is not Family:
                register_family(value)


_register_this_folder()
