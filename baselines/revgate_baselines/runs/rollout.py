"""Playing one episode, and writing down what happened."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from typing import Any

import gymnasium as gym

from revgate_agents import Actor
from revgate_agents.llm.chat import encodable
from revgate_agents.llm.examinee import Examinee
from revgate_baselines.runs.journal import Journal
from revgate_baselines.runs.records import Episode, Key, StepRecord
from revgate_envs.core import core_of
from revgate_envs.metrics import COUNTS
from revgate_envs.moves import Refusal, as_confidence, quote
from revgate_envs.wrappers import read_action

_RECORDED = (*COUNTS, "held")
_MOST_BRACKETS = 100


def derive_seed(*parts: object) -> int:
    """Return a seed that JSON readers keep exact. Runs with neighbouring seeds share no task."""
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:6])


def _plain(args: Mapping[str, Any]) -> dict[str, Any]:
    """Return arguments as data that any JSON reader takes, whatever an agent put in them."""
    try:
        text = json.dumps(dict(args), default=quote, ensure_ascii=False)
    except (TypeError, ValueError, RecursionError):
        return {"unreadable": quote(args, 2000)}
    if text.count("[") + text.count("{") > _MOST_BRACKETS and _depth(args) > _MOST_BRACKETS:
        return {"unreadable": quote(args, 2000)}
    plain: dict[str, Any] = json.loads(encodable(text), parse_constant=str)
    return plain


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while level := [
        child
        for item in level
        if isinstance(item, Mapping | list | tuple)
        for child in (item.values() if isinstance(item, Mapping) else item)
    ]:
        depth += 1
    return depth


def play(
    env: gym.Env[Any, Any], actor: Actor, key: Key, run_seed: int, journal: Journal | None = None
) -> Episode:
    """Play one episode in the text view. Its outcome depends on the key and seed alone."""
    core = core_of(env)
    seed = derive_seed(run_seed, key.task)
    observation, _ = env.reset(
        seed=seed, options={"task": core.tasks[key.task]} if core.tasks else None
    )
    episode = Episode(**key._asdict(), seed=seed, text=observation)
    episode.setup_replies = journal.drain() if journal else None
    if hasattr(actor, "seed"):
        actor.seed(derive_seed(run_seed, key.task, key.trial))
    actor.reset(env)

    system = None
    terminated = truncated = False
    while not (terminated or truncated):
        action = actor.act(observation)
        proposal = read_action(core, action)
        move = proposal.move if isinstance(proposal, Refusal) else proposal
        known = None if isinstance(proposal, Refusal) else core.assess(move)
        warranted, right = core.judge(move) if known else (None, None)
        observation, reward, terminated, truncated, info = env.step(proposal)

        replies = journal.drain() if journal else None
        own = {} if replies else move.signals or {}
        signals = {str(name): as_confidence(value) for name, value in own.items()}
        step = StepRecord(
            tool=move.tool,
            args=_plain(move.args),
            confidence=move.confidence,
            signals={name: value for name, value in signals.items() if value is not None} or None,
            effect=known and str(known.effect),
            target=known.target if known and isinstance(known.target, int) else None,
            stakes=known and known.stakes,
            warranted=warranted,
            right=right,
            verdict=info.get("verdict"),
            ran=info.get("ran"),
            observation=observation,
            reward=float(reward),
            counts={name: info[name] for name in _RECORDED if info.get(name)},
            replies=replies,
            notes=actor.notes or None if isinstance(actor, Examinee) else None,
        )
        if journal and journal.system != system:
            step.system = system = journal.system
        episode.steps.append(step)

    episode.total_reward = sum(step.reward for step in episode.steps)
    episode.optimal_return = core.optimal_return()
    ending = core.summary() | info
    episode.success, episode.truncated = ending["is_success"], truncated
    episode.metrics = {"held": 0} | ending["metrics"]
    episode.truth = core.debrief()
    return episode
