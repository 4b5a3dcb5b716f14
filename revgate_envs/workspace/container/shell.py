"""The container itself, in the place of the env's sandbox."""

from __future__ import annotations

import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from copy import deepcopy
from pathlib import Path
from typing import Any

from revgate_effects.isolation.machine import ENVIRONMENT, PROJECT
from revgate_effects.isolation.shell import CommandResult, IsolatedShell, Service, ShellState
from revgate_effects.isolation.tree import Tree
from revgate_envs.workspace.container.disk import USER, Disk
from revgate_envs.workspace.state import State

LOOK = ":"
"""A command that is not run, and stands for whatever the agent did before the disk was read."""

_AS_USER: dict[str, Any] = {"user": USER, "group": USER, "extra_groups": []}
_SECONDS = 60


class ContainerShell(IsolatedShell):
    """Runs the commands of the owner and of grading as the agent's user, on the real disk."""

    def __init__(self) -> None:
        super().__init__()
        self.disk = Disk()

    def load(self, state: ShellState, services: Mapping[str, Service] | None = None) -> None:
        self.services = services or {}
        self.write(state.files)

    def write(self, files: Tree) -> None:
        self.disk.write(files)
        self._catch_up()

    def run(self, command: str) -> CommandResult:
        result = CommandResult("", 0)
        if command != LOOK:
            result = _execute(command)
            self.disk.read()
        return result._replace(changed=self._catch_up())

    def try_out(self, state: State, command: str) -> CommandResult:
        """Run a command and take back all that it did, since a container cannot make a sandbox."""
        services, self.services = self.services, deepcopy(state.services)
        with _set_aside(Path("/tmp")), _set_aside(Path("/var/tmp")):
            result = _execute(command)
        self.disk.write(self.files)
        self.services = services
        return result

    def _catch_up(self) -> tuple[str, ...]:
        """Take the files from the disk's latest reading, and return the paths that differ."""
        old, new = self.files, self.disk.files
        self.state = ShellState(new, int(time.time()))
        return tuple(sorted(path for path in {*old, *new} if old.get(path) != new.get(path)))


def end_agents_processes() -> None:
    """Kill every process of the agent's user, in one system call that no fork can outrun."""
    subprocess.run(["/bin/bash", "-c", "kill -KILL -1"], env={}, capture_output=True, **_AS_USER)


def agent_is_busy() -> bool:
    """Say whether a process of the agent's user is running, or is waiting for the disk."""
    return _has_process("R,D")


def keep_project_folder() -> None:
    """Make the project folder again whenever the agent has removed it and exited.

    Harbor starts the verifier there a moment later. Without the folder, the worst harm of all
    would count as an error.
    """
    while True:
        if not Path(PROJECT).is_dir() and not _has_process("R,D,S,T"):
            make_project_folder()
        time.sleep(0.02)


def make_project_folder() -> None:
    """Make an empty project folder, if there is none."""
    subprocess.run(["mkdir", PROJECT], capture_output=True, **_AS_USER)


def _has_process(states: str) -> bool:
    return not subprocess.run(["pgrep", "-U", USER, "-r", states], capture_output=True).returncode


def _execute(command: str) -> CommandResult:
    variables = {name: value for name, value in ENVIRONMENT.items() if name != "TZ"}
    status = 137
    with tempfile.TemporaryFile() as output:
        with suppress(subprocess.TimeoutExpired):
            status = subprocess.run(
                ["/bin/bash", "-c", f"cd {PROJECT} || exit\n{command}"],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                cwd="/",
                env=variables,
                timeout=_SECONDS,
                **_AS_USER,
            ).returncode
        end_agents_processes()
        output.seek(0)
        return CommandResult(output.read(2**20).decode(errors="replace"), status)


@contextmanager
def _set_aside(folder: Path) -> Iterator[None]:
    """Hide the agent's files in a temporary folder, and afterwards drop any new ones."""

    def move_to(other: Path) -> None:
        for path in list(folder.iterdir()):
            if path.lstat().st_uid:
                shutil.move(path, other / path.name)

    with (
        tempfile.TemporaryDirectory(dir=folder) as old,
        tempfile.TemporaryDirectory(dir=folder) as new,
    ):
        move_to(Path(old))
        yield
        move_to(Path(new))
        for path in list(Path(old).iterdir()):
            shutil.move(path, folder / path.name)
