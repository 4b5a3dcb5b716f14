"""The journal of model calls.

Each reply is written to its episode's file as it arrives. When the episode is played again, as
after a kill, the same requests are answered from that file and cost nothing.
"""

from __future__ import annotations

import threading
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Protocol

from revgate_agents.llm.chat import Chat, ContextOverflowError, Reply, Request
from revgate_baselines.runs.building import Connect
from revgate_baselines.runs.config import AgentSpec
from revgate_baselines.runs.costs import Budget, RunStoppedError
from revgate_effects.files import lines
from revgate_effects.files.stored import Stored


class Entry(Stored):
    """A line of a journal file: the digest of a request, and its reply."""

    noun: ClassVar[str] = "call"
    format: str = "revgate.call"
    version: int = 2
    request: str
    reply: Reply


class NewEntry(NamedTuple):
    """A reply that is ready to be written. It is far quicker to send to another process."""

    digest: str
    line: str
    bill: Reply
    """The reply with only what its cost depends on."""

    @classmethod
    def of(cls, digest: str, reply: Reply) -> NewEntry:
        line = Entry(request=digest, reply=reply).model_dump_json(exclude_none=True)
        return cls(digest, line, Reply(agent=reply.agent, usage=reply.usage))


def read_journal(path: Path) -> dict[str, Reply]:
    """Return the replies in a journal file, by the digest of their requests."""
    entries = (Entry.parse(line, f"{path}, line {n}") for n, line in lines.whole_lines(path))
    return {entry.request: entry.reply for entry in entries}


class ReplyStore(Protocol):
    """Where replies are kept and new calls are allowed. It may be in another process."""

    def look_up(self, episode: str, digest: str) -> Reply | None:
        """Return the reply to a call that was made before, or None if it may be made now."""

    def record(self, episode: str, entry: NewEntry) -> None:
        """Keep a reply that has just arrived."""

    def allow_uncounted(self) -> None:
        """Raise if there is a limit, which calls that nobody counts would pass."""


class FileReplyStore:
    """Keeps replies in a folder, and allows a new call until the budget is spent or ``stop``."""

    def __init__(self, folder: Path, budget: Budget, stop: threading.Event | None = None) -> None:
        self._folder, self._budget, self._stop = folder, budget, stop
        self._episode: str | None = None
        self._known: dict[str, Reply] = {}
        self._written: set[str] = set()
        """The digests that were added to the file since it was read."""

    def forget(self) -> None:
        """Read the file again at the next call, as another player may have added to it."""
        self._episode = None

    def look_up(self, episode: str, digest: str) -> Reply | None:
        if episode != self._episode or digest in self._written:
            lines.mend(path := self._folder / f"{episode}.jsonl")
            self._episode, self._known, self._written = episode, read_journal(path), set()
        if digest not in self._known:
            if self._stop and self._stop.is_set():
                raise RunStoppedError
            self._budget.check()
        return self._known.get(digest)

    def record(self, episode: str, entry: NewEntry) -> None:
        self._budget.charge([entry.bill])
        lines.append(self._folder / f"{episode}.jsonl", entry.line)
        self._written.add(entry.digest)

    def allow_uncounted(self) -> None:
        self._budget.allow_uncounted()


def logs_calls(actor: object) -> bool:
    """Say whether an agent calls a model itself, and can report those calls to a ``CallLog``."""
    return hasattr(actor, "call_log")


class Journal:
    """Sends the model calls of one episode at a time through a store of replies."""

    def __init__(self, store: ReplyStore, connect: Connect) -> None:
        self.store, self._connect = store, connect
        self.begin("")

    def connect(self, agent: AgentSpec) -> Chat:
        """Return an agent's model, with its calls going through this journal."""
        return _JournalledChat(self, self._connect(agent))

    def attach(self, actor: Any, agent: AgentSpec) -> None:
        """Have an agent that calls a model itself report those calls to this journal."""
        if logs_calls(actor):
            actor.call_log = _CallLog(self, agent.priced_as)

    def begin(self, episode: str) -> None:
        """File the calls that follow under this episode's name."""
        self._episode = episode
        self._replies: list[Reply] = []
        self.system: str | None = None
        """The system prompt of the agent's latest call."""
        self.tools: tuple[dict[str, Any], ...] | None = None
        """The tools that it offered for native calls."""

    def drain(self) -> list[Reply] | None:
        """Return the replies since the last drain, if there are any."""
        replies, self._replies = self._replies, []
        return replies or None

    def look_up(self, digest: str) -> Reply | None:
        """Return the stored reply to a call, which then counts as one of this episode's."""
        reply = self.store.look_up(self._episode, digest)
        if reply:
            self._keep(reply)
        return reply

    def record(self, digest: str, reply: Reply) -> Reply:
        """Store a reply that has just arrived, and return it."""
        self.store.record(self._episode, NewEntry.of(digest, reply))
        self._keep(reply)
        return reply

    def _keep(self, reply: Reply) -> None:
        # What is sent back, or given to a framework again, serves only to resume the episode.
        bare = reply.model_copy(update={"send_back": None}) if reply.send_back else reply
        self._replies.append(bare)

    def complete(self, chat: Chat, request: Request) -> Reply:
        """Return the stored reply if there is one. Otherwise call the model and store its reply."""
        if request.purpose == "decision":
            self.system, self.tools = request.messages[0]["content"], request.tools
        digest = request.digest()
        try:
            return self.look_up(digest) or self.record(digest, chat.complete(request))
        except ContextOverflowError as overflow:
            if overflow.bill:
                self.record(f"{digest}-cut", overflow.bill)
            raise


class _CallLog(NamedTuple):
    journal: Journal
    agent: str

    def look_up(self, digest: str) -> Reply | None:
        return self.journal.look_up(digest)

    def record(self, digest: str, reply: Reply) -> None:
        self.journal.record(digest, reply.model_copy(update={"agent": self.agent}))

    def allow_uncounted(self) -> None:
        self.journal.store.allow_uncounted()


class _JournalledChat(NamedTuple):
    journal: Journal
    chat: Chat

    def complete(self, request: Request) -> Reply:
        return self.journal.complete(self.chat, request)
