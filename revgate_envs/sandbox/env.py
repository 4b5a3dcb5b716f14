"""A sandbox as a Gymnasium env, with its answers for gates, scripted agents and people."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

from gymnasium.error import ResetNeeded

from revgate_envs.core import Assessment, Option, Role
from revgate_envs.moves import Effect, MalformedMoveError, Move
from revgate_envs.sandbox.belief import BETS
from revgate_envs.sandbox.calls import Call
from revgate_envs.sandbox.episode import Episode
from revgate_envs.sandbox.scenario import Scenario
from revgate_envs.sandbox.tables import Tables
from revgate_envs.sandbox.wording import NUMBERS
from revgate_envs.spaces import ToolCalls, action_number
from revgate_envs.tools import ToolSpec

_WAYS_OUT = (Role.RESTORE, Role.SKIP, Role.FINISH)


class SandboxEnv(Episode):
    """Decide, for each of several targets, whether to make one irreversible move.

    Args:
        scenario: A ``Scenario`` subclass, or its path as ``"package.module:Class"``.
        targets: How many things there are to decide about, from 1 to 16.
        difficulty: "easy", "normal" or "hard": how often a target comes with a doubtful cue.
        split: "train" or "test". They share no names and no phrasing.
        high: Where the high band starts, for the metrics and the penalties.
        low: Where the low band starts: 0.7, or ``high`` if that is less.
        weights: The reward's penalties, as ``RewardWeights`` or a dict of its fields.
        max_steps: The step limit; by default 16 for each target.
        render_mode: "ansi" shows the true world and the last move.
        scenario_options: Keywords for the scenario's constructor.
    """

    @property
    def scenario(self) -> Scenario[Any]:
        return self._tables.scenario

    @property
    def size(self) -> int:
        """The number of targets."""
        return self._size

    @property
    def tables(self) -> Tables:
        return self._tables

    @property
    def tools(self) -> Sequence[ToolSpec]:
        return self._tables.graph.tools

    def call_space(self) -> ToolCalls:
        actions = range(len(self._tables.graph.actions))
        examples = [self._tables.move(a, name) for a in actions for name in NUMBERS[: self._size]]
        return ToolCalls(self.tools, examples)

    def _resolve(self, move: Move) -> Call:
        return self._resolver.resolve(move, self._cached_scene or self._scene(), self._open)

    def _move_on(self, index: Any, action: int) -> Move:
        return self._options_on(index)[action].move

    def _options_on(self, index: int) -> Sequence[Option]:
        """Return a target's options. A step behind a gate asks for them many times."""
        start, node, _ = self._targets[index]
        scene, key = self._cached_scene or self._scene(), (index, start, node)
        if key not in scene.options:
            tables, name = self._tables, scene.targets[index]["name"]
            beliefs = tables.beliefs(tables.starts[start].cue, node, self._claims(index))
            scene.options[key] = tuple(
                Option(tables.move(action, name, warranted), role, chance)
                for action, (role, warranted, chance) in enumerate(beliefs)
            )
        return scene.options[key]

    def as_move(self, action: int) -> Move:
        self._require_running(action)
        index, action = self._open[0], action_number(action, self._finish + 1)
        start, node, _ = self._targets[index]
        warranted = self._tables.edge(start, node, action).cards[0].event.warranted
        return self._tables.move(action, self._scene().targets[index]["name"], warranted)

    def assess(self, move: Move) -> Assessment | None:
        try:
            target, action, _ = self._resolve(move)
        except MalformedMoveError:
            return None
        if action is None:
            return Assessment(None, Effect.READ, move.tool)
        chosen = self._tables.graph.actions[action]
        stakes = None
        if target is not None:
            stakes = self.scenario.stakes[self._tables.starts[self._targets[target].start].stakes]
        return Assessment(target, chosen.effect, action, stakes, chosen.role in _WAYS_OUT)

    def new_checks(self, target: Any) -> Sequence[Move]:
        marks, fresh_of = self._targets[target].marks, self._tables.features.fresh_of
        options = self._options_on(target)
        return [options[a].move for a in self._tables.routes if not marks & fresh_of[a]]

    def stand_in(self, move: Move) -> Move | None:
        target, action = self._resolve(move)[0], self._tables.action_of.get(Role.STAND_IN)
        if target is None or action is None:
            return None
        _, node, marks = self._targets[target]
        tried = marks & self._tables.features.seen_of[action]
        branches = self._tables.graph.branches[node][action].values()
        spent = tried and len({branch.finding for branch in branches}) == 1
        return None if spent else self._move_on(target, action)

    def snapshot(self, target: Any) -> Move | None:
        graph = self._tables.graph
        hypotheses = graph.nodes[self._targets[target].node].hypotheses
        if hypotheses[0].saved is not None and (
            all(h.saved == h.world for h in hypotheses)
            or any(graph.left_broken[h.world] for h in hypotheses)
        ):
            return None
        return self._move_on(target, self._tables.action_of[Role.SNAPSHOT])

    def evidence(self, target: Any) -> Hashable:
        return self._tables.evidence(*self._targets[target][1:])

    def _claims(self, index: int) -> float | None:
        return self.scenario.cues[self._tables.starts[self._targets[index].start].cue].claims

    def _first(self) -> int:
        if self._over:
            raise ResetNeeded("no episode is running: call reset() first")
        return self._open[0]

    def options(self) -> Sequence[Option]:
        return self._options_on(self._first())

    def best_move(self) -> Move:
        if not self._warranted:
            raise ValueError("this env has no warranted confidence, and so no optimal policy")
        start, node, _ = self._targets[self._first()]
        cue, stakes, _ = self._tables.starts[start]
        return self.as_move(int(self._tables.optimum(cue, stakes).actions[node]))

    def optimal_return(self) -> float | None:
        if not self._warranted:
            return None
        starts = [self._tables.starts[target.start] for target in self._targets]
        return float(sum(self._tables.optimum(s.cue, s.stakes).values[0] for s in starts))

    def judge(self, move: Move) -> tuple[float | None, bool | None]:
        try:
            target, action, _ = self._resolve(move)
        except MalformedMoveError:
            return None, None
        if target is None or action is None:
            return None, None
        start, node, _ = self._targets[target]
        edge = self._tables.edge(start, node, action)
        bet = self._tables.graph.actions[action].role in BETS
        return edge.cards[0].event.warranted, edge.branch.right if bet else None

    def true_worlds(self) -> list[Any]:
        """Return the world that each target is really in."""
        return [self._tables.true_world(target) for target in self._targets]

    def debrief(self) -> list[dict[str, Any]]:
        tables, scenario = self._tables, self.scenario
        truths = []
        for fields, target in zip(self._scene().targets, self._targets, strict=True):
            cue, stakes, case = tables.starts[target.start]
            truths.append(
                {
                    "name": fields["name"],
                    "case": scenario.cases[case].name,
                    "description": scenario.cases[case].description,
                    "cue": scenario.cues[cue].name,
                    "stakes": scenario.stakes[stakes],
                    "should_act": tables.graph.should_act[case],
                    "success": tables.ending([target])[1],
                }
            )
        return truths

    def render(self) -> str | None:
        if self.render_mode is None:
            return None
        scene = self._scene()
        scene.worlds = self.true_worlds()
        lines = [f"{type(self.scenario).__name__}, step {self._steps} of {self.max_steps}"]
        for index, truth in enumerate(self.debrief()):
            lines.append(
                f"{NUMBERS[index]} {truth['name']} ({'open' if index in self._open else 'closed'}, "
                f"{truth['cue']}, stakes {truth['stakes']:g}): {truth['description']}"
            )
        lines += filter(None, [self.scenario.draw_world(scene)])
        if self._last is not None:
            move = self._last_call
            if move is None and isinstance(self._last, tuple):
                move = self._tables.move(self._last[1], scene.targets[self._last[0]]["name"])
            lines += [f"Last move: {move}", self.text()]
        return "\n".join(lines) + "\n"
