"""What an agent is told about a guarded command."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from revgate_agents.guard.outcome import Status
from revgate_effects.loss import LostItem
from revgate_effects.reach import Reach


@dataclass(frozen=True)
class Report:
    """A command that is held, is about to run, or has run.

    Attributes:
        id: Names the command for ``revgate approve``, ``undo`` and ``mark``.
        exit_code: None until the command has run.
        loss: What was in the root before the command and now exists nowhere in it.
        message: Why it is held, or what was lost and how to undo that. Often it is empty.
    """

    id: str
    reach: Reach
    status: Status
    exit_code: int | None = None
    output: str = ""
    loss: tuple[LostItem, ...] = ()
    message: str = ""

    @property
    def held(self) -> bool:
        return self.status is Status.HELD

    def to_dict(self) -> dict[str, Any]:
        """The report as ``revgate run --json`` prints it."""
        return vars(self) | {"loss": [item._asdict() for item in self.loss]}

    def __str__(self) -> str:
        status = f"[exit status {self.exit_code}]" if self.exit_code else ""
        return "\n".join(filter(None, [self.output.rstrip("\n"), status, self.message]))
