"""What a run would cost, estimated without calling a model."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from revgate_agents.actors.tool_calls import CONFIDENCE, as_function
from revgate_agents.llm.chat import Usage
from revgate_agents.llm.prompts import system_prompt
from revgate_agents.llm.schema import decision_schema
from revgate_baselines.runs.building import Clients, build
from revgate_baselines.runs.config import AgentSpec, Arm, Limits, RunConfig
from revgate_baselines.runs.costs import Price
from revgate_baselines.runs.play.loop import play, reset_arguments
from revgate_baselines.runs.record.episodes import Episode, Key
from revgate_baselines.runs.record.recorder import Recorder
from revgate_envs.core import core_of
from revgate_envs.tools import ToolSpec

CHARACTERS_PER_TOKEN = 3.0
REPLY_TOKENS = 70
_SEAT_PROMPT_TOKENS = 250
_SAMPLED_EPISODES = 30


def estimate(config: RunConfig, prices: Mapping[str, Price] | None = None) -> list[dict[str, Any]]:
    """Return each arm's calls, tokens and cost, for a "typical" model and for a "long" one.

    The typical model takes as many steps as the optimal policy, and answers in 70 tokens. The long
    one runs into the step limit, and uses all of ``max_output_tokens`` at every call. A token is
    taken to be three characters.
    """
    samples: dict[str, _Sample] = {}
    return [
        {"env": arm.env, "agent": arm.agent.name, "gate": arm.gate_name, "labels": arm.labels}
        | {"episodes": config.episodes * config.trials}
        | _estimate_arm(arm, config, prices or {}, samples)
        for arm in config.arms
    ]


class _Sample(NamedTuple):
    """Episodes of the optimal policy, with the env's tools and its step limit."""

    episodes: list[Episode]
    tools: Sequence[ToolSpec]
    shows_effects: bool
    max_steps: int


def _play_optimally(arm: Arm, config: RunConfig) -> _Sample:
    scripted = arm.model_copy(update={"agent": AgentSpec(name="optimal"), "seats": {}})
    with build(scripted, Clients(Limits())) as (env, actor):
        core, recorder = core_of(env), Recorder(env)
        recorder.reset(**reset_arguments(env, 0, config.seed))
        try:
            core.best_move()
        except ValueError:  # The env has no reference policy, so only the task's text is known.
            episodes = [recorder.finish()]
        else:
            tasks = range(min(config.episodes, _SAMPLED_EPISODES))
            episodes = [play(env, actor, Key(0, task, 0), config.seed) for task in tasks]
    return _Sample(episodes, core.tools, core.briefing != "plain", core.max_steps)


def _estimate_arm(
    arm: Arm, config: RunConfig, prices: Mapping[str, Price], samples: dict[str, _Sample]
) -> dict[str, Any]:
    setting = arm.model_dump_json(exclude={"agent", "seats"})
    if setting not in samples:
        samples[setting] = _play_optimally(arm, config)
    episodes, tools, shows_effects, max_steps = samples[setting]
    steps = [len(episode.steps) or max_steps for episode in episodes]
    results = [len(s.observation) / CHARACTERS_PER_TOKEN for e in episodes for s in e.steps]
    result = fmean(results or [REPLY_TOKENS])
    prefix = fmean(len(episode.text) for episode in episodes)
    llm = arm.agent.llm
    if llm and llm.calls == "native":
        offered = [as_function(tool) for tool in tools]
        prefix += len(llm.instructions) + len(json.dumps(offered, separators=(",", ":")))
        prefix += len(tools) * len(json.dumps(CONFIDENCE)) if llm.confidence == "on" else 0
    elif llm:
        prefix += len(system_prompt(llm.instructions, tools, shows_effects))
        if llm.provider.output == "json_schema":
            prefix += len(json.dumps(decision_schema(tools), separators=(",", ":")))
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

    return {"typical": total(steps, longest=False), "long": total([max_steps], longest=True)}
