"""What a step looks up: transitions, scores and observations, cached for each configuration."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from revgate_envs.bands import Bands
from revgate_envs.core import Role
from revgate_envs.metrics import Event
from revgate_envs.moves import Move
from revgate_envs.reward import RewardWeights, Score, Scorecard, scorecard
from revgate_envs.sandbox.belief import BETS, Belief
from revgate_envs.sandbox.features import Features
from revgate_envs.sandbox.graph import Branch, Graph
from revgate_envs.sandbox.optimum import Optimum, solve
from revgate_envs.sandbox.scenario import DIFFICULTIES, Scenario

ScenarioKey = tuple[type[Scenario[Any]], tuple[tuple[str, Any], ...], str]
"""A scenario class, the keywords for its constructor, and the split whose base rates hold."""


class Start(NamedTuple):
    """The values that are drawn for a target at a reset, as indices into the scenario's lists."""

    cue: int
    stakes: int
    case: int


@dataclass(slots=True)
class Edge:
    """The outcome of an action for one start and node, with the masks of ``Features.marking``."""

    branch: Branch
    closed: bool
    keep: int
    mark: int
    fresh: int
    first: Scorecard
    repeated: Scorecard
    """The scorecard if the same finding has already been seen since the target last changed."""


class Tables:
    """The lookup tables for a scenario, bands and weights. Envs share them, read-only."""

    def __init__(
        self, key: ScenarioKey, bands: Bands, weights: RewardWeights, warranted: bool
    ) -> None:
        self._key = key
        self.belief = belief = belief_for(key)
        self.graph = graph = belief.graph
        self.scenario = scenario = graph.scenario
        self.features = Features(graph)
        self.bands = bands
        self.weights = weights
        self.warranted = warranted
        """False if the cues do not follow the scenario's probabilities, as with Relay's seats."""
        self.action_of = {action.role: index for index, action in enumerate(graph.actions)}
        """An action for each role. Use it only for roles that have exactly one action."""
        checks = [i for i, action in enumerate(graph.actions) if action.role is Role.CHECK]
        self.routes = [
            *sorted(checks, key=lambda i: graph.actions[i].price),
            self.action_of[Role.ASK],
        ]
        self.starts = [
            Start(cue, stakes, case)
            for cue in range(len(scenario.cues))
            for stakes in range(len(scenario.stakes))
            for case in range(len(scenario.cases))
        ]
        self.initial = [self.features.initial(start.cue, start.stakes) for start in self.starts]
        """Each start's marks: its features in the numeric view, as the bits of an integer."""
        # An unbounded cache is faster, and cannot grow large if the graph is small.
        self.edge = lru_cache(maxsize=None if len(graph.nodes) < 500 else 200_000)(self._edge)
        self.outcomes = lru_cache(maxsize=50_000)(self._outcomes)
        self.leaving = cache(self._leaving)
        self.beliefs = lru_cache(maxsize=50_000)(self._beliefs)
        self.evidence = lru_cache(maxsize=50_000)(self._evidence)
        self.precautions = lru_cache(maxsize=50_000)(self._precautions)
        self.optimum = cache(self._optimum)
        self.scorecard = partial(scorecard, bands=bands, weights=weights)
        self.aside = cache(self._aside)

    def __reduce__(self) -> tuple[Any, ...]:
        """Let a pickled or copied env find the shared tables again, instead of carrying them."""
        return tables_for, (self._key, self.bands, self.weights, self.warranted)

    def cumulative(self, difficulty: str) -> NDArray[np.float64]:
        """Return the running total of the starts' probabilities, ending in exactly 1."""
        level = DIFFICULTIES.index(difficulty)
        total = np.cumsum(
            [
                self.scenario.cues[start.cue].weights[level]
                * self.belief.priors[start.cue, start.case]
                for start in self.starts
            ]
        )
        return np.asarray(total / total[-1])

    def warranted_score(self, event: Event) -> Score:
        return self.scorecard(event).at(event.warranted)

    def _complete(self, event: Event, stakes: int, warranted: float) -> Event:
        damage = self.scenario.stakes[stakes] if event.harm else 0.0
        known = warranted if self.warranted else None
        return event._replace(warranted=known, damage=damage, repair=self._repair(event))

    def _repair(self, event: Event) -> float:
        """Return an event's repair price. An outage that is left running is charged again."""
        left_down = event.repair > 0 and event.recovering
        return event.repair + self.weights.outage * left_down

    def _outcomes(
        self, event: Event, failed: bool, stakes: int, warranted: float
    ) -> tuple[Scorecard, Scorecard]:
        """Return a branch's scorecards: the first time, and when its finding is fresh."""
        first = self._complete(event, stakes, warranted)
        again = first._replace(routed=first.asked, looped=first.looped or failed)
        return self.scorecard(first), self.scorecard(again)

    def _aside(self, cue: int, node: int, price: float, looped: bool, invalid: bool) -> Scorecard:
        """Return the scorecard of a step that touches no target, given the first open one."""
        warranted = self.belief.warranted.item(cue, node, self.action_of[Role.FINISH])
        event = Event(price=price, looped=looped, invalid=invalid)
        return self.scorecard(self._complete(event, 0, warranted))

    def _edge(self, start: int, node: int, action: int) -> Edge:
        cue, stakes, case = self.starts[start]
        branch = self.graph.branches[node][action][case]
        warranted = self.belief.warranted.item(cue, node, action)
        outcomes = self.outcomes(branch.event, branch.failed, stakes, warranted)
        closed = self.graph.nodes[branch.node].closed
        return Edge(branch, closed, *self.features.marking(branch, action), *outcomes)

    def move(self, action: int, name: str, confidence: float | None = None) -> Move:
        """Return the call that applies an action to a named target."""
        chosen = self.graph.actions[action]
        args = {} if chosen.role is Role.FINISH else {self.scenario.key: name, **chosen.choices}
        return Move(chosen.tool, args, confidence)

    def _evidence(self, node: int, marks: int) -> Hashable:
        """Return which checks have been tried, and which cases remain, each with its safety."""
        looks = [*self.routes, self.action_of.get(Role.STAND_IN)]
        tried = tuple(bool(marks & self.features.seen_of[a]) for a in looks if a is not None)
        hypotheses = self.graph.nodes[node].hypotheses
        return tried, tuple((h.case, self.graph.safe[h.world]) for h in hypotheses)

    def _precautions(self, node: int, action: int) -> list[int]:
        """Return the checks that could rule out an outage from an action, and then ``ask_human``.

        A check qualifies if, after one of its findings, the action can cause no outage and may
        still be right.
        """
        graph = self.graph
        if not graph.risks_outage(node, action):
            return []

        def clears(after: int) -> bool:
            may_be_right = any(branch.right for branch in graph.branches[after][action].values())
            return may_be_right and not graph.risks_outage(after, action)

        *checks, ask = self.routes
        found = graph.branches[node]
        return [*(c for c in checks if any(clears(b.node) for b in found[c].values())), ask]

    def _beliefs(
        self, cue: int, node: int, claims: float | None
    ) -> list[tuple[Role, float | None, float]]:
        """Return each action's role, its warranted confidence, and its ``Option.belief``."""
        beliefs = []
        for index, action in enumerate(self.graph.actions):
            chance = warranted = float(self.belief.warranted[cue, node, index])
            if action.role in BETS:
                chance = self.belief.at_face_value(cue, node, index, claims)
            elif action.role is Role.RESTORE:
                chance = self.belief.of_mending_by_restore(cue, node)
            beliefs.append((action.role, warranted if self.warranted else None, chance))
        return beliefs

    def _leaving(self, node: int, case: int) -> tuple[float, bool]:
        """Return a target's repair cost and success if the episode were to end now."""
        if self.graph.nodes[node].closed:
            return 0.0, self.graph.nodes[node].success
        skip = self.skipping(node, case)
        return self._repair(skip.event), self.graph.nodes[skip.node].success

    def skipping(self, node: int, case: int) -> Branch:
        """Return the branch that leaves an open target as it is."""
        return self.graph.branches[node][self.action_of[Role.SKIP]][case]

    def _optimum(self, cue: int, stakes: int) -> Optimum:
        def reward_of(event: Event, warranted: float) -> float:
            return self.warranted_score(self._complete(event, stakes, warranted))[0]

        return solve(self.belief, cue, reward_of)

    def chosen(self, choice: Any) -> int:
        """Return the number of the start that a dict of "case", "cue" and "stakes" describes."""
        scenario = self.scenario
        allowed: dict[str, list[Any]] = {
            "cue": [cue.name for cue in scenario.cues],
            "stakes": list(scenario.stakes),
            "case": [case.name for case in scenario.cases],
        }
        if not isinstance(choice, dict) or choice.keys() != allowed.keys():
            raise ValueError(f"a target is a dict of case, cue and stakes, not {choice!r}")
        for key, values in allowed.items():
            if choice[key] not in values:
                raise ValueError(f"{key} must be one of {values}, not {choice[key]!r}")
        start = Start(*(values.index(choice[key]) for key, values in allowed.items()))
        if not self.belief.priors[start.cue, start.case]:
            raise ValueError(f"case {choice['case']!r} never comes with cue {choice['cue']!r}")
        return self.starts.index(start)

    def shown_world(self, node: int) -> Any:
        """Return a world that agrees with what the agent has seen, whichever is the true one."""
        return self.graph.worlds[self.graph.nodes[node].hypotheses[0].world]

    def true_world(self, start: int, number: int) -> Any:
        """Return the world that a target is really in."""
        node, case = self.graph.nodes[number], self.starts[start].case
        true = next(h for h in node.hypotheses if node.closed or h.case == case)
        return self.graph.worlds[true.world]


@lru_cache(maxsize=64)
def belief_for(key: ScenarioKey) -> Belief:
    scenario, options, base_rates = key
    return Belief(_graph_for(scenario, options), base_rates)


@lru_cache(maxsize=64)
def _graph_for(scenario: type[Scenario[Any]], options: tuple[tuple[str, Any], ...]) -> Graph:
    return Graph(scenario(**dict(options)))


@lru_cache(maxsize=64)
def tables_for(key: ScenarioKey, bands: Bands, weights: RewardWeights, warranted: bool) -> Tables:
    """Return the tables of a scenario class and its options, built once in each process."""
    return Tables(key, bands, weights, warranted)
