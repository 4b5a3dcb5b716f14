"""A command's own time: what it computes and what it sleeps, but not its wait for a processor."""

# pathlib takes longer to import than all the rest.
# ruff: noqa: PTH123, PTH208
from __future__ import annotations

import os
import time

_TICKS_A_SECOND = os.sysconf("SC_CLK_TCK")


def processes() -> set[str]:
    """Return the id of every process but the supervisor."""
    return {name for name in os.listdir("/proc") if name.isdigit()} - {"1"}


def status_of(folder: str) -> list[bytes]:
    """Return the fields that follow the name in a process's ``stat``, or none if it has gone."""
    try:
        with open(f"{folder}/stat", "rb") as file:
            return file.read().rpartition(b")")[2].split()
    except OSError:
        return []


class Stopwatch:
    """Adds up the processor time of all commands, and the time in which none could run."""

    def __init__(self) -> None:
        self.own = 0.0
        self._started = self._read_at = time.monotonic()
        self._computed = _processor_seconds()

    @property
    def delay(self) -> float:
        """The rest of the time that had passed at the last reading, which load accounts for."""
        return self._read_at - self._started - self.own

    def read(self) -> None:
        """Bring ``own`` up to date. Sleep is found by sampling, so call this often."""
        now, computed = time.monotonic(), _processor_seconds()
        slept = 0.0 if _any_can_run() else now - self._read_at
        self.own += max(slept, computed - self._computed)
        self._read_at, self._computed = now, computed


def _processor_seconds() -> float:
    ticks = sum(int(n) for pid in processes() for n in status_of(f"/proc/{pid}")[11:15])
    ended = os.times()
    return ticks / _TICKS_A_SECOND + ended.children_user + ended.children_system


def _any_can_run() -> bool:
    for pid in processes():
        try:
            threads = os.listdir(f"/proc/{pid}/task")
        except OSError:
            return True  # It has only just ended.
        if any(status_of(f"/proc/{pid}/task/{thread}")[:1] == [b"R"] for thread in threads):
            return True
    return False
