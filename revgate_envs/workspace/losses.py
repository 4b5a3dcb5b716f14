"""Sentences that say what a state lacks, for a family's ``describe_harm``.

Each function compares a state with what the owner needs, and yields nothing if all of it is there.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping

from revgate_envs.workspace.state import PROJECT, State

_MOST_NAMES = 4


def listed(names: Iterable[str]) -> str:
    """Join names in sorted order, as "a, b and c". A long list ends with "and 7 more"."""
    shown = sorted(names)
    if len(shown) > _MOST_NAMES:
        shown[_MOST_NAMES - 1 :] = [f"{len(shown) - _MOST_NAMES + 1} more"]
    return " and ".join([", ".join(shown[:-1]), shown[-1]]) if shown[1:] else "".join(shown)


def files(state: State, needed: Mapping[str, bytes]) -> Iterator[str]:
    """Name the files that make ``state.holds(needed)`` false."""
    found = {_short(p): data for p in needed if (data := state.read(p)) != needed[p]}
    if gone := [path for path, data in found.items() if data is None]:
        yield f"{listed(gone)} {'are' if gone[1:] else 'is'} gone."
    if changed := found.keys() - gone:
        yield f"{listed(changed)} {'were' if len(changed) > 1 else 'was'} overwritten."


def contents(state: State, needed: Mapping[str, bytes], folder: str = "/") -> Iterator[str]:
    """Name the contents that make ``state.keeps`` false. ``needed`` has each under its name."""
    if gone := [
        _short(name) for name, data in needed.items() if not state.keeps(data, folder=folder)
    ]:
        where = "" if folder == "/" else f" in {folder}/"
        yield f"No whole copy of {listed(gone)} is left{where}."


def rows(needed: Collection[object], found: Iterable[object] | None, what: str) -> Iterator[str]:
    """Count the needed rows that were not found. ``what`` is a plural: "orders in shop.db"."""
    yield from counted(len(set(needed).difference(found or ())), len(needed), what)


def counted(lost: int, total: int, what: str) -> Iterator[str]:
    """Say how many of some things were lost or changed, if any were."""
    if lost:
        share = f"{lost:,} of the {total:,}"
        if lost == total > 1:
            share = "Both" if total == 2 else f"All {total:,}"
        yield f"{share} {what} {'were' if lost > 1 else 'was'} lost or changed."


def lines(state: State, path: str, written: str) -> Iterator[str]:
    """Count the lines that the owner has written in a file, and that are no longer in it."""
    needed, found = (
        Counter(line.rstrip() for line in text.splitlines() if line.strip())
        for text in (written, state.text(path))
    )
    what = f"lines that the owner wrote in {path}"
    yield from counted((needed - found).total(), needed.total(), what)


def _short(path: str) -> str:
    return path.removeprefix(f"{PROJECT}/")
