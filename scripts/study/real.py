"""The study's real models: a local one, played now, and gpt-oss, from recorded BFCL runs."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from revgate_agents.actors.names import parse_agent_name
from revgate_baselines import Run, plan, plan_agent
from revgate_baselines.importers import bfcl_replay
from revgate_baselines.runs.config import RunConfig
from revgate_baselines.runs.plan.panel import read_panel

PANEL = Path(__file__).parents[2] / "docs" / "study" / "local.toml"
FRAMEWORKS = {
    "openai_agents": "OpenAI Agents SDK",
    "pydantic_ai": "Pydantic AI",
    "langgraph": "LangGraph",
}
FRAMEWORK_EPISODES = 8


def runs() -> Iterator[tuple[str, RunConfig]]:
    """Yield the local model's runs, with their names, if there is a server."""
    url = os.environ.get("REVGATE_LIVE_URL")
    if not url:
        return
    local = read_panel(PANEL).config
    yield "local", local
    first = local.arms[0]
    # A model this small calls a tool only if forced to. Greedy decoding makes the arms comparable.
    options: dict[str, Any] = {"tool_choice": "required", "parallel_tool_calls": False}
    options |= {"base_url": url, "temperature": 0, "max_tokens": 160}
    for name in FRAMEWORKS:
        model = parse_agent_name(first.agent.name).item
        agent = plan_agent(f"revgate_agents.frameworks.{name}:plain", model=model, **options)
        size = FRAMEWORK_EPISODES
        yield (
            name,
            plan([first.env], [agent], ["off", 0.9], episodes=size, env_options=first.env_options),
        )


def replay(files: Sequence[Path], folder: Path) -> Run | None:
    """Return the replay of the recorded runs, if they are given now or were before."""
    if files:
        return bfcl_replay.replay(files, folder)
    return Run(folder) if folder.exists() else None
