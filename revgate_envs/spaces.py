"""Spaces for actions that have names and effects, and for text in any language."""

from __future__ import annotations

import multiprocessing
import operator
import string
from collections.abc import Sequence
from copy import deepcopy
from typing import Any, overload

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Discrete
from gymnasium.vector.utils import (
    create_shared_memory,
    read_from_shared_memory,
    write_to_shared_memory,
)
from gymnasium.wrappers.utils import create_zero_array

from revgate_envs.moves import Effect, Move, quote, read_move
from revgate_envs.tools import ToolSpec


class NamedActions(Discrete[np.int64]):
    """A ``Discrete`` space with a name and a worst-case effect for each action."""

    def __init__(self, names: Sequence[str], effects: Sequence[Effect]) -> None:
        super().__init__(len(names))
        self.names = tuple(names)
        self.effects = tuple(effects)


def action_number(action: Any, actions: int) -> int:
    """Return a numeric action as an int. Anything else is a programmer's mistake."""
    try:
        number = operator.index(action)
    except TypeError:
        raise TypeError(
            f"action {quote(action)} is not an integer; for tool calls, use ConfidenceWrapper"
        ) from None
    if not 0 <= number < actions:
        raise ValueError(f"action {number} is outside Discrete({actions})")
    return number


class ToolCalls(Space[Move]):
    """Calls to a set of tools: a ``Move``, or a dict or JSON string of one.

    ``sample`` draws one of ``examples`` and gives it a uniform confidence.
    """

    def __init__(self, tools: Sequence[ToolSpec], examples: Sequence[Move]) -> None:
        super().__init__()
        self.names = tuple(tool.name for tool in tools)
        self.effects = tuple(tool.effect for tool in tools)
        self._examples = tuple(examples)

    @property
    def is_np_flattenable(self) -> bool:
        return False

    def sample(self, mask: None = None, probability: None = None) -> Move:
        if mask is not None or probability is not None:
            raise ValueError("ToolCalls.sample takes neither a mask nor a probability")
        example = self._examples[self.np_random.integers(len(self._examples))]
        return Move(example.tool, deepcopy(example.args), round(self.np_random.random(), 2))

    def contains(self, x: Any) -> bool:
        move = read_move(x)
        return isinstance(move, Move) and move.tool in self.names

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ToolCalls) and self.names == other.names

    def __repr__(self) -> str:
        return f"ToolCalls({', '.join(self.names)})"


class FreeText(Space[str]):
    """Any text of up to ``max_length`` characters.

    Gymnasium's ``Text`` needs its characters listed, and does not survive the shared memory of
    ``AsyncVectorEnv``.
    """

    def __init__(self, max_length: int = 65_536) -> None:
        super().__init__(dtype=str)
        self.max_length = max_length

    @property
    def is_np_flattenable(self) -> bool:
        return False

    def sample(self, mask: None = None, probability: None = None) -> str:
        if mask is not None or probability is not None:
            raise ValueError("FreeText.sample takes neither a mask nor a probability")
        length = self.np_random.integers(min(self.max_length, 40) + 1)
        return "".join(self.np_random.choice(list(string.ascii_letters + " éß語"), length))

    def contains(self, x: Any) -> bool:
        return isinstance(x, str) and len(x) <= self.max_length

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FreeText) and self.max_length == other.max_length

    def __repr__(self) -> str:
        return f"FreeText({self.max_length})"


# FrameStackObservation and DelayObservation pad with this value.
create_zero_array.register(FreeText, lambda space: "")


class _SharedTexts(Sequence[str]):
    """A live view of texts in shared memory; each row is a length and then the code points.

    ``AsyncVectorEnv`` reads the memory once and deep-copies that view at every step.
    """

    def __init__(self, space: FreeText, memory: Any) -> None:
        self.rows = np.frombuffer(memory.get_obj(), "<u4").reshape(-1, space.max_length + 1)

    def __len__(self) -> int:
        return len(self.rows)

    @overload
    def __getitem__(self, index: int) -> str: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[str]: ...
    def __getitem__(self, index: int | slice) -> str | Sequence[str]:
        if isinstance(index, slice):
            return tuple(self)[index]
        row = self.rows[index]
        return bytes(row[1 : row[0] + 1]).decode("utf-32-le", "surrogatepass")

    def __deepcopy__(self, memo: dict[int, Any]) -> tuple[str, ...]:
        return tuple(self)


@create_shared_memory.register(FreeText)
def _create(space: FreeText, n: int = 1, ctx: Any = multiprocessing) -> Any:
    return ctx.Array("B", 4 * n * (space.max_length + 1))


@read_from_shared_memory.register(FreeText)
def _read(space: FreeText, shared_memory: Any, n: int = 1) -> Any:
    return _SharedTexts(space, shared_memory)


@write_to_shared_memory.register(FreeText)
def _write(space: FreeText, index: int, value: str, shared_memory: Any) -> None:
    row = _SharedTexts(space, shared_memory).rows[index]
    row[0] = len(value)
    row[1 : len(value) + 1] = np.frombuffer(value.encode("utf-32-le", "surrogatepass"), "<u4")
