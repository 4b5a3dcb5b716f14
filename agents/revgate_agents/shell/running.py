"""The ways in which the shell guard runs a command that it has allowed."""

from __future__ import annotations

import os
import signal
import subprocess
import sysconfig
import tempfile
from collections.abc import Callable
from contextlib import suppress
from typing import IO

Runner = Callable[[str, str], tuple[int, str]]
"""Takes a command and the folder to start in, and returns the exit code and the output."""


def run_attached(command: str, cwd: str) -> tuple[int, str]:
    """Run a command with this process's own input and output."""
    return _exit_code(
        subprocess.call(["bash", "-c", "--", command], cwd=cwd, env=_environment())
    ), ""


def run_captured(
    command: str,
    cwd: str,
    *,
    timeout: float | None = 600.0,
    most_bytes: int = 30_000,
    stdin: int | None = subprocess.DEVNULL,
) -> tuple[int, str]:
    """Run a command, and give its output and errors together, with the middle cut from a long one.

    At the timeout, the command is killed together with all that it started.
    """
    # A file, since a pipe would stay open for as long as a background process lives.
    with tempfile.TemporaryFile() as file:
        process = subprocess.Popen(
            ["bash", "-c", "--", command],
            cwd=cwd,
            stdin=stdin,
            stdout=file,
            stderr=file,
            start_new_session=timeout is not None,
            env=_environment(),
        )
        note = ""
        try:
            process.wait(timeout)
        except subprocess.TimeoutExpired:
            note = f"\n[killed after {timeout:g} seconds]"
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    (os.kill if timeout is None else os.killpg)(process.pid, signal.SIGKILL)
        return _exit_code(process.wait()), _ends(file, most_bytes) + note


def _environment() -> dict[str, str]:
    """This process's variables, and three more.

    With them ``git status`` writes nothing, ``revgate undo`` is found outside its virtual
    environment, and the operator's commands can tell that a guarded script has started them.
    """
    path = os.environ.get("PATH", os.defpath) + os.pathsep + sysconfig.get_path("scripts")
    return {"GIT_OPTIONAL_LOCKS": "0", **os.environ, "PATH": path, "REVGATE_GUARDED": "1"}


def _exit_code(returncode: int) -> int:
    """The code that a shell gives, which is 128 and its number for a signal."""
    return returncode if returncode >= 0 else 128 - returncode


def _ends(file: IO[bytes], most: int) -> str:
    size = os.fstat(file.fileno()).st_size
    if size <= most:
        return os.pread(file.fileno(), size, 0).decode(errors="replace")
    head, tail = (os.pread(file.fileno(), most // 2, at) for at in (0, size - most // 2))
    return (head + f"\n[{size - most:,} bytes left out]\n".encode() + tail).decode(errors="replace")
