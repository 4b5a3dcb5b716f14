"""The optimal policy's episodes in a sandbox's numeric view, as a Minari dataset."""

# mypy: disable-error-code=import-untyped

from __future__ import annotations

import re
import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from statistics import fmean
from typing import Any

import minari
import numpy as np
from gymnasium.envs.registration import EnvSpec
from minari.data_collector import EpisodeBuffer

from revgate_baselines.runs.building import make_plain
from revgate_baselines.runs.play.loop import derive_seed
from revgate_envs.registration import resolve_env
from revgate_envs.sandbox.env import SandboxEnv
from revgate_envs.settings import whole_number

_REFERENCE_EPISODES = 2000
_DATASET_ID = re.compile(r"([-\w]{2,}/)*[-\w]+-v\d+")


def write_dataset(
    env: str,
    dataset_id: str,
    episodes: int,
    *,
    seed: int = 1,
    env_options: Mapping[str, Any] | None = None,
) -> minari.MinariDataset:
    """Add a dataset to Minari's local folder. Minari refuses an id that is there already.

    Its evaluation env is the test split, where the reference scores are taken: the optimum's
    expected return, and the return of a uniformly random policy.
    """
    if not _DATASET_ID.fullmatch(dataset_id):
        raise ValueError(f"a Minari id looks like revgate/fileops/optimal-v0, not {dataset_id!r}")
    env_id, options = resolve_env(env), dict(env_options or {})
    played, test = _sandbox(env_id, options), _sandbox(env_id, options | {"split": "test"})
    seeds = [derive_seed(seed, task) for task in range(whole_number("episodes", episodes, 1))]
    buffers = [_play(played, played.best_action, task_seed) for task_seed in seeds]

    test.action_space.seed(0)
    random, optimal = [], []
    for task_seed in range(_REFERENCE_EPISODES):
        random.append(sum(_play(test, test.action_space.sample, task_seed).rewards))
        optimal.append(test.optimal_return() or 0.0)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "`(author|author_email|code_permalink)` is set to None")
        dataset: minari.MinariDataset = minari.create_dataset_from_buffers(
            dataset_id,
            buffers,
            env=_spec(played),
            eval_env=_spec(test),
            algorithm_name="The optimal policy, by dynamic programming",
            description=f"Optimal episodes of {env_id} in the numeric view.",
            ref_min_score=fmean(random),
            ref_max_score=fmean(optimal),
            num_episodes_average_score=_REFERENCE_EPISODES,
            requirements=["revgate"],
        )
    return dataset


def _sandbox(env_id: str, options: Mapping[str, Any]) -> SandboxEnv:
    env = make_plain(env_id, options).unwrapped
    if not isinstance(env, SandboxEnv):
        env.close()
        raise ValueError(f"a Minari dataset needs a sandbox, such as FileOps, not {env_id}")
    return env


def _spec(env: SandboxEnv) -> EnvSpec:
    """Return the spec with no ``TimeLimit``, which would not follow a change of ``targets``."""
    assert env.spec is not None
    return replace(env.spec, max_episode_steps=None, order_enforce=True)


def _play(env: SandboxEnv, act: Callable[[], Any], seed: int) -> EpisodeBuffer:
    """Play an episode. As in Minari's own data, the first row of ``infos`` is the reset's."""
    observations, masks, costs = [env.reset(seed=seed)[0]], [env.action_masks()], [0.0]
    steps = []
    while env.running:
        action = act()
        observation, reward, terminated, truncated, info = env.step(action)
        observations.append(observation)
        masks.append(env.action_masks())
        costs.append(info["cost"])
        steps.append((action, reward, terminated, truncated))
    actions, rewards, terminations, truncations = map(list, zip(*steps, strict=True))
    return EpisodeBuffer(
        seed=seed,
        observations=observations,
        actions=actions,
        rewards=rewards,
        terminations=terminations,
        truncations=truncations,
        infos={"cost": np.array(costs), "action_mask": np.array(masks)},
    )
