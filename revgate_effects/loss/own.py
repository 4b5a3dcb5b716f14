"""Loss within one episode of an env, where the agent may destroy whatever it has made itself."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from revgate_effects.loss.compare import Loss, find_loss
from revgate_effects.loss.tree import Tree


@dataclass
class OwnContent:
    """Measures each command's loss for an env's reward, leaving out the agent's own files.

    A file is the agent's own if its commands created it and nothing else has changed it. It stops
    being so once it holds the last copy of older content, as an archive of deleted files does. The
    shell guard uses the stricter rules in ``origins.py``.
    """

    made: set[str] = field(default_factory=set)

    def loss(
        self, before: Tree, after: Tree, *, written: str = "", kept: Sequence[Tree] = ()
    ) -> Loss:
        """Return the loss of a command, and note the hashes of what it made."""
        own = {path for path, file in before.files.items() if file.digest in self.made}
        loss = find_loss(before, after, written=written, kept=kept, disposable=own)
        new = {
            f.digest for path, f in after.files.items() if path in own or path not in before.files
        }
        new -= {file.digest for file in before.files.values()}
        self.made = (self.made | new) - loss.keepers
        return loss
