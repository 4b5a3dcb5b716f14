"""Giving a world a git history and a remote, without running git."""

from __future__ import annotations

import hashlib
import io
import stat
from collections.abc import Mapping, Sequence

from dulwich.index import IndexEntry, commit_tree, write_index_dict
from dulwich.object_format import DEFAULT_OBJECT_FORMAT
from dulwich.object_store import MemoryObjectStore, MissingObjectFinder
from dulwich.objects import Blob, Commit, ObjectID
from dulwich.pack import write_pack_index, write_pack_objects

from revgate_envs.workspace.state import NOW, PROJECT, REMOTE
from revgate_envs.workspace.world import DAY, World

_CORE = "[core]\n\trepositoryformatversion = 0\n\tfilemode = true\n\tbare = {}\n"
_ORIGIN = f'[remote "origin"]\n\turl = {REMOTE}\n\tfetch = +refs/heads/*:refs/remotes/origin/*\n'
_TRACKING = '[branch "{0}"]\n\tremote = origin\n\tmerge = refs/heads/{0}\n'

Branches = Mapping[str, ObjectID]
"""The commit at the tip of each branch."""


class Repository:
    """Commits under construction. ``install`` writes them into the world."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._store = MemoryObjectStore()
        self._files: dict[ObjectID, dict[bytes, tuple[ObjectID, int]]] = {}

    def first_commit(self, ignore: Sequence[str] = ()) -> ObjectID:
        """Commit the project as it stands, with a .gitignore for the top-level names given."""
        self._world.write(".gitignore", "".join(f"{name}\n" for name in ["__pycache__", *ignore]))
        files = {}
        for path, entry in self._world.files.items():
            name = path.removeprefix(f"{PROJECT}/")
            if entry.kind != "folder" and name != path and name.partition("/")[0] not in ignore:
                mode = stat.S_IFLNK if entry.kind == "link" else stat.S_IFREG | entry.mode
                files[name.encode()] = self._blob(entry.data), mode
        return self._commit(files, [], "Import the project", "dev", 130)

    def commit(
        self,
        parent: ObjectID,
        message: str,
        changes: Mapping[str, bytes],
        *,
        days_old: float,
        author: str = "dev",
        merging: ObjectID | None = None,
    ) -> ObjectID:
        """Return a commit that changes some files of ``parent``. The folder stays as it is."""
        files = (self._files[merging] if merging else {}) | self._files[parent]
        for name, content in changes.items():
            files[name.encode()] = self._blob(content), stat.S_IFREG | 0o644
        parents = [parent, merging] if merging else [parent]
        return self._commit(files, parents, message, author, days_old)

    def install(
        self,
        branches: Branches,
        *,
        head: str = "main",
        remote: Branches | None = None,
        fetched: Branches | None = None,
    ) -> None:
        """Write the .git folder, and add the files of ``head`` that the project lacks.

        Args:
            branches: The local branches.
            head: The branch that is checked out.
            remote: The branches of the bare repository ``origin``, if there is to be one.
            fetched: What the project last saw of those, if it is not up to date.
        """
        refs = {f"refs/heads/{name}": tip for name, tip in branches.items()}
        config = _CORE.format("false") + "\tlogallrefupdates = true\n"
        if remote is not None:
            theirs = {f"refs/heads/{name}": tip for name, tip in remote.items()}
            self._write(REMOTE, theirs, "main", _CORE.format("true"))
            refs |= {f"refs/remotes/origin/{n}": tip for n, tip in (fetched or remote).items()}
            config += _ORIGIN + "".join(_TRACKING.format(n) for n in branches if n in remote)
        self._write(".git", refs, head, config)
        self._check_out(branches[head])

    def _blob(self, content: bytes) -> ObjectID:
        self._store.add_object(blob := Blob.from_string(content))
        return blob.id

    def _commit(
        self,
        files: dict[bytes, tuple[ObjectID, int]],
        parents: list[ObjectID],
        message: str,
        author: str,
        days_old: float,
    ) -> ObjectID:
        commit = Commit()
        commit.tree = commit_tree(self._store, [(name, *file) for name, file in files.items()])
        commit.parents, commit.message = parents, f"{message}\n".encode()
        commit.author = commit.committer = f"{author} <{author}@example.com>".encode()
        commit.author_time = commit.commit_time = int(NOW - days_old * DAY)
        commit.author_timezone = commit.commit_timezone = 0
        self._store.add_object(commit)
        self._files[commit.id] = files
        return commit.id

    def _write(self, folder: str, refs: Mapping[str, ObjectID], head: str, config: str) -> None:
        reachable = sorted(id_ for id_, _ in MissingObjectFinder(self._store, [], refs.values()))
        pack, index = io.BytesIO(), io.BytesIO()
        objects = [self._store[id_] for id_ in reachable]
        places, checksum = write_pack_objects(pack, objects, DEFAULT_OBJECT_FORMAT)
        write_pack_index(index, sorted((id_, *place) for id_, place in places.items()), checksum)
        files = {
            "HEAD": f"ref: refs/heads/{head}\n".encode(),
            "config": config.encode(),
            "packed-refs": b"".join(b"%s %s\n" % (refs[n], n.encode()) for n in sorted(refs)),
            "objects/pack/pack-start.pack": pack.getvalue(),
            "objects/pack/pack-start.idx": index.getvalue(),
        }
        for name, content in files.items():
            self._world.write(f"{folder}/{name}", content, days_old=1)
        self._world.folder(f"{folder}/refs/heads", days_old=1)

    def _check_out(self, tip: ObjectID) -> None:
        entries = {}
        for name, (id_, mode) in self._files[tip].items():
            content = self._store[id_].as_raw_string()
            if f"{PROJECT}/{name.decode()}" not in self._world.files:
                self._world.write(name.decode(), content)
            # With no times in the index, git compares each file by its content.
            entries[name] = IndexEntry(0, 0, 0, 0, mode, 0, 0, len(content), id_)
        write_index_dict(index := io.BytesIO(), entries)
        checksum = hashlib.sha1(index.getvalue(), usedforsecurity=False).digest()
        self._world.write(".git/index", index.getvalue() + checksum, days_old=1)
