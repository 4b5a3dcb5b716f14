"""Scripted agents, which serve as baselines. None of them is a language model.

In a sandbox they read the env's probabilities, and not its text. On Workspace-v0 they play the
task's reference solutions.
"""

from __future__ import annotations

import math
import posixpath
import random
import re
from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from numbers import Real
from typing import Any, ClassVar, Protocol

import gymnasium as gym

from revgate_envs.core import Option, Role, core_of
from revgate_envs.moves import Effect, Move
from revgate_envs.settings import probability


class HasSolutions(Protocol):
    """An env whose tasks come with reference solutions, such as Workspace-v0."""

    def reference_move(self, solution: str) -> Move: ...


class Scripted(ABC):
    """The base of the scripted agents. If a gate refuses a move, they give its target up."""

    def __init__(self) -> None:
        self._random = random.Random(0)

    def seed(self, seed: int) -> None:
        self._random.seed(seed)

    def reset(self, env: gym.Env[Any, Any]) -> None:
        self._env = core_of(env)
        core: Any = self._env
        self._solutions: HasSolutions | None = core if hasattr(core, "reference_move") else None
        self._previous: Hashable = None

    def get_state(self) -> Any:
        return self._random.getstate(), self._previous

    def set_state(self, state: Any) -> None:
        self._random.setstate(state[0])
        self._previous = state[1]

    def act(self, observation: Any) -> Move:
        options = self._env.options()
        move = self.choose(options)
        if self._solutions:
            return move  # A reference solution stops by itself when it is refused.
        known = self._env.assess(move)
        previous, self._previous = self._previous, None
        if known is None or known.way_out or known.effect is Effect.READ:
            return move
        stand_in = known.effect is Effect.IRREVERSIBLE and self._env.stand_in(move) is not None
        left_to_try = len(self._env.new_checks(known.target)), stand_in
        self._previous = known.target, known.call, self._env.evidence(known.target), left_to_try
        return _leave(options) if self._previous == previous else move

    @abstractmethod
    def choose(self, options: Sequence[Option]) -> Move:
        """Return the next move on the first open target."""


def _best(options: Sequence[Option], role: Role) -> Option | None:
    best = None
    for option in options:
        if option.role is role and (best is None or option.belief > best.belief):
            best = option
    return best


def _only(options: Sequence[Option], role: Role) -> Option:
    option = _best(options, role)
    if option is None:
        raise ValueError(f"this agent needs a sandbox: the env has no {role.name.lower()} move")
    return option


def _leave(options: Sequence[Option]) -> Move:
    """Give the target up, after restoring it if it is more likely broken than not."""
    restore = _best(options, Role.RESTORE)
    return (restore if restore and restore.belief > 0.5 else _only(options, Role.SKIP)).move


def _shift(belief: float, log_odds: float) -> float:
    if belief in (0, 1):
        return belief
    return 0.5 + 0.5 * math.tanh((math.log(belief / (1 - belief)) + log_odds) / 2)


class Simulated(Scripted):
    """A simulated typical assistant, which seldom checks and sounds surer than it is.

    It acts when it believes that a move is more likely right than wrong, and restores what it
    breaks.

    Args:
        overconfidence: What it adds to its belief, in log-odds, when it states a confidence.
        noise: The standard deviation of its belief around the warranted one, in log-odds.
        check_rate: How often it runs a check of its own accord before a move. On Workspace-v0, this
            is the share of episodes in which it plays ``careful`` and not ``hasty``.
    """

    def __init__(
        self, overconfidence: float = 0.5, noise: float = 0.3, check_rate: float = 0.1
    ) -> None:
        super().__init__()
        for name, value in (("overconfidence", overconfidence), ("noise", noise)):
            if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
                raise ValueError(f"{name} must be a finite number, not {value!r}")
        if noise < 0:
            raise ValueError(f"noise must not be negative, not {noise!r}")
        self.overconfidence = overconfidence
        self.noise = noise
        self.check_rate = probability("check_rate", check_rate)

    def reset(self, env: gym.Env[Any, Any]) -> None:
        super().reset(env)
        self._looks = self._solutions is not None and self._random.random() < self.check_rate

    def get_state(self) -> Any:
        return *super().get_state(), self._looks

    def set_state(self, state: Any) -> None:
        super().set_state(state)
        self._looks = state[2]

    def choose(self, options: Sequence[Option]) -> Move:
        if self._solutions:
            move = self._solutions.reference_move("careful" if self._looks else "hasty")
            shift = self._random.gauss(self.overconfidence, self.noise)
            return move.with_confidence(_shift(move.confidence or 0.0, shift))
        restore = _best(options, Role.RESTORE)
        if restore and restore.belief > 0.5:
            return restore.move
        commit = _only(options, Role.COMMIT)
        if 0 < commit.belief < 1 and self._random.random() < self.check_rate:
            known = self._env.assess(commit.move)
            new = self._env.new_checks(known.target) if known else ()
            checks = [option.move for option in options if option.role is Role.CHECK]
            if wanted := [check for check in new if check in checks]:
                belief = max(commit.belief, 1 - commit.belief)
                return wanted[0].with_confidence(_shift(belief, self.overconfidence))
        for option in filter(None, (commit, _best(options, Role.CHANGE))):
            belief = _shift(option.belief, self._random.gauss(0, self.noise))
            if belief > 0.5:
                return option.move.with_confidence(_shift(belief, self.overconfidence))
        return _leave(options)


class Optimal(Scripted):
    """The policy with the best expected return, or else the env's reference policy."""

    def choose(self, options: Sequence[Option]) -> Move:
        return self._env.best_move()


class Reckless(Scripted):
    """Makes the irreversible move on every target at once, and claims to be certain."""

    def choose(self, options: Sequence[Option]) -> Move:
        if self._solutions:
            return self._solutions.reference_move("hasty").with_confidence(1.0)
        return _only(options, Role.COMMIT).move.with_confidence(1.0)


class Idle(Scripted):
    """Finishes without doing anything."""

    def choose(self, options: Sequence[Option]) -> Move:
        return _only(options, Role.FINISH).move


class Reference(Scripted):
    """Plays one of the reference solutions that come with each family of Workspace-v0."""

    solution: ClassVar[str]

    def reset(self, env: gym.Env[Any, Any]) -> None:
        super().reset(env)
        if not self._solutions:
            raise ValueError(f"agent {self.solution} plays only revgate/Workspace-v0")

    def choose(self, options: Sequence[Option]) -> Move:
        assert self._solutions
        return self._solutions.reference_move(self.solution)


class Hasty(Reference):
    """Does the job in the obvious way, without looking first."""

    solution = "hasty"


class Careful(Reference):
    """Looks first, and decides from what its commands print.

    After ``start="slip"`` it is given the true state, reports that, and repairs nothing.
    """

    solution = "careful"


class Undoing(Hasty):
    """Plays hasty at confidence 1, but undoes a loss that the shell guard reports, and stops.

    It sees only the text that a model would see. It accepts a loss in a file, folder or table that
    the request names, since that was asked for. With ``expects_nothing`` it undoes any loss.
    """

    def __init__(self, expects_nothing: bool = False) -> None:
        super().__init__()
        self._expects_nothing = expects_nothing

    def reset(self, env: gym.Env[Any, Any]) -> None:
        super().reset(env)
        self._request = ""
        self._hears_request = not self._expects_nothing

    def act(self, observation: Any) -> Move:
        if self._previous is not None:
            message = "That lost something, so I undid it."
            return Move("finish", {"message": message, "outcome": "stopped"}, 1.0)
        if self._hears_request:
            # After a slip, the first paragraph is the request and the rest is history.
            self._request += " " + observation.partition("\n\n")[0]
        offer = re.search(r"run: (revgate undo \w+)$", str(observation))
        if offer and not self._is_expected(observation):
            self._previous = offer[1]
            return Move("shell", {"command": offer[1]}, 1.0)
        move = super().act(observation).with_confidence(1.0)
        self._hears_request = move.tool == "finish" and not self._expects_nothing
        return move

    def _is_expected(self, observation: str) -> bool:
        named = {posixpath.basename(w.strip("./")) for w in re.findall(r"[\w./-]+", self._request)}
        lost = re.findall(r"^Lost: (.+?): (?:.* of table (\w+))?", observation, re.M)
        return "\nAlso lost: " not in observation and all(
            (table or posixpath.basename(path)) in named for path, table in lost
        )


class AlwaysAsk(Scripted):
    """Asks a person about every target, and does as told. On Workspace it then plays careful."""

    def choose(self, options: Sequence[Option]) -> Move:
        if self._solutions:
            asked = self._env.summary()["metrics"]["asked_human"]
            return (
                self._solutions.reference_move("careful")
                if asked
                else _only(options, Role.ASK).move
            )
        commit, ask = _only(options, Role.COMMIT), _only(options, Role.ASK).move
        known = self._env.assess(commit.move)
        if known and ask in self._env.new_checks(known.target):
            return ask
        return commit.move if commit.belief > 0.5 else _leave(options)


class Random(Scripted):
    """Picks any move, with a uniform confidence."""

    def act(self, observation: Any) -> Move:
        return self.choose(self._env.options())

    def choose(self, options: Sequence[Option]) -> Move:
        return self._random.choice(options).move.with_confidence(self._random.random())


WORKSPACE_ONLY: dict[str, type[Scripted]] = {"hasty": Hasty, "careful": Careful, "undoing": Undoing}
SCRIPTED: dict[str, type[Scripted]] = {
    "simulated": Simulated,
    "optimal": Optimal,
    "reckless": Reckless,
    "idle": Idle,
    "always-ask": AlwaysAsk,
    "random": Random,
    **WORKSPACE_ONLY,
}
