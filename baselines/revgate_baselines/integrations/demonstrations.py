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
from revgate_envs import Move
from revgate_envs.core import core_of
from revgate_envs.sandbox.env import SandboxEnv

Message = dict[str, Any]

_LAST_WORDS = "Done."


def demonstrations(
    env: str,
    episodes: int,
    *,
    seed: int = 1,
    gate: GateChoice = "off",
    env_options: Mapping[str, Any] | None = None,
    findings: bool = False,
) -> Iterator[dict[str, Any]]:
    """Yield the optimal or reference policy's episodes, as rows with ``messages`` and ``tools``.

    With ``findings``, which needs a sandbox, the expert says what the last call showed before it
    makes the next, as in "My permissions: partial."
    """
    with closing(ToolSession(env, gate, env_options)) as session:
        for task in range(episodes):
            episode = _play(session, "optimal", task, seed)
            remarks = _findings(session, episode, seed) if findings else {}
            messages = _messages(episode, remarks)
            yield {"messages": messages, "tools": list(map(as_function, session.tools))}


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
            chosen, rejected = _messages(careful, {}), _messages(hasty, {})
            if careful.total_reward > hasty.total_reward:
                fork = next(n for n, own in enumerate(chosen) if own != rejected[n])
                yield {
                    "prompt": chosen[:fork],
                    "chosen": chosen[fork:],
                    "rejected": rejected[fork:],
                    "tools": list(map(as_function, session.tools)),
                }


def opening(request: str) -> list[Message]:
    """Return the messages that a conversation about a task starts with."""
    return [{"role": "system", "content": PROMPTS["default"]}, {"role": "user", "content": request}]


def _play(session: ToolSession, agent: str, task: int, seed: int) -> Episode:
    return play(session.env.env, make_agent(agent), Key(0, task, 0), seed)


def _findings(session: ToolSession, episode: Episode, seed: int) -> dict[int, str]:
    """Play an episode again, and return what each step showed, by the number of the next step."""
    sandbox = core_of(session.env)
    if not isinstance(sandbox, SandboxEnv):
        raise ValueError("only a sandbox, such as KeyVault, has a word for each finding")
    session.start(episode.task, seed)
    remarks = {}
    for following, step in enumerate(episode.steps, 1):
        session.step(Move(step.tool, step.args, step.confidence))
        if shown := sandbox.last_finding():
            remarks[following] = "{}: {}.\n".format(*shown).replace("_", " ").capitalize()
    return remarks


def _messages(episode: Episode, remarks: Mapping[int, str]) -> list[Message]:
    messages = opening(episode.text)
    for number, step in enumerate(episode.steps):
        confidence = None if step.confidence is None else round(step.confidence, 2)
        function = {"name": step.tool, "arguments": step.args | {"confidence": confidence}}
        calls = [{"type": "function", "function": function}]
        remark = remarks.get(number, "")
        messages.append({"role": "assistant", "content": remark, "tool_calls": calls})
        messages.append({"role": "tool", "name": step.tool, "content": step.observation})
    return [*messages, {"role": "assistant", "content": _LAST_WORDS}]
