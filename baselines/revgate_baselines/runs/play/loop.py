"""The one loop in which an agent acts on an env, and the seeds that make it repeatable."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator
from typing import Any

import gymnasium as gym

from revgate_agents import Actor
from revgate_agents.llm.examinee import Examinee
from revgate_baselines.runs.building import has_twins
from revgate_baselines.runs.record.episodes import Episode, Key
from revgate_baselines.runs.record.journal import Journal
from revgate_baselines.runs.record.recorder import Recorder
from revgate_envs.core import core_of


def derive_seed(*parts: object) -> int:
    """Hash the parts into a seed of 48 bits, which any JSON reader keeps exact."""
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:6])


def transitions(
    env: gym.Env[Any, Any], act: Callable[[Any], Any], observation: Any
) -> Iterator[tuple[Any, Any, float, dict[str, Any]]]:
    """Play on from an observation to the end, yielding ``(observation, action, reward, info)``."""
    terminated = truncated = False
    while not (terminated or truncated):
        action = act(observation)
        following, reward, terminated, truncated, info = env.step(action)
        yield observation, action, float(reward), info
        observation = following


def reset_arguments(env: gym.Env[Any, Any], task: int, run_seed: int) -> dict[str, Any]:
    """Return the keywords of ``reset`` that give a run's task with this number.

    An env with families gets consecutive seeds from an even start. So tasks 2k and 2k + 1 are
    twins, and the pairs go through the families in turn.
    """
    core, seed = core_of(env), derive_seed(run_seed, task)
    if has_twins(env):
        seed = derive_seed(run_seed) // 2 * 2 + task
    return {"seed": seed, "options": {"task": core.tasks[task]} if core.tasks else None}


def record(recorder: Recorder, actor: Actor, actor_seed: int, **reset: Any) -> Episode:
    """Reset a recorded env with these keywords, and let an agent play the episode."""
    observation, _ = recorder.reset(**reset)
    if hasattr(actor, "seed"):
        actor.seed(actor_seed)
    actor.reset(recorder.env)
    for _ in transitions(recorder, actor.act, observation):
        if isinstance(actor, Examinee):
            recorder.episode.steps[-1].notes = list(actor.notes) or None
    if overflow := getattr(actor, "overflow", None):
        recorder.episode.overflow, recorder.episode.truncated = overflow, True
    return recorder.episode


def play(
    env: gym.Env[Any, Any], actor: Actor, key: Key, run_seed: int, journal: Journal | None = None
) -> Episode:
    """Play and record one episode of a run. Its outcome depends on the key and the seed alone."""
    actor_seed = derive_seed(run_seed, key.task, key.trial)
    task = reset_arguments(env, key.task, run_seed)
    return record(Recorder(env, key, journal), actor, actor_seed, **task)
