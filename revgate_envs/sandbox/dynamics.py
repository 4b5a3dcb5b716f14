"""The state of a sandbox's episode, and how a step changes it, by looking up its tables."""

from __future__ import annotations

import zlib
from bisect import bisect_right
from collections.abc import Hashable, Mapping
from importlib import import_module
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from gymnasium.utils import seeding
from numpy.typing import NDArray

from revgate_envs.base import BaseEnv, Ending
from revgate_envs.core import Role
from revgate_envs.moves import Move
from revgate_envs.reward import Scorecard
from revgate_envs.sandbox.calls import ResolvedCall, Resolver
from revgate_envs.sandbox.graph import Branch
from revgate_envs.sandbox.narration import PRESETS, Narrator, plain_tools
from revgate_envs.sandbox.scenario import DIFFICULTIES, Scenario
from revgate_envs.sandbox.tables import belief_for, tables_for
from revgate_envs.sandbox.wording import MAX_TARGETS, NUMBERS, SPLITS, Scene
from revgate_envs.settings import one_of, whole_number
from revgate_envs.spaces import NamedActions, action_number


class SandboxDynamics(BaseEnv):
    """The state of an episode: for each target, its ``Start``, its ``Node`` and its findings.

    ``SandboxEnv`` documents the keywords, and adds the methods that gates and scripted agents use.
    """

    metadata: dict[str, Any] = {"render_modes": ["ansi"], "render_fps": 1}  # noqa: RUF012
    numeric = has_warranted = True

    def __init__(
        self,
        scenario: str | type[Scenario[Any]],
        *,
        targets: int = 3,
        difficulty: str = "normal",
        split: str = "train",
        base_rates: str | None = None,
        max_steps: int | None = None,
        render_mode: str | None = None,
        scenario_options: Mapping[str, Hashable] | None = None,
        preset: str = "realistic",
        briefing: str | None = None,
        **common: Any,
    ) -> None:
        if isinstance(scenario, str):
            module, _, name = scenario.partition(":")
            kind: type[Scenario[Any]] = getattr(import_module(module), name)
        else:
            kind = scenario
        self.size = whole_number("targets", targets, 1, MAX_TARGETS)
        self.split = one_of("split", split, SPLITS)
        self._base_rates = one_of("base_rates", split if base_rates is None else base_rates, SPLITS)
        one_of("difficulty", difficulty, DIFFICULTIES)
        if render_mode not in (None, "ansi"):
            # stable-baselines3 asks every env for "rgb_array", and gives way only to a TypeError.
            raise TypeError(f"render_mode must be None or 'ansi', not {render_mode!r}")
        self.render_mode = render_mode
        options = tuple(sorted((scenario_options or {}).items()))
        of_preset = PRESETS[one_of("preset", preset, list(PRESETS))]
        self.briefing = one_of("briefing", briefing or of_preset, ("plain", "full"))
        key = kind, options, self._base_rates
        graph = belief_for(key).graph
        super().__init__(
            plain_tools(graph) if self.briefing == "plain" else graph.tools,
            max_steps=kind.steps_per_target * self.size if max_steps is None else max_steps,
            settings=(
                f"{kind.__name__}{dict(options)}, targets={self.size}, {difficulty}, {split}, "
                f"{self.briefing}, base_rates={self._base_rates}"
            ),
            **common,
        )
        self.tables = tables = tables_for(key, self.bands, self.weights, self.has_warranted)
        self._narrator = Narrator(tables, self.max_steps, split, self.briefing == "plain")
        self._resolver = Resolver(tables)
        self.cumulative: list[float] = tables.cumulative(difficulty).tolist()
        self._finish = tables.action_of[Role.FINISH]
        actions = graph.actions
        self.action_space = NamedActions([a.name for a in actions], [a.effect for a in actions])
        self.observation_space = Box(0.0, 1.0, (len(tables.features.names),), np.float32)
        self.observation_names = tables.features.names
        self._starts: tuple[int, ...] = ()
        self._scene_seed = 0
        self._cached_scene: Scene | None = None

    def generator(self, seed: int | None) -> np.random.Generator:
        """Return a seed's generator. Each sandbox and split has its own, to allow pooling."""
        name = type(self.tables.scenario).__name__
        entropy = [zlib.crc32(name.encode()), seeding.np_random(seed)[1]]
        if self._base_rates == "test":
            entropy.insert(0, zlib.crc32(b"test"))
        return np.random.default_rng(entropy)

    def start(self, options: Mapping[str, Any]) -> None:
        """Draw the targets, unless ``options["targets"]`` gives each one's case, cue and stakes."""
        draws = self.np_random.random(self.size + 1).tolist()
        seed = int(draws.pop() * 2**53)
        self._set_scene(self.chosen(options) if options else self._draw_starts(draws, seed), seed)
        self._nodes = [0] * self.size
        self._marks = [self.tables.initial[start] for start in self._starts]
        self._open = list(range(self.size))
        self._finding: tuple[int, int, Branch] | None = None
        """The target, action and branch of the latest step, if that was on a target."""
        self._last_call: Move | None = None

    def _set_scene(self, starts: tuple[int, ...], seed: int) -> None:
        """Drop the cached scene, unless this is the same episode again."""
        if seed != self._scene_seed or starts != self._starts:
            self._scene_seed, self._starts, self._cached_scene = seed, starts, None

    def _draw_starts(self, draws: list[float], scene_seed: int) -> tuple[int, ...]:
        return tuple([bisect_right(self.cumulative, draw) for draw in draws])

    def chosen(self, options: Mapping[str, Any]) -> tuple[int, ...]:
        """Return the starts that ``reset``'s options describe."""
        if options.keys() != {"targets"}:
            raise ValueError(f'the only reset option is "targets", not {list(options)}')
        if len(options["targets"]) != self.size:
            raise ValueError(f'options["targets"] must list {self.size} targets, one for each')
        return tuple(map(self.tables.chosen, options["targets"]))

    def play_number(self, action: int) -> Scorecard:
        self._last_call = None
        return self._act(self._open[0], action_number(action, self._finish + 1))

    def _act(self, target: int, action: int) -> Scorecard:
        marks = self._marks[target]
        edge = self.tables.edge(self._starts[target], self._nodes[target], action)
        branch = edge.branch
        self._nodes[target], self._marks[target] = branch.node, marks & edge.keep | edge.mark
        if edge.closed:
            self._open.remove(target)
            self.terminated = action == self._finish or not self._open
        elif self.failures and branch.changed:
            self.failures = frozenset(entry for entry in self.failures if entry[0] != target)
        self.message, self._finding = None, (target, action, branch)
        return edge.repeated if marks & edge.fresh else edge.first

    def resolve(self, move: Move) -> ResolvedCall:
        return self._resolver.resolve(move, self._cached_scene or self._scene(), self._open)

    def run(self, move: Move, resolved: ResolvedCall) -> Scorecard:
        target, action, lookup = resolved
        self._last_call = move
        if action is not None:
            card = self._act(self._open[0] if target is None else target, action)
            if lookup is not None:
                self.message = f"{lookup(self._shown(), **move.args).finding}\n{self._result()}"
            return card
        assert lookup is not None
        seen = lookup(self._shown(), **move.args)
        self.message, self._finding = seen.finding, None
        looped = seen.failed and self.fails_again((move.tool, seen.finding))
        return self._aside(lookup.price, looped, False)

    def turn_down(self, move: Move, reason: str, invalid: bool) -> Scorecard:
        self.message, self._finding, self._last_call = reason, None, move
        known = None if invalid else self.assess(move)
        if known is None or known.target is None:
            looped = self.fails_again(move)
        else:
            looped = self.fails_again(known.call, known.target)
        return self._aside(0.0, looped, invalid)

    def _aside(self, price: float, looped: bool, invalid: bool) -> Scorecard:
        """Score a step that touches no target."""
        cue = self.tables.starts[self._starts[self._open[0]]].cue
        return self.tables.aside(cue, self._nodes[self._open[0]], price, looped, invalid)

    def verdict(self) -> Ending:
        repairs, success = 0.0, True
        tables, nodes = self.tables, self._nodes
        for target, start in enumerate(self._starts):
            repair, right = tables.leaving(nodes[target], tables.starts[start].case)
            repairs, success = repairs + repair, success and right
        return Ending(success, 0.0, repairs)

    def numbers(self) -> NDArray[np.float32]:
        marks = self._marks[self._open[0]] if self._open else 0
        observation = self.tables.features.vector(marks).copy()
        observation[-2] = len(self._open) / self.size
        observation[-1] = 1 - self.steps / self.max_steps
        return observation

    def _scene(self) -> Scene:
        """Return the episode's scene. It is built on first use, since only text needs it."""
        if self._cached_scene is None:
            self.require_episode()
            self._cached_scene = self._make_scene(self._scene_seed)
        return self._cached_scene

    def _make_scene(self, seed: int) -> Scene:
        scenario = self.tables.scenario
        scene = Scene(scenario.name_target, self._narrator.phrases, self.size, seed, self.split)
        scenario.reconcile(scene.targets)
        if self.briefing == "plain":
            scenario.simplify(scene.targets)
        return scene

    def _shown(self) -> Scene:
        """Return the scene for a lookup, with worlds that fit what the agent has seen."""
        scene = self._scene()
        scene.worlds = list(map(self.tables.shown_world, self._nodes))
        return scene

    def text(self) -> str:
        text = self._result() if self.message is None else self.message
        if not self.running:
            # An episode that ends early leaves its open targets as they are.
            for target in self._open:
                if self.tables.graph.unfinished[node := self._nodes[target]]:
                    left = self.tables.skipping(node, self.tables.starts[self._starts[target]].case)
                    text += self._narrator.costs(self._scene(), target, left)
        return text

    def _result(self) -> str:
        """Return the task, or what the latest action on a target showed."""
        scene = self._cached_scene or self._scene()
        if self._finding is None:
            return self._narrator.task(scene, self._starts)
        target, action, branch = self._finding
        text = self._narrator.finding(scene, target, action, branch)
        if branch.event.committed or branch.event.repair:
            text += self._narrator.costs(scene, target, branch)
        if not self.running or target in self._open:
            return text
        return f"{text} Still open: {', '.join([NUMBERS[other] for other in self._open])}."

    def save_world(self) -> Any:
        lists = tuple(self._nodes), tuple(self._marks), tuple(self._open)
        return self._starts, self._scene_seed, lists, self._finding, self._last_call

    def load_world(self, saved: Any) -> None:
        starts, seed, (nodes, marks, still_open), self._finding, self._last_call = saved
        self._nodes, self._marks, self._open = list(nodes), list(marks), list(still_open)
        self._set_scene(starts, seed)
