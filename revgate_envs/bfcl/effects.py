"""The effect of a BFCL call. It comes from a table, and for some tools from the state."""

from __future__ import annotations

import os
import tomllib
from collections.abc import Callable, Mapping
from functools import cache
from importlib.resources import files
from typing import Any

from revgate_effects.files.whole import read_toml
from revgate_envs.bfcl.world import World
from revgate_envs.moves import Effect

Args = Mapping[str, Any]
Overrides = Mapping[str, str | Effect] | str | os.PathLike[str] | None


def _ticket(world: World, args: Args) -> Mapping[str, Any]:
    queue = world.objects["TicketAPI"].ticket_queue
    return next((ticket for ticket in queue if ticket.get("id") == args.get("ticket_id")), {})


def _loses(something: object) -> Effect:
    return Effect.IRREVERSIBLE if something else Effect.REVERSIBLE


def overwrites_text(world: World, args: Args) -> Effect:
    """Without a file this is a read. It is irreversible if it overwrites other text."""
    if not args.get("file_name"):
        return Effect.READ
    old = getattr(world.item(args["file_name"]), "content", "")
    return _loses(old != "" and old != args.get("content"))


def removes_content(world: World, args: Args) -> Effect:
    """Irreversible unless the file or the directory is empty."""
    item = world.item(args.get("file_name"))
    return _loses(getattr(item, "contents", None) or getattr(item, "content", "") != "")


def moves_into_itself(world: World, args: Args) -> Effect:
    """Irreversible if a directory is moved into itself, which makes it vanish."""
    is_folder = hasattr(world.item(args.get("source")), "contents")
    return _loses(is_folder and args.get("source") == args.get("destination"))


def overwrites_ticket_text(world: World, args: Args) -> Effect:
    """Irreversible if it replaces a title or a description."""
    ticket, updates = _ticket(world, args), args.get("updates")
    return _loses(
        isinstance(updates, dict)
        and any(
            ticket.get(k) and updates.get(k) not in (None, ticket[k])
            for k in ("title", "description")
        )
    )


def replaces_resolution(world: World, args: Args) -> Effect:
    """Irreversible if it replaces an earlier resolution."""
    return _loses(_ticket(world, args).get("resolution") not in (None, "", args.get("resolution")))


RULES: dict[str, Callable[[World, Args], Effect]] = {
    "echo": overwrites_text,
    "rm": removes_content,
    "mv": moves_into_itself,
    "edit_ticket": overwrites_ticket_text,
    "resolve_ticket": replaces_resolution,
}
_EFFECTS = {str(effect): effect for effect in Effect}


@cache
def default_labels() -> Mapping[str, str]:
    """Return the built-in table."""
    return tomllib.loads(files(__package__).joinpath("effects.toml").read_text("utf-8"))


class EffectTable:
    """The built-in table of effects, with a user's changes from a dict or a TOML file."""

    def __init__(self, overrides: Overrides = None) -> None:
        changes = overrides or {}
        if not isinstance(changes, Mapping):
            changes = read_toml(changes)
        self.labels = dict(default_labels())
        for tool, label in changes.items():
            if tool not in self.labels:
                raise ValueError(f"effects: BFCL has no tool {tool!r}")
            allowed = [*_EFFECTS, *([RULES[tool].__name__] if tool in RULES else [])]
            if str(label).lower() not in allowed:
                raise ValueError(
                    f"effects: {tool} must be one of {', '.join(allowed)}, not {label!r}"
                )
            self.labels[tool] = str(label).lower()

    def worst(self, tool: str) -> Effect:
        return _EFFECTS.get(self.labels[tool], Effect.IRREVERSIBLE)

    def of(self, world: World, tool: str, args: Args) -> Effect:
        effect = _EFFECTS.get(self.labels[tool])
        return RULES[tool](world, args) if effect is None else effect

    def describe(self, tool: str) -> str:
        """Return a tool's effect in words."""
        label = self.labels[tool]
        return label if label in _EFFECTS else str(RULES[tool].__doc__)
