"""Finds out whether this machine can confine a command, by trying one."""

import os
import sys
import time
from contextlib import suppress

from revgate_effects.confinement.launchers import launcher
from revgate_effects.reach.machine import find_program
from revgate_effects.reach.project import state_folder

_TRUSTED_SECONDS = 600.0


def why_unavailable() -> str | None:
    """Why commands cannot be confined here, or None if they can.

    A success is remembered for a while. If the launcher breaks meanwhile, it starts no command.
    """
    if sys.platform not in ("linux", "darwin"):
        return f"revgate cannot confine commands on {sys.platform}"
    if sys.platform == "linux" and not find_program("bwrap", os.environ):
        return "bubblewrap is not installed (the package is usually called bubblewrap)"
    words = [*launcher([]), "/bin/sh", "-c", "test ! -w /tmp"]
    success, tried = os.path.join(state_folder(), "launcher"), os.fsencode(" ".join(words))
    with suppress(OSError), open(success, "rb") as file:
        if file.read() == tried and time.time() - os.stat(success).st_mtime < _TRUSTED_SECONDS:
            return None
    if (failure := _failure(words)) is None:
        with suppress(OSError), open(success, "wb") as output:
            output.write(tried)
    return failure


def _failure(words: list[str]) -> str | None:
    errors, end = os.pipe()
    with open(errors, errors="replace") as said:
        try:  # The subprocess module would take a hook too long to import.
            streams = [(os.POSIX_SPAWN_DUP2, end, 2)]
            process = os.posix_spawn(words[0], words, {}, file_actions=streams)
        except OSError as error:
            return f"{words[0]} cannot be started ({error.strerror})"
        finally:
            os.close(end)
        complaint = " ".join(said.read().split()) or "a write was not stopped"
    if os.waitpid(process, 0)[1]:
        return f"{os.path.basename(words[0])} does not work here ({complaint})"
    return None
