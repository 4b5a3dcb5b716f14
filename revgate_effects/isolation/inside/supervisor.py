"""The sandbox's first process, which runs the host's commands and holds them to their limits.

It exits when the host's end of the channel closes, for whatever reason, and the kernel then ends
every other process in the sandbox. Commands can neither signal nor trace it.
"""

# pathlib and contextlib take longer to import than all the rest.
# ruff: noqa: PTH101, PTH112, PTH123, PTH208, SIM105
from __future__ import annotations

import _socket
import _thread
import ctypes
import os
import resource
import select
import sys
import time

from . import channel
from .files import Entry, Files
from .timing import Stopwatch, processes, status_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
    from typing import Any
else:
    import _signal as signal  # The public module takes several milliseconds to import.

_FROM_HOST, _TO_HOST = 0, 1
_CLOCK = "/run/clock"
_SECONDS_BETWEEN_COMMANDS = 10
_SECONDS_BETWEEN_CHECKS = 0.02
_SECONDS_FOR_NEW_BACKGROUND_PROCESSES = 0.25
_LONGEST_REQUEST = 2**20


def _protect_self() -> None:
    """Keep this process's memory and capabilities from the commands, and fix their addresses."""
    libc = ctypes.CDLL(None)
    set_dumpable, ambient_capabilities, clear_all, no_random_addresses = 4, 47, 4, 0x40000
    if libc.prctl(set_dumpable, 0, 0, 0, 0) or libc.prctl(ambient_capabilities, clear_all, 0, 0, 0):
        raise OSError("prctl failed")
    libc.personality(no_random_addresses)
    # The first process receives only the signals that it has a handler for.
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def _last_pid() -> int:
    with open("/proc/loadavg", "rb") as file:
        return int(file.read().split()[-1])


def _signal_all(number: int) -> None:
    try:
        os.kill(-1, number)
    except ProcessLookupError:
        pass


def _reap(flags: int) -> dict[int, int]:
    """Return the exit status, as a shell gives it, of each child that has ended."""
    ended = {}
    try:
        while (child := os.waitpid(-1, flags))[0]:
            code = os.waitstatus_to_exitcode(child[1])
            ended[child[0]] = code if code >= 0 else 128 - code
    except ChildProcessError:
        pass
    return ended


def _usage() -> tuple[int, int]:
    """Return the number of threads, and the bytes of memory, that all commands hold."""
    threads = pages = 0
    for pid in processes():
        if fields := status_of(f"/proc/{pid}"):
            threads, pages = threads + int(fields[17]), pages + int(fields[21])
    return threads, pages * resource.getpagesize()


class Supervisor:
    """Answers the host's requests, each of which names one of the public methods."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self._limits, self._environment = settings["limits"], settings["environment"]
        self._folder = settings["folder"]
        self._files = Files(settings["places"], self._limits["disk"])
        self._clock = os.open(_CLOCK, os.O_RDWR | os.O_CREAT, 0o644)
        os.chmod("/run", 0o555)  # So that a sweeping `rm` leaves the clock.
        self._now = 0
        # Like a terminal, one pipe serves all commands, so background processes can still print.
        self._output, self._terminal = os.pipe()
        os.set_blocking(self._output, False)
        self._listener = _socket.socket(_socket.AF_UNIX)
        self._listener.bind("\0services")
        self._listener.listen(self._limits["processes"])

    def write(self, files: dict[str, Entry], now: int, last_pid: int) -> tuple[Any, ...]:
        """Set the files, the clock and the next process id. Return an error's text, if any."""
        self._now = now
        for _ in range(last_pid - _last_pid()):
            _thread.start_new_thread(int, ())  # A thread is the quickest way to use up an id.
            while len(os.listdir("/proc/self/task")) > 1:
                os.sched_yield()
        try:
            self._files.write(files)
        except OSError as error:
            return str(error), self._report(now)
        return None, self._report(now)

    def run(self, command: bytes) -> tuple[Any, ...]:
        """Run a command. Return its output, its exit status and the limit that it met, if any."""
        started = self._now
        # The layout is that of `struct clock` in repeatable.c.
        fields = self._files.born, started, (started + 1) * 10**9, 0
        os.pwrite(self._clock, b"".join(n.to_bytes(8, sys.byteorder) for n in fields), 0)
        earlier, watch = processes(), Stopwatch()
        _signal_all(signal.SIGCONT)
        output, status, limit = self._watch(self._start(command), earlier, watch)
        if limit:
            _signal_all(signal.SIGKILL)
            _reap(0)
        # Background processes wait for the next command, so nothing changes between two steps.
        _signal_all(signal.SIGSTOP)
        output += self._printed()
        slept = int.from_bytes(os.pread(self._clock, 8, 16), sys.byteorder) // 10**9 - started - 1
        self._now += _SECONDS_BETWEEN_COMMANDS + max(0, min(slept, int(self._limits["seconds"])))
        return bytes(output[: self._limits["output"]]), status, limit, self._report(started)

    def look(self) -> tuple[Any, ...]:
        """Report the files as they are in the middle of a command."""
        return self._report(self._now)

    def _report(self, stamp: int) -> tuple[Any, ...]:
        return *self._files.changes(stamp), self._now, _last_pid()

    def _start(self, command: bytes) -> int:
        if pid := os.fork():
            return pid
        try:
            os.setsid()
            os.dup2(os.open("/dev/null", os.O_RDONLY), 0)
            os.dup2(self._terminal, 1)
            os.dup2(self._terminal, 2)
            for number in (signal.SIGPIPE, signal.SIGXFSZ):
                signal.signal(number, signal.SIG_DFL)
            for kind, most in (
                # The checks in `_exceeded` end a command before the kernel has to refuse a fork.
                (resource.RLIMIT_NPROC, 2 * self._limits["processes"]),
                (resource.RLIMIT_DATA, self._limits["memory"]),
                (resource.RLIMIT_NOFILE, 256),
                (resource.RLIMIT_CORE, 0),
            ):
                resource.setrlimit(kind, (most, most))
            os.chdir(self._folder if os.path.isdir(self._folder) else "/")
            os.execve("/bin/bash", [b"bash", b"-c", b"--", command], self._environment)
        except (OSError, ValueError) as error:
            os.write(2, f"bash: {error}\n".encode())
        finally:
            os._exit(126)

    def _watch(
        self, shell: int, earlier: set[str], watch: Stopwatch
    ) -> tuple[bytearray, int, str | None]:
        """Serve a command until it has ended or has met a limit."""
        output, status = bytearray(), None
        most_entries = max(self._limits["files"], self._files.count())
        next_check = time.monotonic() + _SECONDS_BETWEEN_CHECKS
        deadline = self._limits["seconds"]
        exited = os.pidfd_open(shell)
        try:
            while True:
                sources = [_FROM_HOST, self._output, self._listener.fileno()]
                sources += [exited] if status is None else []
                ready = select.select(sources, [], [], _SECONDS_BETWEEN_CHECKS)[0]
                if _FROM_HOST in ready:
                    raise EOFError
                if self._listener.fileno() in ready:
                    self._serve_client()
                ended = _reap(os.WNOHANG)
                output += self._printed()
                limit = None
                if shell in ended:
                    status, deadline = (
                        ended[shell],
                        watch.own + _SECONDS_FOR_NEW_BACKGROUND_PROCESSES,
                    )
                if len(output) > self._limits["output"]:
                    limit = "output"
                elif status is not None and (watch.own > deadline or processes() <= earlier):
                    return output, status, None
                elif watch.own > deadline:
                    limit = "seconds"
                elif watch.delay > self._limits["delay"]:
                    limit = "delay"
                elif time.monotonic() > next_check:
                    watch.read()
                    limit = self._exceeded(most_entries)
                    next_check = time.monotonic() + _SECONDS_BETWEEN_CHECKS
                if limit:
                    return output, 128 + signal.SIGKILL, limit
        finally:
            os.close(exited)

    def _exceeded(self, most_entries: int) -> str | None:
        threads, memory = _usage()
        if threads > self._limits["processes"]:
            return "processes"
        if memory > self._limits["memory"]:
            return "memory"
        return "files" if self._files.count() > most_entries else None

    def _printed(self) -> bytes:
        try:
            return os.read(self._output, 2**20)
        except BlockingIOError:
            return b""

    def _serve_client(self) -> None:
        """Pass one client's request to the host, and the host's answer back."""
        connection = _socket.socket(fileno=self._listener._accept()[0])  # type: ignore[attr-defined]
        connection.settimeout(self._limits["seconds"])
        try:
            if (request := _request_of(connection)) is not None:
                answer = self._ask_host(request)
                try:
                    connection.sendall(answer)
                except OSError:
                    pass  # The client has gone.
        finally:
            connection.close()

    def _ask_host(self, request: bytes) -> bytes:
        """Return the host's answer. Before it answers, it may look at the files and write them."""
        channel.send(_TO_HOST, request)
        while not isinstance(message := channel.receive(_FROM_HOST), bytes):
            _signal_all(signal.SIGSTOP)
            channel.send(_TO_HOST, getattr(self, message[0])(*message[1:]))
            _signal_all(signal.SIGCONT)
        return message


def _request_of(connection: _socket.socket) -> bytes | None:
    """Return what a client sends, or None if it is too long or the client stops halfway."""
    request = b""
    try:
        while len(request) <= _LONGEST_REQUEST and (part := connection.recv(2**16)):
            request += part
    except OSError:
        return None
    return request if len(request) <= _LONGEST_REQUEST else None


def main() -> None:
    _protect_self()
    os.umask(0o022)
    try:
        supervisor = Supervisor(channel.receive(_FROM_HOST))
        while True:
            method, *arguments = channel.receive(_FROM_HOST)
            channel.send(_TO_HOST, getattr(supervisor, method)(*arguments))
    except (EOFError, BrokenPipeError):
        os._exit(0)
