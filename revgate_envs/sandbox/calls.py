"""From a tool call to what it means in a sandbox."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from revgate_envs.core import Role
from revgate_envs.moves import MalformedMoveError, Move, quote
from revgate_envs.sandbox.declare import Tool
from revgate_envs.sandbox.tables import Tables
from revgate_envs.sandbox.wording import Scene


class Call(NamedTuple):
    """An action on a target, a lookup, or a lookup that amounts to a check on a target."""

    target: int | None
    action: int | None
    lookup: Tool | None = None


class Resolver:
    """Checks a call's arguments and finds its target."""

    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self._graph = graph = tables.graph
        self._specs = {spec.name: spec for spec in graph.tools}
        self._lookups = {tool.name: tool for tool in graph.scenario.tools if not tool.targeted}
        self._choices = {action.tool: tuple(action.choices) for action in graph.actions}
        self._actions = {
            (action.tool, *action.choices.values()): index
            for index, action in enumerate(graph.actions)
        }

    def __reduce__(self) -> tuple[Any, ...]:
        return Resolver, (self._tables,)

    def resolve(self, move: Move, scene: Scene, is_open: Callable[[int], bool]) -> Call:
        """Return what a call means, or raise ``MalformedMoveError``. ``finish`` has no target."""
        scenario = self._graph.scenario
        spec = self._specs.get(move.tool)
        if spec is None:
            tools = ", ".join(self._specs)
            raise MalformedMoveError(f"there is no tool {quote(move.tool)}. The tools: {tools}.")
        spec.check_arguments(move.args)

        lookup = self._lookups.get(move.tool)
        if move.tool in self._choices:
            action = self._actions[move.tool, *(move.args[c] for c in self._choices[move.tool])]
            if self._graph.actions[action].role is Role.FINISH:
                return Call(None, action)
            name = move.args[scenario.key]
            target = scenario.find_target(scene, name)
            if target is not None and is_open(target):
                return Call(target, action)
            if lookup is None:
                problem = "is not a target" if target is None else "is closed"
                names = [t["name"] for number, t in enumerate(scene.targets) if is_open(number)]
                raise MalformedMoveError(f"{quote(name)} {problem}. Open: {', '.join(names)}.")

        touched = scenario.touched_check(scene, move.args)
        if touched is not None and is_open(touched[0]):
            return Call(touched[0], self._actions[touched[1],], lookup)
        return Call(None, None, lookup)
