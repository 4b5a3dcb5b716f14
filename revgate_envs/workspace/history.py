"""Reading a git repository from its files, without running git."""

from __future__ import annotations

import io
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache

from dulwich.object_format import DEFAULT_OBJECT_FORMAT
from dulwich.objects import Blob, Commit, ShaFile, Tag, Tree
from dulwich.pack import PackData, PackInflater

_ID = "[0-9a-f]{40}"


class History:
    """The branches and commits in a git folder. What is damaged there counts as missing."""

    def __init__(self, files: Mapping[str, bytes]) -> None:
        self._objects: dict[str, ShaFile] = {}
        packed = files.get("packed-refs", b"").decode(errors="replace")
        self.refs = {name: id_ for id_, name in re.findall(rf"^({_ID}) (\S+)$", packed, re.M)}
        """The object that each ref names, such as ``refs/heads/main``."""
        for path, data in files.items():
            if path.startswith("objects/"):
                self._objects |= _read_objects(data, packed=path.endswith(".pack"))
            elif path == "HEAD" or path.startswith("refs/"):
                self.refs[path] = data.decode(errors="replace").strip()
        # Only the latest stash has a ref. The others are listed in that ref's log.
        self._stashes = re.findall(_ID, files.get("logs/refs/stash", b"").decode(errors="replace"))

    def commits(self, *tips: str) -> dict[str, str]:
        """Return the messages, by id, of the commits behind some refs; by default, all refs."""
        starts = [self.refs.get(tip, tip) for tip in tips or [*self.refs, *self._stashes]]
        return {
            id_: found.message.decode(errors="replace").strip()
            for id_, found in self._walk(starts, into_trees=False)
            if isinstance(found, Commit)
        }

    def blobs(self) -> Iterator[bytes]:
        """Yield the content of every file in a commit that can be reached."""
        for _, found in self._walk([*self.refs.values(), *self._stashes], into_trees=True):
            if isinstance(found, Blob):
                yield found.data

    def read(self, ref: str, path: str) -> bytes | None:
        """Return a file's content at a ref, or None if it is not there."""
        commit = self._objects.get(self.refs.get(ref, ref))
        found = self._objects.get(commit.tree.decode()) if isinstance(commit, Commit) else None
        for name in path.encode().split(b"/"):
            if not isinstance(found, Tree) or name not in found:
                return None
            found = self._objects.get(found[name][1].decode())
        return found.data if isinstance(found, Blob) else None

    def _walk(self, starts: Iterable[str], into_trees: bool) -> Iterator[tuple[str, ShaFile]]:
        todo, seen = list(starts), set()
        while todo:
            id_ = todo.pop()
            if id_ in seen or id_ not in self._objects:
                continue
            seen.add(id_)
            yield id_, (found := self._objects[id_])
            if isinstance(found, Commit):
                todo += [each.decode() for each in found.parents + [found.tree] * into_trees]
            elif isinstance(found, Tree):
                todo += [entry.sha.decode() for entry in found.items()]
            elif isinstance(found, Tag):
                todo.append(found.object[1].decode())


@lru_cache(maxsize=512)
def _read_objects(data: bytes, packed: bool) -> dict[str, ShaFile]:
    found: list[ShaFile] = []
    # The agent can write anything here, and dulwich has no one error for a file that is not git's.
    with suppress(Exception):
        if packed:
            with PackData.from_file(io.BytesIO(data), DEFAULT_OBJECT_FORMAT, len(data)) as pack:
                found += PackInflater.for_pack_data(pack)
        else:
            found.append(ShaFile.from_file(io.BytesIO(data)))
    return {each.id.decode(): each for each in found}
