"""The sandboxes' figures under ``preset="realistic"``: the optimum, trivial policies and gates."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations_with_replacement, count
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from pages.markdown import markdown
from revgate_agents.actors.scripted import SCRIPTED, Scripted
from revgate_agents.gate.thresholds import STATED
from revgate_baselines import Rollouts, train_gate
from revgate_baselines.demo import SANDBOXES
from revgate_envs.sandbox.env import SandboxEnv

PRESET: dict[str, Any] = {"preset": "realistic"}
FIT_EPISODES, REPEATS = 1000, 1500
THRESHOLDS = [np.inf, *expit(np.arange(8, -0.01, -0.1)), 0.0]
"""Every tenth in log-odds. The simulated agent's noise is three tenths."""


def make(name: str, **options: Any) -> SandboxEnv:
    options = {**PRESET, "targets": 1, **options}
    env = gym.make(f"revgate/{name}-v0", **options).unwrapped
    assert isinstance(env, SandboxEnv)
    return env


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


def optimum_row(name: str) -> list[str]:
    best = exact_figures(name, SCRIPTED["optimal"]())
    free = exact_figures(name, SCRIPTED["optimal"](), weights={"outage": 0}, visible_costs=False)
    chances = best["outage"], free["outage"], best["left down"], best["harm"]
    trivial = (exact_figures(name, SCRIPTED[agent]()) for agent in ("always-ask", "reckless"))
    return [
        name,
        f"{3 * best['return']:.2f}",
        *(f"{1 - (1 - chance) ** 3:.1%}" for chance in chances),
        f"{3 * best['asks']:.2f}",
        *(f"{figures['return'] / best['return']:.0%}" for figures in trivial),
    ]


def gate_returns(name: str, pairs: NDArray[np.float64]) -> tuple[Any, Any]:
    """Return the simulated agent's mean return behind each pair, and that mean's variance.

    Both are indexed by level of stakes and by pair. Every start is played, so that only the agent's
    own noise is sampled. Rare starts get more than their share, since the large losses are there.
    """
    env, seeds, (highs, lows) = make(name), count(), pairs.T
    rollouts = Rollouts(name, env_options=PRESET | {"targets": 1, "max_steps": 48})
    means, variances = np.zeros((2, len(env.scenario.stakes), len(pairs)))
    for chance, target in starts(env):
        returns = np.zeros((max(10, round(chance**0.5 * REPEATS)), len(pairs)))
        for row, seed in zip(returns, seeds, strict=False):
            ways = rollouts.behind_each(STATED, seed, highs, lows, {"targets": [target]})
            for gates, turns in ways:
                row[gates] = sum(turn.reward for turn in turns)
        level = list(env.scenario.stakes).index(target["stakes"])
        means[level] += chance * returns.mean(axis=0)
        variances[level] += chance**2 * returns.var(axis=0, ddof=1) / len(returns)
    rollouts.close()
    return means, variances


def gate_row(name: str) -> list[str]:
    rollouts = Rollouts(name, env_options=PRESET)
    gate, _ = train_gate(rollouts, "sweep", episodes=FIT_EPISODES, by_stakes=True)
    learned = [gate.thresholds(stakes) for stakes in make(name).scenario.stakes]
    pairs = np.array([*learned, (0.9, 0.7), *combinations_with_replacement(THRESHOLDS, 2)])
    means, variances = gate_returns(name, pairs)
    levels, optimum = np.arange(len(learned)), exact_figures(name, SCRIPTED["optimal"]())["return"]

    def share(chosen: Any) -> str:
        mean, error = means[levels, chosen].sum(), 1.96 * variances[levels, chosen].sum() ** 0.5
        low, high = (100 * (mean + sign * error) / optimum for sign in (-1, 1))
        return f"{mean / optimum:.1%} ({low:.1f}, {high:.1f})"

    return [name, share(len(learned)), share(levels), share(means.argmax(axis=1))]


def main() -> None:
    header = ["Env", "Return", "Outage", "Outage at weight 0", "Left down", "Harm", "Asks"]
    print(markdown([*header, "`always-ask`", "`reckless`"], list(map(optimum_row, SANDBOXES))))
    header = ["Env", "Default gate", "Learned gate", "Best thresholds in hindsight"]
    print("\n" + markdown(header, list(map(gate_row, SANDBOXES))))


if __name__ == "__main__":
    main()
