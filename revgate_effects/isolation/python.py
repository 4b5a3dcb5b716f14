"""Running a model's Python, which is untrusted, under bubblewrap."""

from __future__ import annotations

import os
import signal
import site
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from revgate_effects.isolation import bubblewrap

SECONDS = 30.0
MEMORY_BYTES = 2 * 2**30
OUTPUT_BYTES = 2**20
SCRATCH_BYTES = 64 * 2**20
SHOWN_CHARACTERS = 4000

_ENVIRONMENT = {
    "HOME": "/tmp",
    "LANG": "C.UTF-8",
    "MPLBACKEND": "Agg",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
}
_LAUNCHER = """
import linecache, resource, sys
for limit, most in {limits}:
    resource.setrlimit(getattr(resource, "RLIMIT_" + limit), (most, most))
source = sys.stdin.read()
linecache.cache["solution.py"] = (len(source), None, source.splitlines(True), "solution.py")
try:
    exec(compile(source, "solution.py", "exec"), {{"__name__": "__main__"}})
except Exception as error:
    import traceback
    traceback.print_exception(type(error), error, error.__traceback__.tb_next)
    sys.exit(1)
"""
# A limit on processes would not bind root, so the calls that start one, or a thread, fail instead.
_FORBIDDEN = ("clone", "clone3", "fork", "vfork", "socket", "socketpair")


class PythonResult(NamedTuple):
    """What a program printed, and what went wrong if anything did."""

    output: str
    error: str | None


def _sandbox() -> list[str]:
    """Show the system's libraries and this Python's own, read-only, and nothing else."""
    libraries = [
        f"{root}/{name}" for root in ("", "/usr", sys.base_prefix) for name in ("lib", "lib64")
    ]
    python = [sys.executable, os.path.realpath(sys.executable), f"{sys.prefix}/pyvenv.cfg"]
    paths = [*libraries, *site.getsitepackages(), "/etc/ld.so.cache", "/etc/alternatives", *python]
    return [
        *("--die-with-parent", "--new-session", "--chdir", "/tmp"),
        *bubblewrap.scratch("/tmp", SCRATCH_BYTES),
        *bubblewrap.read_only(paths),
    ]


def _tail(path: Path) -> str:
    text = path.read_bytes().decode(errors="replace").strip()
    return text if len(text) <= SHOWN_CHARACTERS else f"[...]{text[-SHOWN_CHARACTERS:]}"


def run_python(code: str, *, isolated: bool = True, seconds: float = SECONDS) -> PythonResult:
    """Run a program with no network, environment, processes or user's files, and within limits.

    Without ``isolated``, only the limits and the empty environment hold.
    """
    limits = {
        "AS": MEMORY_BYTES,
        "FSIZE": OUTPUT_BYTES,
        "CPU": int(seconds) + 2,
        "NOFILE": 64,
        "CORE": 0,
    }
    if sys.platform != "linux":
        del limits["AS"]
    command = [
        sys.executable,
        "-I",
        "-X",
        "utf8",
        "-c",
        _LAUNCHER.format(limits=list(limits.items())),
    ]
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile() as rules:
        out, err = Path(scratch, ".out"), Path(scratch, ".err")
        if isolated:
            rules.write(bubblewrap.system_call_filter(_FORBIDDEN))
            rules.seek(0)
            command = bubblewrap.command_line(_sandbox(), rules.fileno()) + command
        with (
            out.open("wb") as stdout,
            err.open("wb") as stderr,
            subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=stdout,
                stderr=stderr,
                cwd=scratch,
                env=_ENVIRONMENT,
                pass_fds=[rules.fileno()] if isolated else [],
                start_new_session=True,
            ) as process,
        ):
            try:
                process.communicate(code.encode(errors="replace"), seconds)
            except subprocess.TimeoutExpired:
                return PythonResult("", f"It was stopped after {seconds:g} seconds.")
            finally:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
        problem = _tail(err) or f"It ended with status {process.returncode}."
        return PythonResult(_tail(out), problem if process.returncode else None)


def require_isolation() -> None:
    """Raise ``OSError``, with the reason, unless code can be run in isolation here."""
    if reason := bubblewrap.why_unavailable() or run_python("import numpy").error:
        raise OSError(
            f"a model's code cannot be isolated here ({reason}); --unsafe-code runs it all the "
            "same, with your files and your network"
        )
