"""Names and phrasing. They vary with the seed and lie outside the belief."""

from __future__ import annotations

import random
import zlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

T = TypeVar("T")

SPLITS = ("train", "test")


def of_split(options: Sequence[T], split: str) -> Sequence[T]:
    """Return every second option: the splits take turns. A lone option serves both."""
    return options[SPLITS.index(split) :: 2] or options


class Draw:
    """The source of randomness for names."""

    def __init__(self, seed: int, split: str) -> None:
        self._random = random.Random(seed).random
        self._split = split

    def number(self, low: int, high: int) -> int:
        """Return an integer from ``low`` to ``high``, both included."""
        # random() is the one method whose stream Python keeps from version to version.
        return low + int(self._random() * (high - low + 1))

    def word(self, options: Sequence[T]) -> T:
        """Return one of this split's half of the options."""
        half = of_split(options, self._split)
        return half[self.number(0, len(half) - 1)]


class Scene:
    """An episode's names, and a world for each target that agrees with what the agent has seen.

    ``worlds`` never holds the truth about an open target, so no lookup can leak it.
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
        self._phrases = phrases
        draw = Draw(seed, split)
        for _ in range(1000 * targets):
            fields = name_target(draw)
            if fields["name"] not in self.index:
                number = len(self.targets)
                self.index[fields["name"]] = self.index[f"#{number + 1}"] = number
                self.targets.append(fields)
                if len(self.targets) == targets:
                    return
        raise ValueError(f"name_target did not give {targets} different names")

    def say(self, key: str, target: int | None = None, **extra: Any) -> str:
        """Fill in a phrase. Its wording depends on the seed alone, never on the hidden case."""
        options = of_split(self._phrases[key], self.split)
        template = options[zlib.crc32(f"{key}{target}{self.seed}".encode()) % 997 % len(options)]
        return template.format_map(extra if target is None else self.targets[target] | extra)
