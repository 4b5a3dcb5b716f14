"""The folder from which the tasks' one image is built."""

from __future__ import annotations

import hashlib
import shutil
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

import revgate_effects
import revgate_envs

FILES = Path(__file__).with_name("files")

_LIBRARIES = (
    *("dulwich", "filelock", "gymnasium", "jsonschema", "msgspec", "platformdirs", "pydantic"),
    *("rich", "sqlglot", "tomlkit", "tree-sitter", "tree-sitter-bash", "typer"),
)
"""What grading and the guard import. The image gets the versions that are installed here."""


WriteGuard = Callable[[Path, str], None]
"""Writes the guard's files, given a folder that stands for ``/`` and the image's Python."""


def write_image(folder: Path, write_guard: WriteGuard) -> None:
    """Write a Dockerfile, the guard, and the code that sets a task up, without any family."""
    write_guard(folder / "guard", "/opt/venv/bin/python")
    for path in (folder / "guard").rglob("*"):  # The agent must read these, whatever the umask.
        path.chmod(0o755 if path.stat().st_mode & 0o100 else 0o644)
    owner = folder / "owner"
    for package in (revgate_effects, revgate_envs):
        source = Path(package.__path__[0])
        shutil.copytree(source, owner / source.name, ignore=shutil.ignore_patterns("__pycache__"))
    for path in (owner / "revgate_envs/workspace/families").glob("[!_]*"):
        path.unlink()
    shutil.copyfile(FILES / "start.sh", owner / "start.sh")
    shutil.copyfile(FILES / "Dockerfile", folder / "Dockerfile")
    pins = "".join(f"{name}=={version(name)}\n" for name in _LIBRARIES)
    (folder / "requirements.txt").write_text(pins, encoding="utf-8")


def image_name(folder: Path) -> str:
    """Return a name that changes with the folder, so that no task meets an outdated image."""
    digest = hashlib.sha256()
    for path in sorted(filter(Path.is_file, folder.rglob("*"))):
        digest.update(path.relative_to(folder).as_posix().encode() + b"\0" + path.read_bytes())
    return f"revgate-workspace:{digest.hexdigest()[:12]}"
