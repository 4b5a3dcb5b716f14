"""What a guard notes about a call between deciding and recording."""

from __future__ import annotations

from dataclasses import dataclass, field

from revgate_agents.confidence.signals import PastStep
from revgate_agents.gate.router import Verdict
from revgate_agents.guard.outcome import Decision, Status

STARTED = "started"
"""The table of calls that were allowed, and that another process may record."""


@dataclass
class Receipt:
    """What is needed to record a call's result later. It holds no secret, so it can be stored."""

    id: str
    episode: str
    status: Status = Status.HELD
    verdict: Verdict = Verdict.REFUSE
    message: str = ""
    snapshot: str | None = None
    ran: list[str] = field(default_factory=list)
    approved: bool = False
    logged: bool = False
    changes: str | None = None
    """The key of the target that the call changes."""
    findings: dict[str, str] = field(default_factory=dict)
    """The new findings that the call gives if it succeeds, by the key of their target."""
    step: PastStep | None = None

    def decision(self, error: Exception | None = None) -> Decision:
        stand_in = self.ran[-1] if self.status is Status.STOOD_IN else None
        fields = self.status, self.message, self.id, self.verdict, self.snapshot
        return Decision(*fields, error, stand_in)
