"""Running a function that opens the user's files, without releasing this process's locks.

Closing any descriptor of a file releases every POSIX lock that the process holds on it, and
SQLite corrupts a database whose locks have gone. So where this process has one of the files open,
or has a thread that could open one meanwhile, the function runs in a short-lived helper process.

The helper sees only the standard library and this package, so that it starts quickly. The modules
whose functions it runs must import nothing else.
"""

from __future__ import annotations

import os
import pickle
import sys
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, TypeVar

Result = TypeVar("Result")

_START = f"import sys; sys.path.append(sys.argv[1]); from {__name__} import serve; serve()"


def run(
    opened: Iterable[int],
    function: Callable[..., Result],
    *arguments: Any,
    callback: Callable[[Any], None] | None = None,
) -> Result:
    """Return ``function(*arguments)``, which may open the files whose inodes are ``opened``.

    A ``callback`` is passed as one more argument, and always runs in this process.
    """
    if not _could_hold_locks(opened):
        return function(*arguments, callback) if callback else function(*arguments)

    from subprocess import PIPE, Popen

    command = [sys.executable, "-I", "-S", "-c", _START, str(Path(__file__).parents[2])]
    # In a session of its own, Ctrl-C reaches only us. The helper ends when its input closes.
    with Popen(command, stdin=PIPE, stdout=PIPE, start_new_session=True) as process:
        assert process.stdin
        assert process.stdout
        try:
            _send(process.stdin, (function, arguments, callback is not None))
            kind, value = pickle.load(process.stdout)
            while callback and kind == "callback":
                callback(value)
                _send(process.stdin, None)
                kind, value = pickle.load(process.stdout)
        except (EOFError, BrokenPipeError):
            raise OSError(f"the helper process ({sys.executable}) ended with no answer") from None
    if kind == "error":
        raise value
    result: Result = value
    return result


def serve() -> None:
    """Be the helper process: answer one request."""
    requests, answers = sys.stdin.buffer, sys.stdout.buffer

    def callback(value: Any) -> None:
        _send(answers, ("callback", value))
        pickle.load(requests)  # If the caller has died, this raises and the function stops.

    try:
        function, arguments, calls_back = pickle.load(requests)
        answer = "result", function(*arguments, callback) if calls_back else function(*arguments)
    except Exception as error:
        answer = "error", error
    with suppress(BrokenPipeError):
        _send(answers, answer)
    os._exit(0)  # A normal exit would complain of the broken pipe once more.


def _send(pipe: IO[bytes], message: Any) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def inodes(places: Iterable[int | str]) -> set[int]:
    """Return the inode of each path or descriptor that exists. Hard links share theirs."""
    found = set()
    for place in places:
        with suppress(OSError):
            found.add(os.stat(place).st_ino)
    return found


def _could_hold_locks(opened: Iterable[int]) -> bool:
    if os.name == "nt":  # There a lock belongs to its handle.
        return False
    if threading.active_count() > 1 or not os.path.isdir("/dev/fd"):
        return True
    return not inodes(map(int, os.listdir("/dev/fd"))).isdisjoint(opened)
