"""Paid calls are written down as they return, so that an unfinished episode replays for free."""

from __future__ import annotations

import threading
from collections.abc import Callable
from pathlib import Path
from typing import ClassVar, Protocol

from revgate_agents.llm.chat import Chat, Reply, Request
from revgate_baselines.runs.budget import Budget, RunStoppedError
from revgate_baselines.runs.records import Key
from revgate_effects.files import lines
from revgate_effects.files.stored import Stored


class Entry(Stored):
    """A line of a file in ``pending/``."""

    noun: ClassVar[str] = "call"
    format: str = "revgate.call"
    version: int = 1
    request: str
    reply: Reply


def read_journal(path: Path) -> dict[str, Reply]:
    """Return the replies in a journal, by the digest of their requests."""
    entries = (Entry.parse(line, f"{path}, line {n}") for n, line in lines.whole_lines(path))
    return {entry.request: entry.reply for entry in entries}


class Ledger(Protocol):
    """Where an episode's calls are allowed and written down. It may be in another process."""

    def look_up(self, key: Key, digest: str) -> Reply | None:
        """Return the reply to a call that was made before, or None if it may be made now."""

    def record(self, key: Key, digest: str, reply: Reply) -> None:
        """Keep a reply that has just arrived."""


class FileLedger:
    """A run's ``pending/`` folder and its budget, for one episode at a time."""

    def __init__(
        self, path_of: Callable[[Key], Path], budget: Budget, stop: threading.Event
    ) -> None:
        self._path_of, self._budget, self._stop = path_of, budget, stop
        self._key: Key | None = None
        self._known: dict[str, Reply] = {}

    def forget(self) -> None:
        """Read the file again at the next call, as another player may have added to it."""
        self._key = None

    def look_up(self, key: Key, digest: str) -> Reply | None:
        if key != self._key:
            lines.mend(self._path_of(key))
            self._key, self._known = key, read_journal(self._path_of(key))
        if digest in self._known:
            return self._known[digest]
        if self._stop.is_set():
            raise RunStoppedError
        self._budget.check()
        return None

    def record(self, key: Key, digest: str, reply: Reply) -> None:
        self._budget.charge([reply])
        entry = Entry(request=digest, reply=reply)
        lines.append(self._path_of(key), entry.model_dump_json(exclude_none=True))


class Journal:
    """The calls of the episode that one player is playing."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._replies: list[Reply] = []
        self.system: str | None = None
        """The system prompt of the agent's latest call."""

    def begin(self, key: Key) -> None:
        self._key, self._replies, self.system = key, [], None

    def drain(self) -> list[Reply] | None:
        """Return the replies since the last drain, if there are any."""
        replies, self._replies = self._replies, []
        return replies or None

    def complete(self, chat: Chat, request: Request) -> Reply:
        """Answer from the ledger if it can, and else call the model and write the reply down."""
        digest = request.digest()
        reply = self._ledger.look_up(self._key, digest)
        if reply is None:
            reply = chat.complete(request)
            self._ledger.record(self._key, digest, reply)
        if request.purpose == "decision":
            self.system = request.messages[0]["content"]
        self._replies.append(reply)
        return reply


class Journalled:
    """A ``Chat`` whose calls go through a journal."""

    def __init__(self, chat: Chat, journal: Journal) -> None:
        self._chat, self._journal = chat, journal

    def complete(self, request: Request) -> Reply:
        return self._journal.complete(self._chat, request)
