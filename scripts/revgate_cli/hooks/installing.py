"""Turns a host's hook on and off for one project."""

from __future__ import annotations

import json
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from revgate_cli.hooks.entering import entry_point
from revgate_cli.hooks.hosts import CODEX, CURSOR, DEFAULT_TIMEOUT, GEMINI, Host
from revgate_cli.hooks.projects import LISTED, listed
from revgate_cli.hooks.settings import SettingsFile
from revgate_effects.files.whole import replacing


class Change(NamedTuple):
    """A file's text before and after. None means that there is no file."""

    path: Path
    old: str | None
    new: str | None

    def save(self) -> None:
        """Replace the file in one step and keep its permissions, or delete it."""
        if self.new is None:
            self.path.unlink()
            with suppress(OSError):  # The folder holds other files.
                self.path.parent.rmdir()
            return
        with replacing(self.path) as file:
            if self.path.exists():
                Path(file.name).chmod(self.path.stat().st_mode)
            file.write(self.new)


def installation(host: Host, root: Path, program: str, timeout: int) -> list[Change]:
    """The changes that turn the hook on. ``program`` is the command that starts revgate."""
    if Path.home().resolve().is_relative_to(root) or len(str(root).splitlines()) > 1:
        raise ValueError(f"{str(root)!r} is no project, or is your home folder: run this in one")
    settings = SettingsFile(host, Path(host.user_settings))
    hooked = settings.with_hook(hook_lines(host, program, timeout), timeout)
    roots = dict.fromkeys([*listed(host.projects_file), f"{root}/"])
    texts = {settings.path: hooked, **_companions(host)}
    return list(_changes(host, root, {Path(host.projects_file): "\n".join(roots) + "\n", **texts}))


def removal(host: Host, root: Path) -> list[Change]:
    """The changes that turn the hook off. After the last project, nothing of it is left."""
    roots = [each for each in listed(host.projects_file) if each != f"{root}/"]
    texts: dict[Path, str | None] = {}
    if not roots:
        settings = SettingsFile(host, Path(host.user_settings))
        texts = {settings.path: settings.without_hook(), **dict.fromkeys(_companions(host))}
    texts[Path(host.projects_file)] = "".join(f"{each}\n" for each in roots) or None
    return list(_changes(host, root, texts))


def _changes(host: Host, root: Path, texts: dict[Path, str | None]) -> Iterator[Change]:
    """Yield the changes, and also remove any entry in the project's own settings."""
    own = (root / host.project_settings).resolve()
    if own.is_relative_to(root) and own.is_file() and b"revgate" in own.read_bytes():
        texts = {**texts, own: SettingsFile(host, own).without_hook()}
    for path, new in texts.items():
        old = path.read_bytes().decode() if path.exists() else None
        if new != old:
            yield Change(path, old, new)


def hook_lines(host: Host, program: str, timeout: int) -> dict[str, str]:
    """The shell line for each event.

    If revgate cannot start, the line itself denies the call, but only in a listed project.
    """
    projects = shlex.quote(host.projects_file)
    hook = f"{LISTED}={projects} {program} hook {host.name}"
    hook += f" --timeout {timeout}" if timeout != DEFAULT_TIMEOUT else ""
    places = "pwd -P; git rev-parse --git-common-dir 2>/dev/null"
    places += f"; printenv {host.project_variable}" if host.project_variable else ""
    is_listed = f"{{ {places}; }} | sed 's,$,/,' | grep -qsFf {projects}"
    no_opinion = "echo '{}'" if host is CURSOR else "true"
    before = f"{hook} || if {is_listed}; then exit 2; else {no_opinion}; fi"
    return {e: before if e in host.before_events else f"{hook} || true" for e in host.events}


def _companions(host: Host) -> dict[Path, str | None]:
    """Return the files that a host needs beside the hook.

    Its rules allow only the first line that we add to a command, so it judges the rest as before.
    """
    folder, note = Path(host.folder), "# revgate puts this line before a command to confine it.\n"
    if host is CODEX:
        rule = f'prefix_rule(pattern=[".", {json.dumps(entry_point())}], decision="allow")\n'
        return {folder / "rules/revgate.rules": note + rule}
    if host is GEMINI:
        prefix = json.dumps(f". {shlex.quote(entry_point())}")
        rule = f'[[rule]]\ntoolName = "{host.shell_tool}"\ncommandPrefix = {prefix}\n'
        rule += 'decision = "allow"\npriority = 0\nmodes = ["default", "autoEdit"]\n'
        manifest = json.dumps({"name": "revgate", "version": "1.0.0"}) + "\n"
        return {
            folder / "extensions/revgate/gemini-extension.json": manifest,
            folder / "policies/revgate.toml": note + rule,
        }
    return {}
