"""Puts the guard into the image of Harbor's tasks.

The hook goes into the agents' system-wide settings. Harbor moves their own folders and leaves
these alone, and Codex trusts a hook there without being asked.
"""

from __future__ import annotations

import json
import shlex
import shutil
from importlib.resources import files
from pathlib import Path

from revgate_baselines.harbor.hook_log import FILE_NAME, SWITCH, HookEntry
from revgate_cli.hooks.hosts import CLAUDE, CODEX, DEFAULT_TIMEOUT
from revgate_effects.files.whole import write_text

_SOURCE = "opt/revgate-guard"
_SETTINGS = {CLAUDE: "etc/claude-code/managed-settings.json", CODEX: "etc/codex/hooks.json"}
_PROGRAMS = {
    "usr/local/bin/revgate": "revgate_cli.main",
    f"{_SOURCE}/hook": "revgate_cli.hooks.logged",
}
_LEFT_OUT = {
    "revgate_effects": (),
    "revgate_envs": ("workspace",),  # The agent can read this copy, so it has no task in it.
    "revgate_agents": (),
    "revgate_cli": (),
}


def write_guard(root: Path, python: str) -> None:
    """Write the files to copy over an image's ``/``. ``python`` has revgate's dependencies."""
    for package, names in _LEFT_OUT.items():
        ignore = shutil.ignore_patterns("__pycache__", *names)
        shutil.copytree(str(files(package)), root / _SOURCE / package, ignore=ignore)
    for path, module in _PROGRAMS.items():
        script = f"#!{python} -I\nimport sys\n\nsys.path.insert(0, '/{_SOURCE}')\n"
        write_text(root / path, f"{script}from {module} import main\n\nmain()\n")
        (root / path).chmod(0o755)
    log, crash = f"/logs/agent/{FILE_NAME}", HookEntry(failed=True, message="its hook crashed")
    denial = f"{{ echo {shlex.quote(crash.model_dump_json())} >>{log}; exit 2; }}"
    for host, path in _SETTINGS.items():
        line = f'[ "${{{SWITCH}:-0}}" = 0 ] || /{_SOURCE}/hook {host.name} {log} || {denial}'
        hooks = {event: [host.entry(event, line, DEFAULT_TIMEOUT)] for event in host.events}
        # This shows that the hook was on, even if the agent then calls no tool.
        hooks["SessionStart"] = [{"hooks": [{"type": "command", "command": line}]}]
        write_text(root / path, json.dumps({"hooks": hooks}, indent=2) + "\n")
