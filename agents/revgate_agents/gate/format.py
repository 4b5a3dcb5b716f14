"""The format in which a gate is stored."""

from __future__ import annotations

import math
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from revgate_agents.confidence.signals import STATED
from revgate_effects.files.stored import Stored, Strict
from revgate_envs.bands import Bands
from revgate_envs.moves import as_confidence, quote


def _threshold(value: Any) -> Any:
    if value != "never" and as_confidence(value) is None:
        raise ValueError(f'must be a number from 0 to 1 or "never", not {quote(value)}')
    return value


Threshold = Annotated[float | Literal["never"], BeforeValidator(_threshold)]
"""JSON has no infinity, so an unreachable threshold is stored as "never"."""


def _written(threshold: float) -> Threshold:
    return "never" if threshold == math.inf else threshold


def _number(threshold: Threshold) -> float:
    return math.inf if threshold == "never" else threshold


class Level(Strict):
    """The thresholds for moves whose stakes are at most ``stakes``."""

    stakes: Annotated[float, Field(ge=0)]
    high: Threshold
    low: Threshold


class GateFormat(Stored):
    """The JSON file of a gate. ``provenance`` records how the gate was fitted."""

    noun: ClassVar[str] = "gate"
    format: str = "revgate.gate"
    version: int = 2
    high: Threshold
    low: Threshold
    by_stakes: list[Level] = Field(default_factory=list)
    signal: str = STATED
    ask_budget: Annotated[int, Field(ge=0)] | None = None
    skip_checks: list[str] = Field(default_factory=list)
    provenance: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _is_a_gate(self) -> Self:
        for high, low in ((self.high, self.low), *((at.high, at.low) for at in self.by_stakes)):
            Bands(_number(high), _number(low))
        if len({level.stakes for level in self.by_stakes}) < len(self.by_stakes):
            raise ValueError("by_stakes lists the same stakes twice")
        return self

    @classmethod
    def of(cls, gate: Any) -> Self:
        """Return the stored form of a ``Gate``."""
        return cls(
            high=_written(gate.high),
            low=_written(gate.low),
            by_stakes=[
                Level(stakes=stakes, high=_written(high), low=_written(low))
                for stakes, (high, low) in gate.by_stakes
            ],
            signal=gate.signal,
            ask_budget=gate.ask_budget,
            skip_checks=list(gate.skip_checks),
            provenance=gate.provenance,
        )

    def settings(self) -> dict[str, Any]:
        """Return the keywords that make the ``Gate``."""
        return {
            "high": _number(self.high),
            "low": _number(self.low),
            "by_stakes": {at.stakes: (_number(at.high), _number(at.low)) for at in self.by_stakes},
            "signal": self.signal,
            "ask_budget": self.ask_budget,
            "skip_checks": self.skip_checks,
            "provenance": self.provenance,
        }
