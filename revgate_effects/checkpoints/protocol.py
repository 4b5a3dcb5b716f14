"""What a guard asks of a checkpoint."""

from __future__ import annotations

from typing import Any, Protocol, runtime_checkable


@runtime_checkable
class Checkpoint(Protocol):
    """Saves and restores some real thing. A method that cannot do its job must raise."""

    def snapshot(self, target: Any, /) -> str:
        """Save at least the target, and return a name for what was saved."""

    def restore(self, snapshot: str, /) -> str:
        """Go back to a snapshot, and return the name of a new one of what that replaced."""

    def fingerprint(self, target: Any, /) -> str:
        """Return a text that differs once the target has changed."""
