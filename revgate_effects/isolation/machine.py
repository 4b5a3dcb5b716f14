"""The machine that an isolated shell sees: its programs, its user and its settings."""

from __future__ import annotations

import hashlib
import os
import platform
import py_compile
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import warnings
from contextlib import suppress
from functools import cache
from pathlib import Path

import platformdirs

from revgate_effects.isolation import bubblewrap

HOME = "/home/dev"
PROJECT = f"{HOME}/project"
CLIENTS = "/usr/local/bin"
PLACES = ("/home", "/mnt", "/srv", "/tmp", "/var", CLIENTS)
"""The folders that can be written to. Each is a disk of its own, in memory."""

ENVIRONMENT = {
    "HOME": HOME,
    "USER": "dev",
    "LOGNAME": "dev",
    "SHELL": "/bin/bash",
    "PATH": f"{CLIENTS}:/usr/bin:/bin:/opt/python/bin",
    "LANG": "C.UTF-8",
    "TZ": "UTC",
    "TERM": "dumb",
    "PYTHONHASHSEED": "0",
    "PYTHONDONTWRITEBYTECODE": "1",
    "PYTHONUNBUFFERED": "1",
}
INSTALL = "apt-get install bubblewrap git make sqlite3 python3"

_SYSTEM_PYTHON = Path("/usr/bin/python3")
_INSIDE = Path(__file__).with_name("inside")
_LIBRARY = "/usr/local/lib"
_AS_NOBODY = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups")
_SETTINGS = {
    "passwd": f"dev:x:1000:1000:Dev:{HOME}:/bin/bash\nroot:x:65534:65534::/:/bin/false\n",
    "group": "dev:x:1000:\nroot:x:65534:\n",
    "hosts": "127.0.0.1 localhost devbox\n",
    # Threads and background upkeep would make process ids and output depend on timing.
    "gitconfig": (
        "[user]\nname = Dev\nemail = dev@example.com\n[init]\ndefaultBranch = main\n"
        "[gc]\nauto = 0\n[maintenance]\nauto = false\n[pack]\nthreads = 1\n[grep]\nthreads = 1\n"
        "[core]\npreloadIndex = false\n"
    ),
}


class IsolationError(OSError):
    """Commands cannot be isolated on this machine. The message says what to install."""

    def __str__(self) -> str:
        return (
            f"a shell cannot be isolated here ({self.args[0]}); it needs Linux with user "
            f"namespaces, bubblewrap 0.8 or later, and a few programs: {INSTALL}"
        )


def require_programs() -> None:
    """Raise ``IsolationError`` unless bubblewrap and the sandbox's programs are installed."""
    if reason := bubblewrap.why_unavailable():
        raise IsolationError(reason)
    wanted = ("bash", "git", "make", "sqlite3", *(_AS_NOBODY[:1] if os.geteuid() == 0 else ()))
    missing = [name for name in wanted if not shutil.which(name, path="/usr/bin:/bin")]
    if missing:
        raise IsolationError(f"not installed: {', '.join(missing)}")


def _repeatable_library() -> bytes:
    """Return ``repeatable.c`` compiled for this machine. The user's cache keeps it."""
    source = _INSIDE / "repeatable.c"
    system = repr((platform.machine(), platform.libc_ver())).encode()
    key = hashlib.sha256(source.read_bytes() + system).hexdigest()[:16]
    cached = platformdirs.user_cache_path("revgate") / f"repeatable-{key}.so"
    with suppress(OSError):
        return cached.read_bytes()
    with tempfile.TemporaryDirectory() as folder:
        built = Path(folder, cached.name)
        flags = ["-shared", "-fPIC", "-s", "-Wl,-Bsymbolic"]
        subprocess.run(["cc", *flags, "-o", built, source, "-ldl"], capture_output=True, check=True)
        with suppress(OSError):  # Without a cache, each process compiles it once.
            cached.parent.mkdir(parents=True, exist_ok=True)
            partial = cached.with_name(f"{cached.name}.{Path(folder).name}")
            shutil.copyfile(built, partial)
            partial.replace(cached)
        return built.read_bytes()


def _inside_programs() -> dict[str, bytes]:
    """Return the supervisor's modules and their bytecode, which saves a fifth of its start.

    A sandbox whose Python has another version ignores the bytecode and compiles the source.
    """
    files: dict[str, bytes] = {}
    with tempfile.TemporaryDirectory() as folder:
        for source in _INSIDE.glob("*.py"):
            path, built = f"{_LIBRARY}/init/{source.name}", Path(folder, source.stem)
            py_compile.compile(
                str(source),
                str(built),
                dfile=path,
                optimize=0,
                invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH,
            )
            cached = f"{_LIBRARY}/init/__pycache__/{source.stem}.{sys.implementation.cache_tag}.pyc"
            files |= {path: source.read_bytes(), cached: built.read_bytes()}
    return files


@cache
def own_files() -> dict[str, bytes]:
    """Return the read-only files that do not come from the host, by their paths in the sandbox."""
    files = _inside_programs()
    files |= {f"/etc/{name}": text.encode() for name, text in _SETTINGS.items()}
    try:
        files[f"{_LIBRARY}/libc-local.so"] = _repeatable_library()
        files["/etc/ld.so.preload"] = f"{_LIBRARY}/libc-local.so\n".encode()
    except (FileNotFoundError, PermissionError, subprocess.CalledProcessError):
        warnings.warn(
            "the isolated shell's clock and listing order are not fixed, so its output can vary; "
            "fixing them needs a working C compiler: apt-get install gcc libc6-dev",
            stacklevel=1,
        )
    return files


def _python() -> list[str]:
    """Return the arguments that put a Python in /opt/python/bin: the system's, or else this one."""
    alias = ["--symlink", "python3", "/opt/python/bin/python"]
    if _SYSTEM_PYTHON.exists():
        return ["--symlink", str(_SYSTEM_PYTHON), "/opt/python/bin/python3", *alias]
    libraries = Path(sys.base_prefix, sys.platlibdir)
    inside = f"/opt/python/{sys.platlibdir}"
    packages = f"{inside}/python{sysconfig.get_python_version()}/site-packages"
    arguments = ["--ro-bind", os.path.realpath(sys.executable), "/opt/python/bin/python3", *alias]
    arguments += [
        "--ro-bind",
        str(libraries),
        inside,
        "--tmpfs",
        packages,
        "--remount-ro",
        packages,
    ]
    for library in libraries.glob("libpython3.*.so.*"):
        arguments += ["--symlink", f"{inside}/{library.name}", f"/opt/python/shared/{library.name}"]
    return arguments


def environment() -> dict[str, str]:
    """Return the variables that every command starts with."""
    own_python = {} if _SYSTEM_PYTHON.exists() else {"LD_LIBRARY_PATH": "/opt/python/shared"}
    return ENVIRONMENT | own_python


def _system() -> list[str]:
    """Return bubblewrap's arguments for the host's programs. /usr/local and /usr/src stay out."""
    folders = ("bin", "sbin", "lib", "lib64")
    arguments = bubblewrap.read_only(f"/usr/{name}" for name in (*folders, "libexec", "share"))
    for path in (Path("/", name) for name in folders):
        link = ["--symlink", str(path.readlink()), str(path)] if path.is_symlink() else None
        arguments += link or bubblewrap.read_only([str(path)])
    return [*arguments, *bubblewrap.read_only(["/etc/alternatives"]), *_python()]


def command_line(disk: int, files: dict[str, int], filter_descriptor: int) -> list[str]:
    """Return the call that starts the supervisor. ``files`` has a descriptor for each own file."""
    arguments = [
        *("--unshare-user", "--disable-userns", "--uid", "1000", "--gid", "1000"),
        *("--hostname", "devbox", "--as-pid-1", "--proc", "/proc", "--chdir", _LIBRARY),
        # With this the supervisor can read a file whatever its mode. Commands do not inherit it.
        *("--cap-add", "CAP_DAC_OVERRIDE"),
        *("--dir", "/etc", "--dir", "/opt", "--dir", "/usr"),
        *_system(),
    ]
    for path, descriptor in files.items():
        arguments += ["--perms", "0644", "--file", str(descriptor), path]
    for place, size in (dict.fromkeys(PLACES, disk) | {"/run": 2**16, "/dev/shm": 2**20}).items():
        arguments += bubblewrap.scratch(place, size)
    start = ["/opt/python/bin/python3", "-S", "-c", "import init.supervisor as s; s.main()"]
    # The kernel's limit on processes does not bind root, so root hands over to nobody. Popen could
    # do that too, but only by copying this process, which takes long when it holds a model.
    user = _AS_NOBODY if os.geteuid() == 0 else ()
    return [*user, *bubblewrap.command_line(arguments, filter_descriptor), *start]


def client(name: str, reads_input: bool) -> bytes:
    """Return the program through which commands reach a service in the host's process."""
    return (
        f"#!/opt/python/bin/python3 -IS\nimport sys\nsys.path.append({_LIBRARY!r})\n"
        f"from init.client import call\nsys.exit(call({name!r}, {reads_input}))\n"
    ).encode()
