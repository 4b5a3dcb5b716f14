"""Handing out a run's episodes, and taking back those whose worker has died."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Iterator
from itertools import count, islice
from typing import NamedTuple

from revgate_baselines.runs.records import Key, Played


class Hand(NamedTuple):
    """Some episodes, their place in the run, and how many workers have died on them."""

    number: int
    keys: list[Key]
    losses: int = 0


class Dealer:
    """With ``in_order``, episodes are released in the order of their keys, as a serial run has."""

    def __init__(self, keys: Iterator[Key], size: int, in_order: bool) -> None:
        self._new = map(Hand, count(), iter(lambda: list(islice(keys, size)), []))
        self._next = next(self._new, None)
        self._returned: deque[Hand] = deque()
        self._out = self._due = 0
        self._early: dict[int, list[Played]] | None = {} if in_order else None
        self._changed = threading.Condition()

    @property
    def over(self) -> bool:
        with self._changed:
            return not (self._out or self._returned or self._next)

    def take(self) -> Hand | None:
        """Return a hand, or None after a short wait for one to come back."""
        with self._changed:
            if self._returned:
                hand: Hand | None = self._returned.popleft()
            else:
                hand, self._next = self._next, next(self._new, None)
            if hand is None:
                self._changed.wait(0.2)
            self._out += hand is not None
            return hand

    def give_back(self, hand: Hand) -> None:
        with self._changed:
            self._out -= 1
            self._returned.append(hand._replace(losses=hand.losses + 1))
            self._changed.notify_all()

    def finish(self, hand: Hand, played: list[Played]) -> list[Played]:
        """Take in a hand's episodes, and return those that are now due to be stored."""
        with self._changed:
            self._out -= 1
            if self.over:
                self._changed.notify_all()
            if self._early is None:
                return played
            self._early[hand.number], due = played, []
            while self._due in self._early:
                due += self._early.pop(self._due)
                self._due += 1
            return due
