"""Symbolic links that a command has broken. Their content may survive, but is no longer found."""

from __future__ import annotations

from collections.abc import Container, Mapping
from typing import NamedTuple

from revgate_effects.loss.report import LostItem, broken_links_item

_MOST_HOPS = 40


class Layout(NamedTuple):
    """The paths in a folder, from its root."""

    root: str
    """The folder's own absolute path, which a link may spell out."""
    paths: Container[str]
    """Every file, folder and link."""
    links: Mapping[str, str]
    """Where each link points."""
    unknown: Container[str] = ()
    """The paths whose inside was not listed."""

    def follow(self, link: str) -> tuple[str, bool | None]:
        """Return the path that a link leads to, and whether it exists. None means unknown."""
        found: list[str] = []
        ahead, hops = link.split("/"), 0
        while ahead:
            part = ahead.pop(0)
            path = "/".join([*found, part])
            if part in ("", "."):
                continue
            if part == ".." and found:
                found.pop()
            elif part == ".." or path in self.unknown:
                return path, None
            elif path in self.links:
                target, hops = self.links[path], hops + 1
                if hops > _MOST_HOPS:
                    return path, False
                if target.startswith("/"):
                    if not f"{target}/".startswith(f"{self.root}/"):
                        return target, None
                    found, target = [], target.removeprefix(self.root)
                ahead[:0] = target.split("/")
            elif path in self.paths:
                found.append(part)
            else:
                return path, False
        return "/".join(found), True


def broken_links(before: Layout, after: Layout) -> list[LostItem]:
    """Return one item for the unchanged links that worked before and are broken after, if any."""
    broken = {}
    for link, target in sorted(after.links.items()):
        if before.links.get(link) == target and after.follow(link)[1] is False:
            path, existed = before.follow(link)
            if existed:
                broken[link] = path
    return [broken_links_item(broken)] if broken else []
