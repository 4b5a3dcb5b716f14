"""Restoring a directory: its live databases through SQLite, and then the other files."""

from __future__ import annotations

import os
import shutil
import stat
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from tempfile import TemporaryDirectory

from revgate_effects.snapshots import helper, rebuilding
from revgate_effects.snapshots.databases import copying, restoring, users
from revgate_effects.snapshots.listing import Entry, Listing
from revgate_effects.snapshots.objects import Objects
from revgate_effects.snapshots.reading import TIMEOUT
from revgate_effects.snapshots.scanning import owners_of_logs, path_of


def restore_tree(
    root: str, now: Listing, wanted: Listing, objects: Objects, keep: Callable[[], None]
) -> None:
    """Turn the paths that ``now`` lists into those that ``wanted`` lists.

    ``keep`` must record ``now`` as what was replaced. It is called before the first change, and
    again whenever ``now`` is updated with commits that a database received in the meantime.
    """
    wanted = _with_logs_applied(wanted, objects)
    for entry in rebuilding.to_write(now.entries, wanted.entries).values():
        if entry.kind == stat.S_IFREG:
            objects.verify(entry.content)
    in_place = _databases_to_restore_in_place(root, now, wanted)
    recorded = False

    def keep_database(name: str, copy: str) -> None:
        nonlocal recorded
        with open(copy, "rb") as file:
            digest = objects.add(file)
        if digest != now.entries[name].content:
            for each in in_place[name]:
                now.entries[each] = now.entries[each].but(content=digest, changed=0)
        elif recorded:
            return
        keep()
        recorded = True

    for name in in_place:
        if now.entries[name].content != wanted.entries[name].content:
            path, digest = rebuilding.place(root, name), wanted.entries[name].content
            restore_database(
                path, digest, objects, TIMEOUT, partial(keep_database, name), exact=True
            )
    if not recorded:
        keep()
    for name in in_place:
        rebuilding.set_attributes(rebuilding.place(root, name), wanted.entries[name])

    done = _links_to_sidecars(root, now, wanted).union(*in_place.values())
    rest = [{n: e for n, e in each.entries.items() if n not in done} for each in (now, wanted)]
    os.makedirs(os.path.dirname(root), exist_ok=True)
    rebuilding.rebuild(root, replace(now, entries=rest[0]), rest[1], objects.object)


def restore_database(
    path: str,
    digest: str,
    objects: Objects,
    timeout: float,
    keep: Callable[[str], None],
    *,
    exact: bool = False,
) -> None:
    """Write an object over a live database, as ``databases.restoring.restore`` describes."""
    arguments = path, str(objects.verify(digest)), str(objects.scratch), timeout, exact
    helper.run(
        helper.inodes(copying.with_sidecars([path])), restoring.restore, *arguments, callback=keep
    )


def _with_logs_applied(wanted: Listing, objects: Objects) -> Listing:
    """Merge each database with its logs, if the snapshot's old format saved them as plain files."""
    if wanted.time:
        return wanted
    files, wanted = wanted.files(), replace(wanted, entries=dict(wanted.entries), databases={})
    for name, entry in files.items():
        with objects.verify(entry.content).open("rb") as file:
            if not copying.header(file).startswith(copying.MAGIC):
                continue
        with TemporaryDirectory(dir=objects.scratch) as folder:
            copy = f"{folder}/database"
            for suffix in ("", *copying.LOGS):
                if name + suffix in files:
                    shutil.copyfile(objects.verify(files[name + suffix].content), copy + suffix)
            if copying.apply_logs(copy):
                with open(copy, "rb") as file:
                    wanted.entries[name] = entry.but(content=objects.add(file))
                wanted.databases[name] = []
                for suffix in copying.SIDECARS:
                    wanted.entries.pop(name + suffix, None)
    return wanted


def _databases_to_restore_in_place(
    root: str, now: Listing, wanted: Listing
) -> dict[str, list[str]]:
    """Return the databases to restore through SQLite, each with the names of its hard links.

    Their files must stay, since an open connection would not see a new file, and would go on
    writing to the old one. So this raises if an open database has to be removed or replaced.
    """
    files = now.files()
    changing = (files.keys() - wanted.entries.keys()) | (
        rebuilding.to_write(now.entries, wanted.entries).keys() & files.keys()
    )
    changing |= {n for n in files if n in wanted.entries and wanted.entries[n].kind != stat.S_IFREG}
    # SQLite cannot read these, but they may be encrypted databases.
    with_logs = owners_of_logs(files)
    changing |= owners_of_logs(changing)
    names = sorted(changing & files.keys() & {*now.databases, *wanted.databases, *with_logs})
    paths = [rebuilding.place(root, name) for name in names]
    in_use = helper.run(helper.inodes(paths), users.in_use, paths) if paths else {}

    links: dict[int, list[str]] = {}
    # Of a database's hard links, connections use the one beside which its logs lie.
    both = now.databases.keys() & wanted.databases.keys()
    for name in sorted(
        both, key=lambda name: (not copying.has_sidecars(path_of(root, name)), name)
    ):
        if files[name].inode == wanted.entries[name].inode:
            links.setdefault(files[name].inode, []).append(name)
    in_place = {}
    for name, path in zip(names, paths, strict=True):
        live, saved = files[name], wanted.entries.get(name)
        same_file = links.get(live.inode, [])
        if name in now.databases:
            fits = name in wanted.databases or (path in in_use and _is_empty(saved))
        else:
            fits = name in wanted.databases and path in in_use and name not in with_logs
        # Writing to a hard link that is new would change a file that may lie anywhere.
        if (
            fits
            and all(os.access(each, os.W_OK) for each in (path, os.path.dirname(path)))
            and (name in same_file or os.lstat(path).st_nlink == 1)
        ):
            in_place[same_file[0] if same_file else name] = same_file or [name]
        elif in_use.get(path) and (os.lstat(path).st_nlink == 1 or copying.has_sidecars(path)):
            raise OSError(
                f"{path} is open as a database, and the restore would remove or replace its file, "
                "so nothing was restored: close its connections and try again"
            )
    return in_place


def _links_to_sidecars(root: str, now: Listing, wanted: Listing) -> set[str]:
    """Return the hard links to a live database's logs. SQLite writes those, so they are skipped."""
    inodes = set()
    for name in now.databases.keys() & wanted.databases.keys():
        for suffix in copying.SIDECARS:
            with suppress(FileNotFoundError):
                inodes.add(os.lstat(path_of(root, name + suffix)).st_ino)
    linked = {name: entry.inode for name, entry in now.entries.items() if entry.inode in inodes}
    return {name for name, entry in wanted.entries.items() if linked.get(name) == entry.inode}


def _is_empty(entry: Entry | None) -> bool:
    return entry is not None and entry.kind == stat.S_IFREG and not entry.size
