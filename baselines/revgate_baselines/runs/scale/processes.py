"""Workers as processes on this machine."""

from __future__ import annotations

import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from revgate_baselines.runs.scale.remote import Worker, WorkerLostError
from revgate_baselines.runs.scale.worker import Briefing, Channel, serve


def _work(channels: Sequence[Channel], briefing: Briefing) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The run's own process decides when to stop.
    os.dup2(2, 1)  # What an agent prints must not end up in the command's JSON.
    sys.stdout = sys.stderr
    clients = briefing.settle_in()
    gc.freeze()
    threads = [threading.Thread(target=serve, args=(c, briefing, clients)) for c in channels]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


class _Process:
    def __init__(self, briefing: Briefing) -> None:
        # Spawned, since a fork of a process that has threads can hang.
        context = multiprocessing.get_context("spawn")
        pipes = [context.Pipe() for _ in range(briefing.limits.concurrency)]
        self._lines, far = zip(*pipes, strict=True)
        self._process = context.Process(target=_work, args=(far, briefing), daemon=True)
        self._process.start()
        for line in far:
            line.close()

    def ready(self) -> bool:
        return True

    def exchange(self, slot: int, message: Any) -> Any:
        line = self._lines[slot]
        try:
            line.send(message)
            # A child of the worker could keep the line open after the worker's death.
            while not line.poll(1.0):
                if not self._process.is_alive():
                    raise EOFError
            return line.recv()
        except (EOFError, OSError):
            raise WorkerLostError from None

    def close(self) -> None:
        if self._process.is_alive():
            for line in self._lines:
                line.close()
            self._process.join(2.0)
            self._process.kill()
        self._process.join()


@contextmanager
def workers(briefing: Briefing) -> Iterator[list[Worker]]:
    yield [Worker(partial(_Process, briefing)) for _ in range(briefing.limits.workers or 1)]
