"""The files in which the guard could be loosened or turned off."""

import posixpath

from revgate_effects.reach.rules import RULES_FILE

HOST_SETTINGS = (
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".gemini/settings.json",
    ".cursor/hooks.json",
    ".codex/hooks.json",
    ".codex/config.toml",
)
"""The settings of coding agents, in a project or in the home folder."""
PROJECTS_FILE = "revgate-projects"
"""Beside a host's settings in the home folder, it lists the projects in which the hook acts."""
OWN_FILES = (RULES_FILE, PROJECTS_FILE, "extensions/revgate/hooks/hooks.json", *HOST_SETTINGS)


def controls_guard(path: str, with_contents: bool = False) -> bool:
    """Whether a path is one of these files, or with its contents the folder of a host's."""
    names = [*OWN_FILES, *map(posixpath.dirname, HOST_SETTINGS if with_contents else ())]
    return posixpath.normpath(path).endswith(tuple(f"/{name}" for name in names))
