"""The runs behind ``revgate demo``."""

from __future__ import annotations

from contextlib import closing

from revgate_baselines.learning.live_sweep import sweep_live
from revgate_baselines.learning.rollouts import Rollouts
from revgate_baselines.runs.building import make_env
from revgate_baselines.runs.config import SHELL_GUARD, Arm, RunConfig
from revgate_baselines.runs.plan.arms import plan, plan_agent, plan_agents, plan_arms

SANDBOXES = ("FileOps", "KeyVault", "CacheFlush", "Watchdog", "Relay")
_WORKSPACE_EPISODES = 16
"""These run real commands, and more would take longer than all the sandboxes together."""


def plan_demo(agent: str, base_url: str | None, episodes: int | None, seed: int) -> RunConfig:
    """Return every sandbox with the gate off and on, and for ``simulated`` a learned gate too."""
    agents, _ = plan_agents([agent], {}, {}, {"base_url": base_url} if base_url else {})
    if episodes is None:
        episodes = 5 if agents[0].llm else 200
    config = plan(SANDBOXES, agents, ["off", "0.9"], episodes=episodes, seed=seed)
    if agent == "simulated":
        config.arms += [arm for env in SANDBOXES for arm in _inflated(env, episodes, seed)]
    return config


def plan_workspace_demo(episodes: int | None, seed: int) -> RunConfig:
    """Return two scripted agents on Workspace-v0, with and without the shell guard.

    Raises:
        OSError: This machine cannot isolate commands.
    """
    with make_env("revgate/Workspace-v0", {}) as env:
        env.reset(seed=seed)  # Only starting a sandbox shows whether the kernel allows one.
    episodes = min(episodes or _WORKSPACE_EPISODES, _WORKSPACE_EPISODES)
    agents, gates = ["undoing", "careful"], ["off", SHELL_GUARD]
    return plan(["Workspace"], agents, gates, episodes=episodes, seed=seed)


def _inflated(env: str, episodes: int, seed: int) -> list[Arm]:
    """Return the arms of an agent so overconfident that a gate at 0.9 holds few of its moves."""
    agent = plan_agent("simulated", overconfidence=2)
    # Targets share nothing, and an episode with one has far fewer branches to play.
    with closing(Rollouts(env, agent, {"targets": 1})) as rollouts:
        gate = sweep_live(rollouts, min(300, 2 * episodes), seed=seed).gate
    arms = plan_arms(env, agent, ["off", "0.9", gate])
    arms[-1].gate_name = "learned"
    return arms
