"""Running commands in a test's folder, and reading back all that is in it."""

import os
import subprocess
from pathlib import Path

import needs


def run_in(root, command):
    """Run a command that can write only to ``root``."""
    needs.program("git"), needs.program("sqlite3")
    root = Path(root).absolute()
    root.mkdir(exist_ok=True)
    isolated = [needs.program("bwrap"), "--ro-bind", "/", "/", "--dev", "/dev", "--unshare-all"]
    who = {
        f"GIT_{role}_{part}": "a" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")
    }
    return subprocess.check_output(
        [*isolated, "--bind", root, root, "--chdir", root, "bash", "-ec", command],
        env={"PATH": os.environ["PATH"], "TMPDIR": str(root), **who},
        text=True,
    )


def contents(root):
    """Return each path's mode, with a file's bytes or a link's target."""
    found = {}
    for folder, folders, files in os.walk(root):
        for path in (Path(folder, name) for name in folders + files):
            content = path.readlink() if path.is_symlink() else path.is_file() and path.read_bytes()
            found[str(path.relative_to(root))] = path.lstat().st_mode, content
    return found
