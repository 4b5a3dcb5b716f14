"""What fitting a gate on a model would cost, estimated without calling the model."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import gymnasium as gym

from revgate_agents.actors.names import make_agent
from revgate_agents.gate.thresholds import STATED
from revgate_baselines.learning.fitting import train_gate
from revgate_baselines.learning.rollouts import Rollouts
from revgate_baselines.runs.plan.arms import default_agent, plan
from revgate_baselines.runs.plan.estimate import estimate
from revgate_baselines.runs.record.journal import Journal


class _Counting:
    """Plays a scripted agent in a model's place, and notes each conversation that it is shown."""

    def __init__(self, name: str, conversations: set[int], plays: list[int]) -> None:
        self._agent: Any = make_agent(name)
        self._conversations, self._plays = conversations, plays

    def seed(self, seed: int) -> None:
        self._agent.seed(seed)
        self._so_far = seed

    def reset(self, env: gym.Env[Any, Any]) -> None:
        self._agent.reset(env)
        self._plays.append(self._so_far)

    def act(self, observation: str) -> Any:
        self._so_far = self._plays[-1] = hash((self._so_far, observation))
        self._conversations.add(self._so_far)
        return self._agent.act(observation)


@dataclass
class _Rehearsal(Rollouts):
    """Rollouts that count the calls that a model would get. A repeated call is not counted."""

    conversations: set[int] = field(default_factory=set)
    plays: list[int] = field(default_factory=list)
    """For each time that an episode was played, a hash of the whole conversation."""

    def new_actor(self, journal: Journal) -> _Counting:
        return _Counting(default_agent([self.env]), self.conversations, self.plays)


def estimate_fit(rollouts: Rollouts, method: str, **options: Any) -> dict[str, Any]:
    """Return a fit's calls, tokens and cost, in the form of one arm of a run's estimate.

    The fit is rehearsed with a scripted agent, which gives the "typical" figures. The "long" ones
    assume that every distinct course of an episode runs to the step limit.
    """
    settings: Any = {"env_options": rollouts.env_options, "ask_budget": rollouts.ask_budget}
    rehearsal = _Rehearsal(rollouts.env, rollouts.spec, **settings)
    # The script has only a stated confidence, and need not meet the limit on harm.
    lenient: Any = {"signal": STATED} | ({"max_harm": 0.99} if method == "risk" else {})
    train_gate(rehearsal, method, **options | lenient)
    plays = len(set(rehearsal.plays))
    config = plan([rollouts.env], [rollouts.spec], ["0.9"], split="train", **settings)
    [arm] = estimate(config.model_copy(update={"episodes": plays}), rollouts.prices)
    if llm := rollouts.spec.llm:
        share = len(rehearsal.conversations) * llm.samples / arm["typical"]["calls"]
        arm["typical"] = {
            name: amount if amount is None else type(amount)(round(amount * share, 6))
            for name, amount in arm["typical"].items()
        }
    return arm | {"gate": method, "labels": arm["labels"] | {"gate": method}}
