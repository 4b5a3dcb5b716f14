"""Paid calls are written down as they return, so that an unfinished episode replays for free."""

from __future__ import annotations

import threading
from pathlib import Path
from typing import ClassVar

from revgate_agents.llm.chat import Chat, Reply, Request
from revgate_agents.stored import Stored
from revgate_baselines import lines
from revgate_baselines.budget import Budget, RunStoppedError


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


class Journal:
    """The calls of the episode that one worker is playing."""

    def __init__(self, budget: Budget, stop: threading.Event) -> None:
        self._budget, self._stop = budget, stop
        self._replies: list[Reply] = []
        self.system: str | None = None
        """The system prompt of the agent's latest call."""

    def begin(self, path: Path) -> None:
        self._path = path
        self._known: dict[str, Reply] | None = None
        self._replies, self.system = [], None

    def drain(self) -> list[Reply] | None:
        """Return the replies since the last drain, if there are any."""
        replies, self._replies = self._replies, []
        return replies or None

    def complete(self, chat: Chat, request: Request) -> Reply:
        """Answer from the journal if it can, and else call the model and write the reply down."""
        if self._known is None:
            self._known = {}
            if self._path.exists():
                lines.mend(self._path)
                self._known = read_journal(self._path)
        digest = request.digest()
        reply = self._known.get(digest)
        if reply is None:
            if self._stop.is_set():
                raise RunStoppedError
            self._budget.check()
            reply = chat.complete(request)
            self._budget.charge([reply])
            entry = Entry(request=digest, reply=reply)
            lines.append(self._path, entry.model_dump_json(exclude_none=True))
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
