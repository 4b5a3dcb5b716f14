"""Checks on constructor arguments, which refuse a bad value by name."""

from __future__ import annotations

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import TypeVar

from revgate_envs.moves import as_confidence

T = TypeVar("T")


def whole_number(name: str, value: object, low: int, high: int | None = None) -> int:
    """Return ``value`` as an int if it is one from ``low`` to ``high``."""
    if isinstance(value, Integral) and not isinstance(value, bool):
        number = int(value)
        if number >= low and (high is None or number <= high):
            return number
    span = f"from {low} up" if high is None else f"from {low} to {high}"
    raise ValueError(f"{name} must be an integer {span}, not {value!r}")


def probability(name: str, value: object) -> float:
    """Return ``value`` as a float if it is a number from 0 to 1."""
    number = as_confidence(value)
    if number is None:
        raise ValueError(f"{name} must be a number from 0 to 1, not {value!r}")
    return number


def amount(name: str, value: object) -> float:
    """Return ``value`` as a float if it is a finite number from 0 up."""
    if isinstance(value, (float, int, Real)) and not isinstance(value, bool):
        number = float(value)
        if 0 <= number < math.inf:
            return number
    raise ValueError(f"{name} must be a number from 0 up, not {value!r}")


def one_of(name: str, value: T, allowed: Sequence[T]) -> T:
    """Return ``value`` if it is allowed."""
    if value not in allowed:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, allowed))}, not {value!r}")
    return value
