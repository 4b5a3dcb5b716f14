"""What a guard tells its caller."""

from __future__ import annotations

import os
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Generic, TypeVar

from revgate_agents.gate.router import Verdict

T = TypeVar("T")

RESTORE = "guard.restore"
"""The tool name under which a restore or an undo is logged."""


class Status(StrEnum):
    """What became of a call: it ran, ran after a snapshot, had its stand-in run, or was held."""

    RAN = "ran"
    RAN_AFTER_SNAPSHOT = "ran_after_snapshot"
    STOOD_IN = "stood_in"
    HELD = "held"


class ToolFailure(Exception):
    """Raise this in a tool that has failed, to give the model an answer in place of an exception.

    The guard records a failure, and returns a false ``Outcome`` whose value is the argument.
    """

    def __init__(self, value: Any = None) -> None:
        super().__init__(value)
        self.value = value


@dataclass(slots=True)
class Outcome(Generic[T]):
    """The result of a guarded call. It is true if the tool itself ran and reported no failure.

    ``str(outcome)`` is the whole answer for the model.

    Attributes:
        status: "ran", "ran_after_snapshot", "stood_in" or "held".
        value: What the tool or its stand-in returned.
        message: What the model should know, such as why the call was held and what a check found.
        id: The call's id, for ``approve``, ``deny`` and ``mark``.
        verdict: The gate's own answer. Shadow mode and a person can overrule it.
        snapshot: The name of the snapshot, if one was taken, for ``restore``.
        error: A ``ToolFailure``, or the exception that stopped the guard's own work.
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
        """Whether the tool itself ran, and not a stand-in."""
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
        """Whether the tool itself may run."""
        return self.status in (Status.RAN, Status.RAN_AFTER_SNAPSHOT)

    def __bool__(self) -> bool:
        return self.allowed

    def outcome(self, value: Any = None, error: Exception | None = None) -> Outcome[Any]:
        """Return the call's outcome, given what the tool or its stand-in returned or reported."""
        fields = self.message, self.id, self.verdict, self.snapshot
        return Outcome(self.status, value, *fields, self.error if error is None else error)


@dataclass(frozen=True, slots=True)
class HeldCall:
    """A call that waits for a person, with its redacted arguments hidden.

    Give its ``id`` to ``approve`` or ``deny``. ``str(call)`` describes it in one printable line.
    """

    id: str
    tool: str
    args: dict[str, Any]
    target: str | None
    effect: str
    stakes: float | None
    confidence: float | None
    reason: str = ""
    """Why the call needs a person, if its declaration or the guard gave a reason."""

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
