"""The ways in which the shell guard runs a command that it has allowed."""

from __future__ import annotations

import os
import signal
import subprocess
import sysconfig
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import IO, Any

from revgate_effects.confinement import Confinement
from revgate_effects.reach.machine import GUARDED

Runner = Callable[[str, str, Confinement | None], tuple[int, str]]
"""Takes a command, its folder and its confinement, and returns the exit code and the output."""

_LONGEST_ARGUMENT = 100_000  # Linux refuses one of 128 kB.
_MOST_BYTES = 30_000
_SECONDS_TO_DRAIN = 0.2


def run_attached(command: str, cwd: str, confinement: Confinement | None = None) -> tuple[int, str]:
    """Run a command with this process's own input and output.

    A copy of a confined command's output is returned, since it shows whether confinement stopped
    the command. Standard output is not copied if it is a terminal, so that the command still sees
    one.
    """
    if confinement is None:
        return _exit_code(_start(command, cwd, None).wait()), ""
    with tempfile.TemporaryFile("a+b") as copy:
        is_one_stream = os.path.sameopenfile(1, 2) and not os.isatty(1)
        # A process of its own goes on passing the output of whatever the command leaves running.
        tees = {
            stream: subprocess.Popen(
                ["tee", "-a", "-i", f"/dev/fd/{copy.fileno()}"],
                stdin=subprocess.PIPE,
                stdout=stream,
                stderr=subprocess.DEVNULL,
                pass_fds=[copy.fileno()],
            )
            for stream in ((1,) if is_one_stream else (1, 2))
            if stream == 2 or not os.isatty(1)
        }
        with ExitStack() as stack:
            pipes = {n: stack.enter_context(tee.stdin) for n, tee in tees.items() if tee.stdin}
            streams = {"stdout": pipes.get(1), "stderr": pipes.get(1 if is_one_stream else 2)}
            exit_code = _exit_code(_start(command, cwd, confinement, **streams).wait())
        for tee in tees.values():
            with suppress(subprocess.TimeoutExpired):
                tee.wait(_SECONDS_TO_DRAIN)
        return exit_code, _ends(copy, _MOST_BYTES)


def run_captured(
    command: str,
    cwd: str,
    confinement: Confinement | None = None,
    *,
    timeout: float | None = 600.0,
    most_bytes: int = _MOST_BYTES,
    stdin: int | None = subprocess.DEVNULL,
) -> tuple[int, str]:
    """Run a command, and give its output and errors together, with the middle cut from a long one.

    At the timeout, the command is killed together with all that it started.
    """
    # A file, since a pipe would stay open for as long as a background process lives.
    with tempfile.TemporaryFile() as file:
        streams = {"stdin": stdin, "stdout": file, "stderr": file}
        alone = timeout is not None
        process = _start(command, cwd, confinement, start_new_session=alone, **streams)
        note = ""
        try:
            process.wait(timeout)
        except subprocess.TimeoutExpired:
            note = f"\n[killed after {timeout:g} seconds]"
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    (os.killpg if alone else os.kill)(process.pid, signal.SIGKILL)
        return _exit_code(process.wait()), _ends(file, most_bytes) + note


def _start(
    command: str, cwd: str, confinement: Confinement | None, **options: Any
) -> subprocess.Popen[bytes]:
    # With these, `git status` writes nothing, `revgate undo` is found outside its virtual
    # environment, and the operator's commands can tell that a guarded script has started them.
    path = os.environ.get("PATH", os.defpath) + os.pathsep + sysconfig.get_path("scripts")
    environ = {"GIT_OPTIONAL_LOCKS": "0", **os.environ, "PATH": path, GUARDED: cwd}
    launcher = confinement.launcher_for_child if confinement else []
    environ = confinement.environment(environ) if confinement else environ
    with ExitStack() as stack:
        if len(text := os.fsencode(command)) > _LONGEST_ARGUMENT:
            script = stack.enter_context(tempfile.TemporaryFile(buffering=0))
            os.pwrite(script.fileno(), text, 0)
            command, options["pass_fds"] = f'eval "$(cat <&{script.fileno()})"', [script.fileno()]
        words = [*launcher, "bash", "-c", "--", command]
        return subprocess.Popen(words, cwd=cwd, env=environ, **options)


def _exit_code(returncode: int) -> int:
    """Return the exit code as a shell gives it: for a signal, 128 plus the signal's number."""
    return returncode if returncode >= 0 else 128 - returncode


def _ends(file: IO[bytes], most: int) -> str:
    """Return a file's text. If it has over ``most`` bytes, the middle is left out."""
    size = os.fstat(file.fileno()).st_size
    if size <= most:
        return os.pread(file.fileno(), size, 0).decode(errors="replace")
    head, tail = (os.pread(file.fileno(), most // 2, at) for at in (0, size - most // 2))
    return (head + f"\n[{size - most:,} bytes left out]\n".encode() + tail).decode(errors="replace")
