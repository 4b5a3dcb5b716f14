"""Steps per second beside CartPole-v1: through ``gym.make``, random actions, resets included."""

from __future__ import annotations

import time
from typing import Any

import gymnasium as gym

from revgate_envs import ConfidenceWrapper, registered

STEPS, ROUNDS = 10_000, 7


def seconds_per_step(envs: dict[str, gym.Env[Any, Any]]) -> dict[str, float]:
    """Time the envs in turns, and keep each one's best round.

    The actions are drawn beforehand: sampling takes as long as a step, and would pull every ratio
    toward 1.
    """
    best = dict.fromkeys(envs, float("inf"))
    for round_ in range(ROUNDS):
        for name, env in envs.items():
            env.reset(seed=round_)
            env.action_space.seed(round_)
            actions = [env.action_space.sample() for _ in range(STEPS)]
            start = time.perf_counter()
            for action in actions:
                _, _, terminated, truncated, _ = env.step(action)
                if terminated or truncated:
                    env.reset()
            best[name] = min(best[name], (time.perf_counter() - start) / STEPS)
    return best


def main() -> None:
    print(f"{'':24}{'numeric':>10}{'text':>10}   time a step at targets=16, over targets=3")
    for env_id in registered():
        if "scenario" not in gym.spec(env_id).kwargs:
            continue
        times = seconds_per_step(
            {
                "cartpole": gym.make("CartPole-v1"),
                "numeric": gym.make(env_id),
                "text": ConfidenceWrapper(gym.make(env_id)),
                "sixteen": gym.make(env_id, targets=16),
            }
        )
        numeric, text = (times["cartpole"] / times[view] for view in ("numeric", "text"))
        print(f"{env_id:24}{numeric:9.2f}x{text:9.2f}x{times['sixteen'] / times['numeric']:9.2f}x")


if __name__ == "__main__":
    main()
