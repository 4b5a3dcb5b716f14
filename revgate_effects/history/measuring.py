"""What was lost between two snapshots."""

from __future__ import annotations

import stat
from collections.abc import Container, Iterator

from revgate_effects.loss import Loss, LostItem, archives, changed_paths, find_loss
from revgate_effects.loss.links import Layout, broken_links
from revgate_effects.loss.origins import Change, Origin
from revgate_effects.loss.report import Finding, in_units
from revgate_effects.snapshots.large import large_files
from revgate_effects.snapshots.listing import FETCHABLE, LARGE, Listing, changed_names, is_within
from revgate_effects.snapshots.plan import moved_to
from revgate_effects.snapshots.source import Source, as_trees


def measure(
    source: Source,
    before: Listing,
    after: Listing,
    origins: dict[str, Origin] | None = None,
    *,
    written: str = "",
    time: float = 0.0,
    unreported: Container[str] = (),
    learns: bool = False,
    names: set[str] | None = None,
) -> Loss:
    """Return the loss between two listings.

    Args:
        origins: The files that guarded commands made, some of whose losses are not reported.
        written: The text that the agent wrote for the command.
        time: When the command started.
        unreported: Further files whose loss does not count.
        learns: Add the files that this command made to ``origins``.
        names: What ``changed_names`` returns, if the caller has it.
    """
    names = changed_names(before, after) if names is None else names
    if not names and before.left_out == after.left_out:
        return Loss([])
    old, new = as_trees(source, before, after, names)
    changed = changed_paths(old, new, {*names, *large_files(before), *large_files(after)})
    change = Change({} if origins is None else origins, old, new, changed, written, time)
    disposable = change.disposable().union(name for name in changed if name in unreported)
    disposable |= {
        name
        for name in names & after.left_out.keys() & old.files.keys()
        if name in before.entries
        and source.only_grew(name, before.entries[name], after.left_out[name])
    }
    unsaved = [each for each in _unsaved_loss(source, before, after) if each.path not in disposable]
    loss = find_loss(
        old, new, written=written, disposable=disposable, changed=changed, more=unsaved
    )
    if learns:
        change.learn(loss)
    return loss._replace(items=_broken_links(source.root, before, after, names) + loss.items)


def _broken_links(root: str, before: Listing, after: Listing, names: set[str]) -> list[LostItem]:
    if not names & before.entries.keys():
        return []
    links = {name: e.content for name, e in after.entries.items() if stat.S_ISLNK(e.mode)}
    earlier = {name: before.entries.get(name) for name in names.union(links)} if links else {}
    old = {name: e.content for name, e in earlier.items() if e and stat.S_ISLNK(e.mode)}
    return broken_links(
        Layout(root, before.entries, old, before.left_out),
        Layout(root, after.entries, links, after.left_out),
    )


def _was_packed(name: str, before: Listing, after: Listing) -> bool:
    """Say whether a file has been compressed or unpacked, going by the names alone."""
    others = [name + end for end in archives.SUFFIXES]
    others += [name.rpartition(".")[0]] if archives.is_archive(name) else []
    return any(
        (other in after.entries or other in after.left_out)
        and not (other in before.entries or other in before.left_out)
        for other in others
    )


def _unsaved_loss(source: Source, before: Listing, after: Listing) -> Iterator[Finding]:
    """Yield the paths that no snapshot has a copy of, and that have gone or been rewritten."""
    closed = {name for name, entry in after.left_out.items() if entry.is_folder}
    for name, old in before.left_out.items():
        new = after.left_out.get(name) or after.entries.get(name)
        is_log = name.rpartition("-")[0] in before.left_out
        if old.content == FETCHABLE or is_log or moved_to(name, before, after):
            continue
        if new is None and is_within(name, closed):
            continue
        # A linked file is reported even if it seems to have been packed: that keeps the link.
        if new is None and not source.has_large(old) and _was_packed(name, before, after):
            continue
        if new and (not old.is_file or new.version == old.version):
            continue
        if new and old.content == LARGE and source.only_grew(name, old, new):
            continue
        how = "deleted" if new is None else "rewritten" if new.inode == old.inode else "overwritten"
        what = f"{how} ({in_units(old.size)})" if old.is_file else how
        if not source.has_large(old):
            why = "too large for any undo to bring back"
            what += f", and {why if old.content == LARGE else 'in no snapshot'}"
        yield Finding(name, "files", 1, what, old.size, old.modified / 1e9)
