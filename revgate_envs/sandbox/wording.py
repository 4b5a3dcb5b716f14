"""Names and phrasing. They vary with the seed, and tell nothing about the hidden case."""

from __future__ import annotations

import random
import zlib
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from math import floor
from typing import Any, TypeVar

from revgate_envs.core import Option

T = TypeVar("T")

SPLITS = ("train", "test")
MAX_TARGETS = 16
NUMBERS = tuple(f"#{index + 1}" for index in range(MAX_TARGETS))
"""What each target is called besides its name."""


def of_split(options: Sequence[T], split: str) -> Sequence[T]:
    """Return a split's half of the options, which alternate. A single option serves both splits."""
    return options[SPLITS.index(split) :: 2] or options


def number_repeats(targets: Sequence[dict[str, Any]], field: str) -> None:
    """Make a field unique among the targets, by appending a number to any repeated value."""
    seen = set()
    for number, fields in enumerate(targets, 1):
        if fields[field] in seen:
            fields[field] = f"{fields[field]}{number}"
        seen.add(fields[field])


class Choices:
    """The options for ``Draw.each``: lists of words, or a ``range`` that both splits share."""

    def __init__(self, *options: Sequence[Any]) -> None:
        self.by_split: dict[str, list[tuple[Sequence[Any], float]]] = {}
        """A split's half of each set of options, with its length."""
        for split in SPLITS:
            halves = [
                each if isinstance(each, range) else of_split(each, split) for each in options
            ]
            self.by_split[split] = [(half, float(len(half))) for half in halves]


class Draw:
    """The source of randomness for names."""

    def __init__(self, seed: int, split: str) -> None:
        self._random = random.Random(seed).random
        self._split = split
        self._half = slice(SPLITS.index(split), None, 2)

    def number(self, low: int, high: int) -> int:
        """Return an integer from ``low`` to ``high``, both included."""
        # random() is the one method whose stream Python keeps from version to version.
        return low + floor(self._random() * (high - low + 1))

    def word(self, options: Sequence[T]) -> T:
        """Return one of this split's half of the options."""
        half = options[self._half] or options
        return half[floor(self._random() * len(half))]

    def each(self, choices: Choices) -> list[Any]:
        """Return one of each set of options, more quickly than ``word`` and ``number`` would."""
        chance = self._random
        return [half[floor(chance() * size)] for half, size in choices.by_split[self._split]]


@cache
def _checksum(key: str, target: int | None) -> int:
    """Return the start of the checksum that picks a phrase's wording. The seed completes it."""
    return zlib.crc32(f"{key}{target}".encode())


class Scene:
    """An episode's names and phrases, and the worlds that a lookup may read.

    ``worlds`` has one world for each target, which fits what the agent has seen. It is chosen
    without regard to the hidden case, so a lookup cannot reveal that.
    """

    def __init__(
        self,
        name_target: Callable[[Draw], dict[str, Any]],
        phrases: Mapping[str, Sequence[str]],
        targets: int,
        seed: int,
        split: str,
    ) -> None:
        self.seed = seed
        self.split = split
        self.worlds: Sequence[Any] = ()
        self.targets: list[dict[str, Any]] = []
        self.index: dict[str, int] = {}
        self.options: dict[Any, Sequence[Option]] = {}
        """The env's cache of ``Option`` lists, which contain this episode's names."""
        self._phrases, self._salt = phrases, b"%d" % seed
        draw, number = Draw(seed, split), 0
        for _ in range(1000 * targets):
            fields = name_target(draw)
            if (name := fields["name"]) not in self.index:
                self.index[name] = self.index[NUMBERS[number]] = number
                self.targets.append(fields)
                if (number := number + 1) == targets:
                    return
        raise ValueError(f"name_target did not give {targets} different names")

    def say(self, key: str, target: int | None = None, **extra: Any) -> str:
        """Fill in a phrase. Its wording depends on the seed alone, never on the hidden case."""
        return self.fill(key, target, extra)

    def fill(self, key: str, target: int | None, extra: dict[str, Any]) -> str:
        """Like ``say``, but with the extra fields in a dict."""
        options = self._phrases[key]
        template = options[0]
        if len(options) > 1:
            draw = zlib.crc32(self._salt, _checksum(key, target))
            template = options[draw % 997 % len(options)]
        if target is None:
            return template.format_map(extra)
        return template.format_map(self.targets[target] | extra if extra else self.targets[target])
