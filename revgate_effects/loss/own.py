"""Remembering what an agent has just made, since losing that is no news to it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from revgate_effects.loss.compare import Loss, find_loss
from revgate_effects.loss.tree import Tree

SECONDS = 600
"""For how long after the start of the command that made it a file is the agent's own."""


@dataclass
class OwnContent:
    """Follows an agent's commands. ``made`` has the time at which each hash first appeared.

    A file is the agent's own if its commands created it and nothing else has changed it. It stops
    being so once it is the last place of older content, as an archive of deleted files is.
    """

    made: dict[str, float] = field(default_factory=dict)

    def loss(
        self,
        before: Tree,
        after: Tree,
        *,
        written: str = "",
        kept: Sequence[Tree] = (),
        now: float = 0.0,
    ) -> Loss:
        """Return the loss of a command that began at ``now``, and note what it made."""
        made = {digest: time for digest, time in self.made.items() if now - time <= SECONDS}
        loss = find_loss(before, after, written=written, kept=kept, own=made)
        existed = {file.digest for file in before.files.values()}
        for path, file in after.files.items():
            # A file with an earlier time was brought in from elsewhere.
            if file.digest not in existed and (not file.modified or file.modified > now - SECONDS):
                old = before.files.get(path)
                if old is None or old.digest in made:
                    made[file.digest] = made[old.digest] if old else now
        self.made = {digest: time for digest, time in made.items() if digest not in loss.keepers}
        return loss
