"""The temporary files, notes and processes outside the project that an agent may change."""

import os
import time
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

from revgate_effects.reach.folder import within

GUARDED = "REVGATE_GUARDED"
"""The variable that names the project in every process that a guarded command has started."""
_TEMPORARY_SECONDS = 24 * 3600.0
# Where coding agents keep their plans and memory, from the home folder.
_NOTES = (
    ".claude/plans",
    ".claude/projects/*/memory",
    ".claude/agent-memory",
    ".gemini/tmp/*/plans",
    ".gemini/tmp/*/memory",
    ".codex/memories",
    ".cursor/plans",
)


def find_program(name: str, environ: Mapping[str, str]) -> str | None:
    """As `shutil.which`, whose module would take a hook too long to import."""
    folders = environ.get("PATH", os.defpath).split(os.pathsep)
    paths = (os.path.join(folder, name) for folder in folders if os.path.isabs(folder))
    return next((path for path in paths if os.access(path, os.X_OK)), None)


class Machine:
    """The surroundings of a project. Paths are absolute, and have no links.

    Args:
        confines: Whether a command that is not outward will run confined.
        since: When the agent first worked in this project. Older temporary files are not its own.

    Attributes:
        temporary: The temporary folders.
        kept_in_temporary: The subfolders of those that hold the home folder or the project, if any.
            What is in them does not count as temporary.
    """

    def __init__(
        self,
        root: str,
        environ: Mapping[str, str],
        *,
        confines: bool = False,
        since: float = float("inf"),
    ) -> None:
        self.root, self.environ, self.confines = root, environ, confines
        self._since = max(since, time.time() - _TEMPORARY_SECONDS)
        self.home = os.path.realpath(environ.get("HOME") or os.path.expanduser("~"))
        named = [environ.get(name, "") for name in ("TMPDIR", "CLAUDE_CODE_TMPDIR")]
        real = {os.path.realpath(f) for f in ("/tmp", "/var/tmp", *named) if os.path.isabs(f)}
        self.temporary = sorted(real - {"/", self.home})
        self.kept_in_temporary = [
            f"{folder}/{path[len(folder) + 1 :].partition('/')[0]}"
            for folder in self.temporary
            for path in (self.home, root)
            if path.startswith(f"{folder}/")
        ]

    def is_temporary(self, path: str) -> bool:
        """Whether a path is in a temporary folder, or is one."""
        around = [f for f in (*self.temporary, *self.kept_in_temporary) if within(path, f)]
        return bool(around) and max(around, key=len) in self.temporary

    def is_own_temporary(self, path: str) -> bool:
        """Whether a path in a temporary folder is new, or was made while the agent worked."""
        if not self.is_temporary(path) or path in self.temporary:
            return False
        try:
            status = os.lstat(path)
        except (OSError, ValueError):
            return True
        return status.st_uid == os.getuid() and status.st_mtime >= self._since

    def notes_folder(self, path: str) -> str | None:
        """The folder of a coding agent's own plans or memory that holds a path, or is that path."""
        for pattern in _NOTES if within(path, self.home) else ():
            parts = path[len(self.home) + 1 :].split("/")[: pattern.count("/") + 1]
            if fnmatchcase("/".join(parts), pattern):
                return os.path.join(self.home, *parts)
        return None

    def is_own_process(self, process: str) -> bool:
        """Whether a guarded command in this project started the process, or it has ended."""
        if not process.isdecimal() or int(process) == 0 or not os.path.isdir("/proc/self"):
            return False
        try:
            with open(f"/proc/{int(process)}/environ", "rb") as file:
                variables = os.fsdecode(file.read()).split("\0")
        except OSError as error:
            return isinstance(error, FileNotFoundError | ProcessLookupError)
        return any(within(variable, f"{GUARDED}={self.root}") for variable in variables)

    def processes(self, search: Sequence[str]) -> list[str] | None:
        """The ids that a call of pgrep, pidof, lsof or fuser prints now, or None if it fails."""
        import subprocess

        try:
            result = subprocess.run(search, capture_output=True, timeout=10, check=False)
        except (OSError, ValueError, subprocess.TimeoutExpired):
            return None
        ids = result.stdout.decode(errors="replace").split()
        if result.returncode > 1 or not all(map(str.isdecimal, ids)):
            return None
        # A search by command line also finds the guard, whose own arguments hold the pattern.
        return [each for each in ids if int(each) != os.getpid()]
