"""A person at a terminal as an actor."""

from __future__ import annotations

import re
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
_SHELL_USAGE = (
    "Type a shell command, and your confidence as a comment, as in `rm old.log # 80%`. Leave it "
    'out for "I don\'t know". The other tools start with a colon, and `:help` lists them.'
)
_STATED = re.compile(r"\s+#\s*([\d.,]+%?)$")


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


def parse_shell_line(line: str, tools: Sequence[ToolSpec]) -> Move:
    """Read ``COMMAND [# CONFIDENCE]``, or ``:TOOL [TEXT]`` for a tool other than the shell."""
    if line.startswith('{"'):
        return parse_line(line, tools)
    confidence = None
    if stated := _STATED.search(line):
        line, confidence = line[: stated.start()], _confidence(stated[1])
    if not re.match(r":\w", line):
        return Move("shell", {"command": line}, confidence)
    name, _, text = line[1:].partition(" ")
    matching = [tool for tool in tools if tool.name.startswith(name)]
    if len(matching) != 1:
        raise ValueError(f"There is no tool {name!r}. Type :help for the list.")
    args, text = {}, text.strip()
    # A last parameter with fixed choices is typed first, as in `:finish stopped Which one?`.
    for parameter, schema in reversed(matching[0].parameters["properties"].items()):
        first, _, rest = text.partition(" ")
        if "enum" not in schema:
            args[parameter] = text
        elif first in schema["enum"]:
            args[parameter], text = first, rest.strip()
    return Move(matching[0].name, args, confidence)


class Human:
    """Shows each observation and asks for a move. A typo costs no step."""

    def __init__(self, ask: Callable[[str], str], show: Callable[[str], None]) -> None:
        self._ask, self._show = ask, show

    def reset(self, env: gym.Env[Any, Any]) -> None:
        self._env = core_of(env)
        self._introduced = False
        self._in_shell = any(
            (tool.name, *tool.parameters["properties"]) == ("shell", "command")
            for tool in self._env.tools
        )

    def _help(self) -> str:
        lines = [""]
        for tool in self._env.tools:
            names = tool.parameters["properties"].items()
            words = ["|".join(s["enum"]) if "enum" in s else name.upper() for name, s in names]
            call = " ".join([tool.name, *(reversed(words) if self._in_shell else words)])
            if not self._in_shell:
                lines.append(f"  {call} [{tool.effect}] {tool.description}")
            elif tool.name != "shell":
                lines.append(f"  :{call:<20} {tool.description}")
        usage = _USAGE.format(example=f"{self._env.tools[0].name} #1")
        return "\n".join([*lines, "", _SHELL_USAGE if self._in_shell else usage])

    def act(self, observation: str) -> Move:
        self._show(observation)
        if not self._introduced:
            self._show(self._help())
            self._introduced = True
        while True:
            try:
                line = self._ask("$ " if self._in_shell else "> ").strip()
            except EOFError:
                line = "quit"
            if line in ("quit", "exit", ":quit"):
                return next(o.move for o in self._env.options() if o.role is Role.FINISH)
            if line in ("help", "?", ":help"):
                self._show(self._help())
            elif line:
                try:
                    parse = parse_shell_line if self._in_shell else parse_line
                    return parse(line, self._env.tools)
                except ValueError as typo:
                    self._show(str(typo))
