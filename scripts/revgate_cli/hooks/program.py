"""How another program can start this installation of revgate."""

import shlex
import shutil
import sys
import sysconfig


def own_command() -> str:
    """A shell command that works in any folder, and where no virtual environment is active."""
    script = shutil.which("revgate", path=sysconfig.get_path("scripts"))
    # Without -P, a project's own json.py would be imported in place of Python's.
    return shlex.join([script] if script else [sys.executable, "-P", "-m", "revgate_cli"])
