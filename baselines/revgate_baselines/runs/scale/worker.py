"""A worker's side: it plays what it is sent, and keeps nothing that the run would miss."""

from __future__ import annotations

import os
import pickle
import sys
import traceback
from contextlib import closing, suppress
from importlib.metadata import version
from typing import Any, NamedTuple, Protocol

from revgate_agents.llm.chat import Reply
from revgate_baselines.runs.config import RunConfig
from revgate_baselines.runs.planning import source_hash
from revgate_baselines.runs.player import Clients, Limits, Player
from revgate_baselines.runs.records import Key


class Channel(Protocol):
    """A two-way line. Once the other end is gone, it raises ``EOFError`` or ``OSError``."""

    def send(self, message: Any, /) -> None: ...
    def recv(self) -> Any: ...


class Briefing(NamedTuple):
    """All that a worker needs to play as the run's own process would."""

    config: RunConfig
    limits: Limits
    folder: str
    path: list[str]
    version: str

    @classmethod
    def of(cls, config: RunConfig, limits: Limits) -> Briefing:
        return cls(config, limits, os.getcwd(), list(sys.path), version("revgate"))  # noqa: PTH109

    def settle_in(self) -> Clients:
        """Find the user's files and modules, where this machine has them."""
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


class _FarLedger:
    """The run's ledger, so that its budget and its paid calls stay in one place."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel

    def look_up(self, key: Key, digest: str) -> Reply | None:
        self._channel.send(("look_up", (key, digest)))
        reply: Reply | None = self._channel.recv()
        return reply

    def record(self, key: Key, digest: str, reply: Reply) -> None:
        self._channel.send(("record", (key, digest, reply)))
        self._channel.recv()


def serve(channel: Channel, briefing: Briefing, clients: Clients) -> None:
    """Play each list of keys that comes, until the line is closed."""
    player = Player(briefing.config, clients, _FarLedger(channel))
    with closing(player), suppress(EOFError, OSError):
        checked = False
        while True:
            keys = channel.recv()
            try:
                if not checked:
                    briefing.check()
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
