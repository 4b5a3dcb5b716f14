"""The limits on a run, and the tools whose calls count toward them."""

from __future__ import annotations

import functools
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import ParamSpec, TypeVar

from revgate_envs.settings import whole_number

P = ParamSpec("P")
R = TypeVar("R")


class EvidenceRequired(Exception):
    """A prediction without evidence was about to be accepted."""


class StepLimitExceeded(Exception):
    """A run wanted more steps than its policy allows. The step was not taken."""


@dataclass(frozen=True)
class Policy:
    """The limits on one run of an ``Agent``.

    Attributes:
        max_steps: How many calls of a ``tool`` or a handler it may make, including those of agents
            that it calls. One more raises ``StepLimitExceeded``.
        require_evidence: Raise ``EvidenceRequired`` rather than accept a prediction that has none.
    """

    max_steps: int = 20
    require_evidence: bool = False

    def __post_init__(self) -> None:
        whole_number("max_steps", self.max_steps, 0)
        if not isinstance(self.require_evidence, bool):
            raise ValueError(f"require_evidence must be a bool, not {self.require_evidence!r}")


@dataclass
class StepBudget:
    """The steps that one run of an agent may take. Those of an agent that it calls count too."""

    agent: object
    limit: int
    outer: StepBudget | None
    steps: int = 0

    def count(self, what: str) -> None:
        if self.steps >= self.limit:
            name = type(self.agent).__name__
            raise StepLimitExceeded(
                f"{name} has used its {self.limit} steps, and {what} is one more"
            )
        if self.outer:
            self.outer.count(what)
        self.steps += 1


current_budget: ContextVar[StepBudget | None] = ContextVar("current_budget", default=None)


def tool(function: Callable[P, R]) -> Callable[P, R]:
    """Decorate a function or method, so that each call counts toward an agent's ``max_steps``."""

    @functools.wraps(function)
    def counted(*positional: P.args, **keywords: P.kwargs) -> R:
        if budget := current_budget.get():
            budget.count(function.__name__)
        return function(*positional, **keywords)

    return counted
