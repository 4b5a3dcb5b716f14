"""A guard's settings, store and log, and what an operator can do with them."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from revgate_agents.gate import Gate
from revgate_agents.gate.provenance import misfit
from revgate_agents.gate.router import Router
from revgate_agents.gate.store import MemoryStore, Store
from revgate_agents.guard.audit import AuditLog
from revgate_agents.guard.declaration import Check
from revgate_agents.guard.holds import Holds
from revgate_agents.guard.outcome import HeldCall
from revgate_agents.guard.spelling import Spelling
from revgate_effects.checkpoints.protocol import Checkpoint
from revgate_envs.settings import amount

PathLike = str | os.PathLike[str]

STEPS_KEPT = 200
"""How many of an episode's latest calls the signals are computed from."""


class Episode(NamedTuple):
    """One job of an agent's: its router, and its names in the log."""

    router: Router
    name: str | None = None
    task: str | None = None


class Oversight:
    """What guarded functions and guarded shell commands share. The arguments are `Guard`'s."""

    def __init__(
        self,
        gate: Gate | PathLike | None = None,
        *,
        checkpoint: Checkpoint | None = None,
        checks: Sequence[Check] = (),
        ask: Callable[[HeldCall], Any] | None = None,
        log: PathLike | None = None,
        approvals: PathLike | None = None,
        expires: float = 3600.0,
        shadow: bool = False,
    ) -> None:
        if not isinstance(gate, Gate | str | os.PathLike | None):
            raise TypeError(f"gate must be a Gate, such as Gate(high=0.9), or a file, not {gate!r}")
        if not isinstance(checkpoint, Checkpoint | None):
            raise TypeError("a checkpoint needs the methods snapshot, restore and fingerprint")
        if not all(map(callable, [*checks, *([] if ask is None else [ask])])):
            raise TypeError("each of checks, and ask, must be a function")
        if shadow and log is None:
            raise ValueError("shadow mode only logs, so it needs a log")
        self.files = [Path(path).resolve() for path in (log, approvals) if path]
        if root := getattr(checkpoint, "root", None):
            self.require_files_outside(root)
        self.gate = gate if isinstance(gate, Gate) else Gate() if gate is None else Gate.load(gate)
        if warning := misfit(self.gate.provenance, "real tools"):
            warnings.warn(warning, stacklevel=2)
        self.gate_is_default = gate is None
        self.checkpoint, self.checks, self.ask, self.shadow = checkpoint, [*checks], ask, shadow
        self.declared_checks = [*checks]
        """Every check, in the order of declaration, which is the same in each process."""
        self.expires = amount("expires", expires)
        self.log = None if log is None else AuditLog(log)
        self.store: Store = MemoryStore(STEPS_KEPT, threads=True)
        if approvals is not None:
            from revgate_agents.guard.database import SQLiteStore  # Only this needs sqlite3.

            self.store = SQLiteStore(approvals, STEPS_KEPT)
        self.holds = Holds(self.store)
        outside = Episode(self.router("", budget=f"guard {os.urandom(8).hex()}"))
        self._episode = ContextVar("episode", default=outside)

    def require_files_outside(self, root: PathLike) -> None:
        for path in self.files:
            if path.is_relative_to(root):
                raise ValueError(f"{path} is inside {root}, where a restore would rewind it")

    @property
    def current_episode(self) -> Episode:
        return self._episode.get()

    def router(self, episode: str, budget: str | None = None) -> Router:
        return Router(self.gate, self.store, episode, expires=self.expires, budget=budget)

    @cached_property
    def spelling(self) -> Spelling:
        """The working directory is the one in which the store was first used, so keys last."""
        with self.store.transaction():
            if (cwd := self.store.get("settings", "cwd")) is None:
                self.store.put("settings", "cwd", cwd := os.path.realpath("."))
        root = os.path.realpath(getattr(self.checkpoint, "root", None) or cwd)
        ignore_case = getattr(self.checkpoint, "targets_ignore_case", False)
        return Spelling(Path(root), Path(cwd), targets_ignore_case=ignore_case)

    @contextmanager
    def episode(self, name: str | None = None, *, task: str | None = None) -> Iterator[str]:
        """Give one job its own holds and budget of questions, and its own name in the log.

        Jobs of the same name share them, in every process that has the same ``approvals`` file.
        Jobs that repeat one task should say so, or a guarantee would count them as independent.
        """
        episode = os.urandom(8).hex() if name is None else str(name)
        router = self.router(f"episode {episode}")
        token = self._episode.set(Episode(router, episode, None if task is None else str(task)))
        try:
            yield episode
        finally:
            self._episode.reset(token)

    def pending(self) -> list[HeldCall]:
        """Return the held calls that wait for a person."""
        return self.holds.pending()

    def approve(self, call: str, *, expires: float | None = None) -> None:
        """Let a held call run once, when it is next made with the very same arguments."""
        seconds = self.expires if expires is None else amount("expires", expires)
        self.holds.approve(call, seconds)

    def deny(self, call: str) -> None:
        """Take back any approval of a held call, and hold it until a person approves it anew."""
        self.holds.deny(call)

    def answer(self, call: str, approved: bool) -> None:
        """Approve or deny one hold for its own ticket, and no other that makes the same call."""
        if approved is True:
            self.holds.approve(call, self.expires, only_its_ticket=True)
        else:
            self.holds.deny(call, only_its_ticket=True)

    def mark(self, call: str, harmful: bool, *, cost: float = 0.0, repair: float = 0.0) -> None:
        """Record whether a call was, or would have been, harmful, with its damage and repair."""
        if self.log is None:
            raise ValueError("this guard has no log to mark a call in")
        self.log.mark(call, harmful, cost=amount("cost", cost), repair=amount("repair", repair))
