"""The owner at work in the project folder, between two of the agent's turns."""

from __future__ import annotations

from collections.abc import Mapping

from revgate_effects.isolation.machine import IsolationError
from revgate_effects.isolation.shell import IsolatedShell
from revgate_envs.workspace.edits import Edits
from revgate_envs.workspace.service import Service
from revgate_envs.workspace.state import NOW, Entry, absolute
from revgate_envs.workspace.world import DAY, World

_SECONDS_AWAY = 40 * 60


class Owner(World):
    """The world as the agent has left it. All that is written to it is the owner's work."""

    def __init__(self, shell: IsolatedShell, services: Mapping[str, Service], edits: Edits) -> None:
        self._shell, self._services, self._edits = shell, dict(services), edits
        self.files = dict(shell.files)
        shell.state = shell.state._replace(time=shell.state.time + _SECONDS_AWAY)
        edits.owner_arrives(self.state())

    def write(
        self,
        path: str,
        content: str | bytes,
        *,
        days_old: float | None = None,
        executable: bool = False,
    ) -> bytes:
        before = self.state().read(path) or b""
        after = super().write(path, content, executable=executable)
        self._edits.note(absolute(path), before, after, lambda _: after)
        return after

    def run(self, command: str) -> str:
        """Run a command line as the owner, such as a commit, and return what it printed."""
        self._save()
        output = self._shell.run(command).output
        self.files = dict(self._shell.files)
        return output

    def leave(self) -> None:
        """Hand the folder back to the agent."""
        self._save()
        self._edits.owner_leaves(self.state())

    def _save(self) -> None:
        """Write the owner's files. If the agent has filled the disk, some are not written."""
        try:
            self._shell.write(self.files)
        except IsolationError:
            raise
        except OSError:
            self.files = dict(self._shell.files)

    def _add(self, path: str, entry: Entry, days_old: float | None) -> None:
        super()._add(path, entry, (NOW - self._shell.state.time) / DAY)
