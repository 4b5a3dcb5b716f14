"""Decorators that make a typed function a sandbox's tool.

A tool takes one target's world, an immutable value, and returns a *finding*: a short key for what
the agent sees. The scenario's phrases turn findings into text. Any further parameter is a
``Literal``, and each of its values becomes a numeric action.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from revgate_envs import tool_env
from revgate_envs.core import Role
from revgate_envs.moves import Effect


class Result(NamedTuple):
    """What a tool returns if it changes the world: its finding, and the target's new world."""

    finding: str
    world: Any = None
    failed: bool = False


def failure(finding: str) -> Result:
    """Return the result of a call that did not work, and so changed nothing."""
    return Result(finding, failed=True)


ToolFunction = Callable[..., "str | Result"]


@dataclass(frozen=True)
class Tool(tool_env.Tool):
    """A sandbox's tool. It works on one target, unless it is a lookup."""

    targeted: bool = True

    def __post_init__(self) -> None:
        # A free move that leaves its target open would let the optimal policy circle for ever.
        if not (0 < self.price < math.inf or (self.price == 0 and self.role is Role.COMMIT)):
            raise ValueError(f"the price of {self.name} must be above 0, not {self.price!r}")

    def __call__(self, /, *args: Any, **kwargs: Any) -> Result:
        result = self.function(*args, **kwargs)
        return Result(result) if isinstance(result, str) else result


Decorator = Callable[[ToolFunction], Tool]


def check(price: float) -> Decorator:
    """Declare a read that gives evidence. A gate routes a doubtful move to the cheapest new one."""
    return lambda function: Tool(function, Role.CHECK, Effect.READ, price)


def read(price: float) -> Decorator:
    """Declare a read that gives no evidence, so that a gate never routes to it."""
    return lambda function: Tool(function, Role.READ, Effect.READ, price)


def reversible(price: float) -> Decorator:
    """Declare a change that ``restore`` undoes."""
    return lambda function: Tool(function, Role.CHANGE, Effect.REVERSIBLE, price)


def stand_in(price: float) -> Decorator:
    """Declare the reversible counterpart of the irreversible move."""
    return lambda function: Tool(function, Role.STAND_IN, Effect.REVERSIBLE, price)


def irreversible(price: float = 0.0) -> Decorator:
    """Declare the move that does the job and closes its target for good."""
    return lambda function: Tool(function, Role.COMMIT, Effect.IRREVERSIBLE, price)


def lookup(price: float) -> Decorator:
    """Declare a read with free arguments, such as listing a folder. Only the text view has it.

    It takes the ``Scene`` in place of a world, and returns its own text. If it has the same name as
    another tool, it answers those calls to that tool that name no open target.
    """
    return lambda function: Tool(function, Role.READ, Effect.READ, price, targeted=False)
