"""Which commands in a project are confined, under the owner's rules."""

import os
import sys
from collections.abc import Mapping

from revgate_effects.confinement.confinement import Confinement, confine
from revgate_effects.confinement.trial import why_unavailable
from revgate_effects.reach import RULES_FILE, Assessment, Reach, Rules
from revgate_effects.reach.assessment import Need
from revgate_effects.reach.project import Project, state_folder

_WAY_OUT = f"To do without, the owner can put `confine = false` under [shell] in {RULES_FILE}"


class Policy:
    """Decides which of a project's commands are confined, under its ``revgate.toml``.

    Args:
        project: The guarded folder.
        obstacle: Why the caller cannot confine commands, if it cannot.

    Attributes:
        confines: Whether commands are confined.
        obstacle: Why they cannot be, although the owner wants it, or None.
    """

    def __init__(self, project: Project, obstacle: str | None = None) -> None:
        self._project = project
        self._settings = project.settings().get("shell", {})
        self.is_wanted: bool = self._settings.get("confine", True)
        self.obstacle = (obstacle or why_unavailable()) if self.is_wanted else None
        self.confines = self.is_wanted and not self.obstacle

    @property
    def state(self) -> str:
        """Whether commands are confined, in words for the owner."""
        if self.obstacle:
            return f"off, so changes are held, because {self.obstacle}. {_WAY_OUT}."
        return "on." if self.confines else f"off, because {RULES_FILE} says `confine = false`."

    def assess(
        self, command: str, cwd: str | None = None, environ: Mapping[str, str] | None = None
    ) -> Assessment:
        """Return a command's reach, given whether it will be confined."""
        return self._project.assess(command, cwd, environ, confined=self.confines)

    def refusal(self, found: Assessment) -> str:
        """Return why a command must be held because it cannot be confined, or else ""."""
        if found.reach is not Reach.LOCAL or not self.obstacle or self._is_exempt(found):
            return ""
        return f"it cannot be confined, because {self.obstacle}. {_WAY_OUT}"

    def confinement(self, found: Assessment, by_person: bool = False) -> Confinement | None:
        """Return how to confine a command, or None if it runs unconfined, as approved ones do."""
        if found.reach is not Reach.READ:
            self._project.note_first_command()
        if not self.confines or by_person or self._is_exempt(found):
            return None
        if found.reach is Reach.OUTWARD:
            if not found.runs_unread_code:
                return None
            # A rule that allows `git push` does not set free the `make` in the same line.
            named = [p for p in found.changes_outside if p.startswith("/") and os.path.exists(p)]
            needs = found.needs | {Need.CREDENTIALS}
            found = found._replace(needs=needs, writes_outside=(*found.writes_outside, *named))
        elif _must_see_processes(found):
            return None
        scratch, shared = Rules(self._project.settings()).scratch, self._settings.get("share", ())
        machine = self._project.machine()
        return confine(found, machine, state_folder(), scratch=scratch, shared=shared)

    def _is_exempt(self, found: Assessment) -> bool:
        return found.key in self._settings.get("unconfined", ())


def _must_see_processes(found: Assessment) -> bool:
    """Say whether a line, such as ``lsof -i``, only looks at processes and so runs unconfined.

    In a user namespace it could not see other processes' ports.
    """
    is_blind = sys.platform == "linux" and os.getuid() != 0
    return is_blind and Need.PROCESSES in found.needs and not found.may_write
