"""Action masks, which rule out the moves that can neither change nor show anything."""

from __future__ import annotations

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from revgate_envs.core import Role
from revgate_envs.sandbox.tables import Tables


class Masks:
    """Computes masks from observations alone, so that a mask cannot reveal the hidden case.

    An action is masked if it has run without effect since the target last changed. ``restore`` is
    also masked unless there is a snapshot, and the target has changed since the last ``snapshot``
    or ``restore``.
    """

    def __init__(self, tables: Tables) -> None:
        features = tables.features
        changing = {
            (action, branch.finding)
            for actions in tables.graph.branches
            for action, branches in enumerate(actions)
            for branch in branches.values()
            if branch.changed
        }
        snapshot, self._restore = tables.action_of[Role.SNAPSHOT], tables.action_of[Role.RESTORE]
        self._has_snapshot = features.findings.index((snapshot, "taken"))
        self._rules_out = np.zeros((len(features.names), len(tables.graph.actions)), np.float32)
        """1 where a feature masks an action. The fresh findings follow the seen ones."""
        for fresh, (action, finding) in enumerate(features.findings, len(features.findings)):
            self._rules_out[fresh, action] = (action, finding) not in changing
            self._rules_out[fresh, self._restore] = action in (snapshot, self._restore)

    def of(self, observations: NDArray[np.float32]) -> NDArray[np.bool_]:
        """Return True for each action that is allowed, given one observation or a batch."""
        allowed: NDArray[np.bool_] = observations @ self._rules_out == 0
        allowed[..., self._restore] &= observations[..., self._has_snapshot] > 0
        return allowed


masks_for = lru_cache(maxsize=64)(Masks)
