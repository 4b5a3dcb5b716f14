"""Running all of a run's episodes, so that it can stop and resume at any moment."""

from __future__ import annotations

import gc
import os
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, nullcontext
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

from revgate_agents.actors.scripted import SCRIPTED
from revgate_baselines.runs.budget import Budget, RunStoppedError
from revgate_baselines.runs.building import build
from revgate_baselines.runs.config import RunConfig
from revgate_baselines.runs.dealer import Dealer, Hand
from revgate_baselines.runs.folder import Run, open_run
from revgate_baselines.runs.journal import FileLedger, Ledger, read_journal
from revgate_baselines.runs.player import Clients, Limits, Player
from revgate_baselines.runs.prices import Price
from revgate_baselines.runs.records import Key, Played
from revgate_baselines.runs.scale import processes, ray_cluster
from revgate_baselines.runs.scale.remote import RemotePlayer, WorkerLostError
from revgate_baselines.runs.scale.worker import Briefing
from revgate_effects.files.stored import validated

Progress = Callable[[int, int], None]
Seat = Callable[[Ledger], Player | RemotePlayer]

_MOST_ERRORS_IN_A_ROW = 20
_MOST_LOSSES = 4
_HAND = 32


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

        self._remote = limits.workers is not None or limits.ray is not None
        # Episodes that cost nothing travel together, and wait for their turn to be stored.
        agents = [arm.agent.name for arm in run.config.arms]
        free = not models and all(a in SCRIPTED or a.startswith("sb3:") for a in agents)
        self._batched = self._remote and free
        self._dealer = Dealer(self._keys(), _HAND if self._batched else 1, self._batched)

    def _keys(self) -> Iterator[Key]:
        """Yield arms innermost, so that a run that stops early can still be compared in pairs."""
        config = self._config
        for task in range(config.episodes):
            for trial, arm in product(range(config.trials), range(len(config.arms))):
                if Key(arm, task, trial) not in self._finished:
                    yield Key(arm, task, trial)

    def run_all(self) -> None:
        left, clients = self._config.size - self._done, Clients(self._limits, self._stop)
        if left:
            # A missing key or a bad option in any arm shows before anything is spent.
            for arm in self._config.arms:
                build(arm, clients)[0].close()
        self._progress(self._done, self._config.size)
        seats: list[Seat] = [partial(Player, self._config, clients)] * self._limits.concurrency
        with ExitStack() as stack:
            if left and self._remote:
                source = processes if self._limits.ray is None else ray_cluster
                workers = stack.enter_context(
                    source.workers(Briefing.of(self._config, self._limits))
                )
                for worker in workers:
                    stack.callback(worker.close)
                slots = product(range(self._limits.concurrency), workers)
                seats = [partial(RemotePlayer, worker, slot) for slot, worker in slots]
            self._fill(seats[:left])
        if self._failure:
            raise self._failure

    def _fill(self, seats: Sequence[Seat]) -> None:
        """Give each seat a thread, and wait for them all."""
        started = []
        # A full collection walks every library's objects, and stalls all threads while it does.
        freezes = len(seats) > 1 and not gc.get_freeze_count()
        try:
            if freezes:
                gc.freeze()
            for seat in seats:
                ended = threading.Event()
                threading.Thread(target=self._work, args=(seat, ended), daemon=True).start()
                started.append(ended)
            for ended in started:
                while not ended.wait(0.2):  # A wait without end cannot be interrupted on Windows.
                    pass
        finally:
            # After Ctrl-C, the calls in flight are paid for: wait for them to be written down.
            self._stop.set()
            if freezes:
                gc.unfreeze()
            for ended in started:
                ended.wait()

    def _work(self, seat: Seat, ended: threading.Event) -> None:
        ledger = FileLedger(self._run.journal_path, self._budget, self._stop)
        try:
            with closing(seat(ledger)) as player:
                while not (self._stop.is_set() or self._dealer.over):
                    if player.ready() and (hand := self._dealer.take()):
                        ledger.forget()
                        self._play(player, hand)
        except BaseException as error:
            with self._lock:
                if not self._stop.is_set():
                    self._failure = error
                    self._stop.set()
        finally:
            ended.set()

    def _play(self, player: Player | RemotePlayer, hand: Hand) -> None:
        try:
            played = player.play(hand.keys)
        except WorkerLostError as error:
            if hand.losses + 1 == _MOST_LOSSES:
                cause = str(error) or "a script that starts workers needs if __name__ == '__main__'"
                raise RunStoppedError(
                    f"{_MOST_LOSSES} workers died on task {hand.keys[0].task} ({cause})"
                ) from None
            self._dealer.give_back(hand)
            return
        with self._lock if self._batched else nullcontext():
            for episode in self._dealer.finish(hand, played):
                # A call that the stop cut short is no error of the provider's.
                if not (episode.error and self._stop.is_set()):
                    self._store(episode)

    def _store(self, episode: Played) -> None:
        self._run.append(episode)
        with self._lock:
            self._done += 1
            self._progress(self._done, self._config.size)
            streak = self._errors_in_a_row[episode.key.arm] + 1 if episode.error else 0
            self._errors_in_a_row[episode.key.arm] = streak
        # Episodes that were lost before, as to a context too short, are no sign of an outage.
        if streak >= _MOST_ERRORS_IN_A_ROW and episode.key not in self._run.errors:
            raise RunStoppedError(
                f"{streak} episodes in a row were lost; the last: {episode.error}"
            )
