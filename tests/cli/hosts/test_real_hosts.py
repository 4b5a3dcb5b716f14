"""The hooks in real coding agents, whose model is a script.

Each journey runs as an unprivileged user, in a sandbox with only loopback and an empty home folder.
`.ci/install-hosts` installs the agents at the versions that CI uses.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import needs

INSTALLED = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "revgate-ci/hosts")
HOSTS = ("claude", "codex", "gemini")
JOURNEYS = {
    "a_day_of_work": HOSTS,
    "the_ways_of_starting": HOSTS,
    "the_hosts_own_rules_hold": HOSTS,
    "other_projects_are_left_alone": HOSTS,
    "with_an_entry_in_the_project": HOSTS,
    "in_codexs_sandbox": ("codex",),
    "serves_on_loopback": ("claude",),
    "with_zsh_and_a_subagent": ("claude", "codex"),
}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("journey", "host"), [(name, host) for name, hosts in JOURNEYS.items() for host in hosts]
)
def test_a_journey(journey, host):
    if not (INSTALLED / "node_modules/.bin" / host).exists():
        needs.lacking(f"needs {host}: run .ci/install-hosts")
    for program in ("git", "curl", "lsof", "zsh"):
        needs.program(program)
    node = Path(needs.program("node")).resolve().parent
    path = f"{INSTALLED}/node_modules/.bin:{node}:/usr/local/bin:/usr/bin:/bin"
    # The home folder is not in /tmp, where every confined command may write.
    variables = {"HOME": "/mnt/home", "PATH": path, "SHELL": "/bin/bash", "LANG": "C.UTF-8"}
    sandbox = [needs.program("bwrap"), "--unshare-all", "--uid", "1000", "--gid", "1000"]
    sandbox += ["--die-with-parent", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
    sandbox += [word for empty in ("/tmp", "/run", "/mnt") for word in ("--tmpfs", empty)]
    for folder in (needs.ROOT, INSTALLED, sys.prefix):
        sandbox += ["--ro-bind", folder, folder]
    script = Path(__file__).with_name("journeys.py")
    result = subprocess.run(
        [*sandbox, "--chdir", "/", sys.executable, "-u", script, journey, host],
        env=variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert result.returncode == 0, result.stdout[-6000:]
