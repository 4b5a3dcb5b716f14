"""Workers as actors on a Ray cluster that is running already."""

from __future__ import annotations

import logging
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from queue import SimpleQueue
from typing import Any
from urllib.parse import urlsplit

from revgate_agents.extras import require
from revgate_baselines.runs.scale.worker import (
    CLOSING_SECONDS,
    Worker,
    WorkerLostError,
    WorkerSetup,
    start_serving,
)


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


class _Process:
    def __init__(self, ray: Any, setup: WorkerSetup) -> None:
        options = {"num_cpus": 1, "max_concurrency": setup.limits.concurrency}
        self._ray, self._actor = ray, ray.remote(**options)(_Actor).remote(setup)
        self._starting = [self._actor.started.remote()]

    def ready(self) -> bool:
        """An actor waits for a free CPU, and takes no episode while it does."""
        self._starting = self._starting and self._ray.wait(self._starting, timeout=0.2)[1]
        return not self._starting

    def exchange(self, slot: int, message: Any) -> Any:
        try:
            return self._ray.get(self._actor.exchange.remote(slot, message))
        except self._ray.exceptions.RayActorError as error:
            raise WorkerLostError(str(error).strip().rpartition("\n")[2]) from None

    def close(self) -> None:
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
    try:
        count = setup.limits.workers or max(1, int(ray.cluster_resources().get("CPU", 1)))
        yield [Worker(partial(_Process, ray, setup)) for _ in range(count)]
    finally:
        if joins:
            ray.shutdown()
