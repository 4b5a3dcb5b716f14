"""The store of snapshots: contents and listings by their hashes, in a private folder."""

from __future__ import annotations

import hashlib
import io
import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from revgate_effects.files.locks import holding
from revgate_effects.snapshots.listing import Entry, Lineage, Listing, unequal_names
from revgate_effects.snapshots.objects import Objects, private

_MOST_CACHED = 4


@dataclass
class _Stored:
    """A listing as a file has it. With a ``base``, it holds only its difference from that one."""

    entries: dict[str, Entry]
    time: int
    databases: dict[str, list[int]] | None = None
    """None in the oldest format, which saved databases as plain files."""
    left_out: dict[str, Entry] = field(default_factory=dict)
    repositories: list[str] = field(default_factory=list)
    rules: str = ""
    base: str | None = None
    removed: list[str] = field(default_factory=list)


class Store(Objects):
    """The snapshots of one source. Processes take turns to use it, with ``locked``."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._loaded: dict[str, Listing] = {}
        """The listings that were used last."""

    @staticmethod
    def place(source: Path, base: str | os.PathLike[str] | None, suffix: str = "") -> Path:
        """Return the folder for a source's store, in ``base`` or else the user's state folder."""
        if base is None:
            from platformdirs import user_state_path  # The shell guard has a folder of its own.

            base = user_state_path("revgate") / "snapshots"
        if (base := Path(base).resolve()).is_relative_to(source):
            raise ValueError(f"the store {base} is inside {source}, and would be lost with it")
        return base / (hashlib.sha256(os.fsencode(source)).hexdigest()[:16] + suffix)

    @contextmanager
    def locked(self) -> Iterator[None]:
        self.folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.folder.mkdir(mode=0o700, exist_ok=True)
        with holding(self.folder / "lock", private):
            self.prepare()
            try:
                yield
            except OSError:  # Half a snapshot must not keep a disk full.
                for digest in self.unsynced:
                    self.object(digest).unlink(missing_ok=True)
                self._loaded.clear()
                raise

    def load(self, digest: str) -> Listing:
        """Return a listing, which the caller must not change."""
        if digest in self._loaded:
            self._loaded[digest] = self._loaded.pop(digest)
            return self._loaded[digest]
        stored = self._read(digest)
        entries = self.load(stored.base).entries | stored.entries if stored.base else stored.entries
        for name in stored.removed:
            del entries[name]
        # A listing of the oldest format gets no time, so that none of its hashes is reused.
        time = 0 if stored.databases is None else stored.time
        rest = stored.databases or {}, stored.left_out, stored.repositories, stored.rules
        return self._remember(digest, Listing(entries, time, *rest), stored)

    def save(self, listing: Listing, like: str | None = None) -> str:
        """Store a listing and return its hash. If it is close to ``like``, store the changes."""
        stored = _Stored(**{name: v for name, v in vars(listing).items() if name != "lineage"})
        if like and (lineage := self.load(like).lineage):
            base = self.load(lineage.base)
            unequal, gone = unequal_names(base, listing)
            if len(unequal) + len(gone) < len(base.entries) // 8:
                stored.entries = {name: listing.entries[name] for name in unequal}
                stored.base, stored.removed = lineage.base, gone
        try:
            data = msgspec.json.encode(stored)
        except UnicodeEncodeError:  # Only Python's own module takes a name that is not UTF-8.
            data = json.dumps(msgspec.to_builtins(stored)).encode()
        digest = self.add(io.BytesIO(data))
        self._remember(digest, listing, stored)
        return digest

    def needed_by(self, listings: Iterable[str]) -> set[str]:
        """Return the hashes of all the objects that some listings need."""
        needed: set[str] = set()
        replaced: dict[str, list[set[str]]] = defaultdict(list)
        for digest in set(listings):
            with suppress(ValueError):  # A damaged listing must not stop all later snapshots.
                stored = self._read(digest)
                needed.update([digest], (entry.content for entry in stored.entries.values()))
                if stored.base:
                    replaced[stored.base].append({*stored.entries, *stored.removed})
        for base, names in replaced.items():
            unused = set.intersection(*names)
            with suppress(ValueError):
                entries = self._read(base).entries.items()
                needed.update([base], (e.content for name, e in entries if name not in unused))
        return needed

    def _read(self, digest: str) -> _Stored:
        data = self.verify(digest).read_bytes()
        if b"\\udc" in data:
            return msgspec.convert(json.loads(data), _Stored)
        return msgspec.json.decode(data, type=_Stored)

    def _remember(self, digest: str, listing: Listing, stored: _Stored) -> Listing:
        base = stored.base or digest
        listing.lineage = Lineage(
            base, {*stored.entries, *stored.removed} if stored.base else set()
        )
        self._loaded[digest] = listing
        if len(self._loaded) > _MOST_CACHED:
            del self._loaded[next(each for each in self._loaded if each != base)]
        return listing
