"""Describes a loss in a few lines: it groups similar files, ranks them and words them."""

from __future__ import annotations

import posixpath
import re
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

Kind = Literal["files", "lines", "rows", "commits", "stashes", "links"]

_BUILT = re.compile(r"\.(o|obj|a|lo|so|dylib|dll|class|py[co]|rlib|rmeta|d|map|gcda|gcno)$")
_TOOL_CACHE = re.compile(
    r"(^|/)(__pycache__/[^/]+\.pyc[.\d]*|\.(pytest|mypy|ruff)_cache/.*|\.DS_Store|\.coverage)$"
    r"|(^|/)\.git$"  # The file that ties a worktree or a submodule to its repository.
)
_LOCK_FILE = re.compile(
    r"(^|/)((uv|poetry|Cargo|yarn|bun|Gemfile|composer)\.lock|(package|pnpm)-lock\.\w+|go\.sum)$"
)
_BUILD_FOLDER = re.compile(r"(^|/)[._]*(\w*[-_.]?caches?|build|dist|target|out|te?mp|next)/")
_NUMBER = re.compile(r"[0-9a-f]{8,}|[0-9a-f]*\d[0-9a-f]*")
_LEAST_GROUP = 5
_MOST_ITEMS = 50
_DAY = 86_400


class LostItem(NamedTuple):
    """One item of a loss.

    Attributes:
        path: The file or folder that lost something, from the root.
        kind: "files", "lines", "rows", "commits", "stashes" or "links".
        count: How many of those were lost.
    """

    path: str
    kind: Kind
    count: int  # type: ignore[assignment]
    summary: str
    """One line that names the path. It is safe to print."""


class Finding(NamedTuple):
    """A loss before it is grouped and ranked."""

    path: str
    kind: Kind
    count: int  # type: ignore[assignment]
    what: str
    size: int
    modified: float
    rebuildable: bool = False


def is_no_news(path: str, rewritten: bool) -> bool:
    """Say whether a file's loss is not worth reporting: it is a cache, or was built again."""
    is_output = _BUILT.search(path) or _LOCK_FILE.search(path)
    return bool(_TOOL_CACHE.search(path) or (rewritten and is_output))


def is_in_build_folder(path: str) -> bool:
    return bool(_BUILD_FOLDER.search(path))


def is_built(path: str) -> bool:
    return bool(_BUILT.search(path))


def shown(text: str, longest: int = 200) -> str:
    """Return a name or a subject as one printable line."""
    text = text if len(text) <= longest else f"{text[: longest // 2]}...{text[-longest // 2 :]}"
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def counted(number: int, noun: str, out_of: int | None = None) -> str:
    if out_of is not None and out_of > number:
        return f"{number:,} of {counted(out_of, noun)}"
    return f"{number:,} {noun}{'s' * (number != 1)}"


def in_units(size: float) -> str:
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if size >= scale:
            return f"{size / scale:.1f} {unit}".replace(".0 ", " ")
    return counted(int(size), "byte")


def ranked(findings: Iterable[Finding]) -> list[LostItem]:
    """Group files that are alike, and put the largest and oldest first and build output last."""
    now = time.time()

    def age(finding: Finding) -> float:
        return max(0, now - finding.modified) / _DAY if finding.modified else 0

    def order(finding: Finding) -> tuple[bool, float, float, str]:
        weight = finding.size * (1 + int(age(finding)))
        return finding.rebuildable, -weight, finding.modified, finding.path

    found = sorted(_grouped(sorted(findings, key=order)), key=order)
    if len(found) > _MOST_ITEMS:
        found[_MOST_ITEMS - 1 :] = [_merged(found[_MOST_ITEMS - 1 :])]
    items = []
    for finding in found:
        days = f", {counted(int(age(finding)), 'day')} old" if age(finding) >= 2 else ""
        summary = f"{shown(finding.path)}: {finding.what}{days}"
        path = finding.path.encode(errors="backslashreplace").decode()
        items.append(LostItem(path, finding.kind, finding.count, summary))
    return items


def broken_links_item(led_to: Mapping[str, str]) -> LostItem:
    """Return one item for all the broken links, given the path that each led to."""
    links, were = list(led_to), listed(led_to.values(), 3)
    path = posixpath.commonpath(links) or "."
    if len(links) == 1:
        what = f"the link is broken, since {were} is gone"
    else:
        names = listed((posixpath.relpath(link, path) for link in links), 3)
        what = f"{counted(len(links), 'link')} are broken ({names}), since these are gone: {were}"
    storable = path.encode(errors="backslashreplace").decode()
    return LostItem(storable, "links", len(links), f"{shown(path)}: {what}")


def describe(items: Sequence[LostItem], lines: int = 4) -> str:
    """Return a loss in at most ``lines`` lines. With more items, the last line lists paths."""
    told = items if len(items) <= lines else items[: lines - 1]
    message = [f"Lost: {item.summary}" for item in told]
    if rest := items[len(told) :]:
        # A file that stands alone is the likeliest to have been made by hand.
        rest = sorted(rest, key=lambda item: item.kind == "files" and item.count > 1)
        message.append(f"Also lost: {listed([item.path for item in rest], 8)}")
    return "\n".join(message)


def listed(paths: Iterable[str], most: int) -> str:
    names = list(dict.fromkeys(paths))
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(shown, names[:most])) + more


def _grouped(findings: list[Finding]) -> list[Finding]:
    """Merge the files of one top folder that look alike, so that an odd one keeps its own line."""
    files = [each for each in findings if each.kind in ("files", "lines")]
    alone = [each for each in findings if each.kind not in ("files", "lines")]
    places = {finding: place for place, finding in enumerate(findings)}
    groups: dict[tuple[str, bool, bool], list[Finding]] = {}
    likenesses: list[Callable[[str], str]] = [
        lambda name: "built" if is_built(name) else _NUMBER.sub("#", name),
        lambda name: posixpath.splitext(name)[1],
    ]
    for likeness in likenesses:
        alike: dict[tuple[str, str], list[Finding]] = {}
        for each in files:
            top = each.path.partition("/")[0] if "/" in each.path else ""
            alike.setdefault((top, likeness(posixpath.basename(each.path))), []).append(each)
        files = []
        for (top, _), members in alike.items():
            if len(members) < _LEAST_GROUP:
                files += members
                continue
            # A cache is written all at once, so a few much older files are something else.
            usual = sorted(each.modified for each in members)[len(members) // 2]
            older = [each for each in members if each.modified < usual - _DAY]
            if len(older) <= min(3, len(members) // _LEAST_GROUP):
                alone += older
                members = [each for each in members if each not in older]
            rebuildable = all(m.rebuildable or is_in_build_folder(m.path) for m in members)
            # Names with words in them must not be buried among hashes and serial numbers.
            has_words = any(_has_words(each.path) for each in members)
            groups.setdefault((top, rebuildable, has_words), []).extend(members)
    for (_, rebuildable, _), members in groups.items():
        alone.append(
            _merged(sorted(members, key=places.__getitem__))._replace(rebuildable=rebuildable)
        )
    return alone + files


def _has_words(path: str) -> bool:
    stem = posixpath.basename(path).partition(".")[0]
    return any(map(str.isalpha, _NUMBER.sub("", stem)))


def _merged(members: list[Finding]) -> Finding:
    folder = posixpath.commonpath([posixpath.dirname(each.path).lstrip("/") for each in members])
    paths = [each.path[len(folder) :].lstrip("/") for each in members]
    count = sum(each.count if each.kind == "files" else 1 for each in members)
    size = sum(each.size for each in members)
    how = "deleted" if all("deleted" in each.what for each in members) else "deleted or overwritten"
    inner = sorted({f"{path.partition('/')[0]}/" for path in paths if "/" in path})
    where = f" in {listed(inner, 8)}" if inner else ""
    # The examples show each kind of file before they show a second of any.
    one_of_each = set({posixpath.splitext(path)[1]: path for path in reversed(paths)}.values())
    examples = sorted(paths, key=lambda path: path not in one_of_each)
    names = listed(map(posixpath.basename, examples), 3)
    what = f"{counted(count, 'file')} {how} ({in_units(size)}){where}: {names}"
    return Finding(folder or ".", "files", count, what, size, min(m.modified for m in members))
