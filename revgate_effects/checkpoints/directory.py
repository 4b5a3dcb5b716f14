"""A checkpoint for a directory."""

from __future__ import annotations

import errno
import hashlib
import json
import os
from pathlib import Path
from typing import Any

from revgate_effects.checkpoints.named import NamedSnapshots
from revgate_effects.snapshots import scanning
from revgate_effects.snapshots.folder import Folder
from revgate_effects.snapshots.listing import NO_ROOM, Listing
from revgate_effects.snapshots.restoring import restore_tree


class DirectoryCheckpoint:
    """Saves and restores a whole directory.

    It saves contents, modes, owners, modification times and links, which it never follows. It does
    not save sockets, pipes, devices, extended attributes, or which files are hard links. A file is
    read again unless its size, inode, modification time and change time are all unchanged, and on
    Windows it always is. Only Linux is tested.

    A SQLite database is recognised by its header, and treated as ``SQLiteCheckpoint`` does. One
    that was created after the snapshot is removed, and while it is open the restore is refused. A
    damaged or encrypted one is saved as plain files, with its log.

    Args:
        root: The directory. A target that is a relative path starts from here.
        store: Where snapshots are kept, outside ``root``. By default the user's state folder.
        keep: How many of the newest snapshots are kept, and as many again of those that restores
            made.
    """

    def __init__(
        self,
        root: str | os.PathLike[str],
        store: str | os.PathLike[str] | None = None,
        *,
        keep: int = 20,
    ) -> None:
        self.root = Path(root).resolve()
        self._store = Folder(self.root, Folder.place(self.root, store))
        self._named = NamedSnapshots(self._store, keep, "directory")
        if not self.root.is_dir() and (self.root.exists() or not self.snapshots()):
            raise ValueError(f"{root} is not a directory")
        self._latest: tuple[str, Listing] = "", Listing()
        """The newest listing that is known to be stored, with its hash."""

    def snapshots(self) -> list[str]:
        """Return the snapshots' names, oldest first."""
        return self._named.names()

    def snapshot(self, target: Any = None) -> str:
        """Save the whole directory, and return the snapshot's name. A target outside it raises."""
        for path in self._paths(target):
            if not Path(os.path.realpath(path)).is_relative_to(self.root):
                raise ValueError(f"{path} leads outside {self.root}, so no snapshot can save it")
        with self._store.locked():
            if self.root.is_symlink() or not self.root.is_dir():
                raise ValueError(f"{self.root} is no longer a directory")
            name = self._named.commit(self._save(self._scan()))
            self._named.prune()
            return name

    def restore(self, snapshot: str) -> str:
        """Go back to a snapshot. Return the name of a new snapshot of what this replaced.

        A damaged snapshot is refused before anything changes. The restore goes file by file, and
        stops rather than overwrite a write made meanwhile. If it is interrupted, run it again.
        """
        with self._store.locked():
            wanted, now = self._store.load(self._named.read(snapshot).content), self._scan().copy()
            replaced = None

            def keep() -> None:
                nonlocal replaced
                replaced = self._named.commit(self._save(now.copy()), snapshot, replaced)

            restore_tree(str(self.root), now, wanted, self._store, keep)
            # After an interruption, only the first attempt saved the directory as it was.
            return self._named.finish_restore(snapshot)[0]

    def fingerprint(self, target: Any = None) -> str:
        """Return a hash of the target's files, or of all files if it is no existing path."""
        places = [path for path in self._paths(target) if os.path.lexists(path)] or [self.root]
        seen: list[Any] = []
        for place in places:
            real = Path(os.path.realpath(place))
            seen.append(str(real))
            if real.is_relative_to(self.root):
                under = "/".join(real.relative_to(self.root).parts)
                entries = self._hashed(under).entries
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
        content = next((self._named.read(name).content for name in self.snapshots()[-1:]), "")
        self._latest = content, self._store.load(content) if content else Listing()
        return self._complete(self._store.scan(self._latest[1]))

    def _hashed(self, under: str) -> Listing:
        """List and hash all under one path, without saving anything."""
        root, known = str(self.root), self._latest[1]
        listing, seen = scanning.walk(root, known, [under])
        scanning.read(root, listing, scanning.unread(root, listing, known, seen), None)
        return self._complete(listing)

    def _complete(self, listing: Listing) -> Listing:
        for name, entry in listing.left_out.items():
            if entry.content == NO_ROOM:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(self._store.folder))
            raise PermissionError(f"{self.root / name} cannot be read, so no snapshot can save it")
        return listing

    def _save(self, listing: Listing) -> str:
        if listing is not self._latest[1]:
            self._latest = self._store.save(listing), listing
        return self._latest[0]
