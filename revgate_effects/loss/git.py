"""Reading a git repository out of a snapshot.

The repository may have been written by an agent. Git itself is never run, so nothing that its
configuration names is executed, and whatever cannot be parsed counts as absent. Dulwich is
imported only when it is needed, since most commands lose nothing.
"""

from __future__ import annotations

import hashlib
import io
import re
import stat
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, suppress
from functools import cached_property
from itertools import islice
from typing import Any, BinaryIO, NamedTuple

_ID = re.compile(rb"[0-9a-f]{64}|[0-9a-f]{40}")
_REF = re.compile(r"refs/.+|(worktrees/[^/]+/)?HEAD")
_MOST_BYTES = 2**27
MOST_COMMITS = 20_000
"""How many commits are followed. Content that only older commits hold counts as lost."""
_MOST_TREES = 50_000


class Commit(NamedTuple):
    id: bytes
    tree: bytes
    parents: list[bytes]
    authored: tuple[bytes, int]
    """By whom and when. Amending and rebasing keep both."""
    subject: str


def index_entries(data: bytes, algorithm: str = "sha1") -> list[Any] | None:
    """Return the entries of an index, or None if it cannot be read. A missing one has none."""
    from dulwich import index, object_format

    with suppress(Exception):
        form = object_format.get_object_format(algorithm)
        return list(index.read_index(io.BytesIO(data), form)) if data else []
    return None


def read_index(data: bytes, algorithm: str = "sha1") -> dict[str, bytes]:
    """Return the id of each staged file."""
    return {_name(entry.name): entry.sha for entry in index_entries(data, algorithm) or ()}


def _name(name: bytes) -> str:
    return name.decode(errors="surrogateescape")


class Repository:
    """The git repository whose files are in ``folder``, which ends in a slash.

    Args:
        paths: All files of the tree that it is in.
        open: Opens one of those files.
        cleanup: Closes the packs that it opens.
        checkouts: For each working tree's path prefix, the folder in the repository that has its
            HEAD and index: "" or "worktrees/NAME/". Methods take that folder as ``own``.
    """

    def __init__(
        self,
        folder: str,
        paths: Collection[str],
        open: Callable[[str], BinaryIO],
        cleanup: ExitStack,
        checkouts: dict[str, str],
    ) -> None:
        self.checkouts = checkouts
        self._staged: dict[str, dict[str, bytes]] = {}
        self.folder, self._open, self._cleanup = folder, open, cleanup
        self._names = {path[len(folder) :] for path in paths if path.startswith(folder)}
        is_sha256 = re.search(rb"objectformat\s*=\s*sha256", self.read("config"), re.IGNORECASE)
        self.algorithm = "sha256" if is_sha256 else "sha1"
        self._trees: dict[bytes, dict[str, tuple[bool, bytes]]] = {}
        self._reached: set[bytes] = set()
        self._unreached = self._all_blobs()

    @property
    def work_tree(self) -> str | None:
        """The path prefix of its first working tree, or None for a bare repository."""
        return next(iter(self.checkouts), None)

    def read(self, name: str) -> bytes:
        if name not in self._names:
            return b""
        with self._open(self.folder + name) as file:
            return file.read()

    @cached_property
    def pointers(self) -> dict[str, bytes]:
        """What each ref and each checkout's HEAD holds: an id, or "ref: " and another's name."""
        found = {}
        for line in self.read("packed-refs").splitlines():
            target, _, packed = line.partition(b" ")
            if _ID.fullmatch(target):
                found[_name(packed)] = target
        for name in sorted(self._names):
            if _REF.fullmatch(name) and not name.endswith(".lock"):
                target = self.read(name).strip()
                if _ID.fullmatch(target) or target.startswith(b"ref: "):
                    found[name] = target
        return found

    @cached_property
    def stashes(self) -> dict[bytes, bytes]:
        """Each stash's line in the reflog, by its id, oldest first."""
        if (newest := self.pointers.get("refs/stash")) is None:
            return {}
        lines = self.read("logs/refs/stash").splitlines()
        found = {line.split(b" ")[1]: line for line in lines if b" " in line}
        return (
            found if newest in found else found | {newest: b"%s %s - <> 0 +0000" % (newest, newest)}
        )

    @cached_property
    def refs(self) -> dict[str, bytes]:
        """What each branch, tag, detached HEAD and stash points to."""
        found = {
            n: id for n, id in self.pointers.items() if _ID.fullmatch(id) and n != "refs/stash"
        }
        return found | {f"stash@{{{n}}}": id for n, id in enumerate(reversed(self.stashes))}

    def staged(self, own: str) -> dict[str, bytes]:
        """Return the id of each file in a checkout's index."""
        if own not in self._staged:
            self._staged[own] = read_index(self._indexes.get(own, b""), self.algorithm)
        return self._staged[own]

    @cached_property
    def _indexes(self) -> dict[str, bytes]:
        return {own: self.read(f"{own}index") for own in {"", *self.checkouts.values()}}

    @cached_property
    def _packs(self) -> dict[str, Any]:
        from dulwich import object_format, pack

        found, kind = {}, object_format.get_object_format(self.algorithm)
        for name in self._names:
            if name.startswith("objects/pack/") and name.endswith(".pack"):
                with suppress(Exception):
                    index = io.BytesIO(self.read(name.removesuffix("pack") + "idx"))
                    file = self._cleanup.enter_context(self._open(self.folder + name))
                    data = pack.PackData(name, kind, file)
                    self._cleanup.callback(data.close)
                    opened = pack.Pack.from_objects(
                        data, pack.load_pack_index_file(name, index, kind)
                    )
                    self._cleanup.callback(opened.close)
                    found[name] = opened
        return found

    def packed_in(self, name: str) -> Iterable[bytes]:
        """Return the ids of the objects in one pack."""
        ids: Iterable[bytes] = self._packs.get(name, ())
        return ids

    def _loose(self, id: bytes) -> str:
        return f"objects/{_name(id[:2])}/{_name(id[2:])}"

    def has(self, id: bytes) -> bool:
        """Say whether an object is stored, reachable or not."""
        with suppress(Exception):
            return self._loose(id) in self._names or any(
                id in pack for pack in self._packs.values()
            )
        return False

    def _object(self, id: bytes, kind: bytes) -> Any:
        """Return an object if it is of this kind. A tag stands for what it points to."""
        from dulwich import object_format, objects

        found: Any = None
        with suppress(Exception):
            form = object_format.get_object_format(self.algorithm)
            if data := self.read(self._loose(id)):
                found = objects.ShaFile.from_file(
                    io.BytesIO(data), object_format=form, max_size=_MOST_BYTES
                )
            else:
                number, raw = next(pack.get_raw(id) for pack in self._packs.values() if id in pack)
                found = objects.ShaFile.from_raw_string(number, raw, object_format=form)
            if found.type_name == b"tag":
                return self._object(found.object[1], kind)
        return found if found is not None and found.type_name == kind else None

    def blob(self, id: bytes | None) -> bytes:
        found = self._object(id, b"blob") if id else None
        return b"" if found is None else bytes(found.data)

    def commit(self, id: bytes) -> Commit | None:
        with suppress(Exception):
            found = self._object(id, b"commit")
            subject = _name(found.message.strip().partition(b"\n")[0])
            own_id = self._id(b"commit", found.as_raw_string())
            return Commit(
                own_id, found.tree, found.parents, (found.author, found.author_time), subject
            )
        return None

    def entries(self, tree: bytes | None) -> dict[str, tuple[bool, bytes]]:
        """Return a tree's files and folders by name: whether each is a folder, and its id."""
        if tree and tree not in self._trees:
            self._trees[tree] = {}
            with suppress(Exception):
                self._trees[tree] = {
                    _name(name): (stat.S_ISDIR(mode), id)
                    for name, mode, id in self._object(tree, b"tree").iteritems()
                    if stat.S_ISDIR(mode) or stat.S_ISREG(mode)
                }
        return self._trees[tree] if tree else {}

    def committed(self, own: str, path: str) -> bytes | None:
        """Return the id of a file at a checkout's HEAD."""
        head = self.pointers.get(f"{own}HEAD", b"")
        commit = self.commit(self.refs.get(_name(head).removeprefix("ref: "), head))
        id = commit.tree if commit else None
        for part in path.split("/"):
            id = self.entries(id).get(part, (False, None))[1]
        return id

    def versions(self, path: str) -> list[bytes]:
        """Return a working file's contents in the index and at HEAD."""
        start = max((each for each in self.checkouts if path.startswith(each)), default=None)
        if start is None:
            return []
        own, name = self.checkouts[start], path[len(start) :]
        committed, index = self.committed(own, name), self._indexes[own]
        # A large index is slow to parse, and seldom has a version of its own. Version 4 of its
        # format shortens the names, so there they cannot be searched for.
        spelt = name.encode(errors="surrogateescape") + b"\0"
        as_committed = bytes.fromhex(_name(committed or b"")) + len(spelt[:-1]).to_bytes(2) + spelt
        is_plain = index[7:8] != b"\4" and (
            spelt not in index or (committed and as_committed in index)
        )
        staged = None if is_plain else self.staged(own).get(name)
        return [self.blob(id) for id in {staged, committed} if id]

    def history(self, tips: Iterable[bytes], stop: Collection[bytes] = ()) -> Iterator[Commit]:
        """Yield the commits that some tips lead to, nearest first, up to those in ``stop``."""
        waiting = list(dict.fromkeys(tips))
        seen = set(waiting)
        for id in islice(waiting, MOST_COMMITS):  # The list grows as it is read.
            if id not in stop and (commit := self.commit(id)) and commit.id not in stop:
                yield commit
                waiting += [parent for parent in commit.parents if parent not in seen]
                seen.update(commit.parents)

    def _id(self, kind: bytes, data: bytes) -> bytes:
        hashed = hashlib.new(self.algorithm, b"%s %d\0" % (kind, len(data)))
        hashed.update(data)
        return hashed.hexdigest().encode()

    def holds(self, data: bytes) -> bool:
        """Say whether the index or a reachable commit has a file with these contents."""
        id = self._id(b"blob", data)
        if not self.has(id):
            return False
        is_staged = any(bytes.fromhex(_name(id)) in index for index in self._indexes.values())
        return is_staged or id in self._reached or id in self._unreached

    def _all_blobs(self) -> Iterator[bytes]:
        """Yield each reachable file's id once, noting it in ``_reached``."""
        trees: set[bytes] = set()
        for commit in self.history(self.refs.values()):
            waiting = [commit.tree]
            while waiting and len(trees) < _MOST_TREES:
                if (tree := waiting.pop()) not in trees:
                    trees.add(tree)
                    for is_folder, id in self.entries(tree).values():
                        if is_folder:
                            waiting.append(id)
                        elif id not in self._reached:
                            self._reached.add(id)
                            yield id
