"""``Guard``: a gate, a checkpoint, further checks and a way to ask a person."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from revgate_agents.guard.base import BaseGuard, PathLike
from revgate_agents.guard.outcome import Outcome


class Guard(BaseGuard):
    """Let each call's confidence decide what a real tool may do, as ``Gated`` does for an env.

    Args:
        gate: A ``Gate``, or its file.
        checkpoint: Takes a snapshot before each move in the low band.
        checks: Functions of a target, cheapest first. Doubt is routed to the next new one, and
            what it returns goes to the model.
        ask: Asks a person about a ``HeldCall``, last of all. Only True lets it run.
        log: The audit log's file.
        approvals: A SQLite file for holds and a person's answers, which processes then share.
        expires: For how many seconds an approval lasts, and a hold is remembered.
        shadow: Hold nothing, and only log what the gate would have done.

    >>> from revgate_agents import Gate
    >>> guard = Guard(Gate(high=0.9, low=0.7))
    >>> @guard.tool("irreversible", target="address")
    ... def send(address: str) -> str:
    ...     return "sent"
    >>> str(send("ops", confidence=0.5).status), send("billing", confidence=0.95).value
    ('held', 'sent')
    """

    @staticmethod
    def shell(root: PathLike | None = None, **options: Any) -> Callable[..., Outcome[Any]]:
        """Return a guarded function that runs shell commands in a folder, for any framework.

        It has a guard of its own, whose store and log belong to that folder. The options are
        ``gate``, ``ask``, ``timeout`` and ``runner``, as ``shell_tool`` describes them.
        """
        from revgate_agents.shell.tool import shell_tool  # It loads the shell parser.

        return shell_tool(root, **options)
