"""What a guard tells its caller."""

from __future__ import annotations

import os
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Generic, TypeVar

from revgate_agents.gate.router import Verdict

T = TypeVar("T")

RESTORE = "guard.restore"
"""The tool under which a restore is logged."""


class Status(StrEnum):
    """What became of a call."""

    RAN = "ran"
    RAN_AFTER_SNAPSHOT = "ran_after_snapshot"
    STOOD_IN = "stood_in"
    HELD = "held"


class ToolFailure(Exception):
    """Raised by a tool that has failed and has an answer for the model all the same.

    The guard returns an ``Outcome`` with that answer as its value, and records a failure.
    """

    def __init__(self, value: Any = None) -> None:
        super().__init__(value)
        self.value = value


@dataclass(slots=True)
class Outcome(Generic[T]):
    """The result of a guarded call. It is true if the tool itself ran and reported no failure.

    Attributes:
        status: Ran, ran after a snapshot, stood in, or held.
        value: What the tool or its stand-in returned.
        message: What a model should know of a call that did not simply run.
        id: Names the call for ``approve`` and ``mark``.
        verdict: The gate's own answer. Shadow mode and a person can overrule it.
        snapshot: Names the snapshot, if one was taken, for ``restore``.
        error: A failure that the tool reported, or what kept the guard from doing its own work.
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
        return self.ran and self.error is None

    def __str__(self) -> str:
        """Return the whole answer for a model: the message, and any value."""
        parts = self.message, "" if self.value is None else str(self.value)
        return "\n".join(filter(None, parts)) or ("Failed." if self.error else "Done.")


@dataclass(slots=True)
class Decision:
    """What a guard has decided about a call that has not run yet. It is true if the tool may run.

    The attributes are those of the ``Outcome`` that the call will have. ``stand_in`` names the
    function to run in the tool's place, if the status is ``stood_in``.
    """

    status: Status
    message: str = ""
    id: str = ""
    verdict: Verdict = Verdict.REFUSE
    snapshot: str | None = None
    error: Exception | None = None
    stand_in: str | None = None

    @property
    def allowed(self) -> bool:
        return self.status in (Status.RAN, Status.RAN_AFTER_SNAPSHOT)

    def __bool__(self) -> bool:
        return self.allowed

    def outcome(self, value: Any = None, error: Exception | None = None) -> Outcome[Any]:
        """Return the call's outcome, given what the tool or its stand-in returned or reported."""
        fields = self.message, self.id, self.verdict, self.snapshot
        return Outcome(self.status, value, *fields, self.error if error is None else error)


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
    reason: str = ""
    """Why the call needs a person, where its declaration or the guard says so."""

    def __str__(self) -> str:
        args = ", ".join(f"{name}={value!r}" for name, value in self.args.items())
        text = f"{self.tool}({args}) is {self.effect}, and came with confidence {self.confidence}"
        return printable(f"{text}: {self.reason}" if self.reason else text)


def new_id() -> str:
    """Return a random id for a call."""
    return os.urandom(6).hex()


def printable(text: str) -> str:
    """Escape line breaks, control characters and whatever else a terminal would not show."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
