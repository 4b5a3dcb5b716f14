"""Gives a host exactly one reply, whatever goes wrong and however long the guard takes.

Every host lets a call run when its hook crashes or times out, so each failure becomes a denial.
"""

import _thread
import json
import os
import sys

from revgate_cli.hooks.events import Event
from revgate_cli.hooks.hosts import CURSOR, Host, Json
from revgate_cli.hooks.projects import LISTED, acts_in

MAX_INPUT_BYTES = 64 * 2**20
FAILURES = "revgate could not "
"""How a message begins when the guard itself has failed."""
_SHARE_OF_TIMEOUT = 0.75
_DENIED = 2
"""The exit status that every host takes as a denial, with standard error as the reason."""


def answer_host(host: Host, timeout: float) -> int:
    """Read an event from standard input, print the reply, and return the exit status.

    ``timeout`` is how long the host waits. Well before that, the hook denies and ends the process.
    """
    exchange = _Exchange(host, _SHARE_OF_TIMEOUT * timeout)
    try:
        exchange.event = Event(host, _read_input())
        if not acts_in(exchange.event.start_folder, host):
            return exchange.send({})
        from revgate_cli.hooks.guarding import reply_to  # A broken install is a failure too.

        reply = reply_to(exchange.event, host)
    except BaseException as error:
        folder = os.environ.get(host.project_variable, ".")
        if exchange.event is None and LISTED in os.environ and not acts_in(folder, host):
            return exchange.send({})
        is_explained = isinstance(error, ValueError | OSError)
        return exchange.fail(str(error) if is_explained else f"{type(error).__name__}: {error}")
    return exchange.send(reply)


def _read_input() -> bytes:
    if sys.stdin.isatty():
        raise ValueError("a coding agent runs this command; `revgate hook install` sets that up")
    data = sys.stdin.buffer.read(MAX_INPUT_BYTES + 1)
    if len(data) > MAX_INPUT_BYTES:
        # A host may take a pipe that closes early for a crash, so some more is read and dropped.
        for _ in range(15):
            sys.stdin.buffer.read(MAX_INPUT_BYTES)
        raise ValueError(f"the hook's input is over {MAX_INPUT_BYTES // 2**20} MB")
    return data


class _Exchange:
    """Sends the one reply to an event. If time runs out, a second thread sends a denial.

    It is a thread since a signal would not interrupt SQLite's wait for a lock. It uses ``_thread``
    since ``threading`` is slow to import.
    """

    event: Event | None = None

    def __init__(self, host: Host, seconds: float) -> None:
        self._host, self._seconds = host, seconds
        self._right_to_reply, self._unanswered = _thread.allocate_lock(), _thread.allocate_lock()
        self._unanswered.acquire()
        _thread.start_new_thread(self._keep_deadline, ())

    def _keep_deadline(self) -> None:
        self._unanswered.acquire(timeout=min(self._seconds, _thread.TIMEOUT_MAX))
        if self._right_to_reply.acquire(blocking=False):
            cause = (
                f"it took over {self._seconds:g} seconds. If the folder is large, a person can "
                "allow more with `revgate hook install --timeout`"
            )
            os._exit(self._print_failure(cause))  # A snapshot is safe to stop at any moment.

    def _take_right_to_reply(self) -> None:
        self._right_to_reply.acquire()
        self._unanswered.release()

    def send(self, reply: Json) -> int:
        self._take_right_to_reply()
        # Cursor takes silence for a failure. To the others it means that the hook has no opinion.
        if reply or (self.event.host if self.event else self._host) is CURSOR:
            print(json.dumps(reply), flush=True)
        return 0

    def fail(self, cause: str) -> int:
        self._take_right_to_reply()
        return self._print_failure(cause)

    def _print_failure(self, cause: str) -> int:
        event, cause = self.event, " ".join(cause.split())[:1000].rstrip(".")
        if event and event.is_after:  # A denial now would only hide the call's result.
            message = f"{FAILURES}measure what this call lost: {cause}."
            print(json.dumps(event.host.tell(event.name, message)), flush=True)
            return 0
        reason = f"{FAILURES}check this call, so it did not run: {cause}. Tell the user."
        print(json.dumps((event.host if event else self._host).deny(reason)), flush=True)
        if event and event.is_before:
            return 0
        print(reason, file=sys.stderr, flush=True)
        return _DENIED
