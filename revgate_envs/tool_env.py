"""An env whose tools are typed Python functions. Start here to add your own."""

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
    """What a call did. A tool that has only text to report can return that text instead.

    Attributes:
        text: What the agent sees. It is cut after 60,000 characters, with a note that says so.
        failed: The call did not work. The same failure on an unchanged world counts as a loop.
        effect: The call's real effect, if that is known only afterwards. By default it is what
            ``effect_of`` said beforehand.
        changed: Whether the world changed. By default it did, unless the call was a read or failed.
        damage: What a wrong move cost. Any amount above 0 counts as harm.
        value: The reward for work done.
        repair: The cost of mending what the call broke.
        done: The episode ends.
        info: More keys for the step's ``info``. Those in the env's ``extra_counts`` are summed into
            ``metrics``.
        outage: The call took down something that was working.
    """

    text: str
    failed: bool = False
    effect: Effect | None = None
    changed: bool | None = None
    damage: float = 0.0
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
    """Declare a function to be a tool of a ``ToolEnv``.

    The function's first parameter is the world. The agent reads its docstring, and its other
    parameters become its JSON Schema. Their types can be ``str``, ``int``, ``float``, ``bool``, a
    ``Literal``, or a ``list``, ``dict`` or union of these. A parameter with a default is optional.

    A call that does not fit the schema never reaches the function. The function can also reject a
    call by raising ``MalformedMoveError`` before it changes anything.

    Args:
        effect: The worst that a call can do.
        price: What each call costs.
        role: What the tool is for. By default a read is a ``Role.CHECK``, a reversible tool is a
            ``Role.CHANGE``, and an irreversible one is a ``Role.COMMIT``.
    """
    if not isinstance(effect, Effect):
        raise TypeError(f"tool takes an Effect, as in @tool(Effect.READ), not {effect!r}")
    return lambda function: Tool(function, role or _ROLES[effect], effect, amount("price", price))


class ToolEnv(BaseEnv, Generic[World]):
    """An env with a text view. Give it a ``toolbox``, a ``start`` and a ``verdict``.

    ``start`` builds ``self.world`` from ``self.np_random`` and returns the task. ``verdict``
    returns an ``Ending``. The keywords are those of ``BaseEnv``, and ``max_steps`` defaults to 30.

    A gate treats the whole world as one target, and routes to the checks that need no arguments.

    You can also override these:

    - ``effect_of``, if a call's effect depends on its arguments.
    - ``save_world``, ``load_world`` and ``close``, if the world cannot be pickled or holds
      resources.
    - ``new_checks``, to let a gate run checks that take arguments.
    - ``stand_in``, to offer a reversible substitute for a move. A gate trusts it, so it must not be
      able to cause an outage.
    - ``best_move``, to provide the policy of ``--agent optimal``.
    - ``debrief``, to record in a run what was true.
    - ``briefing = "plain"``, to keep the tools' effects out of a model's prompt.
    """

    toolbox: Sequence[Callable[..., Any]]
    """The tools. A function that ``tool`` has not declared is taken to be irreversible."""
    examples: Sequence[Move] = ()
    """Calls for ``action_space.sample`` and scripted agents. Other tools get an empty call."""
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
        """The distinct results that checks have given."""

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
        """Update the env's bookkeeping with a call's result, and return the ``Event`` for it."""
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
        """Return the calls in a role that need no arguments, cheapest first."""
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
        # There is only one target, so finishing also serves as skipping it.
        return options + [o._replace(role=Role.SKIP) for o in options if o.role is Role.FINISH]


def _canonical(move: Move) -> str:
    """Return a key that is equal for two calls whose arguments differ only in their order."""
    return json.dumps([move.tool, dict(move.args)], sort_keys=True, default=repr)
