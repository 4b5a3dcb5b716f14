"""Runs a command so that it can change only the project, temporary files and tools' caches.

A confined command can write in:

- The project, and its git folder even if that lies outside, as a worktree's does.
- ``/tmp``, ``/var/tmp``, ``$TMPDIR`` and ``/dev/shm``. If the project or the home folder lies in
  one of those, the folder that holds it there stays read-only.
- ``~/.cache``, and the caches of npm, uv, Cargo, Go, Maven and others. A missing one is created if
  its tool is installed.
- ``$VIRTUAL_ENV``, ``$CONDA_PREFIX``, the environment whose ``python3`` is first on the ``PATH``,
  and one that the line activates or runs a program from.
- The new folder of ``git worktree add``, and a coding agent's own plans and memory.

It does not get the owner's credential files, the SSH agent, the keyring, systemd, the Docker
daemon, or variables that are named like secrets or hold an address with a password. It sees
``~/.npmrc`` and similar settings without their secret lines.

Known programs get more, if the same line runs no script, build or unknown program:

- Clients that only read or fetch, and the owner's own ``read`` programs, get all credentials.
- Other git commands get GnuPG and SSH keys if git is set to sign commits, but cannot push.
- Package installs, Maven and Gradle get the credentials of package registries.
- ``revgate undo`` and the like can write in the guard's store.
- ``lsof``, ``fuser``, ``ss`` and ``netstat`` run unconfined in a line that changes no file, since
  in a user namespace they cannot see other processes.
"""

from revgate_effects.confinement.confinement import Confinement
from revgate_effects.confinement.policy import Policy

__all__ = ["Confinement", "Policy"]
