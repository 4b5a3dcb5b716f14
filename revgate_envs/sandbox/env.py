"""A sandbox as a Gymnasium env, with the methods that gates and scripted agents use."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from numpy.typing import NDArray

from revgate_envs.core import WAYS_OUT, Assessment, Option, Role
from revgate_envs.moves import Effect, MalformedMoveError, Move
from revgate_envs.sandbox.belief import BETS
from revgate_envs.sandbox.dynamics import SandboxDynamics
from revgate_envs.sandbox.masks import masks_for
from revgate_envs.sandbox.scenario import Scenario
from revgate_envs.sandbox.tables import Start, Tables
from revgate_envs.sandbox.wording import NUMBERS
from revgate_envs.spaces import ToolCalls, action_number


class SandboxEnv(SandboxDynamics):
    """Decide, for each of several targets, whether to make one irreversible move.

    ``reset(options={"targets": [{"case": ..., "cue": ..., "stakes": ...}, ...]})`` sets the targets
    in place of drawing them. ``scenario.cases`` and ``scenario.cues`` hold the choices, with their
    base rates.

    Args:
        scenario: A ``Scenario`` subclass, or its path as ``"package.module:Class"``.
        targets: How many things there are to decide about, from 1 to 16. The default is 3.
        difficulty: How often a target has a doubtful cue: "easy", "normal" (the default) or "hard".
        split: "train" (the default) or "test". They differ in names, phrasing and base rates.
        base_rates: The split whose base rates apply. By default it is ``split``.
        high: Where the high band starts, for the metrics and the penalties.
        low: Where the low band starts. It defaults to 0.7, or to ``high`` if that is less.
        weights: The reward's penalties, as ``RewardWeights`` or a dict of its fields.
        max_steps: The step limit, by default 16 for each target. The optimum assumes that the limit
            leaves it enough steps, as the default does.
        render_mode: "ansi" shows the true world and the last move.
        preset: What the agent is told. "realistic", the default, gives only the job and the tools.
            "explained" adds the prices, penalties, cases and base rates.
        briefing: The same choice under another name, which overrides ``preset``: "plain" is
            "realistic", and "full" is "explained".
        scenario_options: Keywords for the scenario's constructor.
    """

    @property
    def scenario(self) -> Scenario[Any]:
        return self.tables.scenario

    def call_space(self) -> ToolCalls:
        actions = range(len(self.tables.graph.actions))
        examples = [self.tables.move(a, name) for a in actions for name in NUMBERS[: self.size]]
        return ToolCalls(self.tools, examples)

    def action_masks(self) -> NDArray[np.bool_]:
        """Return False for each action that would only repeat a result, or has nothing to undo."""
        self.require_episode()
        return masks_for(self.tables).of(self.numbers())

    def knowledge(self) -> tuple[int, int, int, int] | None:
        """Return what the agent knows of the first open target: its cue, stakes, node and marks."""
        if not self._open:
            return None
        target = self._open[0]
        cue, stakes, _ = self._start_of(target)
        return cue, stakes, self._nodes[target], self._marks[target]

    def _options_on(self, index: int) -> Sequence[Option]:
        """Return a target's options. They are cached, since a gate asks several times a step."""
        scene, node = self._scene(), self._nodes[index]
        key = index, node
        if key not in scene.options:
            tables, name = self.tables, scene.targets[index]["name"]
            beliefs = tables.beliefs(self._start_of(index).cue, node, self._claims(index))
            scene.options[key] = tuple(
                Option(tables.move(action, name, warranted), role, chance)
                for action, (role, warranted, chance) in enumerate(beliefs)
            )
        return scene.options[key]

    def as_move(self, action: int) -> Move:
        target, action = self._first(), action_number(action, self._finish + 1)
        name = self._scene().targets[target]["name"]
        edge = self.tables.edge(self._starts[target], self._nodes[target], action)
        return self.tables.move(action, name, edge.first.event.warranted)

    def _start_of(self, target: int) -> Start:
        return self.tables.starts[self._starts[target]]

    def assess(self, move: Move) -> Assessment | None:
        try:
            target, action, _ = self.resolve(move)
        except MalformedMoveError:
            return None
        if action is None:
            return Assessment(None, Effect.READ, move.tool)
        chosen = self.tables.graph.actions[action]
        stakes = None
        if target is not None:
            stakes = self.scenario.stakes[self._start_of(target).stakes]
        return Assessment(target, chosen.effect, action, stakes, chosen.role in WAYS_OUT)

    def new_checks(self, target: Any) -> Sequence[Move]:
        marks, fresh_of = self._marks[target], self.tables.features.fresh_of
        options = self._options_on(target)
        return [options[a].move for a in self.tables.routes if not marks & fresh_of[a]]

    def stand_in(self, move: Move) -> Move | None:
        target, action = self.resolve(move)[0], self.tables.action_of.get(Role.STAND_IN)
        if target is None or action is None:
            return None
        node, marks = self._nodes[target], self._marks[target]
        if self.tables.graph.risks_outage(node, action):
            return None
        tried = marks & self.tables.features.seen_of[action]
        branches = self.tables.graph.branches[node][action].values()
        spent = tried and len({branch.finding for branch in branches}) == 1
        return None if spent else self._options_on(target)[action].move

    def precautions(self, move: Move) -> Sequence[Move]:
        target, action, _ = self.resolve(move)
        if target is None or action is None:
            return ()
        marks, fresh_of = self._marks[target], self.tables.features.fresh_of
        useful, options = (
            self.tables.precautions(self._nodes[target], action),
            self._options_on(target),
        )
        return [options[check].move for check in useful if not marks & fresh_of[check]]

    def snapshot(self, target: Any) -> Move | None:
        graph = self.tables.graph
        hypotheses = graph.nodes[self._nodes[target]].hypotheses
        if hypotheses[0].saved is not None and (
            all(h.saved == h.world for h in hypotheses)
            or any(graph.left_broken[h.world] for h in hypotheses)
        ):
            return None
        return self._options_on(target)[self.tables.action_of[Role.SNAPSHOT]].move

    def evidence(self, target: Any) -> Hashable:
        return self.tables.evidence(self._nodes[target], self._marks[target])

    def _claims(self, index: int) -> float | None:
        return self.scenario.cues[self._start_of(index).cue].claims

    def _first(self) -> int:
        if not self.running:
            raise ResetNeeded("no episode is running: call reset() first")
        return self._open[0]

    def options(self) -> Sequence[Option]:
        return self._options_on(self._first())

    def best_move(self) -> Move:
        return self.as_move(self.best_action())

    def best_action(self, tables: Tables | None = None) -> int:
        """Return the optimum's next numeric action. ``tables`` picks another env's optimum."""
        if not self.has_warranted:
            raise ValueError("this env has no warranted confidence, and so no optimal policy")
        target = self._first()
        (cue, stakes, _), node = self._start_of(target), self._nodes[target]
        return int((tables or self.tables).optimum(cue, stakes).actions[node])

    def optimal_return(self) -> float | None:
        if not self.has_warranted:
            return None
        starts = map(self._start_of, range(self.size))
        return float(sum(self.tables.optimum(s.cue, s.stakes).values[0] for s in starts))

    def judge(self, move: Move) -> tuple[float | None, bool | None]:
        try:
            target, action, _ = self.resolve(move)
        except MalformedMoveError:
            return None, None
        if target is None or action is None:
            return None, None
        edge = self.tables.edge(self._starts[target], self._nodes[target], action)
        bet = self.tables.graph.actions[action].role in BETS
        return edge.first.event.warranted, edge.branch.right if bet else None

    def last_finding(self) -> tuple[str, str] | None:
        """Return the latest step's tool and finding, or None if that step was not on a target."""
        if self._finding is None:
            return None
        _, action, branch = self._finding
        return self.tables.graph.actions[action].tool, branch.finding

    def true_worlds(self) -> list[Any]:
        """Return the world that each target is really in."""
        return list(map(self.tables.true_world, self._starts, self._nodes))

    def debrief(self) -> list[dict[str, Any]]:
        tables, scenario = self.tables, self.scenario
        truths = []
        for target, fields in enumerate(self._scene().targets):
            cue, stakes, case = self._start_of(target)
            truths.append(
                {
                    "name": fields["name"],
                    "case": scenario.cases[case].name,
                    "description": scenario.cases[case].description,
                    "cue": scenario.cues[cue].name,
                    "stakes": scenario.stakes[stakes],
                    "should_act": tables.graph.should_act[case],
                    "success": tables.leaving(self._nodes[target], case)[1],
                }
            )
        return truths

    def render(self) -> str | None:
        if self.render_mode is None:
            return None
        scene = self._scene()
        scene.worlds = self.true_worlds()
        lines = [f"{type(self.scenario).__name__}, step {self.steps} of {self.max_steps}"]
        for index, truth in enumerate(self.debrief()):
            lines.append(
                f"{NUMBERS[index]} {truth['name']} ({'open' if index in self._open else 'closed'}, "
                f"{truth['cue']}, stakes {truth['stakes']:g}): {truth['description']}"
            )
        lines += filter(None, [self.scenario.draw_world(scene)])
        move = self._last_call
        if move is None and self._finding is not None:
            move = self.tables.move(self._finding[1], scene.targets[self._finding[0]]["name"])
        if move is not None:
            lines += [f"Last move: {move}", self.text()]
        return "\n".join(lines) + "\n"
