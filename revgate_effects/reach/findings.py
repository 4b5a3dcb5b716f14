"""What the parts of one command line have been found to do."""

import posixpath
from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

from revgate_effects.reach.assessment import Assessment, Reach
from revgate_effects.reach.folder import Folder, within
from revgate_effects.reach.rules import RULES_FILE
from revgate_effects.reach.unknown import ANY, NAME, UnreadableError, known, shown

FRESH_TEMPORARY = "/tmp/<made by mktemp>"
_STREAMS = {"/dev/null", "/dev/stdout", "/dev/stderr", "/dev/tty", "/dev/fd/1", "/dev/fd/2"}
_MAX_STEPS = 20_000
# A coding agent's hook can be removed or turned off in these files.
_HOOK_SETTINGS = (
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".gemini/settings.json",
    ".cursor/hooks.json",
    ".codex/hooks.json",
    ".codex/config.toml",
)

# How bad a finding is. The reason given is that of the first finding of the worst kind.
_READS, _ADDS, _CHANGES, _OUTWARD, _TOUCHES_GUARD = range(5)

Change = Literal["removes", "overwrites", "edits", "adds to"]


class Call(NamedTuple):
    """One simple command, with its words expanded."""

    words: tuple[str, ...]
    cwd: str
    environ: Mapping[str, str]
    stdin: str = ANY
    vague: bool = False
    """Whether unknown text was split into these words, so that there may be more of them."""
    as_root: bool = False
    captured: bool = False
    """Whether another part of the line uses what it prints."""

    def path(self, word: str) -> str:
        return posixpath.join(self.cwd, word)

    def __str__(self) -> str:
        text = " ".join(shown(" ".join(self.words[:12])).split())
        return f"`{text}`" if len(text) <= 60 and len(self.words) <= 12 else f"`{text[:56]} ...`"


def _program(call: Call) -> str:
    return f"<{posixpath.basename(call.words[0])}>"


def _controls_guard(path: str, with_contents: bool) -> bool:
    """Whether a path is the owner's rules or a hook's settings, or the folder of those settings."""
    names = [RULES_FILE, *_HOOK_SETTINGS]
    names += map(posixpath.dirname, _HOOK_SETTINGS if with_contents else ())
    return posixpath.normpath(path).endswith(tuple(f"/{name}" for name in names))


class Findings:
    """Collects the worst reach, its reason, and the paths that are touched."""

    def __init__(self, folder: Folder, scratch: Iterable[str], protected: Iterable[str]) -> None:
        self.folder = folder
        self._scratch = [FRESH_TEMPORARY, *map(folder.resolve, scratch)]
        self._protected = [folder.resolve(path) for path in protected]
        self._reason = (_READS, "It only reads.")
        self._steps = 0
        self._ran_unknown_code = False
        self._written: set[str] = set()
        self._looks_at: set[str] = set()
        self._changes: set[str] = set()
        self._names: set[str] = set()
        self._destroys: set[str] = set()
        self._looks_outside: set[str] = set()
        self._changes_outside: set[str] = set()
        self._outward_parts: dict[tuple[str, ...], None] = {}

    def step(self) -> None:
        self._steps += 1
        if self._steps > _MAX_STEPS:
            raise UnreadableError(f"following it takes more than {_MAX_STEPS:,} steps")

    def _note(self, severity: int, reason: str) -> None:
        if severity > self._reason[0]:
            self._reason = (severity, shown(reason))

    def adds(self, call: Call, what: str) -> None:
        self._note(_ADDS, f"{call} {what}.")

    def local(self, call: Call, what: str) -> None:
        self._ran_unknown_code = True
        self._note(_CHANGES, f"{call} {what}.")

    def outward(self, call: Call, what: str, path: str | None = None) -> None:
        self._changes_outside.add(path or _program(call))
        self._outward_parts[call.words] = None
        self._note(_OUTWARD, f"{call} {what}.")

    def unreadable(self, why: str) -> None:
        self._changes_outside.add("<unknown>")
        self._outward_parts[()] = None
        self._note(_OUTWARD, f"The command cannot be read, because {why}.")

    def touches_guard(self, call: Call, what: str) -> None:
        self._outward_parts[call.words] = None
        self._note(_TOUCHES_GUARD, f"{call} {what}.")

    def look(self, call: Call, word: str) -> None:
        """Note a word that is a path which the call reads, if it is a path at all."""
        if path := self._existing(call, word):
            (self._looks_outside if path.startswith("/") else self._looks_at).add(path)

    def look_with(self, call: Call) -> None:
        """Note a program that can act outside the root. If the line only reads, it looked there."""
        self._looks_outside.add(_program(call))

    def name(self, call: Call, word: str) -> None:
        """Note a word that is given to a program which might do anything with it."""
        if (path := self._existing(call, word)) and not path.startswith("/"):
            self._names.add(path)
        own_files = (RULES_FILE, *_HOOK_SETTINGS, *self._protected)
        if any(own in word for own in own_files) or _controls_guard(f"/{path}", False):
            self.touches_guard(call, "names the guard's own files")

    def _existing(self, call: Call, word: str) -> str | None:
        if not word or "\n" in word or not known(call.path(word)):
            return None
        path = self.folder.resolve(call.path(word))
        if any(within(path, protected) for protected in self._protected):
            self.touches_guard(call, "reaches the guard's snapshots or approvals")
        return (self.folder.relative(path) or path) if self.folder.exists(path) else None

    def content(self, call: Call, word: str) -> str:
        """What a file will hold when the call reads it, as far as that is known now."""
        path = self.folder.resolve(call.path(word))
        if path == "/dev/null":
            return ""
        if self._ran_unknown_code or any(within(path, written) for written in self._written):
            return ANY
        text = self.folder.text(path)
        return ANY if text is None else text

    def will_be_folder(self, path: str) -> bool:
        """Whether a path is a folder once the parts before this one have run."""
        path = self.folder.resolve(path)
        if self.folder.is_folder(path):
            return not any(within(path, written) for written in self._written)
        return path in self._written and self._reason[0] == _ADDS

    def covered(self, path: str) -> bool:
        """Whether a resolved path is in the root, or in a folder whose content does not matter."""
        return any(within(path, folder) for folder in (self.folder.root, *self._scratch))

    def change(self, call: Call, word: str, how: Change) -> None:
        """Note that the call changes a path. Only removing does not follow a link at its end."""
        if not word or (how != "removes" and posixpath.normpath(call.path(word)) in _STREAMS):
            return
        start, unknown, rest = call.path(word).partition(NAME)
        if ANY in start + rest or ".." in rest.split("/"):
            self.outward(call, f"{how} a path that is not known until it runs")
            return
        start, _, prefix = start.rpartition("/") if unknown else (start, "", "")
        path = self.folder.resolve(start, follow=how != "removes" or bool(unknown))
        relative = self.folder.relative(path)
        exists = self.folder.exists(path)
        is_setting = any(_controls_guard(each, how == "removes") for each in (start, path))
        if ANY in path:
            self.outward(call, f"{how} a path behind a link whose target is not known")
        elif is_setting or any(
            within(path, protected) or (how == "removes" and within(protected, path))
            for protected in self._protected
        ):
            self.touches_guard(call, f"{how} {relative or path}, which the guard itself relies on")
        elif not self.covered(path):
            self.outward(call, f"{how} {path}, outside the guarded folder", path)
        elif how == "removes" and relative == "." and not (unknown or word.rstrip("/")[-1:] == "."):
            self.outward(call, "removes the guarded folder itself", path)
        elif how == "adds to" or (
            how == "overwrites" and relative and not (exists or unknown or self._ran_unknown_code)
        ):
            self.adds(call, f"{'adds to' if exists else 'creates'} {relative or path}")
        else:
            self._note(_CHANGES, f"{call} {how} {word if unknown else relative or path}.")
        self._written.add(path)
        if relative is None:
            return
        self._changes.add(relative)
        if exists and not unknown and how != "adds to":
            self._names.add(relative)
        if how == "removes" or (how == "overwrites" and exists and not unknown):
            below = f"/{prefix}{unknown}{rest}" if unknown else ""
            pattern = "".join(f"[{c}]" if c in "*?[" else c for c in relative + below)
            self._destroys.add("*" if pattern == "." else shown(pattern).removeprefix("./"))

    def assessment(self, key: str) -> Assessment:
        severity, reason = self._reason
        return Assessment(
            reach=(Reach.READ, Reach.LOCAL, Reach.LOCAL, Reach.OUTWARD, Reach.OUTWARD)[severity],
            reason=reason,
            key=key,
            only_adds=severity == _ADDS,
            looks_at=tuple(sorted(self._looks_at)),
            changes=tuple(sorted(self._changes)),
            names=tuple(sorted(self._names)),
            destroys=tuple(sorted(self._destroys)),
            looks_outside=tuple(sorted(self._looks_outside)) if severity == _READS else (),
            changes_outside=tuple(sorted(map(shown, self._changes_outside))),
            outward_parts=tuple(tuple(map(shown, part)) for part in self._outward_parts),
            touches_guard=severity == _TOUCHES_GUARD,
        )
