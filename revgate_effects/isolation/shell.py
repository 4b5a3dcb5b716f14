"""A real shell for an untrusted model, with no network and none of the user's files."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol, Self

from revgate_effects.isolation import machine
from revgate_effects.isolation.machine import CLIENTS, PLACES, PROJECT, IsolationError
from revgate_effects.isolation.sandbox import Sandbox
from revgate_effects.isolation.tree import Entry, Tree, is_within

DEFAULT_TIME = 1_700_000_000
_SECONDS_TO_ANSWER = 60
_KILLED = 137
_FOLDERS = {
    path: Entry("folder", b"", mode, DEFAULT_TIME)
    for path, mode in {CLIENTS: 0o555, "/tmp": 0o1777, PROJECT: 0o755}.items()
}


class Limits(NamedTuple):
    """What commands may use. Time and output are per command, and the rest for all together."""

    seconds: float = 20.0
    output: int = 2**20
    memory: int = 2**30
    processes: int = 64
    disk: int = 32 * 2**20
    """The bytes on each of the writable disks, which ``machine.PLACES`` lists."""
    files: int = 10_000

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
        self.limits = limits or Limits()
        self.services: Mapping[str, Service] = {}
        self.state = ShellState({})
        self._sandbox = Sandbox(self.limits._asdict())
        self._loaded = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def files(self) -> Tree:
        return self.state.files

    def close(self) -> None:
        """End all processes. A later command starts a new sandbox with the same files."""
        self._sandbox.close()

    def restart(self) -> None:
        """Replace the sandbox with a new one, which starts while the caller prepares a ``load``."""
        old = self._sandbox
        old.begin_to_close()
        try:
            self._sandbox, self._loaded = Sandbox(self.limits._asdict()), False
        finally:
            old.close()

    def load(self, state: ShellState, services: Mapping[str, Service] | None = None) -> None:
        """Start afresh from a state, with a client in ``/usr/local/bin`` for each service."""
        if self._loaded or not self._sandbox.is_open:
            self.restart()
        self.services = services or {}
        clients = {
            f"{CLIENTS}/{name}": Entry(
                "file", machine.client(name, service.reads_stdin), 0o555, DEFAULT_TIME
            )
            for name, service in self.services.items()
        }
        self.state, self._loaded = state, True
        is_new = not state.last_pid
        self.write({**_FOLDERS, **clients, **state.files} if is_new else state.files)

    def write(self, files: Tree) -> None:
        """Make the sandbox's files equal to these. Missing folders above them are added."""
        self._wake()
        complete = _with_folders(files, self.state.time)
        plain = {path: tuple(entry) for path, entry in complete.items()}
        try:
            error, report = self._ask("write", plain, self.state.time, self.state.last_pid)
        except EOFError:
            raise IsolationError(self._sandbox.close() or "the sandbox did not answer") from None
        self._take(complete, report)
        if error:
            raise OSError(error)

    def run(self, command: str) -> CommandResult:
        """Run a command line in a new bash, with no input."""
        self._wake()
        try:
            output, status, limit, report = self._ask("run", command.encode(errors="replace"))
        except EOFError:
            self.close()
            return CommandResult("", _KILLED, "The command broke the shell, and was undone.")
        changed, left_out = self._take(self.files, report)
        error = self.limits.explain(limit) if limit else None
        if left_out and changed and not error:
            error = f"Files that are too large or too deep to keep count as missing: {left_out}."
        return CommandResult(output.decode(errors="replace"), status, error, changed)

    def _wake(self) -> None:
        """Bring the sandbox back if it was closed, has broken, or belongs to a parent process."""
        if not (self._loaded and self._sandbox.is_open):
            self.load(self.state, self.services)

    def _ask(self, *request: object) -> Any:
        """Return the supervisor's answer, and serve the services' clients until it comes."""
        try:
            self._sandbox.send(request)
            patience = self.limits.seconds + _SECONDS_TO_ANSWER
            while isinstance(message := self._sandbox.receive(patience), bytes):
                self._sandbox.send(self._serve(message))
        except EOFError:
            raise
        except BaseException:
            self.close()  # After an interrupt, the answer would be taken for the next request's.
            raise
        return message

    def _serve(self, request: bytes) -> bytes:
        """Answer what ``inside/client.py`` sent: a count, that many words, and the input."""
        count, _, rest = request.decode(errors="replace").partition("\0")
        try:
            name, *args, stdin = rest.split("\0", int(count))
            service = self.services[name]
        except (ValueError, OverflowError, KeyError):
            return b""
        status, text = service.run(args, stdin)
        return bytes([status % 256]) + text.encode(errors="replace")

    def _take(self, files: Tree, report: tuple[Any, ...]) -> tuple[tuple[str, ...], int]:
        """Apply the supervisor's report. Return the changed paths, and how many it left out."""
        changes, left_out, time, last_pid = report
        if changes:
            merged = {**files, **{path: e and Entry(*e) for path, e in changes.items()}}
            files = {path: merged[path] for path in sorted(merged) if merged[path]}
        self.state = ShellState(files, time, last_pid)
        return tuple(sorted(changes)), left_out


def _with_folders(files: Tree, time: int) -> dict[str, Entry]:
    folder = Entry("folder", b"", 0o755, time)
    complete = dict.fromkeys(PLACES, folder) | {path: Entry(*e) for path, e in files.items()}
    for path in files:
        if path.rpartition("/")[0] in complete or path in PLACES:
            continue
        if not any(is_within(path, place) for place in PLACES):
            raise ValueError(f"{path!r} is not in one of the folders {', '.join(PLACES)}")
        while (path := path.rpartition("/")[0]) not in complete:
            complete[path] = folder
    return complete
