"""What a guard works with, as the steps of its procedure are given it."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from revgate_agents.gate.router import Router
from revgate_agents.gate.store import Store
from revgate_agents.gate.thresholds import Gate
from revgate_agents.guard.declaration import Check, Declaration, name_of
from revgate_agents.guard.holds import Holds
from revgate_agents.guard.outcome import HeldCall
from revgate_agents.guard.spelling import Spelling
from revgate_effects.checkpoints.protocol import Checkpoint

if TYPE_CHECKING:
    from revgate_agents.guard.audit import AuditLog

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
    declared_checks: list[Check] = field(default_factory=list)
    """Every check, in the order of declaration, which is the same in each process."""

    @cached_property
    def holds(self) -> Holds:
        return Holds(self.store)

    def router(self, episode: str, budget: str | None = None) -> Router:
        return Router(self.gate, self.store, episode, expires=self.expires, budget=budget)

    def checks_of(self, tool: Declaration) -> list[tuple[str, Check]]:
        """Return a tool's checks and then the guard's, each with its key in the store."""
        checks = (*tool.checks, *self.checks)
        return [(f"{name_of(c)} {self.declared_checks.index(c)}", c) for c in checks]

    @cached_property
    def spelling(self) -> Spelling:
        """The working directory is the one in which the store was first used, so keys last."""
        with self.store.transaction():
            if (cwd := self.store.get("settings", "cwd")) is None:
                self.store.put("settings", "cwd", cwd := os.path.realpath("."))
        root = os.path.realpath(getattr(self.checkpoint, "root", None) or cwd)
        ignore_case = getattr(self.checkpoint, "targets_ignore_case", False)
        return Spelling(Path(root), Path(cwd), targets_ignore_case=ignore_case)
