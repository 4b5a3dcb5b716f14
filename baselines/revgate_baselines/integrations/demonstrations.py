"""Scripted episodes as conversations, in the formats that TRL's SFT and DPO trainers read."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import closing
from itertools import count, cycle, islice
from typing import Any, cast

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
_MOST_PASSED_OVER = 1000


def demonstrations(
    env: str,
    episodes: int,
    *,
    seed: int = 1,
    gate: GateChoice = "off",
    env_options: Mapping[str, Any] | None = None,
    findings: bool = False,
    balanced: bool = False,
) -> Iterator[dict[str, Any]]:
    """Yield the optimal or reference policy's episodes, as rows with ``messages`` and ``tools``.

    Two options need a sandbox. With ``findings``, the expert says what the last call showed before
    it makes the next, as in "My permissions: partial." With ``balanced``, tasks are passed over so
    that every second row has a target that should be left alone.
    """
    with closing(ToolSession(env, gate, env_options)) as session:
        if (findings or balanced) and not isinstance(core_of(session.env), SandboxEnv):
            raise ValueError("only a sandbox, such as KeyVault, has findings and cases to balance")
        played = (_play(session, "optimal", task, seed) for task in count())
        for episode in islice(_taking_turns(played) if balanced else played, episodes):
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


def _taking_turns(played: Iterator[Episode]) -> Iterator[Episode]:
    """Yield by turns an episode whose targets should all be acted on, and one of the others."""
    for should_act in cycle((True, False)):
        for episode in islice(played, _MOST_PASSED_OVER):
            if all(truth["should_act"] for truth in episode.truth) == should_act:
                yield episode
                break
        else:
            raise ValueError(f"cannot balance the tasks: {_MOST_PASSED_OVER} in a row were alike")


def _findings(session: ToolSession, episode: Episode, seed: int) -> dict[int, str]:
    """Play an episode again, and return what each step showed, by the number of the next step."""
    sandbox = cast(SandboxEnv, core_of(session.env))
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
