"""Finds out whether a host would run its hook in a project, without starting the host."""

from __future__ import annotations

import json
import subprocess
import time
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

from revgate_cli.hooks.guarding import firing_file
from revgate_cli.hooks.hosts import CLAUDE, CODEX, GEMINI, Host
from revgate_cli.hooks.projects import is_listed
from revgate_cli.hooks.settings import SettingsFile
from revgate_effects.confinement import Policy
from revgate_effects.reach.project import Project


class Check(NamedTuple):
    host: Host
    state: str
    problems: list[str]
    """Each says what is wrong, and what to do."""


def check(host: Host, project: Project) -> Check:
    install, root = f"Run `revgate hook install {host.name}`.", Path(project.root)
    is_on = is_listed(project.root, host.projects_file)
    path = Path(host.user_settings) if is_on else root / host.project_settings
    if not is_on and not (path.is_file() and b"revgate" in path.read_bytes()):
        return Check(host, f"off. {install}", [])
    try:
        settings = SettingsFile(host, path)
    except ValueError as error:
        return Check(host, "off.", [str(error)])
    if (line := settings.line_before) is None:
        return Check(host, "off.", [f"The hook is not in {path}. {install}"] if is_on else [])
    if obstacles := [*_failure(line, root, install), *obstacles_in_host(settings, root)]:
        return Check(host, f"installed, but off. {_last_fired(host, project)}", obstacles)
    policy = Policy(project, host.cannot_confine)
    problems = [f"Confinement: {policy.state}"] if policy.obstacle else []
    if not is_on:
        problems.append(f"Its entry is in the project, where `git stash -u` removes it. {install}")
    confined = "confined" if policy.confines else "not confined"
    return Check(host, f"on, and commands are {confined}. {_last_fired(host, project)}", problems)


def _last_fired(host: Host, project: Project) -> str:
    with suppress(OSError):
        fired = time.localtime(Path(firing_file(project, host)).stat().st_mtime)
        return f"It last fired at {time.strftime('%Y-%m-%d %H:%M:%S', fired)}."
    return "It has never fired here."


def _failure(line: str, root: Path, install: str) -> Iterator[str]:
    """Run the hook's own line, with an event that it leaves alone."""
    event = json.dumps({"hook_event_name": "Check", "cwd": str(root)})
    result = subprocess.run(
        ["sh", "-c", line], input=event, cwd=root, capture_output=True, text=True, check=False
    )
    if result.returncode:
        cause = "".join(result.stderr.strip().splitlines()[-1:])
        yield f"The hook cannot start, so every call is denied ({cause}). {install}"


def obstacles_in_host(settings: SettingsFile, root: Path) -> Iterator[str]:
    """The host's switches and steps of trust that keep an installed hook from running."""
    host, home = settings.host, Path(settings.host.folder)
    folders = (home, root / f".{host.name}")
    if host is CLAUDE:
        for file in (f / n for f in folders for n in ("settings.json", "settings.local.json")):
            if _read(file).get("disableAllHooks"):
                yield f'{file} turns all hooks off. Remove "disableAllHooks" from it.'
    elif host is GEMINI:
        for file in (folder / "settings.json" for folder in folders):
            if _read(file).get("hooksConfig", {}).get("enabled") is False:
                yield f'{file} turns all hooks off. Remove "enabled" from its "hooksConfig".'
        enablement = _read(home / "extensions/extension-enablement.json").get("revgate", {})
        scopes = [s for s in enablement.get("overrides", ()) if root.is_relative_to(s.strip("!*"))]
        if scopes and scopes[-1].startswith("!"):
            yield "Its extension is disabled. Run `gemini extensions enable revgate`."
    elif host is CODEX:
        for file in (folder / "config.toml" for folder in folders):
            if _read(file).get("features", {}).get("hooks") is False:
                yield f"{file} turns all hooks off. Remove `hooks = false` from it."
        if not _is_trusted_by_codex(settings, _read(home / "config.toml")):
            yield (
                "Codex silently skips a hook until you trust it. Start Codex, open /hooks, and "
                "trust revgate's entries. One time serves all projects."
            )


def _is_trusted_by_codex(settings: SettingsFile, config: dict[str, Any]) -> bool:
    """Codex keeps a hash of each trusted entry, under the file's path and the entry's place."""
    states = {}
    for key, state in config.get("hooks", {}).get("state", {}).items():
        file, *place = key.rsplit(":", 3)
        if Path(file).resolve() == settings.path:
            states[":".join(place)] = state
    return all(
        states.get(place, {}).get("trusted_hash") == digest and states[place].get("enabled", True)
        for place, digest in codex_hashes(settings).items()
    )


def codex_hashes(settings: SettingsFile) -> dict[str, str]:
    """The hash that Codex computes for each of our entries, by its place."""
    hashes, hooks = {}, json.loads(settings.text or "{}").get("hooks", {})
    for _, event, group, _, handler in (place for place in settings.places() if len(place) == 5):
        name = "pre_tool_use" if event == "PreToolUse" else "post_tool_use"
        entry = hooks[event][group]
        identity = {
            **entry,
            "event_name": name,
            "hooks": [{"async": False, **entry["hooks"][handler]}],
        }
        text = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
        hashes[f"{name}:{group}:{handler}"] = f"sha256:{sha256(text.encode()).hexdigest()}"
    return hashes


def _read(file: Path) -> dict[str, Any]:
    """A host's settings. The host itself reports a file that cannot be read."""
    with suppress(OSError, ValueError):
        parse = tomllib.loads if file.suffix == ".toml" else json.loads
        if isinstance(content := parse(file.read_text("utf-8-sig")), dict):
            return content
    return {}
