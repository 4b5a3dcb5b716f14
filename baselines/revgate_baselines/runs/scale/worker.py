"""Both ends of the connection to a worker, which plays episodes and stores nothing itself."""

from __future__ import annotations

import os
import pickle
import sys
import threading
import traceback
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from typing import Any, Protocol

from revgate_agents.confidence.signals import dump_signals, load_signals
from revgate_agents.llm.chat import Reply
from revgate_baselines.runs.building import Clients
from revgate_baselines.runs.config import Limits, RunConfig
from revgate_baselines.runs.plan.arms import source_hash
from revgate_baselines.runs.play.player import Player
from revgate_baselines.runs.record.episodes import EpisodeLine, Key
from revgate_baselines.runs.record.journal import NewEntry, ReplyStore

CLOSING_SECONDS = 10.0
"""How long a worker gets to close its envs before it is killed."""


class Channel(Protocol):
    """A two-way connection. Once the other end is gone, it raises ``EOFError`` or ``OSError``."""

    def send(self, message: Any, /) -> None: ...
    def recv(self) -> Any: ...


@dataclass
class WorkerSetup:
    """All that a worker needs to play as the run's own process would."""

    config: RunConfig
    limits: Limits
    folder: str = field(default_factory=os.getcwd)
    path: list[str] = field(default_factory=lambda: list(sys.path))
    version: str = field(default_factory=lambda: version("revgate"))

    def __post_init__(self) -> None:
        self._signals = dump_signals({arm.signal for arm in self.config.arms})

    def apply(self) -> Clients:
        """Adopt the run's folder and import path, where this machine has them."""
        with suppress(OSError):
            os.chdir(self.folder)
        sys.path += [folder for folder in self.path if folder not in sys.path]
        return Clients(self.limits)

    def load(self) -> None:
        """Check that this worker has the run's code, and register the run's signals."""
        if version("revgate") != self.version:
            raise ValueError(f"a worker has revgate {version('revgate')}, not {self.version}")
        for agent in (arm.agent for arm in self.config.arms):
            if agent.source_hash and source_hash(agent.name) != agent.source_hash:
                raise ValueError(f"a worker has another version of the agent {agent.name}")
        load_signals(self._signals)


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


class _RemoteReplyStore:
    """Forwards to the run's own store, so that the budget and the replies stay in one place."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel

    def look_up(self, episode: str, digest: str) -> Reply | None:
        self._channel.send(("look_up", (episode, digest)))
        reply: Reply | None = self._channel.recv()
        return reply

    def record(self, episode: str, entry: NewEntry) -> None:
        self._channel.send(("record", (episode, entry)))
        self._channel.recv()

    def allow_uncounted(self) -> None:
        self._channel.send(("allow_uncounted", ()))
        self._channel.recv()


def start_serving(channels: Sequence[Channel], setup: WorkerSetup) -> list[threading.Thread]:
    """Start a thread for each channel, which plays the keys that come until it is closed."""
    clients, lock, load_once = setup.apply(), threading.Lock(), cache(setup.load)

    def serve(channel: Channel) -> None:
        player = Player(setup.config, clients, _RemoteReplyStore(channel))
        with closing(player), suppress(EOFError, OSError):
            while True:
                keys = channel.recv()
                try:
                    with lock:
                        load_once()  # Here, so that the run hears of a failure.
                    answer: Any = "played", player.play(keys)
                except BaseException as error:
                    answer = "failed", _portable(error)
                channel.send(answer)

    threads = [threading.Thread(target=serve, args=(channel,)) for channel in channels]
    for thread in threads:
        thread.start()
    return threads


def _portable(error: BaseException) -> BaseException:
    trace = "In a worker:\n" + "".join(traceback.format_exception(error))
    try:
        error = pickle.loads(pickle.dumps(error))
    except Exception:
        error = RuntimeError(f"{type(error).__name__}: {error}")
    error.add_note(trace)
    return error
