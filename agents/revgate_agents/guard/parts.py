"""A guard's settings, store and log, which all the steps of a call share."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from revgate_agents.gate.router import Router
from revgate_agents.gate.store import Store
from revgate_agents.gate.thresholds import Gate
from revgate_agents.guard.audit import AuditLog
from revgate_agents.guard.declaration import Check
from revgate_agents.guard.holds import Holds
from revgate_agents.guard.outcome import HeldCall
from revgate_agents.guard.spelling import Spelling
from revgate_effects.checkpoints.protocol import Checkpoint

STEPS_KEPT = 200
"""How many of an episode's latest calls the signals are computed from."""


class Job(NamedTuple):
    """An episode of a guard: its router, and its names in the log."""

    router: Router
    episode: str | None = None
    task: str | None = None


@dataclass
class Parts:
    """The settings of ``Guard``, with its store and its log opened."""

    gate: Gate
    checkpoint: Checkpoint | None
    checks: Sequence[Check]
    ask: Callable[[HeldCall], Any] | None
    store: Store
    log: AuditLog | None
    expires: float
    shadow: bool

    def __post_init__(self) -> None:
        self.holds = Holds(self.store)
        self.declared_checks = list(self.checks)
        """Every check, in the order of declaration, which is the same in each process."""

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
