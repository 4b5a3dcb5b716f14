"""What every bubblewrap sandbox here has in common: its namespaces and its system call filter."""

from __future__ import annotations

import platform
import shutil
import struct
import sys
from collections.abc import Iterable

_ARCHITECTURES = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}
# Each call's number on x86-64 and on ARM64, which has no fork and no vfork.
_CALLS = {
    "add_key": (248, 217),
    "clone": (56, 220),
    "clone3": (435, 435),
    "fork": (57, None),
    "io_uring_setup": (425, 425),
    "keyctl": (250, 219),
    "memfd_create": (319, 279),
    "msgget": (68, 186),
    "request_key": (249, 218),
    "shmget": (29, 194),
    "socket": (41, 198),
    "socketpair": (53, 199),
    "vfork": (58, None),
}
# These hold memory that no limit counts, or reach the user's keys, which no namespace hides.
_ALWAYS_FORBIDDEN = (
    *("shmget", "msgget", "memfd_create", "io_uring_setup"),
    *("add_key", "request_key", "keyctl"),
)
_LAST_SOCKET_FAMILY = 16  # AF_NETLINK. Later ones, such as AF_VSOCK, ignore network namespaces.


def why_unavailable() -> str | None:
    """Return the reason why bubblewrap cannot be tried on this machine, or None if it can."""
    if sys.platform != "linux" or platform.machine() not in _ARCHITECTURES:
        return "that needs Linux on x86-64 or ARM64"
    return None if shutil.which("bwrap") else "bubblewrap is not installed"


def system_call_filter(forbidden: Iterable[str] = ()) -> bytes:
    """Return a seccomp program that fails these calls, and those that no sandbox may make."""
    column = list(_ARCHITECTURES).index(platform.machine())
    numbers = [_CALLS[name][column] for name in (*_ALWAYS_FORBIDDEN, *forbidden)]
    load, equals, above, finish = 0x20, 0x15, 0x25, 0x06
    call, architecture, first_argument = 0, 4, 16
    allow, deny = (finish, 0, 0, 0x7FFF0000), (finish, 0, 0, 0x00050001)  # The second is EPERM.
    program = [
        *[(load, 0, 0, architecture), (equals, 1, 0, _ARCHITECTURES[platform.machine()]), deny],
        *[(load, 0, 0, call), (above, 0, 1, 0x3FFFFFFF), deny],  # The x32 calls lie above.
        *[line for number in numbers if number for line in ((equals, 0, 1, number), deny)],
        *[(equals, 0, 3, _CALLS["socket"][column]), (load, 0, 0, first_argument)],
        *[(above, 0, 1, _LAST_SOCKET_FAMILY), deny, allow],
    ]
    return b"".join(struct.pack("=HBBI", *line) for line in program)


def read_only(paths: Iterable[str]) -> list[str]:
    """Return the arguments that show each of the host's paths in its own place, if it exists."""
    return [word for path in dict.fromkeys(paths) for word in ("--ro-bind-try", path, path)]


def scratch(path: str, size: int) -> list[str]:
    """Return the arguments for an empty, writable folder in memory that holds ``size`` bytes."""
    return ["--size", str(size), "--tmpfs", path]


def command_line(arguments: Iterable[str], filter_descriptor: int) -> list[str]:
    """Return the call of a sandbox that shares nothing with the host but what ``arguments`` add."""
    return [
        shutil.which("bwrap") or "bwrap",
        *("--unshare-all", "--cap-drop", "ALL", "--dev", "/dev"),
        *arguments,
        *("--remount-ro", "/dev", "--remount-ro", "/", "--seccomp", str(filter_descriptor)),
    ]
