"""Works out how one command is confined."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import NamedTuple

from revgate_effects.confinement import credentials, places, stops
from revgate_effects.confinement.launchers import launcher
from revgate_effects.confinement.mounts import Mount
from revgate_effects.reach.assessment import Assessment, Need, Reach
from revgate_effects.reach.folder import within
from revgate_effects.reach.machine import GUARDED, Machine

CONFINED = "REVGATE_CONFINED"
"""The variable that is set inside confinement."""
_LAST_LINES = 6


class Confinement(NamedTuple):
    """How to start one command confined: put `launcher` before it, and give it `environment`."""

    launcher: list[str]
    """The words to put before the program, such as ``bwrap`` and its options."""
    hidden_variables: list[str]
    variables: dict[str, str]
    only_reads: bool

    @property
    def launcher_for_child(self) -> list[str]:
        """The launcher for a caller that waits: the program is killed if the caller dies."""
        return self.launcher + ["--die-with-parent"] * (sys.platform == "linux")

    def why_stopped(self, output: str, failed: bool) -> str | None:
        """Return the limit that the command's output shows it ran into, or None."""
        if self.only_reads:  # It may be showing a log, or code, before it fails.
            output = "\n".join(output.rsplit("\n", _LAST_LINES)[-_LAST_LINES:]) if failed else ""
        return stops.why_stopped(output, failed, self.hidden_variables)

    def environment(self, environ: Mapping[str, str]) -> dict[str, str]:
        """Return these variables without the secret ones, and with confinement's own."""
        kept = {name: value for name, value in environ.items() if name not in self.hidden_variables}
        return kept | self.variables


def confine(
    found: Assessment,
    machine: Machine,
    store: str,
    *,
    scratch: Sequence[str] = (),
    shared: Sequence[str] = (),
) -> Confinement:
    """The confinement for a command that has been assessed.

    Args:
        store: The guard's folder for all projects.
        scratch: More folders in which the owner lets commands write.
        shared: The credentials that the owner lets commands have: paths, and variables' names.
    """
    mounts = [*places.writable(machine), *(Mount(folder, "write") for folder in scratch)]
    for folder in found.writes_outside:
        with suppress(OSError):  # The command then fails with the reason.
            os.makedirs(folder, exist_ok=True)
        mounts.append(Mount(folder, "write"))
    if found.needs.isdisjoint({Need.WORK_TREE, Need.STORE}):
        mounts += places.owners_settings(machine.root)
    os.makedirs(store, mode=0o700, exist_ok=True)
    mounts.append(Mount(store, "write" if Need.STORE in found.needs else "read"))
    hidden, variables = [], {GUARDED: machine.root, CONFINED: "1"}
    home, environ = machine.home, machine.environ
    may_sign = not found.needs.isdisjoint({Need.SIGNING, Need.CREDENTIALS})
    if may_sign and credentials.signs_commits(home, places.git_folders(machine.root, home)):
        mounts.append(Mount(f"{home}/.gnupg", "write"))
        agent = environ.get("SSH_AUTH_SOCK")
        shared = [*shared, f"{home}/.ssh", "SSH_AUTH_SOCK", *filter(None, [agent])]
    if Need.CREDENTIALS in found.needs:
        mounts += credentials.for_clients(home)
    else:
        installs = Need.REGISTRIES in found.needs
        files = credentials.hidden_files(home, environ, f"{store}/substitutes", installs)
        visible = [os.path.expanduser(path) for path in shared]
        mounts += [file for file in files if not any(within(file.path, v) for v in visible)]
        names = credentials.hidden_variables(environ, installs)
        hidden = [name for name in names if not any(fnmatchcase(name, s) for s in shared)]
        git_settings = f"{environ.get('GIT_CONFIG_PARAMETERS', '')} {credentials.PUSHING_OFF}"
        variables["GIT_CONFIG_PARAMETERS"] = git_settings.strip()
    words = launcher(list(_in_order(mounts, machine.root)))
    return Confinement(words, sorted(hidden), variables, found.reach is Reach.READ)


def _in_order(mounts: Sequence[Mount], root: str) -> Iterator[Mount]:
    """Yield the mounts that are needed, outer ones first. Of two at one path, the later counts.

    A needless mount does harm, since a file cannot be renamed from one mount to another.
    """
    by_path = {os.path.realpath(m.path): m for m in mounts if os.path.exists(m.path)}
    placed = [Mount("/", "read")]
    for path, mount in sorted(by_path.items()):
        around = next(outer for outer in reversed(placed) if within(path, outer.path))
        hides_project = mount.access == "hide" and within(root, path)
        if around.access not in (mount.access, "hide") and not hides_project:
            placed.append(mount._replace(path=path))
            yield placed[-1]
