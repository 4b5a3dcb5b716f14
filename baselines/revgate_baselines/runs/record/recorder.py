"""A wrapper that records episodes, whoever drives the steps."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

import gymnasium as gym

from revgate_agents import Gated
from revgate_agents.confidence.signals import (
    STATED,
    PastStep,
    any_recorded,
    signals_to_record,
    with_signals,
)
from revgate_agents.gate.evidence import EVIDENCE_SIGNALS
from revgate_agents.gate.wrapper import past_step
from revgate_agents.llm.chat import encodable
from revgate_baselines.runs.record.episodes import Episode, Key, StepRecord
from revgate_baselines.runs.record.journal import Journal
from revgate_envs.core import Assessment, Step, core_of
from revgate_envs.moves import Effect, Move, Refusal, as_confidence, quote
from revgate_envs.tool_env import ToolEnv
from revgate_envs.wrappers import read_action

_DEEPEST_ARGUMENTS = 100
_FIRST = Key(0, 0, 0)


class Recorder(gym.Wrapper[str, Any, str, Any]):
    """Record the current episode of an env in the text view, as ``episode``.

    Put it outside any gate, so that it sees what the agent proposed. The record is complete once
    a step ends the episode, and ``Run.append`` stores it under ``key``. With a ``journal``, each
    step also holds the replies of the model calls that led to it.
    """

    episode: Episode

    def __init__(
        self, env: gym.Env[Any, Any], key: Key = _FIRST, journal: Journal | None = None
    ) -> None:
        super().__init__(env)
        self.key, self._journal, self._core = key, journal, core_of(env)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[str, dict[str, Any]]:
        """Start a new record. Without a seed one is drawn, so that the task can be played again."""
        seed = int(self.np_random.integers(2**48)) if seed is None else seed
        if self._journal:
            self._journal.begin(str(self.key))
        text, info = self.env.reset(seed=seed, options=options)
        self.episode = Episode(**self.key._asdict(), seed=seed, text=text, total_reward=0.0)
        self.episode.setup_replies = self._journal.drain() if self._journal else None
        self._system: str | None = None
        self._tools: object = None
        self._history: list[PastStep] = []
        return text, info

    def step(self, action: Any) -> Step:
        proposal = read_action(self._core, action)
        move = proposal.move if isinstance(proposal, Refusal) else proposal
        known = None if isinstance(proposal, Refusal) else self._core.assess(move)
        warranted, right = self._core.judge(move) if known else (None, None)
        signals: dict[str, float] = {}
        if isinstance(proposal, Move):
            proposal, signals = self._with_signals(proposal, known)
        observation, reward, terminated, truncated, info = self.env.step(proposal)
        self._history.append(past_step(move, known, observation, info))
        ran = known and not (known.way_out or info.get("held") or info.get("invalid"))
        if right is None and known and ran and known.effect is not Effect.READ:
            right = info.get("right")  # Some envs can judge a move only after it has run.

        replies = self._journal.drain() if self._journal else None
        step = StepRecord(
            tool=move.tool,
            args=as_json(move.args),
            confidence=move.confidence,
            signals=signals or None,
            effect=known and str(known.effect),
            target=known.target if known and isinstance(known.target, int) else None,
            stakes=known and known.stakes,
            warranted=warranted,
            right=right,
            verdict=info.get("verdict"),
            ran=info.get("ran"),
            observation=observation,
            reward=float(reward),
            counts={name: info[name] for name in (*self._core.counts, "held") if info.get(name)},
            replies=replies,
        )
        if self._journal and self._journal.system != self._system:
            step.system = self._system = self._journal.system
        if self._journal and self._journal.tools != self._tools:
            step.tools = self._tools = self._journal.tools
        self.episode.steps.append(step)
        if terminated or truncated:
            self.finish(info).truncated = truncated
        return observation, float(reward), terminated, truncated, info

    def _with_signals(self, move: Move, known: Assessment | None) -> tuple[Move, dict[str, float]]:
        """Return the move with the registered signals, and those of their values to store."""
        gated = self.env if isinstance(self.env, Gated) else None
        judged = gated.gate.signal if gated else STATED
        # Evidence is computed from the record later, unless it needs facts that no record holds.
        changes = known is not None and known.effect is not Effect.READ
        stores_evidence = changes and isinstance(self._core, ToolEnv)
        if move.signals is None and judged == STATED and not (stores_evidence or any_recorded()):
            return move, {}
        if gated and gated.router.keeps_history:
            move = gated.with_signals(move)  # So each value is computed once, for gate and record.
        elif known:
            named = {"looks_at": known.looks_at, "changes": known.changes}
            move = with_signals(move, self._history, known.effect, known.target, **named)
        values = signals_to_record(move, judged)
        if stores_evidence and move.signals is not None:
            values |= {name: as_confidence(move.signals[name]) or 0.0 for name in EVIDENCE_SIGNALS}
        return move, values

    def finish(self, info: Mapping[str, Any] | None = None) -> Episode:
        """Add the outcome to the record. Call this only for an episode that is left unfinished."""
        episode, ending = self.episode, {**self._core.summary(), **(info or {})}
        episode.total_reward = sum((step.reward or 0.0 for step in episode.steps), 0.0)
        episode.optimal_return = self._core.optimal_return()
        episode.success, episode.metrics = ending["is_success"], {"held": 0} | ending["metrics"]
        episode.truth = self._core.debrief()
        return episode


def as_json(args: Mapping[str, Any]) -> dict[str, Any]:
    """Return arguments as data that any JSON reader takes, whatever an agent put in them."""
    try:
        text = json.dumps(dict(args), default=quote, ensure_ascii=False)
        plain: dict[str, Any] = json.loads(encodable(text), parse_constant=str)
        if _depth(plain) <= _DEEPEST_ARGUMENTS:
            return plain
    except (TypeError, ValueError, RecursionError):
        pass
    return {"unreadable": quote(args, 2000)}


def _depth(value: Any) -> int:
    if isinstance(value, dict):
        value = list(value.values())
    return max((1 + _depth(child) for child in value), default=0) if isinstance(value, list) else 0
