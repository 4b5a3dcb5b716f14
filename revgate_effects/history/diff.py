"""What a command changed, for a person to read."""

from __future__ import annotations

import difflib
from collections.abc import Iterator
from contextlib import ExitStack

from revgate_effects.history.records import Command
from revgate_effects.loss import Tree, text
from revgate_effects.loss.report import in_units, shown
from revgate_effects.snapshots.listing import FETCHABLE, Listing, changed_names, parent
from revgate_effects.snapshots.source import Source, as_trees

_LARGEST_TEXT = 1_000_000


def diff(source: Source, command: Command, before: Listing, after: Listing) -> str:
    """Return the loss, each changed path and ref, and the changes to text files."""
    names = changed_names(before, after)
    old, new = as_trees(source, before, after, names)
    internal = tuple({*old.git_folders, *new.git_folders})
    lines, patches = [f"{command.id}: {shown(command.title)}"], list[str]()
    lines += [f"Lost: {item.summary}" for item in command.loss]
    for name in {*before.left_out, *after.left_out}:
        one, other = before.left_out.get(name), after.left_out.get(name)
        if not (one and other) or (one.content != FETCHABLE and one.version != other.version):
            names.add(name)
    for name in sorted(names - set(map(parent, names))):
        if name.startswith(internal) and not name.endswith("/config") and "/hooks/" not in name:
            continue
        one, other = (each.entries.get(name) or each.left_out.get(name) for each in (before, after))
        how = "changed" if one and other else "deleted" if one else "created"
        size = f" ({in_units(entry.size)})" if (entry := other or one) and entry.is_file else ""
        lines.append(f"{how}  {shown(name)}{size}")
        patches += _patch(name, old, new)
    for folder in sorted(internal):
        with ExitStack() as cleanup:
            earlier, later = (tree.repository(folder, cleanup).refs for tree in (old, new))
        for ref in sorted({*earlier, *later}):
            if earlier.get(ref) != later.get(ref):
                ids = (refs.get(ref, b"nothing")[:7].decode() for refs in (earlier, later))
                lines.append(f"moved    {shown(ref)} of {shown(folder)}: {' to '.join(ids)}")
    if len(lines) == 1:
        lines.append("It changed no file and no ref.")
    return "\n".join(lines + patches)


def _patch(name: str, *trees: Tree) -> Iterator[str]:
    files = [tree.files[name] for tree in trees if name in tree.files]
    if all(file.is_saved and file.size <= _LARGEST_TEXT for file in files):
        old, new = (text.decode(tree.read(name)) if name in tree.files else "" for tree in trees)
        if old is not None and new is not None:
            sides = old.splitlines(), new.splitlines(), f"a/{name}", f"b/{name}"
            for line in difflib.unified_diff(*sides, lineterm=""):
                yield "\t".join(shown(part, _LARGEST_TEXT) for part in line.split("\t"))
