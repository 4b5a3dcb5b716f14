"""What became of a guarded command, and the words in which an agent is told."""

from __future__ import annotations

import shlex
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from revgate_agents.guard.outcome import Status
from revgate_effects.history import Command
from revgate_effects.loss import LostItem, describe
from revgate_effects.loss.report import shown
from revgate_effects.reach import Reach

AllowedBy = Literal["", "person", "rule", "gate"]
Approver = Literal["operator", "program"]


class Stop(NamedTuple):
    """The limit of confinement that stopped a command, and the id by which to approve it."""

    limit: str
    id: str = ""


@dataclass(frozen=True)
class Report:
    """What became of a command: it is held, is about to run, or has run.

    ``str(report)`` is the whole answer for a model: the output, the exit status and the message.

    Attributes:
        id: The id for ``revgate approve``, ``undo`` and ``mark``. It is empty after a dry run.
        reach: "read", "local" or "outward".
        status: "ran", "ran_after_snapshot" or "held".
        exit_code: None until the command has run.
        output: Its standard output and standard error together.
        loss: What was in the root before the command and now exists nowhere in it.
        earlier: Losses from between commands, which are reported with this one.
        reason: Why it is held, or in a dry run why it has its reach.
        approver: Who can approve it: an "operator" with ``revgate approve``, or the "program" that
            has the guard. It is None if there is no point in asking.
        allowed_by: "person", "rule" or "gate", if it needed one of those to run.
        notes: Anything else that the agent should know, as sentences.
        root: The guarded folder if it was deleted, since ``revgate undo`` then needs ``--root``.
        stopped: Set if its output shows that confinement stopped it.
    """

    id: str
    reach: Reach
    status: Status
    exit_code: int | None = None
    output: str = ""
    loss: tuple[LostItem, ...] = ()
    earlier: tuple[Command, ...] = ()
    reason: str = ""
    approver: Approver | None = None
    allowed_by: AllowedBy = ""
    notes: tuple[str, ...] = ()
    root: str | None = None
    stopped: Stop | None = None

    @property
    def held(self) -> bool:
        """Whether the command must not run."""
        return self.status is Status.HELD

    @property
    def message(self) -> str:
        """Why it is held, or what was lost and how to undo that. Often it is empty."""
        return self.words()

    def words(self, program: str = "revgate") -> str:
        """Return the message for an agent that starts revgate as ``program``."""
        lines, reason = [], self.reason.rstrip(".")
        if self.held and self.id:
            advice = {
                "operator": f" A person can allow it with `{program} approve {self.id}`; "
                "then run it again.",
                "program": " A person can approve it.",
                None: " Leave it.",
            }
            lines.append(f"Held: {reason}.{advice[self.approver]}")
        elif reason:
            lines.append(f"{reason}.{' It would be held.' * self.held}")
        if self.stopped:
            lines.append(f"Confinement seems to have stopped this command: {self.stopped.limit}.")
        if self.stopped and self.stopped.id:
            how = f" with `{program} approve {self.stopped.id}`" * (self.approver == "operator")
            lines.append(f"If it needs that, a person can let it run unconfined once{how}.")
        place = f" --root {shlex.quote(self.root)}" if self.root else ""
        for each in self.earlier:
            undo = f"{program} undo {each.id}{place}"
            if not each.suspected:
                gone = "; ".join(item.summary for item in each.loss[:3])
                lines.append(f"Since the last command, somebody else removed this: {gone}.")
                lines.append(f"Leave that as it is. Its owner can get it back with `{undo}`.")
                continue
            cause = "a process in the background, or somebody else, lost this"
            if each.command:
                cause = f"`{shown(each.command, 80)}` had not ended, and this was lost"
            lines += [f"Before this command, {cause}:", describe(each.loss)]
            lines.append(f"If that was not meant, run: {undo}")
        if self.loss:
            lines.append(describe(self.loss))
            lines.append(f"If you did not mean that, run: {program} undo {self.id}{place}")
        return "\n".join([*lines, *self.notes])

    def to_dict(self) -> dict[str, Any]:
        """The report as ``revgate run --json`` prints it."""
        fields = {n: getattr(self, n) for n in ("id", "reach", "status", "exit_code", "output")}
        if self.earlier:
            fields["earlier"] = [
                {"id": each.id, "loss": [item._asdict() for item in each.loss]}
                for each in self.earlier
            ]
        return fields | {"loss": [item._asdict() for item in self.loss], "message": self.message}

    def __str__(self) -> str:
        status = f"[exit status {self.exit_code}]" if self.exit_code else ""
        return "\n".join(filter(None, [self.output.rstrip("\n"), status, self.message]))
