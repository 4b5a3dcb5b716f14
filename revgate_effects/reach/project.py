"""A guarded folder: where the guard keeps its files, and which of the owner's rules are in force.

This is all that a hook needs for a read, so it is as quick to import as reach itself.
"""

import json
import os
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from revgate_effects.reach.assessing import assess, assess_write
from revgate_effects.reach.assessment import Assessment
from revgate_effects.reach.folder import within
from revgate_effects.reach.machine import Machine
from revgate_effects.reach.rules import RULES_FILE, Rules

_VERSION = 1
_UNFINISHED_SECONDS = 3600.0
_FORGOTTEN_SECONDS = 7 * 24 * 3600.0


def state_folder() -> str:
    """The folder that holds the guard's files for every project."""
    base = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    return os.path.realpath(os.environ.get("REVGATE_STATE") or os.path.join(base, "revgate"))


def _short(text: str) -> str:
    """A hash that is safe as a file name. Importing hashlib would take a hook too long."""
    return f"{int.from_bytes(text.encode(errors='surrogatepass')) % (2**89 - 2**33 - 1):023x}"


class Project:
    """The guard's files for one root. Nothing is created until something has to be kept."""

    def __init__(self, root: str | os.PathLike[str]) -> None:
        if sys.platform in ("win32", "cygwin"):
            raise ValueError("the shell guard does not work on Windows: run the agent in WSL 2")
        self.root = os.path.realpath(root)
        name = f"{os.path.basename(self.root)[:40]}-{_short(self.root)}"
        self.folder = os.path.join(state_folder(), "projects", name)
        # A root that a guarded script has deleted can still be brought back.
        if not os.path.isdir(self.root) and not os.path.isdir(self.folder):
            raise ValueError(f"{os.fspath(root)} is not a folder")
        self.approvals = os.path.join(self.folder, "approvals.sqlite")
        self.log = os.path.join(self.folder, "audit.jsonl")
        self.snapshots = os.path.join(self.folder, "snapshots")
        self._rules_file = os.path.join(self.root, RULES_FILE)
        self._in_force = os.path.join(self.folder, "rules.json")
        self._running = os.path.join(self.folder, "running")
        self._reads = os.path.join(self.folder, "reads.jsonl")
        self._first_command = os.path.join(self.folder, "first-command")

    @classmethod
    def find(cls, root: str | os.PathLike[str] | None = None, cwd: str = ".") -> "Project":
        """Return the project at ``root``, or else the one that ``cwd`` lies in.

        That is the nearest folder that has been guarded before, so that a command cannot start a
        project with its own rules inside it. Failing that, it is the nearest folder with a
        ``revgate.toml`` or a ``.git``, or else ``cwd``. The search stops below the home folder.
        """
        if root is not None:
            return cls(root)
        nearby, home = [cls(cwd)], os.path.realpath(os.path.expanduser("~"))
        while not within(home, parent := os.path.dirname(nearby[-1].root)):
            nearby.append(cls(parent))
        marked = [project for project in nearby if project._has(RULES_FILE) or project._has(".git")]
        for at, project in enumerate(nearby):
            # One stray command in a folder of many repositories does not make them one project.
            is_stray = project not in marked and any(inner._has(".git") for inner in nearby[:at])
            if os.path.isdir(project.folder) and not is_stray:
                return project
        return (marked or nearby)[0]

    def _has(self, name: str) -> bool:
        return os.path.exists(os.path.join(self.root, name))

    def create(self) -> None:
        os.makedirs(self.folder, mode=0o700, exist_ok=True)

    def assess(
        self,
        command: str,
        cwd: str | None = None,
        environ: Mapping[str, str] | None = None,
        *,
        confined: bool = False,
    ) -> Assessment:
        """A command's reach under the rules in force. ``environ`` defaults to this process's."""
        machine = self.machine(environ, confined)
        known: dict[str, Any] = {"rules": Rules(self.settings()), "protected": [state_folder()]}
        return assess(
            command, self.root, cwd=cwd, environ=machine.environ, machine=machine, **known
        )

    def assess_write(self, paths: Iterable[str], cwd: str | None = None) -> Assessment:
        known: dict[str, Any] = {"rules": Rules(self.settings()), "protected": [state_folder()]}
        return assess_write(paths, self.root, cwd=cwd, machine=self.machine(), **known)

    def machine(self, environ: Mapping[str, str] | None = None, confined: bool = False) -> Machine:
        since = time.time()
        with suppress(OSError):
            since = os.stat(self._first_command).st_mtime
        environ = os.environ if environ is None else environ
        return Machine(self.root, environ, confines=confined, since=since)

    def note_first_command(self) -> None:
        """Record when the agent began to work here. Older temporary files are not its own."""
        with suppress(OSError):
            self.create()
            open(self._first_command, "x").close()

    def settings(self) -> dict[str, Any]:
        """Return the content of ``revgate.toml`` as its owner last saved it.

        A change that was made while a guarded command ran is ignored. A gate's file is read when
        ``revgate.toml`` is saved.
        """
        settings: dict[str, Any] = self._rules()["settings"]
        return settings

    def start_with(self, settings: dict[str, Any]) -> None:
        """Put settings in force in a project that has none yet, without adding a file to it."""
        if not os.path.exists(self._in_force):
            rules = {"stamp": self._stamp(), "settings": settings, "ignored": False, "at": 0}
            self._save(self._in_force, rules)

    def ignores_rules_file(self) -> bool:
        """Say whether ``revgate.toml`` is being ignored, because it changed during a command."""
        return bool(self._rules()["ignored"])

    def _stamp(self) -> list[int] | None:
        try:
            status = os.stat(self._rules_file)
        except FileNotFoundError:
            return None
        return [status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]

    def _rules(self) -> dict[str, Any]:
        stamp = self._stamp()
        rules = _load(self._in_force) or {"stamp": None, "settings": {}, "ignored": False, "at": 0}
        if rules["stamp"] == stamp:
            return rules
        # A command whose end is never reported must not lock the owner out. So it makes the guard
        # ignore only one change, and only within an hour.
        since = max(rules["at"], time.time() - _UNFINISHED_SECONDS)
        if any(started["at"] > since and started["rules"] for started in self._started()):
            return self._keep(rules["settings"], stamp)
        rules = {"stamp": stamp, "settings": self._read(), "ignored": False, "at": time.time()}
        self._save(self._in_force, rules)
        return rules

    def _read(self) -> dict[str, Any]:
        from revgate_effects.reach.settings import read_settings  # It loads pydantic.

        return read_settings(self._rules_file) if self._stamp() else {}

    def _keep(self, settings: dict[str, Any], stamp: list[int] | None) -> dict[str, Any]:
        """Keep these settings in force, whatever the file says now."""
        ignored = True
        with suppress(ValueError, OSError):
            ignored = self._read() != settings
        rules = {"stamp": stamp, "settings": settings, "ignored": ignored, "at": time.time()}
        self._save(self._in_force, rules)
        return rules

    def start(self, name: str, note: Mapping[str, Any], may_change_rules: bool) -> None:
        """Record that a command is running, with a note for the process that calls `end`.

        Unless it ``may_change_rules``, a change to ``revgate.toml`` before its end is ignored.
        """
        rules = None if may_change_rules else self._rules()
        started = {"note": note, "rules": rules, "at": time.time()}
        self._save(os.path.join(self._running, _short(name)), started)

    def is_running(self, name: str) -> bool:
        """Whether a command has started under this name, and its end has not been recorded."""
        return os.path.exists(os.path.join(self._running, _short(name)))

    def end(self, name: str) -> dict[str, Any] | None:
        """Record that a command has ended. Return its note, or None if it never started."""
        path = os.path.join(self._running, _short(name))
        if (started := _load(path)) is None:
            return None
        if started["rules"] and started["rules"]["stamp"] != (stamp := self._stamp()):
            self._keep(started["rules"]["settings"], stamp)
        with suppress(FileNotFoundError):
            os.remove(path)
        return dict(started["note"])

    @contextmanager
    def running(self, may_change_rules: bool = False) -> Iterator[None]:
        """`start` and `end` for a command that runs in this process."""
        name = os.urandom(8).hex()
        self.start(name, {}, may_change_rules)
        try:
            yield
        finally:
            self.end(name)

    def _started(self) -> Iterable[dict[str, Any]]:
        for name in os.listdir(self._running) if os.path.isdir(self._running) else ():
            path = os.path.join(self._running, name)
            if "." not in name and (started := _load(path)):
                if started["at"] < time.time() - _FORGOTTEN_SECONDS:
                    os.remove(path)
                yield started

    def note_read(self, assessment: Assessment, session: str | None, failed: bool) -> None:
        """Keep what a read looked at, for the evidence signal, without loading the guard.

        Only a gate uses that signal, so nothing is kept where the owner has set none.
        """
        if self.settings().get("shell", {}).get("gate") is not None:
            looks = [*assessment.looks_at, *assessment.looks_outside]
            read = {"command": assessment.key, "looks": looks, "session": session, "failed": failed}
            with open(self._reads, "a", encoding="utf-8") as file:
                file.write(json.dumps(read) + "\n")

    def take_reads(self) -> list[dict[str, Any]]:
        """The reads that have been noted since this was last called, oldest first."""
        taken = f"{self._reads}.{os.urandom(4).hex()}"
        try:
            os.rename(self._reads, taken)
        except FileNotFoundError:
            return []
        with open(taken, encoding="utf-8") as file:
            os.remove(taken)
            return [json.loads(line) for line in file if line.endswith("}\n")]

    def _save(self, path: str, content: Mapping[str, Any]) -> None:
        from revgate_effects.files.whole import write_text  # A read does not need it.

        self.create()
        write_text(path, json.dumps({"version": _VERSION, **content}))


def _load(path: str) -> dict[str, Any] | None:
    try:
        with open(path, encoding="utf-8") as file:
            content: dict[str, Any] = json.load(file)
    except FileNotFoundError:
        return None
    except ValueError as error:
        raise ValueError(f"{path} is damaged ({error}): delete it") from None
    if content["version"] > _VERSION:
        raise ValueError(f"{path} has format version {content['version']}: upgrade revgate")
    return content
