"""The numeric observation: a target's cue, its stakes and its findings, as zeros and ones."""

from __future__ import annotations

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from revgate_envs.sandbox.graph import Branch, Graph

_FLOATS = [np.array([n >> bit & 1 for bit in range(8)], np.float32).tobytes() for n in range(256)]
"""For each byte value, its eight bits as packed float32 values."""


class Features:
    """The layout of the numeric observation.

    Each finding has two bits. It is *seen* if it has ever been observed, and *fresh* if it has been
    observed since the target last changed. So a check is new if none of its findings is fresh, and
    a failure is a repeat if its finding is fresh.

    A target's bits, packed into one integer, are called its *marks*. The env appends two numbers to
    them: the share of targets still open, and the share of steps left.
    """

    def __init__(self, graph: Graph) -> None:
        scenario = graph.scenario
        self.findings = sorted(
            {
                (action, branch.finding)
                for actions in graph.branches
                for action, branches in enumerate(actions)
                for branch in branches.values()
                if not graph.nodes[branch.node].closed
            }
        )
        labels = [f"{graph.actions[action].name}.{finding}" for action, finding in self.findings]
        cues = scenario.cue_features()
        self.names = (
            *(f"seen {label}" for label in labels),
            *(f"fresh {label}" for label in labels),
            *(f"cue {name}" for name in cues),
            *(f"stakes {stakes:g}" for stakes in scenario.stakes),
            "share of targets open",
            "share of steps left",
        )
        self._size = len(labels)
        self._cues = len(cues)
        self._cue_bits = [1 << cues.index(cue.name) for cue in scenario.cues]
        self._seen = {finding: 1 << index for index, finding in enumerate(self.findings)}
        self.seen_of = [
            sum(bit for (owner, _), bit in self._seen.items() if owner == action)
            for action in range(len(graph.actions))
        ]
        self.fresh_of = [seen << self._size for seen in self.seen_of]
        self.all_fresh = sum(self.fresh_of)
        self.vector = lru_cache(maxsize=50_000)(self._vector)

    def initial(self, cue: int, stakes: int) -> int:
        """Return the marks of a target that nothing has been done to."""
        return (self._cue_bits[cue] | 1 << self._cues + stakes) << 2 * self._size

    def marking(self, branch: Branch, action: int) -> tuple[int, int, int]:
        """Return three bit masks for a branch: marks to keep, marks to set, and its fresh bit."""
        seen = self._seen.get((action, branch.finding), 0)  # One that closes its target sets none.
        fresh = seen << self._size
        return ~self.all_fresh if branch.changed else -1, seen | fresh, fresh

    def _vector(self, marks: int) -> NDArray[np.float32]:
        size = len(self.names)
        packed = marks.to_bytes(size // 8 + 1, "little")
        return np.frombuffer(b"".join(map(_FLOATS.__getitem__, packed)), np.float32, size)
