"""The projects in which a hook acts. The user's settings start it in every folder."""

import os

from revgate_cli.hooks.hosts import Host

LISTED = "REVGATE_PROJECTS"
"""The variable by which the entry in the user's settings names its list of projects."""


def listed(file: str) -> list[str]:
    """The roots in a list. Each ends with a slash."""
    try:
        with open(file, "rb") as lines:
            return [os.fsdecode(line) for line in lines.read().splitlines() if line]
    except FileNotFoundError:
        return []


def is_listed(folder: str, file: str) -> bool:
    """Whether a folder is in a listed project, or in a git worktree of one."""
    roots, folder = tuple(listed(file)), os.path.realpath(folder)
    if f"{folder}/".startswith(roots):
        return True
    while roots and folder != "/" and not os.path.exists(f"{folder}/.git"):
        folder = os.path.dirname(folder)
    if not roots or not os.path.isfile(f"{folder}/.git"):
        return False
    from revgate_effects.confinement.places import git_folders

    return any(path.startswith(roots) for path in git_folders(folder, "/"))


def acts_in(folder: str, host: Host) -> bool:
    """Say whether this hook should act, for a host that was started in ``folder``.

    An entry in the user's settings acts in the listed projects. An entry in a project's own
    settings acts only if the project is not listed, so that no call is handled twice.
    """
    if file := os.environ.get(LISTED):
        return is_listed(folder, file)
    return not is_listed(folder, host.projects_file)
