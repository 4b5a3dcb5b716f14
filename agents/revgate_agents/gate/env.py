"""``revgate/Gate-v0``: the learner is the gate in front of another agent."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.spaces import Box
from numpy.typing import NDArray

from revgate_agents.actors.names import make_agent
from revgate_agents.actors.protocol import Actor
from revgate_agents.actors.scripted import Scripted
from revgate_agents.gate.router import UNASSESSED, Plan, Question
from revgate_agents.gate.thresholds import STATED, Gate
from revgate_agents.gate.wrapper import Gated, merge_infos
from revgate_envs import ConfidenceWrapper, Effect, Move, clone_state, restore_state
from revgate_envs.core import ASK_HUMAN, Step, StepLimitedEnv, core_of
from revgate_envs.registration import resolve_env
from revgate_envs.spaces import NamedActions, action_number
from revgate_envs.wrappers import read_action

_MOST_LOG_ODDS = 12.0
_MIDDLE_STAKES = 10.0
_SITUATION = (
    "a proposal waits",
    "irreversible",
    "stakes",
    "has stakes",
    "new checks",
    "stand-in left",
    "can ask",
    "repeat at a higher confidence",
    "held so far",
)


class GateEnv(StepLimitedEnv):
    """An env in which the learner plays the gate in front of another agent.

    Each step is one of the agent's proposals that a gate could hold, and the action is the highest
    ``Effect`` to permit. The step's reward and counts also cover the agent's other moves, up to its
    next such proposal. An episode without any such proposal takes one step.

    Args:
        scenario: Any other revgate env, by its id or short name.
        agent: An ``Actor``, or a name as ``revgate eval`` takes it.
        env_options: Keywords for the scenario.
        agent_options: Keywords for a named agent.
        signals: The signals that the learner observes. If a held move is proposed again, the first
            signal shows its lowest value so far, which is what a gate would judge.
        ask_budget: How often in an episode a person may be asked. None means no limit.
    """

    def __init__(
        self,
        scenario: str = "revgate/FileOps-v0",
        agent: str | Actor = "simulated",
        *,
        env_options: Mapping[str, Any] | None = None,
        agent_options: Mapping[str, Any] | None = None,
        signals: Sequence[str] = (STATED,),
        ask_budget: int | None = None,
    ) -> None:
        if isinstance(signals, str) or not signals:
            raise ValueError(f"signals must be a list of one name or more, not {signals!r}")
        self._owns_agent = isinstance(agent, str)
        if isinstance(agent, str):
            agent = make_agent(agent, **(agent_options or {}))
        elif agent_options or not isinstance(agent, Actor):
            raise ValueError(f"agent must be a name with any options, or an Actor, not {agent!r}")
        self._agent = agent
        self.core = core_of(gym.make(resolve_env(scenario), **(env_options or {})))
        self.max_steps = self.core.max_steps
        gate = Gate(signal=signals[0], ask_budget=ask_budget)
        reads_text = not isinstance(agent, Scripted)
        self._env = Gated(ConfidenceWrapper(self.core) if reads_text else self.core, gate)
        self._env.router.reads_signals = set(signals) != {STATED}
        self._others = [replace(gate, signal=name) for name in signals[1:]]
        self.observation_names = (
            *(f"{name}{part}" for name in signals for part in ("", " log-odds", " is known")),
            *_SITUATION,
        )
        self.observation_space = Box(0.0, 1.0, (len(self.observation_names),), np.float32)
        self.action_space = NamedActions([str(effect) for effect in Effect], list(Effect))
        self.question: Question | None = None
        """The proposal that waits for an action, if any does."""
        self._unreported: list[Step] = []
        self._held = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[np.float32], dict[str, Any]]:
        """Start an episode. The seed and the options are the scenario's."""
        super().reset(seed=seed)
        observation, _ = self._env.reset(seed=seed, options=options)
        if hasattr(self._agent, "seed"):
            self._agent.seed(int(self.np_random.integers(2**48)))
        self._agent.reset(self._env)
        self._unreported, self._held = [], 0
        self._play_on(observation)
        return self._observe(), {}

    def step(self, action: Any) -> Step:
        permitted = Effect(action_number(action, len(Effect)))
        question, steps = self.question, self._unreported
        if question is None and not steps:
            raise ResetNeeded(f"step({action}) with no episode running: call reset() first")
        if question is not None:
            plan = self._env.router.answer(question, permitted, self.core)
            steps.append(self._env.follow(plan, question.move))
            self.question = None
        observation, _, terminated, truncated, judged = steps[-1]
        self._held += judged["held"]
        if not (terminated or truncated):
            self._play_on(observation)
        self._unreported = []
        _, _, terminated, truncated, last = steps[-1]
        info = merge_infos(
            [step[4] for step in steps if step[4] is not judged] + [judged], self.core.counts
        )
        info.update((key, last[key]) for key in ("is_success", "metrics") if key in last)
        del info["ran"]  # Tuples of several lengths would not fit a vector env's arrays.
        return self._observe(), sum(step[1] for step in steps), terminated, truncated, info

    def skip_checks(self, names: Sequence[str]) -> None:
        """Stop routing held moves to these checks, as ``Gate(skip_checks=names)`` does."""
        self._env.router.gate = replace(self._env.gate, skip_checks=tuple(names))

    def plan(self, permitted: Effect) -> Plan:
        """Return what would run in answer to the waiting proposal if this effect were permitted."""
        assert self.question is not None
        return self._env.router.plan(self.question, permitted, self.core)

    def _play_on(self, observation: Any) -> None:
        """Let the agent act until it proposes what a gate could hold, or the episode ends."""
        over = False
        while not over:
            move = read_action(self.core, self._agent.act(observation))
            self.question = None
            if isinstance(move, Move):
                self.question = self._env.router.question(move, self.core)
            if self.question is not None:
                return
            self._unreported.append(step := self._env.step(move))
            observation, over = step[0], step[2] or step[3]

    def _observe(self) -> NDArray[np.float32]:
        if self.question is None:
            return np.zeros(len(self.observation_names), np.float32)
        move, known, _, stated, judged, _ = self.question
        values = [None if judged < 0 else judged, *(gate.reads(move) for gate in self._others)]
        assessed = known.target != UNASSESSED
        tools = [check.tool for check in self.core.new_checks(known.target)] if assessed else []
        checks, stakes = len(tools) - (ASK_HUMAN in tools), known.stakes or 0.0
        irreversible = known.effect is Effect.IRREVERSIBLE
        situation = (
            True,
            irreversible,
            stakes / (stakes + _MIDDLE_STAKES),
            known.stakes is not None,
            checks / (checks + 1),
            assessed and irreversible and self.core.stand_in(move) is not None,
            ASK_HUMAN in tools and self._env.router.may_ask(),
            judged < stated,
            self._held / (self._held + 4),
        )
        return np.array([*(f for value in values for f in _features(value)), *situation], "f4")

    def close(self) -> None:
        self._env.close()
        if self._owns_agent and hasattr(self._agent, "close"):
            self._agent.close()

    def get_state(self) -> Any:
        """Return the state for ``clone_state``. The agent must have ``get_state`` too."""
        if not hasattr(self._agent, "get_state"):
            raise TypeError(f"agent {type(self._agent).__name__} has no get_state to clone it by")
        own = self.question, deepcopy(self._unreported), self._held
        return (
            clone_state(self._env),
            self._agent.get_state(),
            self.np_random.bit_generator.state,
            own,
        )

    def set_state(self, state: Any) -> None:
        inner, agent, generator, (question, unreported, held) = state
        restore_state(self._env, inner)
        actor: Any = self._agent
        actor.reset(self._env)
        actor.set_state(agent)
        self.np_random.bit_generator.state = generator
        self.question, self._unreported, self._held = question, deepcopy(unreported), held


def _features(value: float | None) -> tuple[float, float, float]:
    """Return a signal's value, its log-odds (to spread out values near 1), and if it is known."""
    if value is None:
        return 0.0, 0.0, 0.0
    log_odds = math.log((value + 1e-9) / (1 - value + 1e-9))
    return value, min(1.0, max(0.0, 0.5 + log_odds / (2 * _MOST_LOG_ODDS))), 1.0
