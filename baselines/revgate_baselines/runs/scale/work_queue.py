"""The queue of episodes that are still to be played."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Iterator
from itertools import count, islice
from typing import NamedTuple

from revgate_baselines.runs.record.episodes import EpisodeLine, Key


class Batch(NamedTuple):
    """Some episodes, their place in the queue, and how many workers have died playing them."""

    number: int
    keys: list[Key]
    failures: int = 0


class WorkQueue:
    """Gives out batches to threads, and queues a batch again if its worker dies.

    With ``in_order``, results are released in the order of the keys, as in a serial run.
    """

    def __init__(self, keys: Iterator[Key], size: int, in_order: bool) -> None:
        self._new = map(Batch, count(), iter(lambda: list(islice(keys, size)), []))
        self._ready = deque(islice(self._new, 1))
        self._in_progress = self._due = 0
        self._early: dict[int, list[EpisodeLine]] | None = {} if in_order else None
        self._changed = threading.Condition()

    @property
    def finished(self) -> bool:
        with self._changed:
            return not (self._in_progress or self._ready)

    def take(self) -> Batch | None:
        """Return a batch, or None after a short wait if all are in progress."""
        with self._changed:
            if not self._ready:
                self._changed.wait(0.2)
                return None
            if len(self._ready) == 1:
                self._ready.extend(islice(self._new, 1))
            self._in_progress += 1
            return self._ready.popleft()

    def retry(self, batch: Batch) -> None:
        with self._changed:
            self._in_progress -= 1
            self._ready.appendleft(batch._replace(failures=batch.failures + 1))
            self._changed.notify_all()

    def complete(self, batch: Batch, played: list[EpisodeLine]) -> list[EpisodeLine]:
        """Accept a batch's episodes, and return the episodes that are now due to be stored."""
        with self._changed:
            self._in_progress -= 1
            if self.finished:
                self._changed.notify_all()
            if self._early is None:
                return played
            self._early[batch.number], due = played, []
            while self._due in self._early:
                due += self._early.pop(self._due)
                self._due += 1
            return due
