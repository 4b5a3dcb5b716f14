"""The journal of model calls.

Each reply is written to its episode's file as it arrives. When the episode is played again, as
after a kill, the same requests are answered from that file and cost nothing.
"""

from __future__ import annotations

import threading
from pathlib import Path
from typing import ClassVar, NamedTuple, Protocol

from revgate_agents.llm.chat import Chat, Reply, Request
from revgate_baselines.runs.building import Connect
from revgate_baselines.runs.config import AgentSpec
from revgate_baselines.runs.costs import Budget, RunStoppedError
from revgate_effects.files import lines
from revgate_effects.files.stored import Stored


class Entry(Stored):
    """A line of a journal file: the digest of a request, and its reply."""

    noun: ClassVar[str] = "call"
    format: str = "revgate.call"
    version: int = 1
    request: str
    reply: Reply


def read_journal(path: Path) -> dict[str, Reply]:
    """Return the replies in a journal file, by the digest of their requests."""
    entries = (Entry.parse(line, f"{path}, line {n}") for n, line in lines.whole_lines(path))
    return {entry.request: entry.reply for entry in entries}


class ReplyStore(Protocol):
    """Where replies are kept and new calls are allowed. It may be in another process."""

    def look_up(self, episode: str, digest: str) -> Reply | None:
        """Return the reply to a call that was made before, or None if it may be made now."""

    def record(self, episode: str, digest: str, reply: Reply) -> None:
        """Keep a reply that has just arrived."""


class FileReplyStore:
    """Keeps replies in a folder, and allows a new call until the budget is spent or ``stop``."""

    def __init__(self, folder: Path, budget: Budget, stop: threading.Event | None = None) -> None:
        self._folder, self._budget, self._stop = folder, budget, stop
        self._episode: str | None = None
        self._known: dict[str, Reply] = {}

    def forget(self) -> None:
        """Read the file again at the next call, as another player may have added to it."""
        self._episode = None

    def look_up(self, episode: str, digest: str) -> Reply | None:
        if episode != self._episode:
            lines.mend(path := self._folder / f"{episode}.jsonl")
            self._episode, self._known = episode, read_journal(path)
        if digest not in self._known:
            if self._stop and self._stop.is_set():
                raise RunStoppedError
            self._budget.check()
        return self._known.get(digest)

    def record(self, episode: str, digest: str, reply: Reply) -> None:
        self._budget.charge([reply])
        self._known[digest] = reply
        entry = Entry(request=digest, reply=reply)
        lines.append(self._folder / f"{episode}.jsonl", entry.model_dump_json(exclude_none=True))


class Journal:
    """Sends the model calls of one episode at a time through a store of replies."""

    def __init__(self, store: ReplyStore, connect: Connect) -> None:
        self._store, self._connect = store, connect
        self.begin("")

    def connect(self, agent: AgentSpec) -> Chat:
        """Return an agent's model, with its calls going through this journal."""
        return _JournalledChat(self, self._connect(agent))

    def begin(self, episode: str) -> None:
        """File the calls that follow under this episode's name."""
        self._episode = episode
        self._replies: list[Reply] = []
        self.system: str | None = None
        """The system prompt of the agent's latest call."""

    def drain(self) -> list[Reply] | None:
        """Return the replies since the last drain, if there are any."""
        replies, self._replies = self._replies, []
        return replies or None

    def complete(self, chat: Chat, request: Request) -> Reply:
        """Return the stored reply if there is one. Otherwise call the model and store its reply."""
        digest = request.digest()
        reply = self._store.look_up(self._episode, digest)
        if reply is None:
            reply = chat.complete(request)
            self._store.record(self._episode, digest, reply)
        if request.purpose == "decision":
            self.system = request.messages[0]["content"]
        self._replies.append(reply)
        return reply


class _JournalledChat(NamedTuple):
    journal: Journal
    chat: Chat

    def complete(self, request: Request) -> Reply:
        return self.journal.complete(self.chat, request)
