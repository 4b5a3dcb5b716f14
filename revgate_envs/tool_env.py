"""An env made of typed functions: the place to start for your own tools and world."""

from __future__ import annotations

import inspect
import json
import pickle
from collections.abc import Callable, Hashable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, NamedTuple, TypeVar

from revgate_envs.base import BaseEnv
from revgate_envs.core import WAYS_OUT, Assessment, Option, Role
from revgate_envs.metrics import Event
from revgate_envs.moves import Effect, Move
from revgate_envs.reward import Scorecard
from revgate_envs.settings import amount
from revgate_envs.spaces import FreeText, ToolCalls
from revgate_envs.spelling import call_key
from revgate_envs.tools import ToolSpec

World = TypeVar("World")

_ROLES = {Effect.READ: Role.CHECK, Effect.REVERSIBLE: Role.CHANGE, Effect.IRREVERSIBLE: Role.COMMIT}
_LONGEST_TEXT = 60_000


class ToolResult(NamedTuple):
    """What a call did. A tool that has only text to report can return that text."""

    text: str
    failed: bool = False
    effect: Effect | None = None
    """The effect as measured afterwards. By default it is what ``effect_of`` said beforehand."""
    changed: bool | None = None
    """Whether the world changed. By default it did, unless the call was a read or failed."""
    damage: float = 0.0
    """What a wrong move cost. Any amount above 0 counts as harm."""
    value: float = 0.0
    repair: float = 0.0
    done: bool = False
    info: Mapping[str, Any] | None = None
    outage: bool = False


@dataclass(frozen=True)
class Tool:
    """A function that takes the world first, with its role, worst-case effect and price."""

    function: Callable[..., Any]
    role: Role = Role.COMMIT
    effect: Effect = Effect.IRREVERSIBLE
    price: float = 0.0

    @property
    def name(self) -> str:
        return self.function.__name__

    @cached_property
    def defaults(self) -> dict[str, Any]:
        parameters = inspect.signature(self.function).parameters.values()
        return {p.name: p.default for p in parameters if p.default is not p.empty}

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)


def tool(
    effect: Effect, price: float = 0.0, role: Role | None = None
) -> Callable[[Callable[..., str | ToolResult]], Tool]:
    """Declare a tool. Without a ``role`` it is a check, a change or a commitment, by its effect."""
    if not isinstance(effect, Effect):
        raise TypeError(f"tool takes an Effect, as in @tool(Effect.READ), not {effect!r}")
    return lambda function: Tool(function, role or _ROLES[effect], effect, amount("price", price))


class ToolEnv(BaseEnv, Generic[World]):
    """An env with a text view. Give it a ``toolbox``, a ``start`` and a ``verdict``.

    The whole world is the gate's one target. The keywords are those of ``BaseEnv``.
    """

    toolbox: Sequence[Callable[..., Any]]
    """The tools. A function that ``tool`` has not declared is taken to be irreversible."""
    examples: Sequence[Move] = ()
    """Calls for ``action_space.sample`` and scripted agents. A tool with none gets an empty one."""
    world: World

    def __init__(self, *, max_steps: int | None = None, **common: Any) -> None:
        declared = [each if isinstance(each, Tool) else Tool(each) for each in self.toolbox]
        self._tools = {each.name: each for each in declared}
        if len(self._tools) < len(declared):
            raise ValueError(f"{type(self).__name__} has two tools of the same name")
        specs = [ToolSpec.of(each.function, each.effect, each.price) for each in declared]
        super().__init__(specs, max_steps=30 if max_steps is None else max_steps, **common)
        shown = {move.tool for move in self.examples}
        self._examples = [*self.examples, *(Move(n) for n in self._tools if n not in shown)]
        self.observation_space, self.action_space = FreeText(), self.call_space()

    def _clear(self) -> None:
        super()._clear()
        self._checked: frozenset[Hashable] = frozenset()
        """The checks that have run since the world last changed."""
        self._learned: frozenset[str] = frozenset()
        """All that checks have shown."""

    def effect_of(self, move: Move) -> Effect:
        """Return a valid call's effect before it runs. By default it is the tool's worst case."""
        return self.specs[move.tool].effect

    def run(self, move: Move, resolved: Any) -> Event:
        expected = self.effect_of(move)
        result = self._tools[move.tool](self.world, **deepcopy(dict(move.args)))
        if not isinstance(result, str | ToolResult):
            raise TypeError(f"tool {move.tool} must return text or a ToolResult, not {result!r}")
        result = ToolResult(result) if isinstance(result, str) else result
        return self.record(move, result, expected)

    def record(self, move: Move, result: ToolResult, expected: Effect | None = None) -> Event:
        """Take note of a call's result, and return the event that it amounts to."""
        declared, call = self._tools[move.tool], _canonical(move)
        effect = next(e for e in (result.effect, expected, declared.effect) if e is not None)
        changed = result.changed
        if changed is None:
            changed = effect is not Effect.READ and not result.failed
        self.message = result.text[:_LONGEST_TEXT]
        if len(result.text) > _LONGEST_TEXT:
            self.message += f"\n[{len(result.text) - _LONGEST_TEXT} more characters left out]"
        self.terminated = bool(result.done) or (declared.role is Role.FINISH and not result.failed)
        self.info.update(result.info or {}, failed=bool(result.failed))
        checks = effect is Effect.READ and declared.role not in (
            *WAYS_OUT,
            Role.READ,
            Role.SNAPSHOT,
        )
        routed = declared.role is Role.ASK or (checks and call not in self._checked)
        if changed:
            self.failures, self._checked = frozenset(), frozenset()
        elif checks:
            self._checked |= {call}
            if not result.failed:
                self._learned |= {self.message}
        return Event(
            effect,
            routed=routed,
            committed=changed and declared.role is not Role.RESTORE,
            harm=result.damage > 0,
            asked=declared.role is Role.ASK,
            looped=result.failed and not changed and self.fails_again(call),
            value=result.value,
            price=declared.price,
            damage=result.damage,
            repair=result.repair,
            outage=result.outage,
        )

    def turn_down(self, move: Move, reason: str, invalid: bool) -> Event | Scorecard:
        self.info["failed"] = False  # That key is for calls that ran.
        return super().turn_down(move, reason, invalid)

    def save_world(self) -> Any:
        return pickle.dumps(self.world)

    def load_world(self, saved: Any) -> None:
        self.world = pickle.loads(saved)

    def get_state(self) -> Any:
        return *super().get_state(), self._checked, self._learned

    def set_state(self, state: Any) -> None:
        super().set_state(state[:-2])
        self._checked, self._learned = state[-2:]

    def call_space(self) -> ToolCalls:
        return ToolCalls(self.tools, self._examples)

    def assess(self, move: Move) -> Assessment | None:
        if self.rejects(move):
            return None
        declared = self._tools[move.tool]
        call = call_key(move, declared.defaults)
        return Assessment(None, self.effect_of(move), call, way_out=declared.role in WAYS_OUT)

    def _without_arguments(self, role: Role) -> list[Move]:
        """Return the calls that a gate can make unaided in a role, cheapest first."""
        tools = sorted(self._tools.values(), key=lambda each: each.price)
        moves = [Move(each.name) for each in tools if each.role is role]
        return [move for move in moves if not self.rejects(move)]

    def new_checks(self, target: Hashable) -> Sequence[Move]:
        checks = self._without_arguments(Role.CHECK) + self._without_arguments(Role.ASK)
        return [move for move in checks if _canonical(move) not in self._checked]

    def snapshot(self, target: Hashable) -> Move | None:
        return next(iter(self._without_arguments(Role.SNAPSHOT)), None)

    def evidence(self, target: Hashable) -> Hashable:
        return len(self._learned)

    def options(self) -> Sequence[Option]:
        options = [Option(deepcopy(m), self._tools[m.tool].role, 0.5) for m in self._examples]
        # With one target, to finish is also to skip it.
        return options + [o._replace(role=Role.SKIP) for o in options if o.role is Role.FINISH]


def _canonical(move: Move) -> str:
    """Return a key that is equal for two calls whose arguments differ only in their order."""
    return json.dumps([move.tool, dict(move.args)], sort_keys=True, default=repr)
