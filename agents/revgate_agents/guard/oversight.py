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
    """One job of an agent: the router that judges its calls, and its name and task in the log."""

    router: Router
    name: str | None = None
    task: str | None = None


class Oversight:
    """What guarded functions and shell commands share. See `Guard` for the arguments."""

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
        """Raise ``ValueError`` if the log or the approvals lie in a folder that can be restored."""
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
        """Normalises paths. They start from where the store was first used, in every process."""
        with self.store.transaction():
            if (cwd := self.store.get("settings", "cwd")) is None:
                self.store.put("settings", "cwd", cwd := os.path.realpath("."))
        root = os.path.realpath(getattr(self.checkpoint, "root", None) or cwd)
        ignore_case = getattr(self.checkpoint, "targets_ignore_case", False)
        return Spelling(Path(root), Path(cwd), targets_ignore_case=ignore_case)

    @contextmanager
    def episode(self, name: str | None = None, *, task: str | None = None) -> Iterator[str]:
        """Give the calls in a ``with`` block their own holds, ``ask_budget`` and name in the log.

        Async tasks inherit the episode, and new threads do not. Outside any episode, the budget
        lasts as long as the guard.

        Args:
            name: Episodes of the same name are one episode, in every process that has the same
                ``approvals`` file. By default the name is random.
            task: Give repeats of one job the same task. Otherwise ``revgate train-gate`` counts
                them as independent, and its guarantee is too strong.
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
        """Let the held call with this id run once, when it is next made with the same arguments.

        The approval lasts ``expires`` seconds, by default the guard's. It is void if the
        checkpoint's fingerprint of the target has changed since the hold, or if the guard has run a
        change on that target. An approved method must be called on the same object, or an equal
        one.
        """
        seconds = self.expires if expires is None else amount("expires", expires)
        self.holds.approve(call, seconds)

    def deny(self, call: str) -> None:
        """Deny the held call with this id, and take back any approval of it.

        The call and equivalent ones are then held at any confidence, in every episode, and are not
        listed as pending. That lasts until a person approves one of those later attempts by its id.
        """
        self.holds.deny(call)

    def answer(self, call: str, approved: bool) -> None:
        """Approve or deny one hold for its own ticket only, and not for other identical calls."""
        if approved is True:
            self.holds.approve(call, self.expires, only_its_ticket=True)
        else:
            self.holds.deny(call, only_its_ticket=True)

    def mark(self, call: str, harmful: bool, *, cost: float = 0.0, repair: float = 0.0) -> None:
        """Record in the log whether the call with this id was, or would have been, harmful.

        ``cost`` is the damage that it did, and ``repair`` is what the repair cost.
        """
        if self.log is None:
            raise ValueError("this guard has no log to mark a call in")
        self.log.mark(call, harmful, cost=amount("cost", cost), repair=amount("repair", repair))
