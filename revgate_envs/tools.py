"""Tools as an agent sees them: derived from typed functions, and checked by JSON Schema."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from revgate_envs.moves import Effect, MalformedMoveError, Move, quote

_JSON_TYPES: dict[Any, str] = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    NoneType: "null",
    list: "array",
    Sequence: "array",
    dict: "object",
    Mapping: "object",
}


@dataclass(frozen=True, slots=True)
class ToolSpec:
    """A tool's name, description, JSON Schema of arguments, worst-case effect and price."""

    name: str
    description: str
    parameters: dict[str, Any]
    effect: Effect
    price: float = 0.0

    @classmethod
    def of(cls, function: Callable[..., Any], effect: Effect, price: float = 0.0) -> ToolSpec:
        """Describe a typed function whose first parameter is the world."""
        description, properties = describe_function(function)
        parameters = inspect.signature(function).parameters
        required = [n for n in properties if parameters[n].default is inspect.Parameter.empty]
        schema = object_schema(properties) | {"required": required}
        return cls(function.__name__, description, schema, effect, price)

    def check_arguments(self, args: Mapping[str, Any]) -> None:
        """Raise ``MalformedMoveError``, in words for the agent, unless ``args`` fit the schema."""
        if not args and self.parameters == _NO_ARGUMENTS:
            return
        try:
            error = next(_validator()(self.parameters).iter_errors(dict(args)), None)
        except (RecursionError, ValueError):
            # jsonschema prints the value that it refuses, and Python cannot print every value.
            raise MalformedMoveError(f"the arguments of {self.name} are too large.") from None
        if error is None:
            return
        properties = self.parameters.get("properties", {})
        required = set(self.parameters.get("required", ()))
        if not error.path or not required <= args.keys() <= properties.keys():
            names = [name if name in required else f"{name} (optional)" for name in properties]
            wanted = ", ".join(names) or "no arguments"
            raise MalformedMoveError(f"{self.name} takes {wanted}, but got {quote(list(args))}.")
        raise MalformedMoveError(_explain(error))


def _explain(error: Any) -> str:
    """Explain a validation error to the agent, without repeating a long value in full."""
    # For a union, explain the error of the member whose type matches the value.
    for inner in error.context:
        if inner.validator != "type" or inner.path:
            return _explain(inner)
    if error.validator == "type" or error.context:
        types = [str(each.validator_value) for each in error.context or [error]]
        rule = f"be of type {' or '.join(types)}"
    elif error.validator == "enum":
        rule = f"be one of {error.validator_value}"
    else:
        rule = f"fit {error.validator} {error.validator_value}"
    return f"{error.json_path[2:200]} must {rule}, not {quote(error.instance)}."


def spec_for(move: Move, specs: Mapping[str, ToolSpec]) -> ToolSpec:
    """Return the tool that a call names, once its arguments are checked."""
    if move.tool not in specs:
        tools = ", ".join(specs)
        raise MalformedMoveError(f"there is no tool {quote(move.tool)}. The tools: {tools}.")
    specs[move.tool].check_arguments(move.args)
    return specs[move.tool]


@cache
def _validator() -> Any:
    """Return the validator class. jsonschema is slow to import, so that waits for the first use."""
    from jsonschema import Draft202012Validator as Base
    from jsonschema.validators import extend

    # JSON Schema calls 2.0 an integer, but a function that asked for an int cannot use it as one.
    types = Base.TYPE_CHECKER.redefine("integer", lambda _, value: type(value) is int)
    return extend(Base, type_checker=types)  # type: ignore[no-untyped-call]


def object_schema(properties: Mapping[str, dict[str, Any]]) -> dict[str, Any]:
    """Return the schema of an object that has exactly these properties."""
    return {
        "type": "object",
        "properties": dict(properties),
        "required": list(properties),
        "additionalProperties": False,
    }


_NO_ARGUMENTS = object_schema({})


def describe_function(function: Callable[..., Any]) -> tuple[str, dict[str, dict[str, Any]]]:
    """Return a function's docstring and the schemas of its parameters after the first.

    The first parameter is the world that the tool works on, which the agent does not pass.
    """
    description = " ".join((inspect.getdoc(function) or "").split())
    if not description:
        raise TypeError(f"tool {function.__name__} needs a docstring: it is what the agent reads")
    hints = get_type_hints(function)
    return description, {
        name: _schema(hints.get(name), f"parameter {name} of tool {function.__name__}")
        for name in list(inspect.signature(function).parameters)[1:]
    }


def _schema(hint: Any, owner: str) -> dict[str, Any]:
    """Return the schema of a type whose values JSON carries as they are."""
    kind, parts = get_origin(hint) or hint, get_args(hint)
    if kind is Literal:
        return _schema(type(parts[0]), owner) | {"enum": list(parts)}
    if kind in (Union, UnionType):
        return {"anyOf": [_schema(part, owner) for part in parts]}
    if kind not in _JSON_TYPES:
        raise TypeError(
            f"{owner} must be annotated as str, int, float, bool, a Literal, or a list, dict or "
            f"union of them, not {hint!r}"
        )
    schema: dict[str, Any] = {"type": _JSON_TYPES[kind]}
    if parts and parts[-1] is not Any:
        inner = "items" if schema["type"] == "array" else "additionalProperties"
        schema[inner] = _schema(parts[-1], owner)
    return schema
