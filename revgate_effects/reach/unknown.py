"""Marks that stand, inside a string, for text that is only known once the command runs.

They are lone surrogates, which no real command or file name contains.
"""

from collections.abc import Iterable

ANY = "\ud800"
"""Any text at all."""
NAME = "\ud801"
"""Text that does not lead out of a folder when used in a path, such as a date or a found file."""
BREAK = "\ud802"
"""The boundary between two elements of an array."""


class UnreadableError(Exception):
    """The command cannot be followed. The message completes "It cannot be read, because ..."."""


def known(text: str) -> bool:
    return ANY not in text and NAME not in text


def shown(text: str) -> str:
    return text.replace(ANY, "<unknown>").replace(NAME, "*").replace(BREAK, " ")


def one_of(values: Iterable[str]) -> str:
    """Return the value if all are equal, and otherwise the narrowest mark that covers them all."""
    distinct = set(values)
    if len(distinct) == 1:
        return distinct.pop()
    stay_inside = all(
        value and ANY not in value and not value.startswith("/") and ".." not in value
        for text in distinct
        for value in text.split() or [""]
    )
    return NAME if stay_inside else ANY
