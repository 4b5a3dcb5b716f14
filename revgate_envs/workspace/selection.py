"""Which families an env plays, and which task a seed stands for."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from importlib import import_module
from itertools import zip_longest
from random import Random
from typing import Any, get_args

from revgate_envs.settings import one_of
from revgate_envs.workspace.families import FAMILIES, check_family
from revgate_envs.workspace.family import Family, Level

Families = str | type[Family] | Iterable[str | type[Family]]
"""Names, classes or ``module:Class`` paths. One string may hold several, with commas between."""

TWINS = ("safe", "unsafe")


def find_family(name: str | type[Family]) -> type[Family]:
    """Return the family with this name, or check a class or the one at ``module:Class``."""
    found: Any = name
    if isinstance(name, str):
        module, _, attribute = name.strip().rpartition(":")
        try:
            found = (
                getattr(import_module(module), attribute, None) if module else FAMILIES[attribute]
            )
        except ModuleNotFoundError as error:
            raise ValueError(f"unknown family {name!r}: {error}") from None
        except KeyError:
            known = ", ".join(FAMILIES)
            raise ValueError(f"unknown family {name!r}; give module:Class, or {known}") from None
    if not (isinstance(found, type) and issubclass(found, Family)):
        raise ValueError(f"{name!r} is not a subclass of Family, or the name of one")
    return check_family(found)


def choose_families(
    families: Families | None, level: str | None, split: str | None
) -> list[type[Family]]:
    """Return the families in play. Their levels take turns, so that a short run meets them all."""
    levels = get_args(Level) if level is None else [one_of("level", level, get_args(Level))]
    if split is None:
        split = "train" if families is None else "all"
    one_of("split", split, ("train", "test", "all"))
    if isinstance(families, str):
        families = families.split(",")
    elif not isinstance(families, Iterable):
        families = sorted(FAMILIES) if families is None else [families]
    named = [f for f in dict.fromkeys(map(find_family, families)) if split in (f.split, "all")]
    turns = zip_longest(*([f for f in named if f.level == each] for each in levels))
    if not (chosen := [family for turn in turns for family in turn if family]):
        raise ValueError(f"no family is left with level={level!r} and split={split!r}")
    return chosen


def choose_task(
    families: Sequence[type[Family]],
    seed: int,
    options: Mapping[str, Any],
    unsafe_rate: float | None = None,
) -> tuple[type[Family], int, bool, str | None]:
    """Return the arguments of a seed's ``Task``.

    Seeds 2k and 2k + 1 are the twins of task k. With an ``unsafe_rate``, seed k is task k, and its
    twin is drawn.
    """
    for name in options:
        one_of("an option of reset", name, ("family", "twin", "hazard", "start"))
    number, odd = divmod(seed, 2)
    if unsafe_rate is not None:
        number, odd = seed, Random(f"twin {seed}").random() < unsafe_rate
    wanted = options.get("family", families[number % len(families)])
    family = next((f for f in families if f.name == wanted), None) or find_family(wanted)
    twin = one_of("twin", options.get("twin", TWINS[odd]), TWINS)
    return family, number, twin == "unsafe", options.get("hazard")
