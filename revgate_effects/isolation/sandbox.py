"""One running sandbox, as the host holds it: a process, and a channel to its supervisor."""

from __future__ import annotations

import os
import signal
import socket
import subprocess
import weakref
from contextlib import ExitStack, suppress
from typing import Any

from revgate_effects.isolation import bubblewrap, machine
from revgate_effects.isolation.inside import channel

_OPEN: weakref.WeakSet[Sandbox] = weakref.WeakSet()


class Sandbox:
    """Starts a sandbox without waiting for it. It ends when it is closed or this process dies.

    bubblewrap's ``--die-with-parent`` would end it with the thread that started it, so the
    supervisor watches the channel instead, which the kernel closes when this process dies.
    """

    def __init__(self, limits: dict[str, Any]) -> None:
        with ExitStack() as stack:

            def descriptor_of(data: bytes) -> int:
                descriptor = os.memfd_create("file")
                stack.callback(os.close, descriptor)
                os.pwrite(descriptor, data, 0)
                return descriptor

            files = {path: descriptor_of(data) for path, data in machine.own_files().items()}
            rules = descriptor_of(bubblewrap.system_call_filter())
            self._socket, theirs = socket.socketpair()
            stack.enter_context(theirs)
            self._socket.setblocking(True)
            theirs.setblocking(True)
            self._process = subprocess.Popen(
                machine.command_line(limits["disk"], files, rules),
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                stderr=subprocess.PIPE,
                cwd="/",
                env=machine.environment(),
                pass_fds=[rules, *files.values()],
                start_new_session=True,
            )
        self._finalizer = weakref.finalize(self, _end, self._socket, self._process)
        _OPEN.add(self)
        settings = {"places": list(machine.PLACES), "folder": machine.PROJECT, "limits": limits}
        self.send(settings | {"environment": machine.environment()})

    @property
    def is_open(self) -> bool:
        return self._finalizer.alive

    def send(self, message: object) -> None:
        with suppress(ConnectionError):  # The next `receive` tells that the sandbox has gone.
            channel.send(self._socket.fileno(), message)

    def receive(self, seconds: float) -> Any:
        """Return the next message, or raise ``EOFError`` if none comes."""
        try:
            return channel.receive(self._socket.fileno(), seconds)
        except ConnectionError:
            raise EOFError from None

    def close(self) -> str:
        """End the sandbox and all its processes, and return any complaint that it printed."""
        return self._finalizer() or ""

    def _disown(self) -> None:
        """In a forked process, leave the sandbox to the parent, and do not keep it alive."""
        if self._finalizer.detach():
            self._socket.close()
            self._process.poll()  # This is not its parent, so it takes the process to have ended.


def _end(connection: socket.socket, process: subprocess.Popen[bytes]) -> str:
    connection.close()
    try:
        complaint = process.communicate(timeout=5)[1]
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGKILL)
        complaint = process.communicate()[1]
    return complaint.decode(errors="replace").strip().rpartition("\n")[2]


def _disown_all() -> None:
    for sandbox in list(_OPEN):
        sandbox._disown()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown_all)
