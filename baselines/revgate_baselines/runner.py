"""Running all of a run's episodes, in threads, so that it can stop and resume at any moment."""

from __future__ import annotations

import gc
import os
import threading
from collections.abc import Callable, Iterator, Mapping
from itertools import product
from pathlib import Path
from typing import Annotated, Any

import gymnasium as gym
from pydantic import Field

from revgate_agents import Actor
from revgate_agents.llm.chat import Chat, ProviderError
from revgate_agents.llm.client import Client
from revgate_agents.stored import Strict, validated
from revgate_baselines.budget import Budget, RunStoppedError
from revgate_baselines.building import build
from revgate_baselines.config import AgentSpec, RunConfig
from revgate_baselines.folder import Run, open_run
from revgate_baselines.journal import Journal, Journalled, read_journal
from revgate_baselines.prices import Price
from revgate_baselines.records import Episode, Key
from revgate_baselines.rollout import derive_seed, play

Progress = Callable[[int, int], None]

_MOST_ERRORS_IN_A_ROW = 20


class Limits(Strict):
    """How a run is carried out. None of this changes an episode, so a resume may change it."""

    concurrency: Annotated[int, Field(ge=1, le=1024)] = 1
    timeout: Annotated[float, Field(gt=0)] = 120.0
    retries: Annotated[int, Field(ge=0, le=100)] = 8
    max_cost: Annotated[float, Field(ge=0)] | None = None
    max_tokens: Annotated[int, Field(ge=0)] | None = None


def evaluate(
    config: RunConfig,
    out: str | os.PathLike[str],
    *,
    prices: Mapping[str, Price] | None = None,
    progress: Progress | None = None,
    **limits: Any,
) -> Run:
    """Play the episodes of ``config`` that the folder ``out`` does not hold yet.

    ``limits`` are the fields of ``Limits``. ``progress`` gets the number done and the total.
    Raises ``RunStoppedError`` at a limit, and ``FatalProviderError`` if no call can work.
    """
    checked = validated(Limits, limits, "the run")
    with open_run(Path(out), config, prices or {}) as run:
        _Runner(run, checked, progress).run_all()
        return run


class _Runner:
    def __init__(self, run: Run, limits: Limits, progress: Progress | None) -> None:
        self._run, self._config, self._limits = run, run.config, limits
        self._progress = progress or (lambda done, total: None)
        models = run.config.model_names()
        if limits.max_cost is not None and (unpriced := set(models) - run.prices.keys()):
            raise ValueError(f"--max-cost needs a price for {', '.join(sorted(unpriced))}")
        self._budget = Budget(run.prices, limits.max_cost, limits.max_tokens)
        self._stop = threading.Event()
        self._lock = threading.RLock()
        self._clients: dict[str, Chat] = {}
        self._failure: BaseException | None = None
        self._errors_in_a_row = [0] * len(run.config.arms)

        self._finished: set[Key] = set()
        for episode in run.episodes():
            self._finished.add(episode.key)
            if replies := episode.replies():
                self._budget.charge(replies)
                run.journal_path(episode.key).unlink(missing_ok=True)
        for path in run.journals():
            self._budget.charge(read_journal(path).values())
        self._done = len(self._finished)
        self._todo = self._keys()

    def _keys(self) -> Iterator[Key]:
        """Yield arms innermost, so that a run that stops early can still be compared in pairs."""
        config = self._config
        for task in range(config.episodes):
            for trial, arm in product(range(config.trials), range(len(config.arms))):
                if Key(arm, task, trial) not in self._finished:
                    yield Key(arm, task, trial)

    def run_all(self) -> None:
        left = self._config.size - self._done
        if left:
            # A missing key or a bad option in any arm shows before anything is spent.
            for arm in self._config.arms:
                build(arm, self._client)[0].close()
        self._progress(self._done, self._config.size)
        ended = [threading.Event() for _ in range(min(left, self._limits.concurrency))]
        started = []
        # A full collection walks every library's objects, and stalls all workers while it does.
        freezes = len(ended) > 1 and not gc.get_freeze_count()
        try:
            if freezes:
                gc.freeze()
            for event in ended:
                threading.Thread(target=self._work, args=(event,), daemon=True).start()
                started.append(event)
            for event in ended:
                while not event.wait(0.2):  # A wait without end cannot be interrupted on Windows.
                    pass
        finally:
            # After Ctrl-C, the calls in flight are paid for: wait for them to be written down.
            self._stop.set()
            if freezes:
                gc.unfreeze()
            for event in started:
                event.wait()
        if self._failure:
            raise self._failure

    def _client(self, agent: AgentSpec) -> Chat:
        assert agent.llm is not None
        key = agent.model_dump_json()
        with self._lock:
            if key not in self._clients:
                self._clients[key] = Client(
                    agent.name,
                    agent.llm.provider,
                    agent.llm.sampling,
                    timeout=self._limits.timeout,
                    retries=self._limits.retries,
                    stop=self._stop,
                )
            return self._clients[key]

    def _work(self, ended: threading.Event) -> None:
        journal = Journal(self._budget, self._stop)
        players: dict[int, tuple[gym.Env[Any, Any], Actor]] = {}
        try:
            while not self._stop.is_set():
                with self._lock:
                    key = next(self._todo, None)
                if key is None:
                    break
                if key.arm not in players:
                    arm = self._config.arms[key.arm]
                    players[key.arm] = build(arm, lambda a: Journalled(self._client(a), journal))
                journal.begin(self._run.journal_path(key))
                try:
                    episode = play(*players[key.arm], key, self._config.seed, journal)
                except ProviderError as error:
                    if self._stop.is_set():
                        break
                    seed = derive_seed(self._config.seed, key.task)
                    episode = Episode(**key._asdict(), seed=seed, error=str(error))
                self._store(episode)
        except BaseException as error:
            with self._lock:
                if not self._stop.is_set():
                    self._failure = error
                    self._stop.set()
        finally:
            ended.set()

    def _store(self, episode: Episode) -> None:
        self._run.append(episode)
        with self._lock:
            self._done += 1
            self._progress(self._done, self._config.size)
            streak = self._errors_in_a_row[episode.arm] + 1 if episode.error else 0
            self._errors_in_a_row[episode.arm] = streak
        # Episodes that were lost before, as to a context too short, are no sign of an outage.
        if streak >= _MOST_ERRORS_IN_A_ROW and episode.key not in self._run.errors:
            raise RunStoppedError(
                f"{streak} episodes in a row were lost; the last: {episode.error}"
            )
