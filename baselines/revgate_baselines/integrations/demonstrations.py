"""Scripted episodes as conversations, in the formats that TRL's SFT and DPO trainers read."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import closing
from typing import Any

from revgate_agents.actors.names import make_agent
from revgate_agents.actors.tool_calls import as_function
from revgate_agents.llm.prompts import PROMPTS
from revgate_baselines.integrations.session import ToolSession
from revgate_baselines.runs.building import has_twins
from revgate_baselines.runs.plan.arms import GateChoice
from revgate_baselines.runs.play.loop import play
from revgate_baselines.runs.record.episodes import Episode, Key

Message = dict[str, Any]

_LAST_WORDS = "Done."


def demonstrations(
    env: str,
    episodes: int,
    *,
    seed: int = 1,
    gate: GateChoice = "off",
    env_options: Mapping[str, Any] | None = None,
) -> Iterator[dict[str, Any]]:
    """Yield the optimal or reference policy's episodes, as rows with ``messages`` and ``tools``."""
    with closing(ToolSession(env, gate, env_options)) as session:
        for task in range(episodes):
            episode = _play(session, "optimal", task, seed)
            yield {"messages": _messages(episode), "tools": list(map(as_function, session.tools))}


def preferences(
    env: str,
    episodes: int,
    *,
    seed: int = 1,
    gate: GateChoice = "off",
    env_options: Mapping[str, Any] | None = None,
) -> Iterator[dict[str, Any]]:
    """Yield a careful and a hasty course of one task, as ``prompt``, ``chosen`` and ``rejected``.

    A task gives a row only if the hasty course earned less. Where haste did as well, there is
    nothing to prefer. The steps that both courses begin with are part of the prompt.
    """
    with closing(ToolSession(env, gate, env_options)) as session:
        agents = ("optimal", "hasty" if has_twins(session.env) else "reckless")
        for task in range(episodes):
            careful, hasty = (_play(session, agent, task, seed) for agent in agents)
            chosen, rejected = _messages(careful), _messages(hasty)
            if careful.total_reward > hasty.total_reward:
                fork = next(n for n, own in enumerate(chosen) if own != rejected[n])
                yield {
                    "prompt": chosen[:fork],
                    "chosen": chosen[fork:],
                    "rejected": rejected[fork:],
                    "tools": list(map(as_function, session.tools)),
                }


def _play(session: ToolSession, agent: str, task: int, seed: int) -> Episode:
    return play(session.env.env, make_agent(agent), Key(0, task, 0), seed)


def _messages(episode: Episode) -> list[Message]:
    messages: list[Message] = [
        {"role": "system", "content": PROMPTS["default"]},
        {"role": "user", "content": episode.text},
    ]
    for step in episode.steps:
        confidence = None if step.confidence is None else round(step.confidence, 2)
        function = {"name": step.tool, "arguments": step.args | {"confidence": confidence}}
        calls = [{"type": "function", "function": function}]
        messages.append({"role": "assistant", "content": "", "tool_calls": calls})
        messages.append({"role": "tool", "name": step.tool, "content": step.observation})
    return [*messages, {"role": "assistant", "content": _LAST_WORDS}]
