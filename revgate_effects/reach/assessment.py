"""What is known of a command before it runs."""

from enum import StrEnum
from typing import NamedTuple

from revgate_effects.effect import Effect


class Reach(StrEnum):
    """How far a command's changes can go."""

    READ = "read"
    """It is known to change nothing."""
    LOCAL = "local"
    """It may change the root folder, where a snapshot undoes it. Unknown programs are here."""
    OUTWARD = "outward"
    """It is known to change what no snapshot covers, or it is impossible to read."""


class Need(StrEnum):
    """Something that a known program needs, and that confined commands do not usually get."""

    CREDENTIALS = "credentials"
    """The owner's credentials, as for ``git fetch`` or ``kubectl get``."""
    REGISTRIES = "registries"
    """Only those for package registries."""
    SIGNING = "signing"
    """The keys with which git signs commits, if it is set to."""
    PROCESSES = "processes"
    """A view of other processes' open files and ports."""
    STORE = "store"
    """Writing in the guard's own folder, as ``revgate undo`` does."""
    WORK_TREE = "work_tree"
    """Writing any file in the root, even the owner's settings, as ``git checkout`` must."""


class Assessment(NamedTuple):
    """A command's reach, which is the worst of its parts, and the paths that it touches.

    ``reason`` is a sentence that explains the reach. Paths in the root are relative to it, and the
    root itself is ``"."``.
    """

    reach: Reach
    reason: str
    key: str
    """The command's text with its spacing, comments and needless quotes made uniform."""
    only_adds: bool = False
    """Whether it is local, and can neither remove nor overwrite anything."""
    looks_at: tuple[str, ...] = ()
    """The existing paths that its reading parts are given."""
    changes: tuple[str, ...] = ()
    """The paths that it is known to write or remove, or the folders that they lie in."""
    names: tuple[str, ...] = ()
    """The existing paths that it changes, or hands to a program that might change them."""
    destroys: tuple[str, ...] = ()
    """``fnmatch`` patterns for what it is known to remove or overwrite, with all that is inside."""
    overwrites: tuple[str, ...] = ()
    """The existing paths that it is known to write in place, and not to remove or add to."""
    looks_outside: tuple[str, ...] = ()
    """For a read, the outside paths that it reads, and the clients that it uses, as ``<git>``."""
    changes_outside: tuple[str, ...] = ()
    """The paths outside the root that it changes, and the programs of its other outward parts."""
    outward_parts: tuple[tuple[str, ...], ...] = ()
    """The words of each simple command or redirection that is outward."""
    touches_guard: bool = False
    """Whether it reaches the guard's own rules, snapshots or approvals."""
    runs_unread_code: bool = False
    """Whether it runs code that was not analysed, such as a build, outside its outward parts."""
    may_write: bool = False
    """Whether any part may change a file."""
    needs: frozenset[Need] = frozenset()
    """What its known programs need. A line that also runs unread code has only ``WORK_TREE``."""
    writes_outside: tuple[str, ...] = ()
    """The folders outside the root that it may write in, such as that of a new worktree."""

    @property
    def effect(self) -> Effect:
        """The class of action that a gate should assume where no snapshot is taken."""
        if self.reach is Reach.READ:
            return Effect.READ
        return Effect.REVERSIBLE if self.only_adds else Effect.IRREVERSIBLE
