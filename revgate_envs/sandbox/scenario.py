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
    """One possible hidden truth about a target.

    Attributes:
        name: Its name in records.
        world: The world that the target starts in.
        description: The truth in words, for reports and the full briefing.
        weights: How likely the case is under each cue, in the order of ``Scenario.cues``.
    """

    name: str
    world: World
    description: str
    weights: tuple[float, ...]


class Cue(NamedTuple):
    """A hint that a target shows from the start.

    Attributes:
        name: Its name. The phrase "cue.NAME" puts it into words.
        weights: How often it appears at the difficulties easy, normal and hard.
        claims: The probability of safety that the cue suggests, if that is not the true one. Only
            scripted agents use it.
    """

    name: str
    weights: tuple[float, float, float]
    claims: float | None = None


class Scenario(ABC, Generic[World]):
    """The definition of a sandbox. ``revgate list`` shows the first line of a subclass's docstring.

    ``phrases`` needs the keys "task" and "target", "cue.NAME" for each cue, and "TOOL.FINDING" for
    each finding. Each value is a tuple of templates over the fields from ``name_target``. The
    first, third and so on belong to the train split, and the others to the test split. Give
    different findings different phrases, or the text view will tell less than the numeric one.

    A sandbox may have at most 2,000 worlds and 50,000 states of knowledge.
    """

    key: str
    """The name of the argument by which a call names its target."""
    tools: Sequence[Tool]
    cases: Sequence[Case[World]]
    cues: Sequence[Cue]
    phrases: Mapping[str, Sequence[str]]
    plain_phrases: Mapping[str, Sequence[str]] = {}
    """Replacements for the default, plain briefing. Give at least a "task" with no warning."""
    plain_tools: Mapping[str, str] = {}
    """Tool descriptions for the plain briefing. The default is the docstring's first sentence."""

    value: float = 1.0
    stakes: Sequence[float] = (2.5, 6.0, 15.0)
    snapshot_price: float = 0.04
    restore_price: float = 0.15
    ask_price: float = 0.6
    repair_price: float = 0.5
    steps_per_target: int = 16
    inherited_faults: frozenset[str] = frozenset()
    """Faults that came with the job. They are not outages, and have no recovery cost."""

    @abstractmethod
    def safe(self, world: World) -> bool:
        """Say whether the irreversible move is right in this world."""

    @abstractmethod
    def name_target(self, draw: Draw) -> dict[str, Any]:
        """Draw one target's template fields. Calls refer to the target by the field ``name``."""

    def cue_features(self) -> list[str]:
        """Return the cues that the numeric view has a feature for."""
        return [cue.name for cue in self.cues]

    def reconcile(self, targets: Sequence[dict[str, Any]]) -> None:
        """Adjust an episode's template fields, so that no two targets' findings can conflict.

        Targets have independent cases. So two must not share anything whose state a finding
        reports, such as one database behind two caches. ``number_repeats`` makes one field unique.
        """

    def simplify(self, targets: Sequence[dict[str, Any]]) -> None:
        """Change an episode's template fields for a plain briefing."""

    def locate(self, world: World, fields: Mapping[str, Any]) -> str:
        """Return a target's current location, for phrases that use the field ``{place}``."""
        return str(fields["name"])

    def fault(self, world: World) -> str | None:
        """Name what is visibly broken, if anything. Cases that look alike must agree on this."""
        return None

    def left_broken(self, world: World) -> bool:
        """Say whether leaving this world as it is needs a repair. Put hidden damage here."""
        fault = self.fault(world)
        return fault is not None and fault not in self.inherited_faults

    def find_target(self, scene: Scene, name: str) -> int | None:
        """Return the index of the target that an inexact name refers to, or None."""
        return scene.index.get(name.strip())

    def touched_check(self, scene: Scene, args: Mapping[str, Any]) -> tuple[int, str] | None:
        """If a lookup would reveal evidence, return the target and the check that give the same.

        That check then runs and is paid for, so that no lookup gives evidence for free.
        """
        return None

    def draw_world(self, scene: Scene) -> str:
        """Return what the "ansi" render mode shows below its list of targets."""
        return ""
