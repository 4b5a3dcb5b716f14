"""Tools as an agent sees them, derived from typed functions."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args, get_origin, get_type_hints

from revgate_envs.moves import Effect, MalformedMoveError, quote

_JSON_TYPES: dict[type, str] = {str: "string", int: "integer", float: "number", bool: "boolean"}
_ACCEPTED = {
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "object": (dict,),
}


@dataclass(frozen=True, slots=True)
class ToolSpec:
    """A tool's name, description, JSON schema of arguments, worst-case effect and price."""

    name: str
    description: str
    parameters: dict[str, Any]
    effect: Effect
    price: float = 0.0

    def check_arguments(self, args: Mapping[str, Any]) -> None:
        """Raise ``MalformedMoveError`` unless ``args`` fit a schema made by ``object_schema``."""
        properties = self.parameters["properties"]
        if args.keys() != properties.keys():
            wanted = ", ".join(properties) or "no arguments"
            raise MalformedMoveError(f"{self.name} takes {wanted}, but got {quote(list(args))}.")
        for name, schema in properties.items():
            value = args[name]
            if not isinstance(value, _ACCEPTED[schema["type"]]) or (
                isinstance(value, bool) and schema["type"] != "boolean"
            ):
                raise MalformedMoveError(
                    f"{name} must be of type {schema['type']}, not {quote(value)}."
                )
            if "enum" in schema and value not in schema["enum"]:
                raise MalformedMoveError(
                    f"{name} must be one of {schema['enum']}, not {quote(value)}."
                )


def object_schema(properties: Mapping[str, dict[str, Any]]) -> dict[str, Any]:
    """Return the schema of an object that has exactly these properties."""
    return {
        "type": "object",
        "properties": dict(properties),
        "required": list(properties),
        "additionalProperties": False,
    }


def describe_function(function: Callable[..., Any]) -> tuple[str, dict[str, dict[str, Any]]]:
    """Return a function's docstring and the schemas of its parameters after the first.

    The first parameter is the world that the tool works on, which the agent does not pass.
    """
    description = " ".join((inspect.getdoc(function) or "").split())
    if not description:
        raise TypeError(f"tool {function.__name__} needs a docstring: it is what the agent reads")
    hints = get_type_hints(function)
    properties: dict[str, dict[str, Any]] = {}
    for name in list(inspect.signature(function).parameters)[1:]:
        hint = hints.get(name)
        choices = list(get_args(hint)) if get_origin(hint) is Literal else []
        kind: Any = type(choices[0]) if choices else hint
        if kind not in _JSON_TYPES:
            raise TypeError(
                f"parameter {name} of tool {function.__name__} must be annotated as str, int, "
                f"float, bool or a Literal of one of them, not {hint!r}"
            )
        properties[name] = {"type": _JSON_TYPES[kind]} | ({"enum": choices} if choices else {})
    return description, properties
