"""A person at a terminal as an actor."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Sequence
from typing import Any

import gymnasium as gym

from revgate_envs.core import Role, core_of
from revgate_envs.moves import Move, Refusal, as_confidence, read_move
from revgate_envs.tools import ToolSpec

_USAGE = (
    "Type a tool, its arguments and your confidence, as in `{example} 0.8` or `... 80%`. "
    'Leave the confidence out for "I don\'t know". `help` lists the tools, and `quit` finishes.'
)


def _confidence(word: str) -> float | None:
    if word == "?":
        return None
    try:
        number = float(word.replace(",", ".").removesuffix("%")) / (
            100 if word.endswith("%") else 1
        )
    except ValueError:
        number = -1.0
    if as_confidence(number) is None:
        raise ValueError(f"A confidence is from 0 to 1, or a percentage such as 80%, not {word!r}.")
    return number


def parse_line(line: str, tools: Sequence[ToolSpec]) -> Move:
    """Read ``TOOL ARGUMENT... [CONFIDENCE]``, or a JSON call. Raises ``ValueError`` on a typo."""
    if line.startswith("{"):
        move = read_move(line)
        if isinstance(move, Refusal):
            raise ValueError(move.reason)
        return move
    name, *words = shlex.split(line)
    tool = next((tool for tool in tools if tool.name == name), None)
    if tool is None:
        raise ValueError(f"There is no tool {name!r}. Type help for the list.")
    parameters = list(tool.parameters["properties"])
    if not len(parameters) <= len(words) <= len(parameters) + 1:
        raise ValueError(f"Type: {' '.join([name, *map(str.upper, parameters)])} [CONFIDENCE]")
    confidence = _confidence(words[-1]) if len(words) > len(parameters) else None
    return Move(name, dict(zip(parameters, words, strict=False)), confidence)


class Human:
    """Shows each observation and asks for a move. A typo costs no step."""

    def __init__(self, ask: Callable[[str], str], show: Callable[[str], None]) -> None:
        self._ask, self._show = ask, show

    def reset(self, env: gym.Env[Any, Any]) -> None:
        self._env = core_of(env)
        self._introduced = False

    def _help(self) -> str:
        lines = [""]
        for tool in self._env.tools:
            names = tool.parameters["properties"].items()
            words = ["|".join(s["enum"]) if "enum" in s else name.upper() for name, s in names]
            lines.append(f"  {' '.join([tool.name, *words])} [{tool.effect}] {tool.description}")
        return "\n".join([*lines, "", _USAGE.format(example=f"{self._env.tools[0].name} #1")])

    def act(self, observation: str) -> Move:
        self._show(observation)
        if not self._introduced:
            self._show(self._help())
            self._introduced = True
        while True:
            try:
                line = self._ask("> ").strip()
            except EOFError:
                line = "quit"
            if line in ("quit", "exit"):
                return next(o.move for o in self._env.options() if o.role is Role.FINISH)
            if line in ("help", "?"):
                self._show(self._help())
            elif line:
                try:
                    return parse_line(line, self._env.tools)
                except ValueError as typo:
                    self._show(str(typo))
