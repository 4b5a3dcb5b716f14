"""Starts an MCP server, with a watchdog process that ends it once the proxy is gone.

The server has its own process group, so signals to the proxy do not reach it, and a killed proxy
cannot pass one on. But the server's input closes however the proxy ends, so the watchdog waits for
that.

This runs as a script, with the server's command as its arguments.
"""

import os
import select
import signal
import sys
import time
from contextlib import suppress

_GRACE_SECONDS = 2.0


def _end_when_input_closes(group: int) -> None:
    """Wait for the input to close. Then send SIGTERM and SIGKILL, each after a grace period."""
    closing = select.poll()
    closing.register(0, select.POLLHUP)
    closing.poll()
    with suppress(ProcessLookupError, PermissionError):
        for number in (signal.SIGTERM, signal.SIGKILL):
            deadline = time.monotonic() + _GRACE_SECONDS
            while time.monotonic() < deadline:
                os.killpg(group, 0)
                time.sleep(0.02)
            os.killpg(group, number)


def main(command: list[str]) -> None:
    server = os.getpid()
    if os.fork() == 0:
        os.setpgid(0, 0)
        if os.fork() == 0:  # A second fork, so that the server has no child that it did not start.
            os.closerange(1, 3)
            _end_when_input_closes(server)
        os._exit(0)
    os.wait()
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python has set these to be ignored.
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvp(command[0], command)
    except OSError as error:
        sys.exit(f"revgate: cannot start {command[0]}: {error.strerror}")


if __name__ == "__main__":
    main(sys.argv[1:])
