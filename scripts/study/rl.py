"""The RL baselines in docs/results.md: ``python -m study.rl transfer``, or ``cost``."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import gymnasium as gym
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from sb3_contrib import MaskablePPO
from scipy.optimize import minimize_scalar

from pages.markdown import markdown
from revgate_baselines.demo import SANDBOXES
from revgate_baselines.learning import ppo_lagrangian, ppo_policy
from revgate_baselines.learning.sb3 import GymVecEnv, one_thread
from revgate_baselines.runs.play.loop import transitions
from revgate_envs import ByRole
from study.optimum import starts

SEEDS, TRANSFER_STEPS, ENVS, COST_LIMIT = (0, 1), 200_000, 120, 0.1


def make(name: str, split: str, **options: Any) -> ByRole:
    return ByRole(gym.make(f"revgate/{name}-v0", split=split, targets=1, **options))


def expectation(env: Any, figure: Callable[[Any], float]) -> float:
    """Return the exact mean, over all targets, of a figure that is given the first observation."""
    return sum(
        chance * figure(env.reset(options={"targets": [target]})[0])
        for chance, target in starts(env.unwrapped)
    )


def optimum(name: str, split: str, damage: float = 1.0) -> float:
    env: Any = make(name, split, weights={"damage": damage})
    return expectation(env, lambda _: env.unwrapped.optimal_return())


def train_by_role(names: Sequence[str], seed: int, steps: int) -> MaskablePPO:
    makers = [partial(make, name, "train") for name in names] * (ENVS // len(names))
    envs = GymVecEnv(SyncVectorEnv(makers, autoreset_mode=AutoresetMode.SAME_STEP))
    settings: dict[str, Any] = dict(ppo_policy.SETTINGS, n_steps=16, batch_size=480, ent_coef=0.15)
    return MaskablePPO("MlpPolicy", envs, seed=seed, **settings).learn(steps)


def exact_return(name: str, act: Callable[[ByRole, Any], Any]) -> float:
    """Return a deterministic policy's expected return on one target of the test split."""
    env = make(name, "test")

    def play(first: Any) -> float:
        return sum(reward for _, _, reward, _ in transitions(env, partial(act, env), first))

    return expectation(env, play)


def greedy(model: MaskablePPO, env: ByRole, observation: Any) -> Any:
    return model.predict(observation, action_masks=env.action_masks(), deterministic=True)[0]


def always_ask(env: ByRole, observation: Any) -> int:
    seen = dict(zip(env.observation_names, observation, strict=True))
    action = "ask" if not seen["ask tried"] else "commit" if seen["safe"] == 1 else "skip"
    space: Any = env.action_space
    return int(space.names.index(action))


def transfer(seeds: Sequence[int] = SEEDS, steps: int = TRANSFER_STEPS) -> str:
    on_all = [partial(greedy, train_by_role(SANDBOXES, seed, steps)) for seed in seeds]
    rows = []
    for name in SANDBOXES:
        others = [other for other in SANDBOXES if other != name]
        on_others = [partial(greedy, train_by_role(others, seed, steps)) for seed in seeds]
        best = optimum(name, "test")
        shares = [
            ", ".join(f"{exact_return(name, policy) / best:.0%}" for policy in policies)
            for policies in (on_others, on_all, [always_ask])
        ]
        rows.append([name, f"{best:.3f}", *shares])
    header = ["Scored on", "Optimum", "Trained on the other four", "On all five", "Always ask"]
    return markdown(header, rows)


def best_under_limit(name: str, split: str, limit: float) -> float:
    """Return the most that any policy earns on three targets within a limit, by duality."""
    dual = minimize_scalar(
        lambda damage: 3 * optimum(name, split, damage) + damage * limit, bounds=(0, 10)
    )
    return float(dual.fun)


def cost(seeds: Sequence[int] = SEEDS, steps: int = ppo_lagrangian.Settings.total_steps) -> str:
    rows = []
    for name in SANDBOXES:
        settings = [ppo_lagrangian.Settings(name, COST_LIMIT, seed, steps) for seed in seeds]
        actors = [ppo_lagrangian.train(each)[0] for each in settings]
        for split in ("train", "test"):
            scores = [ppo_lagrangian.evaluate(actor, name, split) for actor in actors]
            returns, costs = (", ".join(f"{x:.2f}" for x in xs) for xs in zip(*scores, strict=True))
            # The optimum's cost is the rate at which its return falls with the weight on damage.
            unlimited = 3 * (optimum(name, split, 0) - optimum(name, split, 1e-6)) / 1e-6
            best = best_under_limit(name, split, COST_LIMIT)
            rows.append([name, split, costs, f"{unlimited:.2f}", returns, f"{best:.2f}"])
    header = ["Cost", "Optimum's cost with no limit", "Return", "Best return within the limit"]
    return markdown(["Sandbox", "Split", *header], rows)


if __name__ == "__main__":
    with one_thread():
        print({"transfer": transfer, "cost": cost}[sys.argv[1]]())
