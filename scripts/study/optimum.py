"""The exact figures of each sandbox's optimal policy, from playing every start."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from pages.markdown import markdown
from revgate_agents.actors.scripted import AlwaysAsk, Optimal, Reckless, Scripted
from revgate_envs.core import Option
from revgate_envs.moves import Move
from revgate_envs.sandbox.env import SandboxEnv


def make(name: str, **options: Any) -> SandboxEnv:
    env = gym.make(f"revgate/{name}-v0", targets=1, **options).unwrapped
    assert isinstance(env, SandboxEnv)
    return env


class OptimalInTraining(Scripted):
    """Plays the policy that is optimal in another env of the same scenario."""

    def __init__(self, trained_on: SandboxEnv) -> None:
        super().__init__()
        self._tables = trained_on.tables

    def choose(self, options: Sequence[Option]) -> Move:
        assert isinstance(self._env, SandboxEnv)
        return self._env.as_move(self._env.best_action(self._tables))


def starts(env: SandboxEnv) -> Iterator[tuple[float, dict[str, Any]]]:
    """Yield the chance of each cue, stakes and case that a target can have, and those three."""
    scenario = env.scenario
    chances = np.diff(env.cumulative, prepend=0.0)
    for (cue, stakes, case), chance in zip(env.tables.starts, chances, strict=True):
        if chance > 0:
            names = {"cue": scenario.cues[cue].name, "case": scenario.cases[case].name}
            yield chance, names | {"stakes": scenario.stakes[stakes]}


def exact_figures(name: str, agent: Scripted, **options: Any) -> dict[str, float]:
    """Return a deterministic agent's expected figures on one target, by playing every start."""
    env, sums = make(name, **options), np.zeros(5)
    for chance, target in starts(env):
        env.reset(seed=0, options={"targets": [target]})
        agent.reset(env)
        total = 0.0
        while env.running:
            total += env.step(agent.act(None))[1]
        counts, fault = env.summary()["metrics"], env.scenario.fault(env.true_worlds()[0])
        left_down = not counts["harm"] and fault not in (None, *env.scenario.inherited_faults)
        row = total, counts["outage"] > 0, left_down, counts["harm"], counts["asked_human"]
        sums += chance * np.array(row)
    return dict(zip(("return", "outage", "left down", "harm", "asks"), sums.tolist(), strict=True))


def table(names: Iterable[str]) -> str:
    """Return the figures for an episode of three targets."""
    rows = []
    for name in names:
        train, test = (exact_figures(name, Optimal(), split=split) for split in ("train", "test"))
        carried_over = exact_figures(name, OptimalInTraining(make(name)), split="test")
        trivial = (exact_figures(name, agent, split="test") for agent in (AlwaysAsk(), Reckless()))
        rows.append(
            [
                name,
                *(f"{3 * figures['return']:.2f}" for figures in (train, test)),
                f"{1 - (1 - test['harm']) ** 3:.1%}",
                *(f"{other['return'] / test['return']:.0%}" for other in (carried_over, *trivial)),
            ]
        )
    header = ["Env", "Return on train", "Return on test", "Harm"]
    return markdown([*header, "Train's optimum", "`always-ask`", "`reckless`"], rows)
