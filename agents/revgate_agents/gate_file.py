"""A gate as it is stored."""

from __future__ import annotations

import math
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from revgate_agents.gate import STATED, Gate
from revgate_agents.stored import Stored
from revgate_envs.moves import as_confidence, quote


def _threshold(value: Any) -> Any:
    if value != "never" and as_confidence(value) is None:
        raise ValueError(f'must be a number from 0 to 1 or "never", not {quote(value)}')
    return value


Threshold = Annotated[float | Literal["never"], BeforeValidator(_threshold)]


class GateFile(Stored):
    """JSON has no infinity, so a threshold that nothing reaches is "never"."""

    noun: ClassVar[str] = "gate"
    format: str = "revgate.gate"
    version: int = 1
    high: Threshold
    low: Threshold
    signal: str = STATED
    ask_budget: Annotated[int, Field(ge=0)] | None = None
    provenance: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _is_a_gate(self) -> Self:
        self.gate()
        return self

    @classmethod
    def of(cls, gate: Gate) -> Self:
        return cls(
            high="never" if gate.high == math.inf else gate.high,
            low="never" if gate.low == math.inf else gate.low,
            signal=gate.signal,
            ask_budget=gate.ask_budget,
            provenance=gate.provenance,
        )

    def gate(self) -> Gate:
        return Gate(
            math.inf if self.high == "never" else self.high,
            math.inf if self.low == "never" else self.low,
            signal=self.signal,
            ask_budget=self.ask_budget,
            provenance=self.provenance,
        )
