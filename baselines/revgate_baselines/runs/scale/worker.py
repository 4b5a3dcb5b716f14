"""The worker's side: it plays the episodes that it is sent, and stores nothing itself."""

from __future__ import annotations

import os
import pickle
import sys
import traceback
from contextlib import closing, suppress
from importlib.metadata import version
from typing import Any, NamedTuple, Protocol

from revgate_agents.llm.chat import Reply
from revgate_baselines.runs.building import Clients
from revgate_baselines.runs.config import Limits, RunConfig
from revgate_baselines.runs.plan.arms import source_hash
from revgate_baselines.runs.play.player import Player


class Channel(Protocol):
    """A two-way connection. Once the other end is gone, it raises ``EOFError`` or ``OSError``."""

    def send(self, message: Any, /) -> None: ...
    def recv(self) -> Any: ...


class WorkerSetup(NamedTuple):
    """All that a worker needs to play as the run's own process would."""

    config: RunConfig
    limits: Limits
    folder: str
    path: list[str]
    version: str

    @classmethod
    def of(cls, config: RunConfig, limits: Limits) -> WorkerSetup:
        return cls(config, limits, os.getcwd(), list(sys.path), version("revgate"))  # noqa: PTH109

    def apply(self) -> Clients:
        """Adopt the run's folder and import path, where this machine has them."""
        with suppress(OSError):
            os.chdir(self.folder)
        sys.path += [folder for folder in self.path if folder not in sys.path]
        return Clients(self.limits)

    def check(self) -> None:
        if version("revgate") != self.version:
            raise ValueError(f"a worker has revgate {version('revgate')}, not {self.version}")
        for agent in (arm.agent for arm in self.config.arms):
            if agent.source_hash and source_hash(agent.name) != agent.source_hash:
                raise ValueError(f"a worker has another version of the agent {agent.name}")


class _RemoteReplyStore:
    """Forwards to the run's own store, so that the budget and the replies stay in one place."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel

    def look_up(self, episode: str, digest: str) -> Reply | None:
        self._channel.send(("look_up", (episode, digest)))
        reply: Reply | None = self._channel.recv()
        return reply

    def record(self, episode: str, digest: str, reply: Reply) -> None:
        self._channel.send(("record", (episode, digest, reply)))
        self._channel.recv()


def serve(channel: Channel, setup: WorkerSetup, clients: Clients) -> None:
    """Play each list of keys that comes, until the channel is closed."""
    player = Player(setup.config, clients, _RemoteReplyStore(channel))
    with closing(player), suppress(EOFError, OSError):
        checked = False
        while True:
            keys = channel.recv()
            try:
                if not checked:
                    setup.check()
                    checked = True
                answer: Any = "played", player.play(keys)
            except BaseException as error:
                answer = "failed", _portable(error)
            channel.send(answer)


def _portable(error: BaseException) -> BaseException:
    trace = "In a worker:\n" + "".join(traceback.format_exception(error))
    try:
        error = pickle.loads(pickle.dumps(error))
    except Exception:
        error = RuntimeError(f"{type(error).__name__}: {error}")
    error.add_note(trace)
    return error
