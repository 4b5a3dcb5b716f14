"""The policy with the best expected reward on one target, by dynamic programming."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from revgate_envs.core import Role
from revgate_envs.metrics import Event
from revgate_envs.sandbox.belief import Belief, Floats


class Optimum(NamedTuple):
    """The best expected return from each node, and the action that earns it."""

    values: Floats
    actions: NDArray[np.intp]


def solve(belief: Belief, cue: int, reward_of: Callable[[Event, float], float]) -> Optimum:
    """Find the optimum for one cue, given the reward of an event at a warranted confidence.

    The penalty for repeating a failed call is left out. Such a call teaches nothing and has a
    price, so the optimum never makes it.
    """
    levels, level = np.unique(belief.warranted[cue].ravel()[belief.pair], return_inverse=True)
    distinct, row = np.unique(belief.event * len(levels) + level, return_inverse=True)
    rewards = np.array(
        [
            reward_of(belief.events[event], float(levels[warranted]))
            for event, warranted in zip(*np.divmod(distinct, len(levels)), strict=True)
        ]
    )
    probability = belief.probability[cue]
    immediate = belief.total(probability * rewards[row])

    # Start from "skip now" and improve. Every cycle has a price, so this ends.
    roles = [action.role for action in belief.graph.actions]
    skip = roles.index(Role.SKIP)
    values = immediate[:, skip]
    while True:
        returns = immediate + belief.total(probability * values[belief.successor])
        returns[:, roles.index(Role.FINISH)] = -np.inf  # It would give up the other targets too.
        best = returns.max(axis=1)
        if (best - values).max() < 1e-13:
            return Optimum(best, returns.round(10).argmax(axis=1))
        values = best
