"""Resolving a tool call to a sandbox's target and action."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from revgate_envs.core import Role
from revgate_envs.moves import MalformedMoveError, Move, quote
from revgate_envs.sandbox.declare import Tool
from revgate_envs.sandbox.tables import Tables
from revgate_envs.sandbox.wording import Scene
from revgate_envs.tools import spec_for

ResolvedCall = tuple[int | None, int | None, Tool | None]
"""A target, an action and a lookup. A lookup has a target and an action if it runs as a check."""


class Resolver:
    """Checks a call's arguments and finds its target."""

    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        graph, self._finish = tables.graph, tables.action_of[Role.FINISH]
        self._commit = graph.actions[tables.action_of[Role.COMMIT]].tool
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

    def resolve(self, move: Move, scene: Scene, still_open: Sequence[int]) -> ResolvedCall:
        """Resolve a call, or raise ``MalformedMoveError``. ``finish`` has no target."""
        action, name = self._plain.get(move.tool), move.args.get(self._key)
        # jsonschema takes several times as long as a step, so the plainest calls skip it.
        if action is None or type(name) is not str or len(move.args) != 1:
            action = self._action_of(move)
            if action == self._finish:
                return None, action, None
        if action is not None:
            name = move.args[self._key]
            target = scene.index[name] if name in scene.index else self._find_target(scene, name)
            if target in still_open:
                return target, action, None
            if move.tool not in self._lookups:
                problem = "is not a target" if target is None else "is closed"
                if target is not None and move.tool == "restore":
                    problem += f", and restore cannot undo {self._commit} or skip"
                names = ", ".join([scene.targets[number]["name"] for number in still_open])
                raise MalformedMoveError(f"{quote(name)} {problem}. Open: {names}.")

        lookup = self._lookups[move.tool]
        touched = self._tables.scenario.touched_check(scene, move.args)
        if touched is not None and touched[0] in still_open:
            return touched[0], self._actions[touched[1],], lookup
        return None, None, lookup

    def _action_of(self, move: Move) -> int | None:
        """Check a call against its tool's schema. A tool that is only a lookup has no action."""
        if move.tool == "finish" and not move.args:
            return self._finish
        choices = self._choices.get(move.tool)
        key = move.tool, *map(move.args.get, choices or ())
        texts = (move.args.get(self._key), *key)
        as_listed = choices and len(move.args) == len(key) and set(map(type, texts)) == {str}
        if not (as_listed and key in self._actions):
            spec_for(move, self._specs)
        return None if choices is None else self._actions[key]
