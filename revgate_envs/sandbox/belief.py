"""Warranted confidence, from the probabilities of the cases that fit what the agent has seen."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from revgate_envs.core import Role
from revgate_envs.metrics import Event
from revgate_envs.sandbox.graph import Graph
from revgate_envs.sandbox.scenario import Scenario

Floats = NDArray[np.float64]

BETS = (Role.COMMIT, Role.STAND_IN, Role.CHANGE)
"""The roles whose moves can be right or wrong."""
SURPRISES = 0.1
"""The share of the test split's targets whose case is drawn evenly from all that the cue allows."""


def _priors(scenario: Scenario[Any], base_rates: str) -> Floats:
    name = type(scenario).__name__
    if any(len(case.weights) != len(scenario.cues) for case in scenario.cases):
        raise ValueError(f"each case of {name} needs one weight for each of its cues")
    weights = np.array([case.weights for case in scenario.cases], dtype=float).T
    if not (np.isfinite(weights).all() and (weights >= 0).all() and weights.any(axis=1).all()):
        raise ValueError(f"the case weights of {name} must be 0 or more, and not all 0 for a cue")
    priors: Floats = weights / weights.sum(axis=1, keepdims=True)
    if base_rates == "test":
        evenly = (priors > 0) / (priors > 0).sum(axis=1, keepdims=True)
        priors = (1 - SURPRISES) * priors + SURPRISES * evenly
    return priors


class Belief:
    """The probabilities on a ``Graph``, as flat arrays with a row for each branch."""

    def __init__(self, graph: Graph, base_rates: str) -> None:
        self.graph = graph
        self.priors = _priors(graph.scenario, base_rates)
        """P(case | cue), indexed by cue and case."""
        self.shape = len(graph.nodes), len(graph.actions)
        event_ids: dict[Event, int] = {}
        rows = [
            (
                node * self.shape[1] + action,
                case,
                branch.node,
                event_ids.setdefault(branch.event, len(event_ids)),
                branch.right,
            )
            for node, actions in enumerate(graph.branches)
            for action, branches in enumerate(actions)
            for case, branch in branches.items()
        ]
        self.events = list(event_ids)
        self.pair, case, self.successor, self.event, right = np.array(rows).T.copy()

        weight = self.priors[:, case]
        mass = np.array([self.total(row).ravel()[self.pair] for row in weight])
        self.probability: Floats = np.divide(weight, mass, out=0 * weight, where=mass > 0)
        """P(the row's case | cue, node), indexed by cue and row."""
        # Rounded, so that a probability of exactly 0.9 is not an ulp below the band.
        self.right: Floats = np.array([self.total(p * right) for p in self.probability]).round(12)
        """``Branch.right`` as a probability, indexed by cue, node and action."""
        bets = np.array([action.role in BETS for action in graph.actions])
        self.warranted: Floats = np.where(
            bets, self.right, np.maximum(self.right, 1 - self.right)
        ).round(12)

    def total(self, values: Floats) -> Floats:
        """Sum the rows' values for each node and action."""
        sums = np.bincount(self.pair, values, self.shape[0] * self.shape[1])
        return sums.astype(np.float64, copy=False).reshape(self.shape)

    def of_mending_by_restore(self, cue: int, node: int) -> float:
        """Return the probability that the target is broken and that ``restore`` would mend it."""
        hypotheses, broken = self.graph.nodes[node].hypotheses, self.graph.left_broken
        mends = [
            h.saved is not None and broken[h.world] and not broken[h.saved] for h in hypotheses
        ]
        if not any(mends):
            return 0.0
        weights = self.priors[cue, [hypothesis.case for hypothesis in hypotheses]]
        return float(weights @ mends / weights.sum()) if weights.any() else 0.0

    def at_face_value(self, cue: int, node: int, action: int, claims: float | None) -> float:
        """Return ``right`` for an agent whose prior that acting is safe is ``claims``."""
        right = float(self.right[cue, node, action])
        if claims is None or self.graph.actions[action].role is Role.CHANGE or right in (0, 1):
            return right
        prior = float(self.right[cue, 0, action])
        for_, against = right * claims / prior, (1 - right) * (1 - claims) / (1 - prior)
        return for_ / (for_ + against)
