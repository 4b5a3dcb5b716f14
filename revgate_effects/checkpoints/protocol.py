"""What a guard asks of a checkpoint."""

from __future__ import annotations

from typing import Any, Protocol, runtime_checkable


@runtime_checkable
class Checkpoint(Protocol):
    """Saves and restores whatever a guard's tools change. A method that fails must raise."""

    def snapshot(self, target: Any, /) -> str:
        """Save at least the target, and return a name for what was saved."""

    def restore(self, snapshot: str, /) -> str:
        """Go back to a snapshot. Return the name of a new snapshot of what this replaced."""

    def fingerprint(self, target: Any, /) -> str:
        """Return a text that changes whenever the target does. A change voids an approval."""
