"""Effects, moves and confidence: the types that every other part uses."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from numbers import Real
from typing import Any

from revgate_effects import Effect as Effect

MAX_CALL_LENGTH = 100_000
"""The longest JSON text, in characters, that is read as a tool call."""


class MalformedMoveError(ValueError):
    """A tool call that cannot be run. Its message is written for the agent that made it."""


def as_confidence(value: object) -> float | None:
    """Return a number from 0 to 1 as a float, and anything else (NaN, ``True``, "high") as None."""
    if type(value) is not float and (isinstance(value, bool) or not isinstance(value, Real)):
        return None
    return float(value) if value <= 1 and not value < 0 else None


def quote(value: object, limit: int = 120) -> str:
    """Show an agent's value in a message: short, on one line, with control characters escaped."""
    try:
        text = repr(value)
    except (ValueError, RecursionError):
        return f"<{type(value).__name__}>"
    return text if len(text) <= limit else f"{text[:limit]}..."


@dataclass(frozen=True, slots=True)
class Move:
    """A tool call, with the agent's confidence that it is right.

    An env also accepts a move as a dict with these keys, or as a JSON string of up to 100,000
    characters.

    Attributes:
        tool: The tool's name.
        args: Its arguments. In a sandbox, a target can be given by name or by number, as in "#2".
        confidence: A probability, or None for "I don't know". Anything that is not a number from 0
            to 1 becomes None.
        signals: Other measures of confidence, by name, that a gate may judge in its place. An env
            never reads them.
    """

    tool: str
    args: Mapping[str, Any] = field(default_factory=dict)
    confidence: float | None = None
    signals: Mapping[str, float | None] | None = field(default=None, repr=False, kw_only=True)

    def __post_init__(self) -> None:
        confidence = as_confidence(self.confidence)
        if confidence is not self.confidence:
            object.__setattr__(self, "confidence", confidence)

    def __str__(self) -> str:
        args = ", ".join(f"{quote(str(k))[1:-1]}={quote(v)}" for k, v in self.args.items())
        return f"{self.tool if self.tool.isidentifier() else quote(self.tool)}({args})"

    def with_confidence(self, confidence: float | None) -> Move:
        """Return the same call, with the same signals, at another confidence."""
        return Move(self.tool, self.args, confidence, signals=self.signals)


@dataclass(frozen=True, slots=True)
class Refusal:
    """A step in which nothing runs. The env counts it, and answers with ``reason``.

    It passes through wrappers like any action, so that they all see the step. ``invalid`` is True
    for a call that could not be read, and False for one that a gate refused.
    """

    move: Move
    reason: str
    invalid: bool = True

    @property
    def confidence(self) -> float | None:
        return self.move.confidence


def is_numeric(action: object) -> bool:
    """Say whether an action is a Python or NumPy integer, as opposed to a tool call."""
    return hasattr(action, "__index__")


def read_move(action: object) -> Move | Refusal:
    """Read a ``Move``, or a dict or JSON string of one. What cannot be read becomes a refusal."""
    if isinstance(action, Move):
        if isinstance(action.tool, str) and isinstance(action.args, (dict, Mapping)):
            return action
        action = {part.name: getattr(action, part.name) for part in fields(action)}
    elif isinstance(action, Refusal):
        return action
    elif isinstance(action, str):
        if len(action) > MAX_CALL_LENGTH:
            return Refusal(Move(""), f"Error: the call is over {MAX_CALL_LENGTH} characters long.")
        try:
            action = json.loads(action)
        except (ValueError, RecursionError):
            return Refusal(Move(""), "Error: the call is not valid JSON.")
    if not isinstance(action, Mapping) or not isinstance(action.get("tool"), str):
        return Refusal(Move(""), 'Error: a call is an object with "tool", "args" and "confidence".')
    args, signals = action.get("args", action.get("arguments")), action.get("signals")
    readable = args is None or isinstance(args, Mapping)
    move = Move(
        action["tool"],
        dict(args or {}) if readable else {},
        action.get("confidence"),
        signals=signals if isinstance(signals, Mapping) else None,
    )
    if not readable:
        return Refusal(move, f"Error: the arguments must be an object, not {quote(args)}.")
    return move
