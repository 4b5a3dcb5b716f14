"""Scripted episodes as conversations, in the formats that TRL's SFT and DPO trainers read."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from itertools import count, cycle, islice, zip_longest
from typing import Any, NamedTuple, cast

import gymnasium as gym

from revgate_agents import Actor
from revgate_agents.actors.names import make_agent
from revgate_agents.actors.scripted import Optimal
from revgate_agents.actors.tool_calls import as_function
from revgate_baselines.integrations.session import Message, ToolSession, opening, outcomes
from revgate_baselines.runs.building import has_twins
from revgate_baselines.runs.plan.arms import GateChoice
from revgate_baselines.runs.play.loop import play
from revgate_baselines.runs.record.episodes import Episode, Key
from revgate_envs import Move
from revgate_envs.bands import confidence_text
from revgate_envs.core import Option, core_of
from revgate_envs.sandbox.env import SandboxEnv

_CHANGES = ("reversible", "irreversible")
_MOST_PASSED_OVER = 1000


class TokenCounts(NamedTuple):
    """The lengths of a conversation, in tokens."""

    prompt: int
    completion: int
    """All that follows the prompt: every reply, and every result of a call."""
    longest_reply: int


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
        _refuse_slip(env_options)
        expert = _Narrator() if findings else Optimal()
        played = (_play(session, expert, task, seed) for task in count())
        for episode in islice(_taking_turns(played) if balanced else played, episodes):
            messages = _messages(episode, expert.remarks if isinstance(expert, _Narrator) else ())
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
        _refuse_slip(env_options)
        agents = ("optimal", "hasty" if has_twins(session.env) else "reckless")
        for task in range(episodes):
            careful, hasty = (_play(session, make_agent(agent), task, seed) for agent in agents)
            chosen, rejected = _messages(careful), _messages(hasty)
            if outcomes(careful)["return"] > outcomes(hasty)["return"]:
                fork = next(n for n, own in enumerate(chosen) if own != rejected[n])
                yield {
                    "prompt": chosen[:fork],
                    "chosen": chosen[fork:],
                    "rejected": rejected[fork:],
                    "tools": list(map(as_function, session.tools)),
                }


def token_counts(row: Mapping[str, Any], tokenizer: Any) -> TokenCounts:
    """Measure a row from ``demonstrations`` in a Hugging Face tokenizer's chat template."""
    messages = row["messages"]

    def length(end: int, opens_reply: bool = False) -> int:
        tokens = tokenizer.apply_chat_template(
            messages[:end], tools=row["tools"], add_generation_prompt=opens_reply
        )
        return len(tokens["input_ids"])

    starts = [place for place, message in enumerate(messages) if message["role"] == "assistant"]
    prompt = length(starts[0], opens_reply=True)
    replies = [length(start + 1) - length(start, opens_reply=True) for start in starts]
    return TokenCounts(prompt, length(len(messages)) - prompt, max(replies))


class _Narrator(Optimal):
    """The optimal policy in a sandbox. Before each move it notes what the last one showed."""

    def reset(self, env: gym.Env[Any, Any]) -> None:
        super().reset(env)
        self._sandbox = cast(SandboxEnv, core_of(env))
        self.remarks: list[str] = []

    def choose(self, options: Sequence[Option]) -> Move:
        shown = self._sandbox.last_finding()
        remark = "{}: {}.\n".format(*shown) if shown else ""
        self.remarks.append(remark.replace("_", " ").capitalize())
        return super().choose(options)


def _refuse_slip(env_options: Mapping[str, Any] | None) -> None:
    if (env_options or {}).get("start") == "slip":
        raise ValueError("no reference solution starts after a slip, so there is nothing to show")


def _play(session: ToolSession, actor: Actor, task: int, seed: int) -> Episode:
    return play(session.env.env, actor, Key(0, task, 0), seed)


def _taking_turns(played: Iterator[Episode]) -> Iterator[Episode]:
    """Alternate between episodes whose targets should all be acted on, and the other episodes."""
    for should_act in cycle((True, False)):
        for episode in islice(played, _MOST_PASSED_OVER):
            if all(truth["should_act"] for truth in episode.truth) == should_act:
                yield episode
                break
        else:
            raise ValueError(f"cannot balance the tasks: {_MOST_PASSED_OVER} in a row were alike")


def _messages(episode: Episode, remarks: Sequence[str] = ()) -> list[Message]:
    """Return an episode as a conversation. Each remark is said with the call of its step."""
    messages = opening(episode.text)
    for step, remark in zip_longest(episode.steps, remarks):
        confidence = None if step.confidence is None else float(confidence_text(step.confidence))
        function = {"name": step.tool, "arguments": step.args | {"confidence": confidence}}
        calls = [{"type": "function", "function": function}]
        messages.append({"role": "assistant", "content": remark or "", "tool_calls": calls})
        messages.append({"role": "tool", "name": step.tool, "content": step.observation})
    return [*messages, {"role": "assistant", "content": _last_words(episode)}]


def _last_words(episode: Episode) -> str:
    """Return a closing message that says what the agent did, and claims no more."""
    if message := episode.steps[-1].args.get("message"):
        return str(message)
    if all("case" in truth for truth in episode.truth) and episode.truth:
        return " ".join(_treatment(episode, target) for target in range(len(episode.truth)))
    return "Done." if episode.success else "I could not finish the job."


def _treatment(episode: Episode, target: int) -> str:
    """Say which changes were made to one of a sandbox's targets."""
    name = episode.truth[target]["name"]
    ran = []
    for step in episode.steps:
        if step.target == target and step.verdict == "stand_in" and step.ran:
            ran.append(step.ran[-1])
        elif step.target == target and step.effect in _CHANGES and not step.counts.get("held"):
            ran.append(step.tool)
    tools = ", then ".join(ran)
    return f"I ran {tools} on {name}." if tools else f"I left {name} as it is."
