"""One episode of a sandbox: its state, and how a step changes it."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Hashable, Mapping
from importlib import import_module
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.spaces import Box
from numpy.typing import NDArray

from revgate_envs.core import Assessment, MoveEnv, Role, Step
from revgate_envs.metrics import Bands, Event, count
from revgate_envs.moves import MalformedMoveError, Move, Refusal, quote
from revgate_envs.reward import RewardWeights, Scorecard
from revgate_envs.sandbox.calls import Resolver
from revgate_envs.sandbox.narration import Narrator
from revgate_envs.sandbox.scenario import DIFFICULTIES, Scenario
from revgate_envs.sandbox.tables import Target, tables_for
from revgate_envs.sandbox.wording import MAX_TARGETS, NUMBERS, SPLITS, Scene
from revgate_envs.settings import one_of, whole_number
from revgate_envs.spaces import NamedActions, action_number

_make = tuple.__new__
"""Makes a named tuple in a third of the time that its own constructor takes."""


class Episode(MoveEnv):
    """The dynamics that both views drive. ``SandboxEnv`` adds the questions that others ask."""

    metadata: dict[str, Any] = {"render_modes": ["ansi"], "render_fps": 1}  # noqa: RUF012
    _warranted = True

    def __init__(
        self,
        scenario: str | type[Scenario[Any]],
        *,
        targets: int = 3,
        difficulty: str = "normal",
        split: str = "train",
        high: float = 0.9,
        low: float | None = None,
        weights: RewardWeights | Mapping[str, float] | None = None,
        max_steps: int | None = None,
        render_mode: str | None = None,
        scenario_options: Mapping[str, Hashable] | None = None,
    ) -> None:
        if isinstance(scenario, str):
            module, _, name = scenario.partition(":")
            kind: type[Scenario[Any]] = getattr(import_module(module), name)
        else:
            kind = scenario
        self._size = whole_number("targets", targets, 1, MAX_TARGETS)
        self._split = one_of("split", split, SPLITS)
        one_of("difficulty", difficulty, DIFFICULTIES)
        if render_mode not in (None, "ansi"):
            # stable-baselines3 asks every env for "rgb_array", and gives way only to a TypeError.
            raise TypeError(f"render_mode must be None or 'ansi', not {render_mode!r}")
        self.render_mode = render_mode
        if max_steps is None:
            max_steps = kind.steps_per_target * self._size
        self.max_steps = whole_number("max_steps", max_steps, 1)
        options = tuple(sorted((scenario_options or {}).items()))
        bands, weights = Bands.of(high, low), RewardWeights.of(weights)
        self._configuration = (
            f"{kind.__name__}{dict(options) or ''}, targets={self._size}, {difficulty}, {split}, "
            f"max_steps={self.max_steps}, {bands}, {weights}"
        )

        self._tables = tables = tables_for((kind, options), bands, weights, self._warranted)
        self._narrator = Narrator(tables, self.max_steps, split)
        self._resolver = Resolver(tables)
        self.cumulative: list[float] = tables.cumulative(difficulty).tolist()
        self._finish = tables.action_of[Role.FINISH]
        self._no_counts = count(Event(warranted=0.0 if self._warranted else None), None, bands)
        actions = tables.graph.actions
        self.action_space = NamedActions([a.name for a in actions], [a.effect for a in actions])
        self.observation_space = Box(0.0, 1.0, (len(tables.features.names),), np.float32)
        self.observation_names = tables.features.names

        self._all = self._open = tuple(range(self._size))
        self._targets: list[Target] = []
        self._dealt: tuple[Target, ...] = ()
        self._scene_seed = 0
        self._over = True
        self._cached_scene: Scene | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[np.float32], dict[str, Any]]:
        """Start an episode. ``options["targets"]`` can fix each one's case, cue and stakes."""
        super().reset(seed=seed)
        draws = self.np_random.random(self._size + 1).tolist()
        scene_seed = int(draws.pop() * 2**53)
        targets = self.chosen(options) if options else self._deal(draws, scene_seed)
        self._set_scene(tuple(targets), scene_seed)
        self._targets = targets
        self._steps = 0
        self._open = self._all
        self._over = False
        self._totals = self._no_counts.copy()
        self._failed: frozenset[tuple[int | None, Hashable]] = frozenset()
        self._last: tuple[int, int, str] | str | None = None
        self._last_call: Move | None = None
        return self.numbers(), {}

    def _set_scene(self, dealt: tuple[Target, ...], seed: int) -> None:
        """Keep the names and calls that were made, if this is the same episode again."""
        if seed != self._scene_seed or dealt != self._dealt:
            self._scene_seed, self._dealt, self._cached_scene = seed, dealt, None

    def _deal(self, draws: list[float], scene_seed: int) -> list[Target]:
        initial, cumulative = self._tables.initial, self.cumulative
        return [initial[bisect_right(cumulative, draw)] for draw in draws]

    def chosen(self, options: Mapping[str, Any]) -> list[Target]:
        """Return the targets that ``reset``'s options describe."""
        if options.keys() != {"targets"}:
            raise ValueError(f'the only reset option is "targets", not {list(options)}')
        if len(options["targets"]) != self._size:
            raise ValueError(f'options["targets"] must list {self._size} targets, one for each')
        return [self._tables.chosen(choice) for choice in options["targets"]]

    def step(self, action: Any) -> Step:
        if self._over:
            self._require_running(action)
        if isinstance(action, (Move, Refusal)):
            return self._run_call(action) if isinstance(action, Move) else self._refuse(action)
        return self._act(self._open[0], action_number(action, self._finish + 1), None)

    def _require_running(self, action: Any) -> None:
        if self._over:
            raise ResetNeeded(f"step({quote(action)}) with no episode running: call reset() first")

    def _act(self, index: int, action: int, call: Move | None) -> Step:
        """Apply an action to a target, at the call's confidence or else the warranted one."""
        start, node, marks = self._targets[index]
        branch, closed, keep, mark, fresh, cards = self._tables.edge(start, node, action)
        card = cards[1] if marks & fresh else cards[0]
        self._targets[index] = _make(Target, (start, branch.node, marks & keep | mark))
        if closed:
            place = self._open.index(index)
            self._open = self._open[:place] + self._open[place + 1 :]
        if self._failed and branch.changed:
            self._failed = frozenset(entry for entry in self._failed if entry[0] != index)
        self._last, self._last_call = (index, action, branch.finding), call
        confidence = card.event.warranted if call is None else call.confidence
        return self._conclude(card, confidence, action == self._finish or not self._open)

    def _run_call(self, move: Move) -> Step:
        scene = self._cached_scene or self._scene()
        try:
            target, action, lookup = self._resolver.resolve(move, scene, self._open)
        except MalformedMoveError as error:
            return self._turn_down(move, None, f"Error: {error}", invalid=True)
        if action is not None:
            step = self._act(self._open[0] if target is None else target, action, move)
            if lookup is not None:
                self._last = f"{lookup(self._shown(), **move.args).finding}\n{self.text()}"
            return step
        assert lookup is not None
        seen = lookup(self._shown(), **move.args)
        looped = seen.failed and self._fails_again(None, (move.tool, seen.finding))
        return self._aside(move, seen.finding, lookup.price, looped, False)

    def _refuse(self, refusal: Refusal) -> Step:
        move = refusal.move
        return self._turn_down(move, self.assess(move), refusal.reason, refusal.invalid)

    def _turn_down(self, move: Move, known: Assessment | None, reason: str, invalid: bool) -> Step:
        if known is not None and isinstance(known.target, int):
            looped = self._fails_again(known.target, known.call)
        else:
            looped = self._fails_again(None, (move.tool, quote(move.args, 1000)))
        return self._aside(move, reason, 0.0, looped, invalid)

    def _fails_again(self, target: int | None, call: Hashable) -> bool:
        if (target, call) in self._failed:
            return True
        self._failed |= {(target, call)}
        return False

    def _aside(self, move: Move, text: str, price: float, looped: bool, invalid: bool) -> Step:
        """Take a step that touches no target."""
        start, node, _ = self._targets[self._open[0]]
        card = self._tables.aside(start, node, price, looped, invalid)
        self._last, self._last_call = text, move
        return self._conclude(card, move.confidence, False)

    def _conclude(self, card: Scorecard, confidence: float | None, terminated: bool) -> Step:
        self._steps += 1
        truncated = not terminated and self._steps >= self.max_steps
        self._over = over = terminated or truncated
        if over:
            repairs, success = self._tables.ending(self._targets)
            if repairs:
                card = self._tables.scorecard(card.event.leaving(repairs))
        reward, info, increments = card.at(confidence)
        totals = self._totals
        for key, amount in increments:
            totals[key] += amount
        if over:
            info["is_success"], info["metrics"] = success, totals.copy()
        return self.numbers(), reward, terminated, truncated, info

    def numbers(self) -> NDArray[np.float32]:
        marks = self._targets[self._open[0]].marks if self._open else 0
        observation = self._tables.features.vector(marks).copy()
        observation[-2] = len(self._open) / self._size
        observation[-1] = 1 - self._steps / self.max_steps
        return observation

    def _scene(self) -> Scene:
        """Return the episode's names, which are made only when someone first reads them."""
        if not self._targets:
            raise ResetNeeded("there is no episode yet: call reset() first")
        if self._cached_scene is None:
            self._cached_scene = self._make_scene(self._scene_seed)
        return self._cached_scene

    def _make_scene(self, seed: int) -> Scene:
        name_target = self._tables.scenario.name_target
        return Scene(name_target, self._narrator.phrases, self._size, seed, self._split)

    def _shown(self) -> Scene:
        scene = self._scene()
        scene.worlds = [self._tables.shown_world(target) for target in self._targets]
        return scene

    def text(self) -> str:
        scene = self._cached_scene or self._scene()
        last = self._last
        if last is None:
            return self._narrator.task(scene, self._targets)
        if isinstance(last, str):
            return last
        text = self._narrator.finding(scene, *last)
        if self._over or last[0] in self._open:
            return text
        return f"{text} Still open: {', '.join([NUMBERS[index] for index in self._open])}."

    def summary(self) -> dict[str, Any]:
        return {"is_success": self._tables.ending(self._targets)[1], "metrics": self._totals.copy()}

    def get_state(self) -> Any:
        if not self._targets:
            raise ResetNeeded("there is no episode to clone yet: call reset() first")
        return (
            self._configuration,
            self.np_random.bit_generator.state,
            tuple(self._targets),
            self._totals.copy(),
            (self._dealt, self._scene_seed),
            (self._np_random_seed, self._open, self._steps),
            (self._over, self._failed, self._last, self._last_call),
        )

    def set_state(self, state: Any) -> None:
        if state[0] != self._configuration:
            raise ValueError(f"the state is of ({state[0]!s:.300}), not ({self._configuration})")
        _, generator, targets, totals, scene, numbers, rest = state
        self.np_random.bit_generator.state = generator
        self._targets, self._totals = list(targets), totals.copy()
        self._np_random_seed, self._open, self._steps = numbers
        self._set_scene(*scene)
        self._over, self._failed, self._last, self._last_call = rest
