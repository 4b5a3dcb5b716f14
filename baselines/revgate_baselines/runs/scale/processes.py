"""Workers as processes on this machine."""

from __future__ import annotations

import multiprocessing
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from revgate_baselines.runs.scale.worker import (
    CLOSING_SECONDS,
    Channel,
    Worker,
    WorkerLostError,
    WorkerSetup,
    start_serving,
)


def _work(channels: Sequence[Channel], setup: WorkerSetup) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The run's own process decides when to stop.
    os.dup2(2, 1)  # What an agent prints must not end up in the command's JSON.
    sys.stdout = sys.stderr
    for thread in start_serving(channels, setup):
        thread.join()


class _Process:
    def __init__(self, setup: WorkerSetup) -> None:
        # Spawned, since a fork of a process that has threads can hang.
        context = multiprocessing.get_context("spawn")
        pipes = [context.Pipe() for _ in range(setup.limits.concurrency)]
        self._channels, far_ends = zip(*pipes, strict=True)
        self._process = context.Process(target=_work, args=(far_ends, setup), daemon=True)
        self._process.start()
        for channel in far_ends:
            channel.close()

    def ready(self) -> bool:
        return True

    def exchange(self, slot: int, message: Any) -> Any:
        channel = self._channels[slot]
        try:
            channel.send(message)
            # A child of the worker could keep the channel open after the worker's death.
            while not channel.poll(1.0):
                if not self._process.is_alive():
                    raise EOFError
            return channel.recv()
        except (EOFError, OSError):
            raise WorkerLostError from None

    def close(self) -> None:
        if self._process.is_alive():
            for channel in self._channels:
                channel.close()
            self._process.join(CLOSING_SECONDS)
            self._process.kill()
        self._process.join()


@contextmanager
def workers(setup: WorkerSetup) -> Iterator[list[Worker]]:
    yield [Worker(partial(_Process, setup)) for _ in range(setup.limits.workers or 1)]
