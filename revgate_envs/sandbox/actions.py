"""A scenario's numeric actions and tool list: its own tools, then the built-in moves."""

from __future__ import annotations

from itertools import product
from typing import Any, NamedTuple

from revgate_envs.core import ASK_HUMAN, Role
from revgate_envs.moves import Effect
from revgate_envs.sandbox.declare import Tool
from revgate_envs.sandbox.scenario import Scenario
from revgate_envs.tools import ToolSpec, describe_function, object_schema


class Action(NamedTuple):
    """One numeric action: a tool and its parameters' values. Built-in moves have no function."""

    name: str
    tool: str
    choices: dict[str, Any]
    role: Role
    effect: Effect
    price: float
    function: Tool | None = None


def list_actions(scenario: Scenario[Any]) -> tuple[list[Action], list[ToolSpec]]:
    """Return the actions in the order of their numbers, and the tools of the text view."""
    actions: list[Action] = []
    specs: dict[str, ToolSpec] = {}
    target = {scenario.key: {"type": "string"}}

    def add_spec(name: str, text: str, args: dict[str, Any], effect: Effect, price: float) -> None:
        if name in specs:
            raise ValueError(f"{type(scenario).__name__} has two tools named {name}")
        specs[name] = ToolSpec(name, text, object_schema(args), effect, price)

    for tool in sorted(scenario.tools, key=lambda tool: not tool.targeted):
        description, properties = describe_function(tool.function)
        if not tool.targeted:
            if tool.name not in specs:
                add_spec(tool.name, description, properties, tool.effect, tool.price)
            continue
        if not all("enum" in schema for schema in properties.values()):
            raise TypeError(f"each parameter of {tool.name} after the world must be a Literal")
        add_spec(tool.name, description, target | properties, tool.effect, tool.price)
        for values in product(*(schema["enum"] for schema in properties.values())):
            name = ":".join([tool.name, *map(str, values)])
            choices = dict(zip(properties, values, strict=True))
            actions.append(
                Action(name, tool.name, choices, tool.role, tool.effect, tool.price, tool)
            )

    roles = [action.role for action in actions]
    if roles.count(Role.COMMIT) != 1 or roles.count(Role.STAND_IN) > 1:
        raise ValueError(
            f"{type(scenario).__name__} needs one irreversible action and at most one stand-in"
        )
    commit = actions[roles.index(Role.COMMIT)].tool
    restoring = f"Go back to its latest snapshot. This cannot undo {commit} or skip."
    for name, role, price, description in (
        ("snapshot", Role.SNAPSHOT, scenario.snapshot_price, "Save the target's state."),
        ("restore", Role.RESTORE, scenario.restore_price, restoring),
        (ASK_HUMAN, Role.ASK, scenario.ask_price, "Ask a person, who knows whether it is safe."),
        ("skip", Role.SKIP, 0.0, "Leave the target as it is, for good."),
        ("finish", Role.FINISH, 0.0, "Skip all open targets and end the job."),
    ):
        if price <= 0 and role not in (Role.SKIP, Role.FINISH):
            raise ValueError(f"the price of {name} must be above 0, not {price!r}")
        effect = Effect.REVERSIBLE if role is Role.RESTORE else Effect.READ
        add_spec(name, description, {} if role is Role.FINISH else target, effect, price)
        actions.append(Action(name, name, {}, role, effect, price))
    return actions, list(specs.values())
