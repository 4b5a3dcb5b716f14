"""Running all of a run's episodes, so that it can stop and resume at any moment."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, nullcontext
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

from revgate_baselines.runs.building import Clients, build
from revgate_baselines.runs.config import Limits, RunConfig
from revgate_baselines.runs.costs import Budget, Price, RunStoppedError
from revgate_baselines.runs.exhaustion import explaining_exhaustion
from revgate_baselines.runs.play.player import Player
from revgate_baselines.runs.record.episodes import EpisodeLine, Key
from revgate_baselines.runs.record.folder import Run, open_run
from revgate_baselines.runs.record.journal import FileReplyStore, logs_calls
from revgate_baselines.runs.scale import processes, ray_cluster
from revgate_baselines.runs.scale.work_queue import Batch, WorkQueue
from revgate_baselines.runs.scale.worker import RemotePlayer, WorkerLostError, WorkerSetup
from revgate_effects.files.stored import validated

Progress = Callable[[int, int], None]
MakePlayer = Callable[[FileReplyStore], Player | RemotePlayer]

_MOST_ERRORS_IN_A_ROW = 20
_MOST_WORKER_DEATHS = 4
_BATCH_SIZE = 32


def evaluate(
    config: RunConfig,
    out: str | os.PathLike[str],
    *,
    prices: Mapping[str, Price] | None = None,
    progress: Progress | None = None,
    **limits: Any,
) -> Run:
    """Play the episodes of a run that its folder does not hold yet, and return the run.

    For scripted agents and saved policies, workers write the same file as a serial run, byte for
    byte.

    Args:
        config: The run, from ``plan``.
        out: Its folder.
        prices: A ``Price`` for each ``PROVIDER:MODEL``.
        progress: Called with the number of finished episodes and the total.
        limits: ``concurrency``, ``workers``, ``ray``, ``timeout``, ``retries``, ``max_cost`` and
            ``max_tokens``, as for ``revgate eval``.

    Raises:
        RunStoppedError: A limit was reached, or the machine ran out of something. Call this again
            to resume.
        FatalProviderError: No call to the model can work, as with a bad key.
    """
    checked = validated(Limits, limits, "the run")
    with explaining_exhaustion(), open_run(Path(out), config, prices or {}) as run:
        _Runner(run, checked, progress).run_all()
        return run


class _Runner:
    def __init__(self, run: Run, limits: Limits, progress: Progress | None) -> None:
        self._run, self._config, self._limits = run, run.config, limits
        self._progress = progress or (lambda done, total: None)
        models = run.config.model_names()
        self._budget = Budget(run.prices, limits, models)
        self._stop = threading.Event()
        self._lock = threading.RLock()
        self._failure: BaseException | None = None
        self._errors_in_a_row = [0] * len(run.config.arms)

        self._finished: set[Key] = set()
        for episode in run.episodes():
            self._finished.add(episode.key)
            if replies := episode.replies():
                self._budget.charge(replies)
                run.journal_path(episode.key).unlink(missing_ok=True)
        self._budget.charge(run.pending_replies())
        self._done = len(self._finished)

        self._remote = limits.workers is not None or limits.ray is not None
        # Cheap episodes go to workers in batches, and are stored in the order of a serial run.
        free = not models and all(arm.agent.kind != "factory" for arm in run.config.arms)
        self._batched = self._remote and free
        # A short run gets smaller batches, so that every worker has some.
        size = min(_BATCH_SIZE, 1 + (run.config.size - self._done) // 32) if self._batched else 1
        self._queue = WorkQueue(self._keys(), size, self._batched)

    def _keys(self) -> Iterator[Key]:
        """Yield each task for all arms in turn, so that a run that stops early is comparable."""
        config = self._config
        for task in range(config.episodes):
            for trial, arm in product(range(config.trials), range(len(config.arms))):
                if Key(arm, task, trial) not in self._finished:
                    yield Key(arm, task, trial)

    def run_all(self) -> None:
        config, limits, clients = self._config, self._limits, Clients(self._limits, self._stop)
        left = config.size - self._done
        for arm in config.arms if left else ():
            # A missing key or price, or a bad option, shows before anything is spent.
            with build(arm, clients) as (_, actor):
                self._budget.require_prices([arm.agent.priced_as] if logs_calls(actor) else [])
        self._progress(self._done, config.size)
        players: list[MakePlayer] = [partial(Player, config, clients)] * limits.concurrency
        with ExitStack() as stack:
            if left and self._remote:
                source = processes if limits.ray is None else ray_cluster
                workers = stack.enter_context(source.workers(WorkerSetup(config, limits)))
                for worker in workers:
                    stack.callback(worker.close)
                slots = product(range(limits.concurrency), workers)
                players = [partial(RemotePlayer, worker, slot) for slot, worker in slots]
            self._run_threads(players[:left])
        if self._failure:
            raise self._failure

    def _run_threads(self, players: Sequence[MakePlayer]) -> None:
        """Give each player a thread, and wait for them all."""
        started = []
        try:
            for make_player in players:
                ended = threading.Event()
                threading.Thread(target=self._work, args=(make_player, ended), daemon=True).start()
                started.append(ended)
            for ended in started:
                while not ended.wait(0.2):  # A wait without end cannot be interrupted on Windows.
                    pass
        finally:
            # After Ctrl-C, the calls in flight are paid for: wait for them to be written down.
            self._stop.set()
            for ended in started:
                ended.wait()

    def _work(self, make_player: MakePlayer, ended: threading.Event) -> None:
        store = FileReplyStore(self._run.pending, self._budget, self._stop)
        try:
            with closing(make_player(store)) as player:
                while not (self._stop.is_set() or self._queue.finished):
                    if player.ready() and (batch := self._queue.take()):
                        store.forget()
                        self._play(player, batch)
        except BaseException as error:
            with self._lock:
                if not self._stop.is_set():
                    self._failure = error
                    self._stop.set()
        finally:
            ended.set()

    def _play(self, player: Player | RemotePlayer, batch: Batch) -> None:
        try:
            played = player.play(batch.keys)
        except WorkerLostError as error:
            if batch.failures + 1 == _MOST_WORKER_DEATHS:
                cause = str(error) or "a script that starts workers needs if __name__ == '__main__'"
                raise RunStoppedError(
                    f"{_MOST_WORKER_DEATHS} workers died on task {batch.keys[0].task} ({cause})"
                ) from None
            self._queue.retry(batch)
            return
        with self._lock if self._batched else nullcontext():
            for episode in self._queue.complete(batch, played):
                # A call that was abandoned because the run is stopping is not a provider error.
                if not (episode.error and self._stop.is_set()):
                    self._store(episode)

    def _store(self, episode: EpisodeLine) -> None:
        self._run.append(episode)
        key, error = episode.key, episode.error
        with self._lock:
            self._done += 1
            self._progress(self._done, self._config.size)
            streak = self._errors_in_a_row[key.arm] + 1 if error else 0
            self._errors_in_a_row[key.arm] = streak
        # An episode that failed last time too, say for its length, is no sign of an outage.
        if streak >= _MOST_ERRORS_IN_A_ROW and key not in self._run.errors:
            raise RunStoppedError(f"{streak} episodes in a row were lost; the last: {error}")
