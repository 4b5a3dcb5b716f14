"""Running a model's Python, which is untrusted, under bubblewrap."""

from __future__ import annotations

import os
import platform
import shutil
import signal
import site
import struct
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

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
# By processor: the kernel's name for it, and the numbers of the calls that start a process or a
# thread (clone, clone3, fork, vfork), or hold memory outside the limit (shmget, msgget,
# memfd_create, socket, socketpair).
_FORBIDDEN = {
    "x86_64": (0xC000003E, (56, 435, 57, 58, 29, 68, 319, 41, 53)),
    "aarch64": (0xC00000B7, (220, 435, 194, 186, 279, 198, 199)),
}


class Outcome(NamedTuple):
    """What a program printed, and what went wrong if anything did."""

    output: str
    error: str | None


def _filter() -> bytes:
    """Return a seccomp program. A limit on processes would not do, since it does not bind root."""
    architecture, calls = _FORBIDDEN[platform.machine()]
    load, equals, at_least, finish = 0x20, 0x15, 0x35, 0x06
    allow, deny = 0x7FFF0000, 0x00050001  # The second fails the call with EPERM.
    program = [(load, 0, 0, 4), (equals, 1, 0, architecture), (finish, 0, 0, deny), (load, 0, 0, 0)]
    for test, number in [(at_least, 0x40000000), *((equals, call) for call in calls)]:
        program += [(test, 0, 1, number), (finish, 0, 0, deny)]
    return b"".join(struct.pack("=HBBI", *line) for line in [*program, (finish, 0, 0, allow)])


def _mounts() -> list[str]:
    """Show the system's libraries and this Python's own, read-only, and nothing else."""
    libraries = [
        f"{root}/{name}" for root in ("", "/usr", sys.base_prefix) for name in ("lib", "lib64")
    ]
    python = [sys.executable, os.path.realpath(sys.executable), f"{sys.prefix}/pyvenv.cfg"]
    paths = [*libraries, *site.getsitepackages(), "/etc/ld.so.cache", "/etc/alternatives", *python]
    return [word for path in dict.fromkeys(paths) for word in ("--ro-bind-try", path, path)]


def _bubblewrap(filter_descriptor: int) -> list[str]:
    return [
        shutil.which("bwrap") or "bwrap",
        *("--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"),
        *("--size", str(SCRATCH_BYTES), "--tmpfs", "/tmp", "--chdir", "/tmp"),
        *_mounts(),
        *("--dev", "/dev", "--remount-ro", "/dev", "--remount-ro", "/"),
        *("--seccomp", str(filter_descriptor)),
    ]


def _tail(path: Path) -> str:
    text = path.read_bytes().decode(errors="replace").strip()
    return text if len(text) <= SHOWN_CHARACTERS else f"[...]{text[-SHOWN_CHARACTERS:]}"


def run_python(code: str, *, isolated: bool = True, seconds: float = SECONDS) -> Outcome:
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
            rules.write(_filter())
            rules.seek(0)
            command = _bubblewrap(rules.fileno()) + command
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
                return Outcome("", f"It was stopped after {seconds:g} seconds.")
            finally:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
        problem = _tail(err) or f"It ended with status {process.returncode}."
        return Outcome(_tail(out), problem if process.returncode else None)


def require_isolation() -> None:
    """Raise ``OSError``, with the reason, unless code can be run in isolation here."""
    if sys.platform != "linux" or platform.machine() not in _FORBIDDEN:
        reason = "that needs Linux on x86-64 or ARM64"
    elif shutil.which("bwrap") is None:
        reason = "bubblewrap is not installed"
    elif (problem := run_python("import numpy").error) is not None:
        reason = problem
    else:
        return
    raise OSError(
        f"a model's code cannot be isolated here ({reason}); --unsafe-code runs it all the same, "
        "with your files and your network"
    )
