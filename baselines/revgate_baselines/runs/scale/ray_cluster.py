"""Workers as actors on a Ray cluster that is running already."""

from __future__ import annotations

import logging
import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from queue import SimpleQueue
from typing import Any
from urllib.parse import urlsplit

from revgate_agents.extras import require
from revgate_baselines.runs.costs import RunStoppedError
from revgate_baselines.runs.exhaustion import RESUME, explaining_exhaustion
from revgate_baselines.runs.scale.worker import (
    CLOSING_SECONDS,
    Worker,
    WorkerLostError,
    WorkerSetup,
    start_serving,
)

_POLL_SECONDS = 1.0


class _QueueChannel:
    """A ``Channel`` whose far end is a caller of ``exchange``."""

    def __init__(self) -> None:
        self._in: SimpleQueue[Any] = SimpleQueue()
        self._out: SimpleQueue[Any] = SimpleQueue()
        self.send, self.close = self._out.put, partial(self._in.put, EOFError)

    def recv(self) -> Any:
        if (message := self._in.get()) is EOFError:
            raise EOFError
        return message

    def exchange(self, message: Any) -> Any:
        self._in.put(message)
        return self._out.get()


class _Actor:
    def __init__(self, setup: WorkerSetup) -> None:
        self._channels = [_QueueChannel() for _ in range(setup.limits.concurrency)]
        self._threads = start_serving(self._channels, setup)

    def started(self) -> None:
        pass

    def stop(self) -> None:
        for channel, thread in zip(self._channels, self._threads, strict=True):
            channel.close()
            thread.join()

    def exchange(self, slot: int, message: Any) -> Any:
        return self._channels[slot].exchange(message)


class _Head:
    """The cluster's head node. Once it is gone, Ray retries for a minute and then ends us."""

    def __init__(self, ray: Any, address: str) -> None:
        self._ray, self._address, self._lock = ray, address, threading.Lock()
        self._seen, self.is_gone = 0.0, False

    def check(self, seconds_ago: float = _POLL_SECONDS) -> None:
        """Raise ``RunStoppedError`` unless the head has taken a connection this recently."""
        with self._lock:
            if not self.is_gone and time.monotonic() - self._seen >= seconds_ago:
                try:
                    with explaining_exhaustion():
                        _require_listener(self._ray, self._address)
                except OSError:
                    self.is_gone = True
                self._seen = time.monotonic()
        if self.is_gone:
            raise RunStoppedError(
                f"the Ray cluster's head at {self._address} is gone: start it again, or use "
                f"--workers in place of --ray. {RESUME}"
            )


class _Process:
    def __init__(self, ray: Any, head: _Head, setup: WorkerSetup) -> None:
        head.check(0)
        options = {"num_cpus": 1, "max_concurrency": setup.limits.concurrency}
        self._ray, self._head, self._actor = ray, head, ray.remote(**options)(_Actor).remote(setup)
        self._starting = [self._actor.started.remote()]

    def ready(self) -> bool:
        """An actor waits for a free CPU, and takes no episode while it does."""
        self._head.check()
        self._starting = self._starting and self._ray.wait(self._starting, timeout=0.2)[1]
        return not self._starting

    def exchange(self, slot: int, message: Any) -> Any:
        answer, errors = self._actor.exchange.remote(slot, message), self._ray.exceptions
        while True:
            try:
                return self._ray.get(answer, timeout=_POLL_SECONDS)
            except errors.GetTimeoutError:
                self._head.check()
            except errors.RayError as error:
                self._head.check(0)
                raise WorkerLostError(str(error).strip().rpartition("\n")[2]) from None

    def close(self) -> None:
        with suppress(RunStoppedError):
            self._head.check(0)
            if not self._starting:
                self._ray.wait([self._actor.stop.remote()], timeout=CLOSING_SECONDS)
            self._ray.kill(self._actor)


def _require_listener(ray: Any, address: str) -> None:
    """Raise ``OSError`` if nothing takes a connection. Ray would go on trying for minutes."""
    place = urlsplit(address if "://" in address else f"//{address}")
    if place.hostname is None or place.port is None:
        return  # "auto", or a form that Ray has its own words for.
    try:
        socket.create_connection((place.hostname, place.port), timeout=10).close()
    except OSError:
        if place.hostname not in ("localhost", "127.0.0.1", "::1"):
            raise
        # Ray takes these to mean this machine's outward address.
        socket.create_connection((ray.util.get_node_ip_address(), place.port), timeout=10).close()


@contextmanager
def workers(setup: WorkerSetup) -> Iterator[list[Worker]]:
    """Join the cluster, and give a worker for each of its CPUs unless their number is set."""
    ray, address = require("ray", extra="ray"), setup.limits.ray or ""
    if address == "auto":
        address = os.environ.get("RAY_ADDRESS") or address
    if address in ("", "local"):
        # Ray would start a cluster, whose defaults listen on every interface and report usage.
        raise ValueError(
            "--ray takes the address of a running cluster; for one machine, use --workers"
        )
    joins = not ray.is_initialized()
    if joins:
        try:
            _require_listener(ray, address)
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
        except (OSError, ValueError) as error:
            raise ValueError(f"cannot join the Ray cluster at {address}: {error}") from None
    head = _Head(ray, address if "://" in address else ray.get_runtime_context().gcs_address)
    try:
        count = setup.limits.workers or max(1, int(ray.cluster_resources().get("CPU", 1)))
        yield [Worker(partial(_Process, ray, head, setup)) for _ in range(count)]
    finally:
        # Without its head, Ray's shutdown would end this process before it has said why.
        if joins and not head.is_gone:
            ray.shutdown()
