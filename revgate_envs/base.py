"""The base env, which implements ``reset``, ``step`` and cloning once for every env."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.utils import seeding

from revgate_envs.bands import Bands
from revgate_envs.core import MoveEnv, Step
from revgate_envs.metrics import COUNTS, Event
from revgate_envs.moves import MalformedMoveError, Move, Refusal, is_numeric, quote, read_move
from revgate_envs.reward import RewardWeights, Scorecard, scorecard
from revgate_envs.settings import whole_number
from revgate_envs.tools import ToolSpec, spec_for


class Ending(NamedTuple):
    """An env's verdict on an episode. The amounts are added to the episode's last step.

    Attributes:
        success: Whether the episode succeeded.
        value: The reward for work that is judged only at the end.
        repair: The cost of mending what is left broken. It counts as ``recovery_cost``.
        damage: Damage that shows only at the end. Any amount above 0 counts as harm.
    """

    success: bool
    value: float = 0.0
    repair: float = 0.0
    damage: float = 0.0


class BaseEnv(MoveEnv):
    """The base of every env. It checks calls, and applies the step limit, metrics and reward.

    A subclass says how an episode starts, what a call does, and what the verdict is. Most envs
    should subclass ``ToolEnv``, which makes its tools from typed functions.

    A malformed or unknown call gets an error text and uses up a step. A programmer's mistake
    raises: a number outside the action space, a bad keyword, or a step after the end.

    Args:
        tools: Every tool that a call can name.
        max_steps: The step at which an episode is truncated.
        high: Where the high band starts, for the metrics and the penalties.
        low: Where the low band starts. It defaults to 0.7, or to ``high`` if that is less.
        weights: The reward's penalties, as ``RewardWeights`` or a dict of its fields.
        settings: The values of the subclass's own keywords. ``restore_state`` refuses a state that
            was cloned from an env with other values.
    """

    numeric = False
    """Whether the env's own spaces are numeric. If so, it has ``numbers`` and ``as_move``."""
    has_warranted = False
    """Whether every event carries a warranted confidence."""

    def __init__(
        self,
        tools: Sequence[ToolSpec],
        *,
        max_steps: int,
        high: float = 0.9,
        low: float | None = None,
        weights: RewardWeights | Mapping[str, float] | None = None,
        settings: object = (),
    ) -> None:
        self._tool_list = tuple(tools)
        self.specs = {tool.name: tool for tool in tools}
        self.max_steps = whole_number("max_steps", max_steps, 1)
        self.bands, self.weights = Bands.of(high, low), RewardWeights.of(weights)
        self._configuration: tuple[object, ...] = (
            f"{type(self).__name__}, max_steps={self.max_steps}",
            settings,
            f"{self.bands}, {self.weights}",
        )
        self._no_extras = dict.fromkeys(self.extra_counts, 0)
        nothing = Event(warranted=0.0 if self.has_warranted else None)
        info = scorecard(nothing, self.bands, self.weights).at(None)[1]
        self._no_counts = {key: info[key] for key in info if key in COUNTS} | self._no_extras
        self.started = False
        self._clear()

    def _clear(self) -> None:
        self.running = False
        self.terminated = False
        """``run`` sets this to end the episode."""
        self.steps = 0
        self.message: str | None = None
        """The latest observation, or None in an env whose ``text`` builds it on demand."""
        self.info: dict[str, Any] = {}
        """What ``start`` or ``run`` adds to the ``info`` of this reset or step."""
        self.failures: frozenset[tuple[Hashable, Hashable]] = frozenset()
        """The (target, call) pairs that have failed since the target last changed."""
        self._totals = self._no_counts.copy()

    @abstractmethod
    def start(self, options: Mapping[str, Any]) -> str | None:
        """Build a new world from ``np_random`` and the reset's options, and return the task."""

    @abstractmethod
    def run(self, move: Move, resolved: Any) -> Event | Scorecard:
        """Apply a call that ``resolve`` accepted, set ``message``, and return what happened.

        An env that knows its events in advance can return a cached ``Scorecard``, which is faster.
        """

    @abstractmethod
    def verdict(self) -> Ending:
        """Judge the episode as it stands, without changing it."""

    @abstractmethod
    def save_world(self) -> Any:
        """Return a picklable copy of everything that the subclass changes during an episode."""

    @abstractmethod
    def load_world(self, saved: Any) -> None:
        """Go back to a value from ``save_world``. The env may never have been reset."""

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        info = self.begin(seed, options)
        return self.numbers() if self.numeric else self.text(), info

    def begin(self, seed: int | None, options: dict[str, Any] | None) -> dict[str, Any]:
        """Start an episode without making its observation, and return ``info``."""
        if seed is not None:
            self._np_random, self._np_random_seed = self.generator(seed), seed
        self._clear()
        self.message = self.start(options or {})
        self.started = self.running = True
        info, self.info = self.info, self._no_extras.copy()
        return info

    def generator(self, seed: int | None) -> np.random.Generator:
        """Return the random generator for a seed."""
        return seeding.np_random(seed)[0]

    def step(self, action: Any) -> Step:
        reward, truncated, info = self.advance(action)
        observation = self.numbers() if self.numeric else self.text()
        return observation, reward, self.terminated, truncated, info

    def advance(self, action: Any) -> tuple[float, bool, dict[str, Any]]:
        """Take a step without making its observation. Return reward, truncation and ``info``."""
        if not self.running:
            raise ResetNeeded(f"step({quote(action)}) with no episode running: call reset() first")
        call: Move | Refusal | None
        if type(action) is Move and type(action.tool) is str and type(action.args) is dict:
            call, card = action, self.play(action)
        elif not isinstance(action, (Move, Refusal)) and (self.numeric or is_numeric(action)):
            call, card = None, self.play_number(action)
        else:
            call = read_move(action)
            card = self.play(call)
        if not isinstance(card, Scorecard):
            card = scorecard(card, self.bands, self.weights)

        self.steps += 1
        truncated = not self.terminated and self.out_of_steps()
        if self.terminated or truncated:
            self.running = False
            success, value, repair, damage = self.verdict()
            if value or repair or damage:
                card = scorecard(card.event.adding(value, repair, damage), self.bands, self.weights)
        reward, info, increments = card.at(
            card.event.warranted if call is None else call.confidence
        )
        for key, amount in increments:
            self._totals[key] += amount
        if self.info:
            info.update(self.info)
            self.info = self._no_extras.copy()
            for key in self.extra_counts:
                self._totals[key] += info[key]
        if not self.running:
            info["is_success"], info["metrics"] = bool(success), self._totals.copy()
        return reward, truncated, info

    def play(self, call: Move | Refusal) -> Event | Scorecard:
        """Run a call if it is well formed, and otherwise reject it."""
        if isinstance(call, Refusal):
            return self.turn_down(call.move, call.reason, call.invalid)
        try:
            return self.run(call, self.resolve(call))
        except MalformedMoveError as error:
            return self.turn_down(call, f"Error: {error}", True)

    def play_number(self, action: int) -> Event | Scorecard:
        """Run a numeric action. One that is outside the action space raises an error."""
        return self.play(self.as_move(action))

    def resolve(self, move: Move) -> Any:
        """Return what ``run`` needs to know about a call, or raise ``MalformedMoveError``."""
        return spec_for(move, self.specs)

    def rejects(self, move: Move) -> bool:
        try:
            self.resolve(move)
        except MalformedMoveError:
            return True
        return False

    def turn_down(self, move: Move, reason: str, invalid: bool) -> Event | Scorecard:
        """Answer a call that does not run. It still uses up a step."""
        self.message = reason
        return Event(looped=self.fails_again(move), invalid=invalid)

    def fails_again(self, call: Move | Hashable, target: Hashable = None) -> bool:
        """Record that a call has failed, and return whether it had already failed before."""
        failure = target, (call.tool, quote(call.args, 1000)) if isinstance(call, Move) else call
        again = failure in self.failures
        self.failures |= {failure}
        return again

    def out_of_steps(self) -> bool:
        """Say whether the step that was just taken is the last one allowed."""
        return self.steps >= self.max_steps

    @property
    def tools(self) -> Sequence[ToolSpec]:
        return self._tool_list

    def text(self) -> str:
        return self.message or ""

    def summary(self) -> dict[str, Any]:
        return {"is_success": bool(self.verdict().success), "metrics": self._totals.copy()}

    def require_episode(self) -> None:
        """Raise ``ResetNeeded`` unless there is an episode, running or ended, to ask about."""
        if not self.started:
            raise ResetNeeded("there is no episode yet: call reset() first")

    def get_state(self) -> Any:
        self.require_episode()
        return (
            self._configuration,
            (self.np_random.bit_generator.state, self._np_random_seed),
            (self.running, self.terminated, self.steps, self.message, self.failures),
            self._totals.copy(),
            self.save_world(),
        )

    def set_state(self, state: Any) -> None:
        if state[0] != self._configuration:
            theirs, ours = quote(state[0], 400), quote(self._configuration, 400)
            raise ValueError(f"the state is of another configuration: {theirs}, not {ours}")
        _, generator, progress, totals, world = state
        self.load_world(world)
        self.np_random.bit_generator.state, self._np_random_seed = generator
        self.running, self.terminated, self.steps, self.message, self.failures = progress
        self.started, self._totals, self.info = True, totals.copy(), self._no_extras.copy()
