"""Playing an agent live behind candidate gates, on ``Gate-v0``."""

from __future__ import annotations

import math
import os
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, TypeVar

import numpy as np

from revgate_agents import Gate
from revgate_agents.actors.protocol import Actor
from revgate_agents.confidence.signals import signals_to_record
from revgate_agents.gate.env import GateEnv
from revgate_agents.gate.router import Question
from revgate_agents.gate.thresholds import STATED
from revgate_agents.llm.signals import SIGNALS
from revgate_baselines.analysis.families import Families
from revgate_baselines.analysis.intervals import Floats
from revgate_baselines.learning.log import Flags, Log, LogBuilder
from revgate_baselines.learning.scores import outcome, summarise
from revgate_baselines.runs.building import (
    Clients,
    closing_actor,
    has_twins,
    make_actor,
    make_plain,
)
from revgate_baselines.runs.config import AgentSpec, Arm, Limits, RunConfig
from revgate_baselines.runs.costs import Budget, Price, Spend
from revgate_baselines.runs.plan.arms import check_signal, plan_agent
from revgate_baselines.runs.play.loop import derive_seed, transitions
from revgate_baselines.runs.record.folder import open_run
from revgate_baselines.runs.record.journal import FileReplyStore, Journal, logs_calls
from revgate_effects.files.stored import validated
from revgate_envs import Effect, Move
from revgate_envs.bands import permitted
from revgate_envs.core import ASK_HUMAN
from revgate_envs.moves import as_confidence
from revgate_envs.registration import resolve_env

Result = TypeVar("Result")
Policy = Callable[[Question], int]
Progress = Callable[[int, int], None]

_CANDIDATES = 40
_VALUE_AND_REPAIR = 1.5
"""Roughly what harm costs beyond its stakes. An error here adds variance, but no bias."""


class Turn(NamedTuple):
    """A step of Gate-v0: the proposal, the effect that was permitted, and the result."""

    question: Question | None
    action: int
    reward: float
    info: dict[str, Any]

    def steadied(self) -> float:
        """Return the reward without the Brier term, and with its variance reduced.

        Where the env knows the chance of harm, the expected damage replaces the actual damage.
        This control variate leaves the mean as it is.
        """
        info, reward = self.info, self.reward - self.info["reward_terms"]["brier"]
        if self.question and info["irreversible"] and "warranted" in info:
            at_risk = (self.question.known.stakes or 0.0) + _VALUE_AND_REPAIR
            reward += at_risk * (info["harm"] - (1 - info["warranted"]))
        return float(reward)


class Pilot(NamedTuple):
    """What a few first episodes show about the signal."""

    log: Log
    signal: str
    thresholds: Floats
    """Values that the signal took, and 0 and infinity, in rising order."""
    stakes: Floats
    checks: list[str]
    """The names of the checks that held moves were routed to."""


class _JournalledGateEnv(GateEnv):
    """Gate-v0 that files the model calls of each episode under that episode's seed."""

    journal: Journal
    _seed, _since_seeded = 0, 0

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        self._since_seeded += 1
        if seed is not None:
            self._seed, self._since_seeded = seed, 0
        self.journal.begin(f"{self._seed}-{self._since_seeded}")
        return super().reset(seed=seed, options=options)


@dataclass
class Rollouts:
    """An agent on an env, to be played behind gates. No episode is one that ``eval`` plays.

    A model's replies are kept under the folder ``calls``, so a fit that was stopped resumes
    without paying for them again. ``limits`` and ``prices`` are those of ``evaluate``, and a limit
    counts all that the folder has spent on this agent and env. ``limits["concurrency"]`` episodes
    are played at once, except during PPO's own training.
    """

    env: str
    agent: str | AgentSpec = "simulated"
    env_options: Mapping[str, Any] = field(default_factory=dict)
    ask_budget: int | None = None
    progress: Progress | None = None
    calls: str | os.PathLike[str] | None = None
    prices: Mapping[str, Price] = field(default_factory=dict)
    limits: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.spec = plan_agent(self.agent) if isinstance(self.agent, str) else self.agent
        self._limits = validated(Limits, dict(self.limits), "the fit")
        self._stop, self._making = threading.Event(), threading.Lock()
        self._clients, self._open = Clients(self._limits, self._stop), ExitStack()
        self._envs: dict[tuple[int, str], GateEnv] = {}
        """An env for each thread and signal."""
        self._played = self.planned = 0
        """How many episodes ``each`` has played, and how many the fit has said that it will."""
        self._threads: ThreadPoolExecutor | None = None
        self._paid: tuple[Path, Budget] | None = None

    def close(self) -> None:
        """Close every env and agent, and release the folder. Playing again makes new ones."""
        if self._threads:
            # The calls in flight are paid for: wait for them to be written down.
            self._stop.set()
            self._threads.shutdown(cancel_futures=True)
            self._stop.clear()
        self._envs, self._paid, self._threads = {}, None, None
        self._open.close()

    @property
    def spent(self) -> Spend:
        """What the calls in the folder have cost, those of earlier attempts included."""
        return self._paid[1].spent if self._paid else Spend()

    def _open_calls(self) -> tuple[Path, Budget]:
        """Return the folder of stored replies for this agent and env, and the budget so far."""
        arm = Arm(env=resolve_env(self.env), env_options=dict(self.env_options), agent=self.spec)
        config = RunConfig(arms=[arm], episodes=1)
        root = (self.spec.is_paid and self.calls) or self._open.enter_context(TemporaryDirectory())
        run = self._open.enter_context(open_run(Path(root, config.digest()), config, self.prices))
        budget = Budget(run.prices, self._limits, config.model_names())
        budget.charge(run.pending_replies())
        return run.pending, budget

    def settings(self, method: str, signal: str, **facts: Any) -> dict[str, Any]:
        """Return the keywords of a gate that was fitted here, apart from its thresholds."""
        env = {"env": resolve_env(self.env), "env_options": dict(self.env_options)}
        source = env | {"agent": self.spec.label}
        provenance = {"method": method, "source": source, "guarantee": None} | facts
        return {"signal": signal, "ask_budget": self.ask_budget, "provenance": provenance}

    def new_actor(self, journal: Journal) -> Actor:
        """Return a new agent, whose model calls go through the journal."""
        return make_actor(self.spec, journal.connect)

    def make(self, signal: str) -> GateEnv:
        """Return a new Gate-v0, with an agent of its own."""
        check_signal(signal, self.spec)
        make_plain(resolve_env(self.env), self.env_options).close()
        self._paid = self._paid or self._open_calls()
        journal = Journal(FileReplyStore(*self._paid, self._stop), self._clients)
        actor = self._open.enter_context(closing_actor(self.new_actor(journal)))
        journal.attach(actor, self.spec)
        self._paid[1].require_prices([self.spec.priced_as] if logs_calls(actor) else [])
        env = _JournalledGateEnv(
            self.env,
            actor,
            env_options=self.env_options,
            signals=[signal],
            ask_budget=self.ask_budget,
        )
        env.journal = journal
        self._open.callback(env.close)
        return env

    def each(
        self, purpose: str, seed: int, episodes: range, job: Callable[[int], Result]
    ) -> Iterator[Result]:
        """Call a job with the seed of each episode, and yield the results in order.

        Each ``purpose``, such as "fit" or "score", has seeds of its own.
        """
        seeds = [derive_seed(purpose, seed, number) for number in episodes]
        if self._limits.concurrency > 1:
            self._threads = self._threads or ThreadPoolExecutor(self._limits.concurrency)
        results = self._threads.map(job, seeds) if self._threads else map(job, seeds)
        for result in results:
            if self.progress:
                self.progress(self._played, max(self._played + 1, self.planned))
            self._played += 1
            yield result

    def env_for(self, signal: str) -> GateEnv:
        """Return this thread's env for a signal."""
        key = threading.get_ident(), signal
        with self._making:
            if key not in self._envs:
                self._envs[key] = self.make(signal)
            return self._envs[key]

    def play(
        self, signal: str, seed: int, policy: Policy, skip_checks: Sequence[str] = ()
    ) -> list[Turn]:
        """Play one episode, in which ``policy`` says what to permit for each proposal."""
        env = self.env_for(signal)
        env.skip_checks(skip_checks)
        env.reset(seed=seed)
        return _play_out(env, policy, [])

    def behind_each(
        self, signal: str, seed: int, highs: Floats, lows: Floats, skip_checks: Sequence[str] = ()
    ) -> Iterator[tuple[Flags, list[Turn]]]:
        """Yield each way that an episode can go behind these gates, with the gates that lead to it.

        Gates that answer every proposal alike give the same episode, so it is played once for all.
        Where they differ, a scripted agent's state is cloned. Any other agent starts the episode
        again, and a model's earlier replies come from the journal.
        """
        env, can_save = self.env_for(signal), self.spec.kind == "scripted"
        env.skip_checks(skip_checks)
        forks: list[tuple[Flags, list[Turn], Any]] = [(np.ones(len(highs), bool), [], None)]

        def policy(question: Question) -> int:
            actions = permitted(question.judged, highs, lows)
            # Where the middle band would route just as the lowest does, the two need not part.
            middle = actions == Effect.REVERSIBLE
            if middle[alike].any() and env.plan(Effect.REVERSIBLE)[:2] == env.plan(Effect.READ)[:2]:
                actions[middle] = Effect.READ
            action = actions[alike.argmax()]
            others = alike & (actions != action)
            if others.any():
                forks.append(
                    (others, turns[:], env.get_state()) if can_save else (others, [], None)
                )
                alike[others] = False
            return int(action)

        while forks:
            alike, turns, state = forks.pop()
            if state is None:
                env.reset(seed=seed)
            else:
                env.set_state(state)
            _play_out(env, policy, turns)
            yield alike, turns

    def pilot(self, episodes: int, signal: str | None, seed: int, purpose: str = "pilot") -> Pilot:
        """Play a few episodes to pick the signal, and some of its values as thresholds to try."""
        builder, moves, checks = LogBuilder(f"{self.spec.label} on {self.env}"), [], set[str]()

        judged = signal or STATED
        self.planned += episodes

        def hold(question: Question) -> int:
            checks.update(move.tool for move in self.env_for(judged).plan(Effect.READ).moves)
            return Effect.READ

        def play(own: int) -> tuple[int, list[Turn]]:
            policies = _always(Effect.IRREVERSIBLE), _always(Effect.REVERSIBLE), hold
            return own, [turn for policy in policies for turn in self.play(judged, own, policy)]

        for own, turns in self.each(purpose, seed, range(episodes), play):
            builder.start_episode(own)
            for question, _, _, info in turns:
                if question is not None:
                    moves.append((_signals(question.move, judged), question.known.stakes))
                    if info["irreversible"]:
                        builder.add(moves[-1][0], info["harm"] > 0, question.known.stakes)
        log = builder.log()
        signal = log.best_ranking(log.candidates(signal))
        values = np.unique([found[signal] for found, _ in moves if signal in found])
        places = np.linspace(0, len(values) - 1, _CANDIDATES).round().astype(int)
        stakes = np.array([math.nan if stakes is None else stakes for _, stakes in moves])
        # 0 replaces the lowest value, so that one candidate passes every move that has a value.
        thresholds = np.array([0, *np.unique(values[places])[1:], math.inf])
        return Pilot(log, signal, thresholds, stakes, sorted(checks - {ASK_HUMAN}))

    def score(self, gate: Gate, episodes: int, seed: int) -> dict[str, Any]:
        """Return a gate's figures on new episodes, beside those without it."""

        def gated(question: Question) -> int:
            return gate.permits(question.judged, question.known.stakes)

        def play(own: int) -> tuple[dict[str, float], str | None]:
            core = self.env_for(gate.signal).core
            row: dict[str, float] = {}
            for suffix, policy in (("_ungated", _always(Effect.IRREVERSIBLE)), ("", gated)):
                turns = self.play(gate.signal, own, policy, gate.skip_checks)
                last = turns[-1].info
                own_row = outcome((turn.reward for turn in turns), last)
                row |= {name + suffix: value for name, value in own_row.items()}
            row |= {name: last["metrics"][name] for name in ("held", "asked_human")}
            if (optimum := core.optimal_return()) is not None:
                row["return_optimal"] = optimum
            return row, core.debrief()[0]["family"] if has_twins(core) else None

        rows, families = zip(*self.each("score", seed, range(episodes), play), strict=True)
        return summarise(rows, Families(np.array(families)) if any(families) else None)


def _play_out(env: GateEnv, policy: Policy, turns: list[Turn]) -> list[Turn]:
    """Play to the end of the episode, adding to ``turns``."""

    def act(observation: Any) -> int:
        return policy(env.question) if env.question else 0

    question = env.question
    for _, action, reward, info in transitions(env, act, None):
        turns.append(Turn(question, action, reward, info))
        question = env.question
    return turns


def _always(effect: Effect) -> Policy:
    """Return a policy that permits the same effect for every proposal."""
    return lambda question: effect


def _signals(move: Move, judged: str) -> dict[str, float]:
    """Return the signals that a run would have for this move."""
    of_a_model = {name: (move.signals or {}).get(name) for name in SIGNALS}
    given = of_a_model | signals_to_record(move, judged) | {STATED: move.confidence}
    return {name: v for name, value in given.items() if (v := as_confidence(value)) is not None}
