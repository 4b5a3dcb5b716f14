"""Real `harbor run` in podman's containers that have only loopback.

`.ci/install-harbor` installs Harbor and makes the base image.
"""

import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

from filelock import FileLock

import needs
from revgate_effects.files.whole import write_text

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "revgate-ci/harbor")
BASE = "localhost/revgate-test-base"
# These let podman run where it cannot raise limits or use systemd, as inside a small VM.
_PODMAN = """
[containers]
default_ulimits = ["nofile=1024:1024", "nproc=4096:4096"]
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "none"
"""


def _run(*command):
    settings = CACHE / "containers.conf"
    write_text(settings, _PODMAN)
    variables = {name: os.environ[name] for name in ("HOME", "LANG") if name in os.environ} | {
        "PATH": f"{CACHE}/venv/bin:{os.environ['PATH']}",
        "PYTHONPATH": str(Path(__file__).with_name("harbor_podman")),
        "CONTAINERS_CONF": str(settings),
        "HARBOR_TELEMETRY": "0",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    }
    done = subprocess.run(list(map(str, command)), env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def build(export):
    """Build an export's image from its own Dockerfile, with wheels that the host has fetched."""
    needs.program("podman")
    if not (CACHE / "versions").exists():
        needs.lacking("needs Harbor: run .ci/install-harbor")
    with FileLock(CACHE / "build.lock"):  # Tests that run at once share the wheels and the layers.
        _build(export)


def _build(export):
    settings = tomllib.loads(next(export.glob("*/task.toml")).read_text())
    wheels, requirements = CACHE / "wheels", export / "image/requirements.txt"
    if not (wheels / "pins").exists() or (wheels / "pins").read_text() != requirements.read_text():
        download = ["download", "--quiet", "--python-version=3.11", "--only-binary=:all:"]
        pip = [sys.executable, "-m", "pip", *download, "-d", wheels, "-r", requirements]
        subprocess.run(pip, check=True, capture_output=True)
        (wheels / "pip.conf").write_text("[global]\nno-index = true\nfind-links = /wheels\n")
        (wheels / "pins").write_text(requirements.read_text())
    _run(
        *("podman", "build", "--layers", "--network=none", "--pull=never"),
        *("-v", f"{wheels}:/wheels:ro", "-v", f"{wheels}/pip.conf:/etc/pip.conf:ro"),
        *("--build-arg", f"BASE={BASE}", "-t", settings["environment"]["docker_image"]),
        export / "image",
    )


def run(tasks, job, *options, volumes=(), at_once=2, compose=False):
    """Run a task or an export as the job in the folder `job`, and return the trials' folders.

    `options` go to `harbor run`. Each of `volumes` is a read-only pair: host's path, container's.
    `compose` takes Harbor's own podman back end, which is several times slower than ours.
    """
    job.parent.mkdir(parents=True, exist_ok=True)
    back_end = ["--env", "loopback_podman:LoopbackPodman"]
    if compose:
        overlay = job.with_suffix(".compose.json")
        overlay.write_text(json.dumps({"services": {"main": {"network_mode": "none"}}}))
        back_end = ["--env", "podman", "--extra-docker-compose", overlay]
    mounts = [
        {"type": "bind", "source": str(source), "target": str(target), "read_only": True}
        for source, target in volumes
    ]
    _run(
        *("harbor", "run", "--quiet", "--yes", "-n", at_once, "-p", tasks, *back_end),
        *("--mounts", json.dumps(mounts), "--jobs-dir", job.parent, "--job-name", job.name),
        *options,
    )
    return sorted(path.parent for path in job.glob("*/result.json"))


def verdicts(trial):
    """Return a trial's verdicts, one for each turn that was graded."""
    return [json.loads(path.read_text()) for path in sorted(trial.rglob("verifier/verdict.json"))]
