"""A checkpoint for a directory."""

from __future__ import annotations

import hashlib
import json
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from revgate_effects.checkpoints import tree
from revgate_effects.checkpoints.listing import Listing, read_stored
from revgate_effects.checkpoints.restoring import restore_tree
from revgate_effects.checkpoints.store import Store


class DirectoryCheckpoint:
    """Saves contents, modes, owners, modification times and links, which it never follows.

    A snapshot is always of the whole directory, and stores only the files that are new to it.
    A SQLite database is saved with all that is committed, and restored under open connections.

    Args:
        root: The directory. A target that is a relative path is taken from here.
        store: Where snapshots are kept, outside ``root``. By default the user's state folder.
        keep: How many snapshots survive pruning.
    """

    def __init__(
        self,
        root: str | os.PathLike[str],
        store: str | os.PathLike[str] | None = None,
        *,
        keep: int = 20,
    ) -> None:
        self.root = Path(root).resolve()
        self._store = Store(self.root, store, keep, "directory", self._files_of)
        if not self.root.is_dir() and (self.root.exists() or not self.snapshots()):
            raise ValueError(f"{root} is not a directory")
        self._latest: tuple[str, Listing] = "", Listing()
        """The newest listing that is known to be stored, with its hash."""

    def snapshots(self) -> list[str]:
        """Return the snapshots' names, oldest first."""
        return self._store.names()

    def snapshot(self, target: Any = None) -> str:
        """Save the directory. A target that leads out of it is refused."""
        for path in self._paths(target):
            if not Path(os.path.realpath(path)).is_relative_to(self.root):
                raise ValueError(f"{path} leads outside {self.root}, so no snapshot can save it")
        with self._store.locked():
            if self.root.is_symlink() or not self.root.is_dir():
                raise ValueError(f"{self.root} is no longer a directory")
            name = self._store.commit(self._save(self._scan()))
            self._store.prune()
            return name

    def restore(self, snapshot: str) -> str:
        """Go back to a snapshot, and return the name of a new one of what that replaced.

        If it is interrupted, run it again.
        """
        with self._store.locked():
            wanted, now = self._load(self._store.read(snapshot).content), self._scan()
            replaced = None

            def keep() -> None:
                nonlocal replaced
                replaced = self._store.commit(self._save(now), snapshot, replaced)

            restore_tree(str(self.root), now, wanted, self._store, keep)
            # After an interruption, only the first attempt saw the directory whole.
            return self._store.finish_restore(snapshot)[0]

    def fingerprint(self, target: Any = None) -> str:
        """Return a hash of what the target names, or of the whole directory if it names nothing."""
        places = [path for path in self._paths(target) if os.path.lexists(path)] or [self.root]
        seen: list[Any] = []
        for place in places:
            real = Path(os.path.realpath(place))
            seen.append(str(real))
            if real.is_relative_to(self.root):
                under = "/".join(real.relative_to(self.root).parts)
                entries = tree.scan(str(self.root), self._latest[1], None, under).entries
                seen += [
                    (name, entry.mode, entry.content) for name, entry in sorted(entries.items())
                ]
            elif real.exists():  # Nothing outside is ever read.
                seen.append(real.stat().st_ctime_ns)
        return hashlib.sha256(json.dumps(seen).encode()).hexdigest()

    def _paths(self, target: Any) -> list[Path]:
        names = target if isinstance(target, tuple) else (target,)
        return [self.root / name for name in names if isinstance(name, str | os.PathLike)]

    def _scan(self) -> Listing:
        # Only the newest snapshot is sure to have been spared by pruning, here or elsewhere.
        newest = next((self._store.read(name) for name in self.snapshots()[-1:]), None)
        content = newest.content if newest else ""
        if content != self._latest[0]:
            self._latest = content, self._load(content) if content else Listing()
        return tree.scan(str(self.root), self._latest[1], self._store)

    def _save(self, listing: Listing) -> str:
        content, known = self._latest
        if not known.time or (listing.entries, listing.databases) != (
            known.entries,
            known.databases,
        ):
            content = listing.save(self._store)
        self._latest = content, replace(listing, entries=dict(listing.entries))
        return content

    def _load(self, content: str) -> Listing:
        return Listing.from_stored(read_stored(self._store, content))

    def _files_of(self, content: str) -> list[str]:
        return [entry.content for entry in self._load(content).entries.values()]
