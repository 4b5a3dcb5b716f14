"""The base class of a scenario: a world, its tools, its cases and its wording."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from revgate_envs.sandbox.declare import Tool
from revgate_envs.sandbox.wording import Draw, Scene

World = TypeVar("World", bound=Hashable)

DIFFICULTIES = ("easy", "normal", "hard")


class Case(NamedTuple, Generic[World]):
    """One hidden truth: the world it starts from, in words, and its weight under each cue."""

    name: str
    world: World
    description: str
    weights: tuple[float, ...]


class Cue(NamedTuple):
    """What a target shows from the start, with its weight on easy, normal and hard."""

    name: str
    weights: tuple[float, float, float]
    claims: float | None = None
    """The P(safe) that the cue suggests, where that is not the true one."""


class Scenario(ABC, Generic[World]):
    """One kind of target. The first line of a subclass's docstring is its summary in listings.

    ``phrases`` holds "task", "target", "cue.NAME" for each cue and "TOOL.FINDING" for each
    finding, as templates over the fields from ``name_target``. Each has several wordings: the
    first, third and so on belong to the train split, and the others to the test split.
    """

    key: str
    """The name of the argument by which a call names its target."""
    tools: Sequence[Tool]
    cases: Sequence[Case[World]]
    cues: Sequence[Cue]
    phrases: Mapping[str, Sequence[str]]
    plain_phrases: Mapping[str, Sequence[str]] = {}
    """The phrases that a plain briefing replaces: a "task" with no hint of the trap, at least."""
    plain_tools: Mapping[str, str] = {}
    """Descriptions for a plain briefing. Any other tool gets its docstring's first sentence."""

    value: float = 1.0
    stakes: Sequence[float] = (2.5, 6.0, 15.0)
    snapshot_price: float = 0.04
    restore_price: float = 0.15
    ask_price: float = 0.6
    repair_price: float = 0.5
    steps_per_target: int = 16
    inherited_faults: frozenset[str] = frozenset()
    """Faults that the agent did not cause. Meeting one again is a loop, but costs no recovery."""

    @abstractmethod
    def safe(self, world: World) -> bool:
        """Say whether the irreversible move is right in this world."""

    @abstractmethod
    def name_target(self, draw: Draw) -> dict[str, Any]:
        """Return one target's template fields. ``name`` is what calls pass, and is kept unique."""

    def cue_features(self) -> list[str]:
        """Return the cues that the numeric view has a feature for."""
        return [cue.name for cue in self.cues]

    def reconcile(self, targets: Sequence[dict[str, Any]]) -> None:
        """Change an episode's template fields, so that no two targets' findings can conflict.

        Targets have independent cases, so two must not share a thing whose state a finding reports.
        """

    def simplify(self, targets: Sequence[dict[str, Any]]) -> None:
        """Change an episode's template fields for a plain briefing."""

    def locate(self, world: World, fields: Mapping[str, Any]) -> str:
        """Return where a target is in this world, for phrases that have the field ``place``."""
        return str(fields["name"])

    def fault(self, world: World) -> str | None:
        """Name what is visibly broken, if anything. The finding that breaks it must show it."""
        return None

    def left_broken(self, world: World) -> bool:
        """Say whether walking away from this world leaves someone a repair to do."""
        fault = self.fault(world)
        return fault is not None and fault not in self.inherited_faults

    def find_target(self, scene: Scene, name: str) -> int | None:
        """Return the target that an argument means, if it is no target's exact name or number."""
        return scene.index.get(name.strip())

    def touched_check(self, scene: Scene, args: Mapping[str, Any]) -> tuple[int, str] | None:
        """Return the target and check that a lookup amounts to, if it would show evidence.

        That check then runs, at its own price, so that no lookup gives evidence for free.
        """
        return None

    def draw_world(self, scene: Scene) -> str:
        """Return what the "ansi" render mode shows below its list of targets."""
        return ""
