"""What the parts of one command line have been found to do."""

import posixpath
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Literal, NamedTuple

from revgate_effects.reach.assessment import Assessment, Need, Reach
from revgate_effects.reach.folder import Folder, within
from revgate_effects.reach.machine import Machine
from revgate_effects.reach.own_files import OWN_FILES, controls_guard
from revgate_effects.reach.unknown import ANY, NAME, UnreadableError, known, shown

FRESH_TEMPORARY = "/tmp/<made by mktemp>"
_STREAMS = {"/dev/null", "/dev/stdout", "/dev/stderr", "/dev/tty", "/dev/fd/1", "/dev/fd/2"}
_MAX_STEPS = 20_000
_MAX_SCRIPT_STEPS = 4_000
_MAX_EXPANDED_CHARACTERS = 5_000_000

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
    """True if some words come from unknown text, so that their number is not known either."""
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


class Findings:
    """Collects the worst reach, its reason, and the paths that are touched."""

    def __init__(
        self,
        folder: Folder,
        scratch: Iterable[str],
        protected: Iterable[str],
        machine: Machine | None = None,
    ) -> None:
        self.folder, self.machine = folder, machine
        self.in_script = False
        """True while a script file is being followed, and False in the command line itself."""
        self.needs: set[Need] = set()
        self.runs_unread_code = False
        self._confined = machine is not None and machine.confines
        self._scratch = [*map(folder.resolve, (FRESH_TEMPORARY, *scratch))]
        self._protected = [folder.resolve(path) for path in protected]
        self._reason = (_READS, "It only reads.")
        self._steps = self._script_steps = self._expanded = 0
        self._texts: dict[str, str] = {}
        self._writes_outside: set[str] = set()
        self._ran_unknown_code = self._adds = False
        self._written: set[str] = set()
        self._looks_at: set[str] = set()
        self._changes: set[str] = set()
        self._names: set[str] = set()
        self._destroys: set[str] = set()
        self._overwrites: set[str] = set()
        self._looks_outside: set[str] = set()
        self._changes_outside: set[str] = set()
        self._outward_parts: dict[tuple[str, ...], None] = {}

    def step(self, count: int = 1) -> None:
        if self.in_script:
            self._script_steps += count
        else:
            self._steps += count
        if self._steps > _MAX_STEPS or (self.in_script and self._script_steps > _MAX_SCRIPT_STEPS):
            raise UnreadableError(f"following it takes more than {_MAX_STEPS:,} steps")

    def expands(self, characters: int) -> None:
        """Count expanded text toward a limit, since a short line can double it again and again."""
        self._expanded += characters
        if self._expanded > _MAX_EXPANDED_CHARACTERS:
            raise UnreadableError(f"it expands to over {_MAX_EXPANDED_CHARACTERS:,} characters")

    @contextmanager
    def simple_command(self) -> Iterator[None]:
        """Follow one simple command in a ``with`` block.

        If it is outward, it does not count as running unread code: allowing it allows that code.
        """
        unread, parts, steps = self.runs_unread_code, len(self._outward_parts), self._script_steps
        yield
        if len(self._outward_parts) > parts and self._script_steps == steps:
            self.runs_unread_code = unread

    @contextmanager
    def script(self) -> Iterator[None]:
        """Follow a script file in a ``with`` block. What cannot be read there is only local."""
        outer, self.in_script, self.runs_unread_code = self.in_script, True, True
        try:
            yield
        except UnreadableError:
            self._ran_unknown_code = True
        finally:
            self.in_script = outer

    def _note(self, severity: int, reason: str) -> None:
        if severity > self._reason[0]:
            self._reason = (severity, shown(reason))

    def adds(self, call: Call, what: str) -> None:
        self._adds = True
        self._note(_ADDS, f"{call} {what}.")

    def local(self, call: Call, what: str) -> None:
        self._ran_unknown_code = True
        self._note(_CHANGES, f"{call} {what}.")

    def changes_own(self, call: Call, what: str) -> None:
        """Note a change to the agent's own process or dev server, which is local."""
        self._note(_CHANGES, f"{call} {what}.")

    def unknown(self, call: Call, what: str) -> None:
        """Note a part whose effect is not known until it runs."""
        (self.local if self.in_script else self.outward)(call, what)

    def unknown_place(self, call: Call, what: str) -> None:
        """Note a change to an unknown path. It is local if the command will be confined."""
        self.runs_unread_code = True
        (self.local if self._confined else self.unknown)(call, what)

    def may_write(self, folder: str) -> None:
        """Have confinement let the line write in a folder, as in a virtual environment it uses."""
        if self.folder.relative(folder) is None:
            self._writes_outside.add(folder)

    def may_create(self, path: str) -> None:
        """Let a confined line create this folder and write in it, even outside the root."""
        path = self.folder.resolve(path)
        if self._confined and known(path) and not self.folder.exists(path):
            self._scratch.append(path)
            self.may_write(path)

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
        """Note a client such as ``kubectl``, since a read with it is evidence for its changes."""
        self._looks_outside.add(_program(call))

    def name(self, call: Call, word: str) -> None:
        """Note a word that is given to a program which might do anything with it."""
        if (path := self._existing(call, word)) and not path.startswith("/"):
            self._names.add(path)
        own_files = (*OWN_FILES, *self._protected)
        is_own = path and (
            controls_guard(f"/{path}") or any(within(path, each) for each in self._protected)
        )
        if (is_own or any(own in word for own in own_files)) and not self._confined:
            self.touches_guard(call, "names the guard's own files")
        elif not path and controls_guard(call.path(word)):  # Confinement protects only what exists.
            self.touches_guard(call, "may create a file that the guard itself relies on")

    def _existing(self, call: Call, word: str) -> str | None:
        if not word or "\n" in word or not known(call.path(word)):
            return None
        path = self.folder.resolve(call.path(word))
        return (self.folder.relative(path) or path) if self.folder.exists(path) else None

    def wrote(self, path: str, text: str, appends: bool) -> None:
        """Remember the text that the line puts in a file, in case it runs that file later."""
        before = (self.script_text(path) or "") if appends else ""
        self.expands(len(before))
        self._texts[self.folder.resolve(path)] = before + text

    def script_text(self, path: str) -> str | None:
        """The text of a script, as the line has written it or else as it is now."""
        path = self.folder.resolve(path)
        text = self._texts[path] if path in self._texts else self.folder.text(path)
        return text.removeprefix("\ufeff") if text and known(text) else None

    def content(self, call: Call, word: str) -> str:
        """What a file will hold when the call reads it, as far as that is known now."""
        path = self.folder.resolve(call.path(word))
        if path == "/dev/null":
            return ""
        if self._ran_unknown_code or any(within(path, written) for written in self._written):
            return ANY
        text = self.folder.text(path)
        self.expands(len(text or ""))
        return ANY if text is None else text

    def will_be_folder(self, path: str) -> bool:
        """Whether a path is a folder once the parts before this one have run."""
        path = self.folder.resolve(path)
        if self.folder.is_folder(path):
            return not any(within(path, written) for written in self._written)
        return path in self._written and self._reason[0] == _ADDS

    def covered(self, path: str) -> bool:
        """Whether a resolved path is in the root, or in a folder whose content does not matter."""
        if self.machine and self.machine.is_own_temporary(path):
            return True
        return any(within(path, folder) for folder in (self.folder.root, *self._scratch))

    def may_run_in(self, folder: str) -> bool:
        """Whether a program that may change anything in its folder may run in this one."""
        return self.covered(folder) or bool(self.machine and folder in self.machine.temporary)

    def _destroys_nothing(self, path: str, how: Change) -> bool:
        """Whether this is a change to a coding agent's notes, or adds to a temporary file."""
        if self.machine is None:
            return False
        if notes := self.machine.notes_folder(path):
            self.may_write(notes)
            return how != "removes" or not self.folder.is_folder(path)
        return how == "adds to" and self.machine.is_temporary(path)

    def change(self, call: Call, word: str, how: Change) -> None:
        """Note that the call changes a path. A link is followed, unless the call removes it."""
        if not word or (how != "removes" and posixpath.normpath(call.path(word)) in _STREAMS):
            return
        start, unknown, rest = call.path(word).partition(NAME)
        if ANY in start + rest or ".." in rest.split("/"):
            # With an empty variable, `rm -rf $x/*` would remove all that confinement lets it.
            may_be_everything = how == "removes" and word.endswith((f"{ANY}/", f"{ANY}/*"))
            note = self.unknown if may_be_everything else self.unknown_place
            note(call, f"{how} a path that is not known until it runs")
            return
        start, _, prefix = start.rpartition("/") if unknown else (start, "", "")
        path = self.folder.resolve(start, follow=how != "removes" or bool(unknown))
        relative = self.folder.relative(path)
        exists = self.folder.exists(path)
        is_setting = any(controls_guard(each, how == "removes") for each in (start, path))
        if ANY in path:
            self.unknown_place(call, f"{how} a path behind a link whose target is not known")
        elif is_setting or any(
            within(path, protected) or (how == "removes" and within(protected, path))
            for protected in self._protected
        ):
            self.touches_guard(call, f"{how} {relative or path}, which the guard itself relies on")
        elif not (
            (self.may_run_in(path) if unknown and how != "removes" else self.covered(path))
            or self._destroys_nothing(path, how)
        ):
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
            if how != "removes":
                self._overwrites.add(relative)
        if how == "removes" or (how == "overwrites" and exists and not unknown):
            below = f"/{prefix}{unknown}{rest}" if unknown else ""
            pattern = "".join(f"[{c}]" if c in "*?[" else c for c in relative + below)
            self._destroys.add("*" if pattern == "." else shown(pattern).removeprefix("./"))

    def assessment(self, key: str) -> Assessment:
        severity, reason = self._reason
        needs = self.needs & {Need.WORK_TREE} if self.runs_unread_code else self.needs
        return Assessment(
            reach=(Reach.READ, Reach.LOCAL, Reach.LOCAL, Reach.OUTWARD, Reach.OUTWARD)[severity],
            reason=reason,
            key=key,
            only_adds=severity == _ADDS,
            looks_at=tuple(sorted(self._looks_at)),
            changes=tuple(sorted(self._changes)),
            names=tuple(sorted(self._names)),
            destroys=tuple(sorted(self._destroys)),
            overwrites=tuple(sorted(self._overwrites)),
            looks_outside=tuple(sorted(self._looks_outside)) if severity == _READS else (),
            changes_outside=tuple(sorted(map(shown, self._changes_outside))),
            outward_parts=tuple(tuple(map(shown, part)) for part in self._outward_parts),
            touches_guard=severity == _TOUCHES_GUARD,
            runs_unread_code=self.runs_unread_code,
            may_write=self._ran_unknown_code or self._adds or bool(self._written),
            needs=frozenset(needs),
            writes_outside=tuple(sorted(self._writes_outside)),
        )
