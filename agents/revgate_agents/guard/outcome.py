"""What a guard tells its caller."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Generic, TypeVar

from revgate_agents.gate.router import Verdict

T = TypeVar("T")


class Status(StrEnum):
    """What became of a call."""

    RAN = "ran"
    RAN_AFTER_SNAPSHOT = "ran_after_snapshot"
    STOOD_IN = "stood_in"
    HELD = "held"


@dataclass(slots=True)
class Outcome(Generic[T]):
    """The result of a guarded call. It is true if the tool itself ran.

    Attributes:
        status: Ran, ran after a snapshot, stood in, or held.
        value: What the tool or its stand-in returned.
        message: What a model should know of a call that did not simply run.
        id: Names the call for ``approve`` and ``mark``.
        verdict: The gate's own answer. Shadow mode and a person can overrule it.
        snapshot: Names the snapshot, if one was taken, for ``restore``.
        error: What failed, if the guard held the call because it could not do its own work.
    """

    status: Status
    value: T | None = None
    message: str = ""
    id: str = ""
    verdict: Verdict = Verdict.REFUSE
    snapshot: str | None = None
    error: Exception | None = None

    @property
    def ran(self) -> bool:
        return self.status in (Status.RAN, Status.RAN_AFTER_SNAPSHOT)

    def __bool__(self) -> bool:
        return self.ran

    def __str__(self) -> str:
        """Return the whole answer for a model: the message, and any value."""
        parts = self.message, "" if self.value is None else str(self.value)
        return "\n".join(filter(None, parts)) or "Done."


@dataclass(frozen=True, slots=True)
class HeldCall:
    """A call as a person sees it, with its declared arguments redacted."""

    id: str
    tool: str
    args: dict[str, Any]
    target: str | None
    effect: str
    stakes: float | None
    confidence: float | None

    def __str__(self) -> str:
        args = ", ".join(f"{name}={value!r}" for name, value in self.args.items())
        call = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in f"{self.tool}({args})")
        return f"{call} is {self.effect}, and came with confidence {self.confidence}"
