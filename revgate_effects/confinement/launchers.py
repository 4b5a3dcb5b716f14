"""Turns a list of mounts into a command line for bubblewrap, or for sandbox-exec on macOS."""

import json
import os
import sys
from collections.abc import Sequence

from revgate_effects.confinement.mounts import Mount
from revgate_effects.reach.machine import find_program

_DEVICES = ("shm", "dri", "kfd", "kvm", "dxg", "accel", "nvidia")
_CAP_SYS_ADMIN = 21
# What root needs for ordinary work on files. It may not mount, and so cannot undo the mounts.
_ROOTS_CAPABILITIES = (
    *("CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "SETGID", "SETUID", "SETFCAP"),
    *("NET_BIND_SERVICE", "NET_RAW"),
)


def launcher(mounts: Sequence[Mount]) -> list[str]:
    """The words that go before a program to confine it. Outer mounts come first."""
    return _seatbelt(mounts) if sys.platform == "darwin" else _bubblewrap(mounts)


def _bubblewrap(mounts: Sequence[Mount]) -> list[str]:
    """Return bubblewrap's command line.

    The network and the process ids stay shared, so that a dev server outlives its command and later
    commands can reach it. bubblewrap could only take the whole network away, with loopback.
    """
    words = [find_program("bwrap", os.environ) or "bwrap", "--ro-bind", "/", "/"]
    words += ["--bind", "/proc", "/proc", "--dev", "/dev"]
    for device in sorted(os.listdir("/dev")):
        if device.startswith(_DEVICES):
            words += ["--dev-bind-try", f"/dev/{device}", f"/dev/{device}"]
    if os.getuid() == 0:
        words += ["--cap-drop", "ALL"] + ["--unshare-user"] * (not _may_mount())
        words += [word for name in _ROOTS_CAPABILITIES for word in ("--cap-add", f"CAP_{name}")]
    for path, access, substitute in mounts:
        if access != "hide":
            words += ["--bind-try" if access == "write" else "--ro-bind-try", path, path]
        elif os.path.isdir(path):
            words += ["--tmpfs", path, "--remount-ro", path]
        elif substitute:
            words += ["--ro-bind", substitute, path]
        else:
            words += ["--dev-bind", "/dev/null", path]
    return words


def _may_mount() -> bool:
    """Say whether this process may mount. Root in a container usually needs a user namespace."""
    with open("/proc/self/status", "rb") as status:
        capabilities = status.read().partition(b"CapEff:")[2].split()[0]
    return bool(int(capabilities, 16) >> _CAP_SYS_ADMIN & 1)


def _seatbelt(mounts: Sequence[Mount]) -> list[str]:
    """Return sandbox-exec's command line. In its profile, the last rule that matches decides."""
    rules = ["(version 1)", "(allow default)", "(deny file-write*)"]
    for path, access, _ in [Mount("/dev", "write"), *mounts]:
        below = f"(subpath {json.dumps(path, ensure_ascii=False)})"
        rules.append(f"({'allow' if access == 'write' else 'deny'} file-write* {below})")
        if access == "hide":
            rules.append(f"(deny file-read* {below})")
    return ["/usr/bin/sandbox-exec", "-p", "".join(rules)]
