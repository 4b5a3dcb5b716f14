"""The sandboxes beside CartPole-v1: steps, vector steps, and saving and restoring a state."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

import gymnasium as gym

from bench.timing import speed
from revgate_envs import ConfidenceWrapper, clone_state, registered, restore_state

STEPS, VECTOR_STEPS, VECTOR_SIZE, COPIES = 10_000, 200, 1024, 200

Job = Callable[[], object]


def stepping(env: gym.Env[Any, Any]) -> Job:
    """Return random steps, with their resets.

    The actions are drawn beforehand: sampling takes as long as a step, and would pull every ratio
    toward 1.
    """
    env.reset(seed=0)
    env.action_space.seed(0)
    actions = [env.action_space.sample() for _ in range(STEPS)]

    def job() -> None:
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()

    return job


def vector_stepping(env_id: str) -> Job:
    envs = gym.make_vec(env_id, VECTOR_SIZE)
    envs.reset(seed=0)
    envs.action_space.seed(0)
    batches = [envs.action_space.sample() for _ in range(VECTOR_STEPS)]

    def job() -> None:
        for actions in batches:
            envs.step(actions)

    return job


def copying(env_id: str, once: Callable[[gym.Env[Any, Any]], object]) -> Job:
    env = gym.make(env_id)
    env.reset(seed=0)
    env.step(0)
    return lambda: [once(env) for _ in range(COPIES)]


def main() -> None:
    pairs = ("numeric", "text", "vector", "clone")
    print(f"{'Speed over CartPole-v1':24}" + "".join(f"{name:>10}" for name in pairs), end="")
    print("   targets=16 over 3")
    for env_id in registered():
        if "scenario" not in gym.spec(env_id).kwargs:
            continue
        cartpole, numeric = stepping(gym.make("CartPole-v1")), stepping(gym.make(env_id))
        clone = copying(env_id, lambda env: restore_state(env, clone_state(env)))
        ratios = [
            speed(numeric, cartpole),
            speed(stepping(ConfidenceWrapper(gym.make(env_id))), cartpole),
            speed(vector_stepping(env_id), vector_stepping("CartPole-v1")),
            speed(clone, copying("CartPole-v1", copy.deepcopy)),
            speed(stepping(gym.make(env_id, targets=16)), numeric),
        ]
        print(f"{env_id:24}" + "".join(f"{ratio:9.2f}x" for ratio in ratios))


if __name__ == "__main__":
    main()
