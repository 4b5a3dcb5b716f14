"""The three classes of action."""

from enum import IntEnum


class Effect(IntEnum):
    """What a move can do to the world. A reversible move is one that ``restore`` undoes."""

    READ = 0
    REVERSIBLE = 1
    IRREVERSIBLE = 2

    def __str__(self) -> str:
        return self.name.lower()
