"""The run behind ``revgate demo``."""

from __future__ import annotations

from revgate_baselines.config import RunConfig
from revgate_baselines.planning import plan, plan_cast

SANDBOXES = ("FileOps", "KeyVault", "CacheFlush", "Watchdog", "Relay")


def plan_demo(agent: str, base_url: str | None, episodes: int | None, seed: int) -> RunConfig:
    """Return every sandbox, with the gate off and on."""
    agents, _ = plan_cast([agent], {}, {}, {"base_url": base_url} if base_url else {})
    if episodes is None:
        episodes = 5 if agents[0].llm else 300
    return plan(SANDBOXES, agents, ["off", "0.9"], episodes=episodes, seed=seed)
