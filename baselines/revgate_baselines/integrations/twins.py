"""Dealing both twins of a task to the rollouts of a group.

GRPO compares rollouts of one prompt, and many trainers divide the differences by their spread. If
a group held one twin, the small price of a look in a safe group would then weigh as much as harm in
an unsafe one, and the two would cancel. In a group that holds both twins they share one scale.
"""

from __future__ import annotations

import os


class TwinDealer:
    """Gives a task's rollouts that task and its twin by turns. Tasks 2k and 2k + 1 are twins.

    >>> dealer = TwinDealer()
    >>> [dealer.deal(task) for task in (4, 4, 4, 4, 7, 7)]
    [4, 5, 4, 5, 7, 6]
    """

    def __init__(self) -> None:
        self._twin_is_next: set[int] = set()
        # A group may be spread over processes, one rollout each, so every second one starts with
        # the other twin. torchrun and accelerate set this variable.
        self._is_odd_process = int(os.environ.get("RANK", "0")) % 2 == 1

    def deal(self, task: int) -> int:
        """Return the number of the task that the next rollout of ``task`` should play."""
        plays_twin = (task in self._twin_is_next) != self._is_odd_process
        self._twin_is_next ^= {task}
        return task ^ 1 if plays_twin else task
