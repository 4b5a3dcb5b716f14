"""The run's side of a worker: sending it episodes, and starting it again if it dies."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from revgate_baselines.runs.record.episodes import EpisodeLine, Key
from revgate_baselines.runs.record.journal import ReplyStore


class WorkerLostError(Exception):
    """A worker has died. What it had not reported must be played again."""


class Process(Protocol):
    """A worker process, with a slot for each episode that it plays at once."""

    def ready(self) -> bool:
        """Wait a moment for it to start, and say whether it has."""

    def exchange(self, slot: int, message: Any) -> Any:
        """Send a message and return the answer, or raise ``WorkerLostError``."""

    def close(self) -> None: ...


class Worker:
    """A process, started again whenever it has died."""

    def __init__(self, start: Callable[[], Process]) -> None:
        self._start, self._lock = start, threading.Lock()
        self._process: Process | None = None

    def process(self) -> Process:
        with self._lock:
            self._process = self._process or self._start()
            return self._process

    def close(self, only: Process | None = None) -> None:
        with self._lock:
            if self._process is not None and only in (None, self._process):
                self._process.close()
                self._process = None


class RemotePlayer:
    """One slot of a worker. It serves the worker's requests to the run's store of replies."""

    def __init__(self, worker: Worker, slot: int, store: ReplyStore) -> None:
        self._worker, self._slot, self._store = worker, slot, store

    def ready(self) -> bool:
        return self._worker.process().ready()

    def play(self, keys: Sequence[Key]) -> list[EpisodeLine]:
        process = self._worker.process()
        message: Any = keys
        try:
            while True:
                kind, content = process.exchange(self._slot, message)
                if kind == "played":
                    return list(content)
                if kind == "failed":
                    raise content
                message = getattr(self._store, kind)(*content)
        except WorkerLostError:
            self._worker.close(only=process)
            raise

    def close(self) -> None:
        pass
