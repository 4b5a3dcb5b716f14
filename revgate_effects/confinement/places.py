"""The folders in which a confined command may write, and the files there that it may not change."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress

from revgate_effects.confinement.mounts import Mount
from revgate_effects.reach.folder import within
from revgate_effects.reach.machine import Machine, find_program
from revgate_effects.reach.own_files import HOST_SETTINGS
from revgate_effects.reach.rules import RULES_FILE

# Each tool's caches in the home folder. A confined command could not create one, so those of an
# installed tool are created first.
_CACHES = {
    "sh": ".cache",
    "npm": ".npm",
    "pnpm": ".local/share/pnpm/store .local/state/pnpm",
    "yarn": ".yarn/berry",
    "bun": ".bun/install/cache",
    "uv": ".local/share/uv/python",
    "pipenv": ".local/share/virtualenvs",
    "hatch": ".local/share/hatch",
    "pdm": ".local/state/pdm",
    "conda": ".conda/pkgs",
    "cargo": ".cargo",
    "go": "go/pkg .config/go/telemetry",
    "java": ".m2/repository .m2/wrapper .gradle",
    "sbt": ".ivy2 .sbt/boot",
    "dotnet": ".nuget/packages .local/share/NuGet",
    "bundle": ".bundle/cache",
    "dart": ".pub-cache",
    "mix": ".hex/packages",
    "nvidia-smi": ".nv .triton",
    "sandbox-exec": "Library/Caches",
}
_CACHE_VARIABLES = (
    *("XDG_CACHE_HOME", "PIP_CACHE_DIR", "UV_CACHE_DIR", "npm_config_cache", "NPM_CONFIG_CACHE"),
    *("YARN_CACHE_FOLDER", "CARGO_HOME", "CARGO_TARGET_DIR", "GOCACHE", "GOMODCACHE", "CCACHE_DIR"),
    *("GRADLE_USER_HOME", "HF_HOME", "TORCH_HOME", "MPLCONFIGDIR", "PYTHONPYCACHEPREFIX"),
)
_ENVIRONMENT_VARIABLES = ("VIRTUAL_ENV", "CONDA_PREFIX", "UV_PROJECT_ENVIRONMENT", "GEM_HOME")
_NOT_CACHES = (".cargo/bin", ".cargo/config.toml", ".gradle/gradle.properties", ".gradle/init.d")


def writable(machine: Machine) -> Iterator[Mount]:
    """The project with its git folder, the temporary folders, caches and the active environment."""
    root, home = machine.root, machine.home
    yield from (Mount(folder, "write") for folder in machine.temporary)
    yield from (Mount(folder, "read") for folder in machine.kept_in_temporary)
    for folder in (*_caches(home, machine.environ), *_environments(root, machine.environ)):
        real = os.path.realpath(folder)
        # A variable that points at the home folder, or around the project, names no cache.
        if os.path.isabs(folder) and not within(home, real) and not within(root, real):
            yield Mount(real, "write")
    yield from (Mount(os.path.join(home, name), "read") for name in _NOT_CACHES)
    yield from (Mount(folder, "write") for folder in (root, *git_folders(root, home)))


def _caches(home: str, environ: Mapping[str, str]) -> Iterator[str]:
    named = [environ[name] for name in _CACHE_VARIABLES if os.path.isabs(environ.get(name, ""))]
    named += [f"{path}/pkg" for path in environ.get("GOPATH", "").split(":")[:1] if path]
    in_home = [(tool, f"{home}/{name}") for tool in _CACHES for name in _CACHES[tool].split()]
    for tool, folder in [*in_home, *(("sh", folder) for folder in named)]:
        if not os.path.isdir(folder) and find_program(tool, environ):
            with suppress(OSError):
                os.makedirs(folder)
        yield folder


def _environments(root: str, environ: Mapping[str, str]) -> Iterator[str]:
    yield from (environ[name] for name in _ENVIRONMENT_VARIABLES if environ.get(name))
    python = find_program("python3", environ) or "/"
    for folder in (os.path.dirname(os.path.dirname(python)), f"{root}/.venv"):
        if os.path.isfile(f"{folder}/pyvenv.cfg"):
            yield folder


def git_folders(root: str, home: str) -> list[str]:
    """The git folder of the repository around ``root``, and then a worktree's shared one."""
    top = root
    while not os.path.exists(entry := os.path.join(top, ".git")):
        top = os.path.dirname(top)
        if within(home, top):
            return []
    folders = [os.path.realpath(entry)]
    with suppress(OSError):
        if os.path.isfile(entry):
            folders = [_pointed_at(entry, prefix="gitdir:")]
        folders.append(_pointed_at(os.path.join(folders[0], "commondir")))
    return [folder for folder in folders if os.path.isfile(os.path.join(folder, "HEAD"))]


def _pointed_at(file: str, prefix: str = "") -> str:
    with open(file, "rb") as text:
        path = os.fsdecode(text.readline()).removeprefix(prefix).strip()
    return os.path.realpath(os.path.join(os.path.dirname(file), path))


def owners_settings(root: str) -> Iterator[Mount]:
    """Yield the mounts that make ``revgate.toml`` and the coding agents' settings read-only.

    Only what exists can be mounted. So a folder such as ``.claude`` is made read-only as a whole,
    to keep new settings out, and everything else in it is made writable again.
    """
    yield Mount(os.path.join(root, RULES_FILE), "read")
    for host in sorted({os.path.dirname(name) for name in HOST_SETTINGS}):
        if os.path.isdir(folder := os.path.join(root, host)):
            yield Mount(folder, "read")
            for name in os.listdir(folder):
                path = os.path.join(folder, name)
                if f"{host}/{name}" not in HOST_SETTINGS and not os.path.islink(path):
                    yield Mount(path, "write")
