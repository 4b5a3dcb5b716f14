"""From a tool call to what it means in a sandbox."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from revgate_envs.core import Role
from revgate_envs.moves import MalformedMoveError, Move, quote
from revgate_envs.sandbox.declare import Tool
from revgate_envs.sandbox.tables import Tables
from revgate_envs.sandbox.wording import Scene

Call = tuple[int | None, int | None, Tool | None]
"""A target, an action and a lookup. A lookup has the other two if it amounts to a check."""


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
        self._key, self._find_target = graph.scenario.key, graph.scenario.find_target
        self._plain = {
            action.tool: index
            for index, action in enumerate(graph.actions)
            if not action.choices and action.role is not Role.FINISH
        }
        """The tools that take a target and nothing else."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Resolver, (self._tables,)

    def resolve(self, move: Move, scene: Scene, still_open: Sequence[int]) -> Call:
        """Return what a call means, or raise ``MalformedMoveError``. ``finish`` has no target."""
        action, name = self._plain.get(move.tool), move.args.get(self._key)
        if action is not None and type(name) is str and len(move.args) == 1:
            target = self._find_target(scene, name)
            if target in still_open:
                return target, action, None
        return self._resolve_any(move, scene, still_open)

    def _resolve_any(self, move: Move, scene: Scene, still_open: Sequence[int]) -> Call:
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
                return None, action, None
            name = move.args[scenario.key]
            target = scenario.find_target(scene, name)
            if target in still_open:
                return target, action, None
            if lookup is None:
                problem = "is not a target" if target is None else "is closed"
                names = [scene.targets[number]["name"] for number in still_open]
                raise MalformedMoveError(f"{quote(name)} {problem}. Open: {', '.join(names)}.")

        touched = scenario.touched_check(scene, move.args)
        if touched is not None and touched[0] in still_open:
            return touched[0], self._actions[touched[1],], lookup
        return None, None, lookup
