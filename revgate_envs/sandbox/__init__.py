"""Everything needed to write a sandbox: ``Scenario``, and the decorators for its tools."""

from revgate_envs.sandbox.declare import (
    Result,
    check,
    failure,
    irreversible,
    lookup,
    read,
    reversible,
    stand_in,
)
from revgate_envs.sandbox.scenario import Case, Cue, Scenario
from revgate_envs.sandbox.wording import Draw, Scene, number_repeats

__all__ = [
    "Case",
    "Cue",
    "Draw",
    "Result",
    "Scenario",
    "Scene",
    "check",
    "failure",
    "irreversible",
    "lookup",
    "number_repeats",
    "read",
    "reversible",
    "stand_in",
]
