"""What a run would cost, estimated without calling a model."""

from __future__ import annotations

import json
from collections.abc import Mapping
from statistics import fmean
from typing import Any

from revgate_agents import Gated
from revgate_agents.actors.scripted import Optimal
from revgate_agents.llm.chat import Usage
from revgate_agents.llm.prompts import system_prompt
from revgate_agents.llm.schema import decision_schema
from revgate_baselines.runs.building import make_env
from revgate_baselines.runs.config import AgentSpec, Arm, RunConfig
from revgate_baselines.runs.prices import Price
from revgate_baselines.runs.records import Episode, Key
from revgate_baselines.runs.rollout import play
from revgate_envs.core import MoveEnv, core_of

CHARACTERS_PER_TOKEN = 3.0
REPLY_TOKENS = 70
_SEAT_PROMPT_TOKENS = 250
_SAMPLED_EPISODES = 30


def estimate(config: RunConfig, prices: Mapping[str, Price] | None = None) -> list[dict[str, Any]]:
    """Return each arm's calls, tokens and cost, for a "typical" model and for a "long" one.

    The typical one takes as many steps as the optimal policy and answers in 70 tokens. The long
    one runs into the step limit, and uses all of ``max_output_tokens`` at every call.
    """
    played: dict[str, tuple[MoveEnv, list[Episode]]] = {}

    def sample(arm: Arm) -> tuple[MoveEnv, list[Episode]]:
        key = arm.model_dump_json(include={"env", "env_options", "gate"})
        if key not in played:
            played[key] = _play_optimally(arm, config)
        return played[key]

    return [
        {"env": arm.env, "agent": arm.agent.name, "gate": arm.gate_name, "labels": arm.labels}
        | {"episodes": config.episodes * config.trials}
        | _estimate_arm(arm, config, prices or {}, *sample(arm))
        for arm in config.arms
    ]


def _play_optimally(arm: Arm, config: RunConfig) -> tuple[MoveEnv, list[Episode]]:
    env = make_env(arm.env, arm.env_options)
    if arm.gate:
        env = Gated(env, arm.gate.gate())
    tasks = range(min(config.episodes, _SAMPLED_EPISODES))
    return core_of(env), [play(env, Optimal(), Key(0, task, 0), config.seed) for task in tasks]


def _estimate_arm(
    arm: Arm, config: RunConfig, prices: Mapping[str, Price], core: MoveEnv, episodes: list[Episode]
) -> dict[str, Any]:
    steps = [len(episode.steps) for episode in episodes]
    result = fmean(len(s.observation) for e in episodes for s in e.steps) / CHARACTERS_PER_TOKEN
    prefix = fmean(len(episode.text) for episode in episodes)
    if llm := arm.agent.llm:
        prefix += len(system_prompt(llm.instructions, core.tools))
        if llm.provider.output == "json_schema":
            prefix += len(json.dumps(decision_schema(core.tools), separators=(",", ":")))
    prefix /= CHARACTERS_PER_TOKEN

    def total(lengths: list[int], longest: bool) -> dict[str, Any]:
        # Each entry: an agent, its calls in an episode, and the input tokens of those calls.
        usage: list[tuple[AgentSpec, float, float]] = []
        if llm:
            # Every call sends the whole conversation so far.
            read = fmean(n * prefix + n * (n - 1) / 2 * (result + REPLY_TOKENS) for n in lengths)
            usage.append((arm.agent, fmean(lengths) * llm.samples, read * llm.samples))
        targets = len(episodes[0].truth)
        usage += [(seat, targets, targets * _SEAT_PROMPT_TOKENS) for seat in arm.seats.values()]
        scale = config.episodes * config.trials
        calls = tokens = 0
        cost: float | None = 0.0
        for agent, count, read in usage:
            written = agent.llm.sampling.max_output_tokens if agent.llm else 0
            written = written if longest else min(written, REPLY_TOKENS)
            used = Usage(input=round(scale * read), output=round(scale * count * written))
            calls, tokens = calls + round(scale * count), tokens + used.input + used.output
            price = prices.get(agent.name)
            cost = None if cost is None or price is None else cost + price.of(used)
        return {"calls": calls, "tokens": tokens, "cost": cost}

    return {"typical": total(steps, longest=False), "long": total([core.max_steps], longest=True)}
