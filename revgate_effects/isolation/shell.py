"""A real shell for an untrusted model, with no network and none of the user's files.

Commands run as the user ``dev``. Python is ``/usr/bin/python3``, or else the one that runs revgate,
without its packages. If revgate runs as root, the sandbox runs as ``nobody``, who must be able to
read that Python.

On one system, the same commands give the same text. The clock moves by 10 seconds for each command,
and by what it sleeps. Listings are in name order. Git ids, process ids, ``mktemp``, and Python's
``random``, ``uuid`` and hashes repeat. Most of this comes from a small library that is compiled
once into the user's cache. Without a C compiler there is a warning, and the text can vary.

These are not fixed: the programs' versions, ``/dev/urandom``, SQLite's ``random()``, measured
durations, what ``/proc``, ``ps``, ``df`` and ``uname`` show, device and inode numbers, and the
order of output from processes that run at once.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol, Self

from revgate_effects.isolation import machine
from revgate_effects.isolation.machine import CLIENTS, PLACES, PROJECT, IsolationError
from revgate_effects.isolation.sandbox import Sandbox
from revgate_effects.isolation.tree import Entry, Tree

DEFAULT_TIME = 1_700_000_000
_SECONDS_TO_ANSWER = 60
_KILLED, _SOFTWARE_ERROR = 137, 70
_FOLDERS = {
    path: Entry("folder", b"", mode, DEFAULT_TIME)
    for path, mode in {CLIENTS: 0o555, "/tmp": 0o1777, PROJECT: 0o755}.items()
}


HostCommand = Callable[[list[str]], tuple[int, str]]
"""Takes a command's arguments, and returns its exit status and output."""


class OverloadError(RuntimeError):
    """The machine was too busy to run a command. That is no fault of whoever wrote it."""

    def __init__(self, seconds: float) -> None:
        super().__init__(seconds)

    def __str__(self) -> str:
        return (
            f"this machine is so busy that a command was held up for over {self.args[0]:g} "
            "seconds; play fewer episodes at once"
        )


class Limits(NamedTuple):
    """What commands may use. Time and output are per command, and the rest for all together.

    Past a limit, all processes are killed and the agent is told why. Time, processes, memory and
    files are checked every 20 ms.

    Attributes:
        seconds: A command's processor time and sleep. Waiting for a busy processor does not count.
        output: The bytes that a command may print.
        memory: The bytes of memory.
        processes: The number of processes and threads.
        disk: The bytes on each writable disk. Past this a write fails, and nothing is killed.
            Sparse files and hard links that exceed it count as missing, as do paths of over 1,024
            characters.
        files: The number of files.
        delay: The further seconds for which a busy machine may hold up a command. Past this,
            ``OverloadError`` is raised, and a run stores the episode as lost.
    """

    seconds: float = 20.0
    output: int = 2**20
    memory: int = 2**30
    processes: int = 64
    disk: int = 32 * 2**20
    files: int = 10_000
    delay: float = 600.0

    @classmethod
    def of(cls, limits: Limits | Mapping[str, Any] | None) -> Limits:
        """Return the defaults, changed by a dict of fields if one is given."""
        given = limits._asdict() if isinstance(limits, Limits) else limits or {}
        if not isinstance(given, Mapping) or not given.keys() <= set(cls._fields):
            raise ValueError(f"limits must be Limits or a dict of {cls._fields}, not {limits!r}")
        for name, value in given.items():
            kinds = (int, float) if name in ("seconds", "delay") else (int,)
            if type(value) not in kinds or not 0 < value < 2**48:
                raise ValueError(f"limit {name} must be a positive number, not {value!r}")
        return cls(**given)

    def explain(self, name: str) -> str:
        """Return the sentence that tells an agent which limit its command met."""
        reason = {
            "seconds": f"it ran for more than {self.seconds:g} seconds",
            "output": f"it printed more than {self.output:,} bytes",
            "memory": f"it used more than {self.memory // 2**20:,} MiB of memory",
            "processes": f"there were more than {self.processes} processes and threads",
            "files": f"there were more than {self.files:,} files",
        }[name]
        return f"The command was killed, with all background processes: {reason}."


class Service(Protocol):
    """A program that lives in the host's process, so that commands cannot read its state."""

    @property
    def reads_stdin(self) -> bool: ...

    def run(self, args: list[str], stdin: str) -> tuple[int, str]:
        """Return the exit status and the output of one call."""


class CommandResult(NamedTuple):
    """What a command printed on both streams, its exit status, and the paths that it changed."""

    output: str
    status: int
    error: str | None = None
    """A sentence on the limit that the command met, if it met one."""
    changed: tuple[str, ...] = ()


class ShellState(NamedTuple):
    """All that is needed to start the same shell again, apart from its background processes."""

    files: Tree
    time: int = DEFAULT_TIME
    last_pid: int = 0


class IsolatedShell:
    """Runs bash commands in a bubblewrap sandbox, each from ``/home/dev/project``.

    The files live in the sandbox's memory, and ``files`` mirrors them as plain data after every
    command. The host never opens one, so no link, pipe or configuration there can mislead it.
    Background processes run only while a command does, and end when the shell is closed.

    Raises ``IsolationError``, which says what to install, if this machine cannot isolate commands.

    >>> with IsolatedShell() as shell:
    ...     shell.write({"/home/dev/project/a.txt": Entry("file", b"one")})
    ...     shell.run("mv a.txt b.txt && ls").output, shell.files["/home/dev/project/b.txt"].data
    ('b.txt\\n', b'one')
    """

    def __init__(self, limits: Limits | None = None) -> None:
        self.limits = Limits.of(limits)
        self.services: Mapping[str, Service] = {}
        self.host_commands: Mapping[str, HostCommand] = {}
        """Commands that run in this process, and may read ``files`` and ``write`` meanwhile.

        Set them before ``load``. They are no part of a copy.
        """
        self.state = ShellState({})
        self._changed: set[str] = set()
        self._sandbox: Sandbox | None = None
        self._loaded = False
        machine.require_programs()

    def __getstate__(self) -> dict[str, Any]:
        """A copy has the same state and starts a sandbox of its own when it needs one."""
        return vars(self) | {"_sandbox": None, "_loaded": False, "host_commands": {}}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def files(self) -> Tree:
        return self.state.files

    def close(self) -> None:
        """End all processes. A later command starts a new sandbox with the same files."""
        if self._sandbox:
            self._sandbox.close()

    def start(self) -> None:
        """Start a sandbox for the next ``load``, so that the caller can prepare that meanwhile."""
        if self._loaded or not (self._sandbox and self._sandbox.is_open):
            self.close()
            self._sandbox, self._loaded = Sandbox(self.limits._asdict()), False

    def load(self, state: ShellState, services: Mapping[str, Service] | None = None) -> None:
        """Start afresh from a state, with a client in ``/usr/local/bin`` for each service."""
        self.start()
        self.services = services or {}
        reads_stdin = dict.fromkeys(self.host_commands, False)
        reads_stdin |= {name: service.reads_stdin for name, service in self.services.items()}
        clients = {
            f"{CLIENTS}/{name}": Entry("file", machine.client(name, reads), 0o555, DEFAULT_TIME)
            for name, reads in reads_stdin.items()
        }
        self.state, self._loaded = state, True
        is_new = not state.last_pid
        self.write({**_FOLDERS, **clients, **state.files} if is_new else state.files)

    def write(self, files: Tree) -> None:
        """Make the sandbox's files equal to these. Missing folders above them are added."""
        sandbox = self._awake()
        complete = _with_folders(files, self.state.time)
        plain = {path: tuple(entry) for path, entry in complete.items()}
        try:
            error, report = self._ask(sandbox, "write", plain, self.state.time, self.state.last_pid)
        except EOFError:
            raise IsolationError(sandbox.close() or "the sandbox did not answer") from None
        self._take(complete, report)
        if error:
            raise OSError(error)

    def run(self, command: str) -> CommandResult:
        """Run a command line in a new bash, with no input. This may raise ``OverloadError``."""
        sandbox, line = self._awake(), command.encode(errors="replace")
        self._changed = set()
        try:
            output, status, limit, report = self._ask(sandbox, "run", line)
        except EOFError:
            self.close()
            return CommandResult("", _KILLED, "The shell broke, and the files are as they were.")
        left_out, changed = self._take(self.files, report), tuple(sorted(self._changed))
        if limit == "delay":
            raise OverloadError(self.limits.delay)
        error = self.limits.explain(limit) if limit else None
        if left_out and changed and not error:
            error = f"Files that are too large or too deep to keep count as missing: {left_out}."
        return CommandResult(output.decode(errors="replace"), status, error, changed)

    def _awake(self) -> Sandbox:
        """Return the sandbox, which is started anew if it is closed or is a parent process's."""
        if not (self._loaded and self._sandbox and self._sandbox.is_open):
            self.load(self.state, self.services)
        assert self._sandbox
        return self._sandbox

    def _ask(self, sandbox: Sandbox, *request: object) -> Any:
        """Return the supervisor's answer, and serve the services' clients until it comes."""
        patience = self.limits.seconds + self.limits.delay + _SECONDS_TO_ANSWER
        deadline = time.monotonic() + patience
        try:
            sandbox.send(request)
            while isinstance(message := sandbox.receive(patience), bytes):
                sandbox.send(self._serve(message))
        except EOFError:
            if time.monotonic() < deadline:
                raise
            self.close()
            raise OverloadError(self.limits.delay) from None
        except BaseException:
            self.close()  # After an interrupt, the answer would be taken for the next request's.
            raise
        return message

    def _serve(self, request: bytes) -> bytes:
        """Answer what ``inside/client.py`` sent: a count, that many words, and the input."""
        count, _, rest = request.decode(errors="replace").partition("\0")
        try:
            name, *args, stdin = rest.split("\0", int(count))
        except (ValueError, OverflowError):
            return b""
        if name in self.host_commands:
            self._take(self.files, self._ask(self._awake(), "look"))
            status, text = self.host_commands[name](args)
            return bytes([status % 256]) + text.encode(errors="replace")
        if (service := self.services.get(name)) is None:
            return b""
        try:
            status, text = service.run(args, stdin)
        except Exception as error:  # An argument that a service did not foresee must not end a run.
            status, text = _SOFTWARE_ERROR, f"{name}: internal error: {type(error).__name__}\n"
        return bytes([status % 256]) + text.encode(errors="replace")

    def _take(self, files: Tree, report: tuple[Any, ...]) -> int:
        """Apply the supervisor's report, and return how many paths it left out."""
        changes, left_out, now, last_pid = report
        if changes:
            merged = {**files, **{path: e and Entry(*e) for path, e in changes.items()}}
            files = {path: merged[path] for path in sorted(merged) if merged[path]}
        self.state = ShellState(files, now, last_pid)
        self._changed.update(changes)
        return int(left_out)


def _with_folders(files: Tree, now: int) -> dict[str, Entry]:
    """Return the files with a folder at each path above them, whatever else was there."""
    folder = Entry("folder", b"", 0o755, now)
    complete = dict.fromkeys(PLACES, folder) | {path: Entry(*e) for path, e in files.items()}
    for path in files:
        above = path
        while above not in PLACES:
            above = above.rpartition("/")[0]
            if not above:
                raise ValueError(f"{path!r} is not in one of the folders {', '.join(PLACES)}")
            if above in complete and complete[above].kind == "folder":
                break
            complete[above] = folder
    return dict(sorted(complete.items()))
