"""Files that are too large to copy. A hard link in the store keeps one that is only deleted."""

from __future__ import annotations

import errno
import os
import shutil
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from revgate_effects.snapshots import helper, reading
from revgate_effects.snapshots.listing import LARGE, Entry, Listing
from revgate_effects.snapshots.scanning import path_of


def large_files(listing: Listing) -> dict[str, Entry]:
    return {name: entry for name, entry in listing.left_out.items() if entry.content == LARGE}


class LargeFiles:
    """The store's hard links to large files, named by inode. A write to the file changes both."""

    def __init__(self, root: str, folder: Path) -> None:
        self._root, self._folder = root, folder

    def keep(self, listing: Listing, known: Listing) -> None:
        """Link each large file of a new listing if possible, and note the hash of its two ends."""
        samples = {entry.version: entry.sample for entry in large_files(known).values()}
        for name, entry in large_files(listing).items():
            with suppress(OSError):
                self._folder.mkdir(mode=0o700, exist_ok=True)
                os.link(path_of(self._root, name), self.path(entry))
            sample = samples.get(entry.version) or self.sample(name, entry)
            listing.left_out[name] = entry.but(sample=sample, changed=0)

    def can_link(self, name: str) -> bool:
        """Say whether a file can be linked: it is the user's, and on the store's file system."""
        status = os.lstat(path_of(self._root, name))
        store = next(each for each in self._folder.parents if each.exists())
        return status.st_dev == store.stat().st_dev and os.geteuid() in (0, status.st_uid)

    def path(self, entry: Entry) -> Path:
        return self._folder / str(entry.inode)

    def has(self, entry: Entry) -> bool:
        """Say whether the store still has a file as it was when this entry was made."""
        with suppress(OSError):
            return Entry.of(self.path(entry).lstat()).version == entry.version
        return False

    def bring_back(self, entry: Entry, path: Path) -> None:
        try:
            os.link(self.path(entry), path)
        except OSError as error:  # To a confined command, the store is another file system.
            if error.errno != errno.EXDEV:
                raise
            shutil.copy2(self.path(entry), path)

    def keep_only(self, inodes: Collection[int]) -> None:
        for link in self._folder.glob("*"):
            if int(link.name) not in inodes:
                link.unlink()

    def sample(self, name: str, entry: Entry) -> str:
        return helper.run([entry.inode], reading.sample, path_of(self._root, name), entry.size)
