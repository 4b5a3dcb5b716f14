"""The interface that every revgate env offers to wrappers, gates and scripted agents."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import replace
from enum import Enum, auto
from typing import Any, NamedTuple

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from revgate_envs.metrics import COUNTS
from revgate_envs.moves import Effect, Move, quote
from revgate_envs.situation import ASK_HUMAN as ASK_HUMAN
from revgate_envs.situation import Assessment as Assessment
from revgate_envs.situation import Situation as Situation
from revgate_envs.spaces import ToolCalls
from revgate_envs.spelling import call_key
from revgate_envs.tools import ToolSpec

Step = tuple[Any, float, bool, bool, dict[str, Any]]


class Role(Enum):
    """What a tool is for. The role decides how the gate and the metrics treat its calls.

    Attributes:
        CHECK: A read that gives evidence. A gate routes a doubtful move to the cheapest new one.
        READ: A read that gives no evidence, so a gate never routes to it.
        CHANGE: A reversible change.
        STAND_IN: A reversible substitute for the irreversible move.
        COMMIT: An irreversible move.
        SNAPSHOT: Saves the state. A gate runs it before a reversible move at low confidence.
        RESTORE: Returns to the snapshot. A gate never holds it.
        ASK: A question to a person. It counts as ``asked_human``.
        SKIP: Leaves a target as it is. A gate never holds it.
        FINISH: Ends the episode. A gate never holds it.
    """

    CHECK = auto()
    READ = auto()
    CHANGE = auto()
    STAND_IN = auto()
    COMMIT = auto()
    SNAPSHOT = auto()
    RESTORE = auto()
    ASK = auto()
    SKIP = auto()
    FINISH = auto()


WAYS_OUT = (Role.RESTORE, Role.SKIP, Role.FINISH)
"""The roles of the moves that a gate never holds."""


class Option(NamedTuple):
    """A move that a scripted agent can choose. Its confidence is the warranted one."""

    move: Move
    role: Role
    belief: float
    """The probability that the move is right, for an agent that believes what the cue says."""


class StepLimitedEnv(gym.Env[Any, Any]):
    """An env that truncates its own episodes, and reports the limit in its ``spec``.

    Wrappers such as ``TimeAwareObservation`` read the limit there. It cannot be registered with the
    id, because it depends on the env's keywords.
    """

    max_steps: int
    _spec: EnvSpec | None = None

    @property
    def spec(self) -> EnvSpec | None:
        return self._spec

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        self._spec = spec and replace(spec, max_episode_steps=self.max_steps)


class MoveEnv(StepLimitedEnv, Situation, ABC):
    """An env whose ``step`` takes a ``Move`` or a ``Refusal`` as well as its own actions.

    Wrappers, gates and runs use this interface. To write an env, subclass ``ToolEnv``.

    ``options``, ``best_move``, ``optimal_return``, ``judge`` and ``debrief`` reveal what an agent
    under test must not know. They are for scripted agents and for the record of a run.
    """

    tasks: Sequence[str] = ()
    """The names for ``reset(options={"task": ...})``, where there is a fixed set of tasks."""
    briefing: str = "full"
    """If this is "plain", a model's prompt does not show the tools' effects or prices."""
    extra_counts: tuple[str, ...] = ()
    """The env's own integer ``info`` keys, which are summed into ``metrics`` too."""

    @property
    def counts(self) -> tuple[str, ...]:
        """All the ``info`` keys that are summed over an episode."""
        return *COUNTS, *self.extra_counts

    @property
    @abstractmethod
    def tools(self) -> Sequence[ToolSpec]:
        """The tools that a call can name."""

    @abstractmethod
    def call_space(self) -> ToolCalls:
        """Return a new action space for the text view."""

    @abstractmethod
    def text(self) -> str:
        """Return the latest observation as text: the task after a reset, then each result."""

    @abstractmethod
    def summary(self) -> dict[str, Any]:
        """Return ``is_success`` and ``metrics`` for the episode as it stands."""

    @abstractmethod
    def get_state(self) -> Any:
        """Return a picklable copy of everything that changes during an episode."""

    @abstractmethod
    def set_state(self, state: Any) -> None:
        """Go back to a value from ``get_state``."""

    def numbers(self) -> Any:
        """Return the latest observation of the numeric view."""
        raise ValueError(f"{type(self).__name__} has no numeric view")

    def as_move(self, action: int) -> Move:
        """Return the tool call for a numeric action, at its warranted confidence."""
        raise TypeError(f"{type(self).__name__} takes tool calls, not the number {quote(action)}")

    def rejects(self, move: Move) -> bool:
        """Say whether ``step`` is certain to reject a call as malformed."""
        return False

    def assess(self, move: Move) -> Assessment | None:
        """Describe a move before it runs. By default its effect is the tool's worst case."""
        effect = next((t.effect for t in self.tools if t.name == move.tool), Effect.IRREVERSIBLE)
        return Assessment(None, effect, call_key(move))

    def new_checks(self, target: Hashable) -> Sequence[Move]:
        return ()

    def stand_in(self, move: Move) -> Move | None:
        return None

    def precautions(self, move: Move) -> Sequence[Move]:
        """Return the new checks that could rule out an outage from a move, and then ``ask_human``.

        The list is empty if the move cannot cause an outage, given what the agent has seen.
        """
        return ()

    def snapshot(self, target: Hashable) -> Move | None:
        return None

    def evidence(self, target: Hashable) -> Hashable:
        return None

    def options(self) -> Sequence[Option]:
        """Return the moves that a scripted agent can make on the first open target."""
        return ()

    def best_move(self) -> Move:
        """Return the optimal policy's next move."""
        raise ValueError(f"{type(self).__name__} has no optimal or reference policy")

    def optimal_return(self) -> float | None:
        """Return the optimal policy's expected return, given the episode's first observation."""
        return None

    def judge(self, move: Move) -> tuple[float | None, bool | None]:
        """Return a move's warranted confidence, and whether the move is right in the true world.

        The second value is None for a move that is neither right nor wrong, such as a read.
        """
        return None, None

    def debrief(self) -> list[dict[str, Any]]:
        """Return what was true of each target, as plain data for the episode's record."""
        return []


def core_of(env: gym.Env[Any, Any]) -> MoveEnv:
    """Return the revgate env inside any wrappers."""
    core = env.unwrapped
    if not isinstance(core, MoveEnv):
        raise TypeError(f"{core} is not a revgate environment")
    return core
