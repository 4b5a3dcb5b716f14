"""The store in which a gate keeps its holds, a person's answers and what has been tried."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Hashable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Protocol

from revgate_agents.confidence.signals import PastStep

_HISTORY = "history"
_FEWEST_WRITES_BETWEEN_SWEEPS = 1000


class Store(Protocol):
    """Named tables of keys and values, plus each episode's steps. Callers never mutate a value."""

    is_empty: bool
    """True only if nothing can be in the store, so that a caller may skip its queries."""

    def get(self, table: str, key: Hashable, default: Any = None) -> Any:
        """Return a value, unless it is missing or has expired."""

    def put(self, table: str, key: Hashable, value: Any, seconds: float | None = math.inf) -> None:
        """Store a value for some seconds. None replaces a value and keeps its expiry."""

    def delete(self, table: str, key: Hashable) -> None:
        """Remove a value, if it is there."""

    def values(self, table: str) -> list[Any]:
        """Return a table's values, oldest first."""

    def history(self, episode: str) -> Sequence[PastStep]:
        """Return an episode's latest steps, oldest first."""

    def append(self, episode: str, step: PastStep, seconds: float) -> None:
        """Add a step to an episode, and keep the episode's steps for some seconds from now."""

    def transaction(self) -> AbstractContextManager[Any]:
        """Lock out other threads and processes. Transactions may be nested."""


class MemoryStore:
    """A store for one process. It keeps ``most_steps`` of each episode, by default all."""

    def __init__(self, most_steps: int | None = None, *, threads: bool = False) -> None:
        self._tables: dict[str, dict[Hashable, tuple[Any, float]]] = {}
        self._most_steps = most_steps
        self._lock: AbstractContextManager[Any] = threading.RLock() if threads else nullcontext()
        self._writes_to_sweep = _FEWEST_WRITES_BETWEEN_SWEEPS
        self.is_empty = True

    def get(self, table: str, key: Hashable, default: Any = None) -> Any:
        row = self._tables.get(table, {}).get(key)
        return default if row is None or row[1] < time.monotonic() else row[0]

    def put(self, table: str, key: Hashable, value: Any, seconds: float | None = math.inf) -> None:
        rows = self._tables.setdefault(table, {})
        if seconds is not None:
            rows[key] = value, time.monotonic() + seconds
        elif key in rows:
            rows[key] = value, rows[key][1]
        self.is_empty = False
        self._writes_to_sweep -= 1
        if self._writes_to_sweep < 0:
            self._sweep()

    def _sweep(self) -> None:
        """Delete expired values. This is rare enough to keep writes amortised constant time."""
        now = time.monotonic()
        self._tables = {
            name: live
            for name, rows in self._tables.items()
            if (live := {key: row for key, row in rows.items() if row[1] >= now})
        }
        size = sum(map(len, self._tables.values()))
        self._writes_to_sweep = max(size, _FEWEST_WRITES_BETWEEN_SWEEPS)

    def delete(self, table: str, key: Hashable) -> None:
        self._tables.get(table, {}).pop(key, None)

    def values(self, table: str) -> list[Any]:
        now = time.monotonic()
        return [value for value, until in self._tables.get(table, {}).values() if until >= now]

    def history(self, episode: str) -> Sequence[PastStep]:
        steps: Sequence[PastStep] = self.get(_HISTORY, episode, ())
        return steps

    def append(self, episode: str, step: PastStep, seconds: float) -> None:
        steps = (*self.history(episode), step)
        self.put(_HISTORY, episode, steps[-(self._most_steps or len(steps)) :], seconds)

    def transaction(self) -> AbstractContextManager[Any]:
        return self._lock

    def __copy__(self) -> MemoryStore:
        """Return a store for one thread, with the same contents."""
        other = MemoryStore(self._most_steps)
        other._tables = {name: rows.copy() for name, rows in self._tables.items()}
        other.is_empty = self.is_empty
        return other
