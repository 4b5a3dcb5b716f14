"""A line of an audit log, as it is stored."""

from __future__ import annotations

from datetime import UTC, datetime
from typing import Any, ClassVar, Literal

from pydantic import Field

from revgate_agents.gate.router import Verdict
from revgate_agents.guard.outcome import Status
from revgate_effects.files.stored import Stored


class AuditEntry(Stored):
    """A line: a call, its result, or a mark on it. The three share the call's ``id``."""

    noun: ClassVar[str] = "audit log"
    format: str = "revgate.audit"
    version: int = 1
    event: Literal["call", "result", "mark"]
    id: str
    time: datetime = Field(default_factory=lambda: datetime.now(UTC))

    episode: str | None = None
    task: str | None = None
    tool: str | None = None
    args: dict[str, Any] | None = None
    target: str | None = None
    effect: Literal["read", "reversible", "irreversible"] | None = None
    stakes: float | None = None
    price: float | None = None
    confidence: float | None = None
    signals: dict[str, float] | None = None
    verdict: Verdict | None = None
    shadow: bool | None = None
    approved: bool | None = None

    status: Status | None = None
    ran: list[str] | None = None
    snapshot: str | None = None
    error: str | None = None
    """The type of what was raised. Its text, like a tool's result, could hold a secret."""

    harmful: bool | None = None
    cost: float | None = None
    repair: float | None = None
