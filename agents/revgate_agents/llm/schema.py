"""The schema of a decision: a union over a task's tools that obeys OpenAI's strict rules.

The union sits under "call", since the root must be a plain object. Each branch has its tool's
name as its only key, since branches that share a first key are rejected.
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from revgate_envs.tools import ToolSpec, object_schema

MAX_DEPTH = 10
MAX_PROPERTIES = 5000

Schema = Mapping[str, Any]

_SCALARS = ("string", "integer", "number", "boolean", "null")


def decision_schema(tools: Sequence[ToolSpec]) -> dict[str, Any] | None:
    """Return the schema, or None if it would pass the limits and a prompt has to do."""
    branches = [object_schema({tool.name: _fields(tool.parameters)}) for tool in tools]
    schema = object_schema(
        {
            "rationale": {"type": "string"},
            "call": {"anyOf": branches},
            "confidence": {"type": ["number", "null"]},
        }
    )
    depths = list(_property_depths(schema, 1))
    return schema if len(depths) <= MAX_PROPERTIES and max(depths) <= MAX_DEPTH else None


def union_members(schema: Schema) -> list[Schema]:
    """Return the members of a union, such as "string or null". Any other schema has none."""
    if isinstance(schema.get("type"), list):
        return [{**schema, "type": kind} for kind in schema["type"]]
    members = schema.get("anyOf") or schema.get("oneOf") or ()
    return [inner for member in members for inner in union_members(member) or [member]]


def _is_open(schema: Schema) -> bool:
    """Say whether strict mode cannot express a schema. Such a value is sent as JSON in a string."""
    if members := union_members(schema):
        kinds = [member.get("type") for member in members]
        return any(map(_is_open, members)) or kinds.count("object") > 1 or kinds.count("array") > 1
    kind = schema.get("type")
    if kind == "object":
        return not schema.get("properties") or bool(schema.get("additionalProperties"))
    if kind == "array":
        return not isinstance(schema.get("items"), dict)
    return kind not in _SCALARS


def _fields(schema: Schema) -> dict[str, Any]:
    """Make every property required; an optional one may be null instead."""
    required = schema.get("required", ())
    return object_schema(
        {
            name: _strict(value) if name in required else _or_null(_strict(value))
            for name, value in schema.get("properties", {}).items()
        }
    )


def _or_null(strict: dict[str, Any]) -> dict[str, Any]:
    members = strict.get("anyOf", [strict])
    return {"anyOf": [*(m for m in members if m["type"] != "null"), {"type": "null"}]}


def _strict(schema: Schema) -> dict[str, Any]:
    if _is_open(schema):
        return {"type": "string", "description": "A JSON value, written inside this string."}
    if members := union_members(schema):
        return {"anyOf": list(map(_strict, members))}
    if schema["type"] == "object":
        return _fields(schema)
    if schema["type"] == "array":
        return {"type": "array", "items": _strict(schema["items"])}
    if schema["type"] == "null" or "enum" not in schema:
        return {"type": schema["type"]}
    return {"type": schema["type"], "enum": [v for v in schema["enum"] if v is not None]}


def _property_depths(schema: Schema, depth: int) -> Iterator[int]:
    for value in schema.get("properties", {}).values():
        yield depth
        yield from _property_depths(value, depth + 1)
    for branch in schema.get("anyOf", ()):
        yield from _property_depths(branch, depth)
    if "items" in schema:
        yield from _property_depths(schema["items"], depth + 1)


def restore_arguments(schema: Schema, args: Mapping[str, Any]) -> dict[str, Any]:
    """Convert arguments back from the strict schema: drop optional nulls, parse JSON strings."""
    properties, required = schema.get("properties", {}), schema.get("required", ())
    return {
        name: _restore(properties[name], value) if name in properties else value
        for name, value in args.items()
        if value is not None or name in required or name not in properties
    }


def _restore(schema: Schema, value: Any) -> Any:
    if _is_open(schema) and isinstance(value, str):
        return _parse(schema, value)
    for member in union_members(schema) or [schema]:
        if _is_open(member):
            continue
        if member["type"] == "object" and isinstance(value, dict):
            return restore_arguments(member, value)
        if member["type"] == "array" and isinstance(value, list):
            return [_restore(member["items"], item) for item in value]
    return value


def _parse(schema: Schema, text: str) -> Any:
    """Return the JSON value in a string. Where a string is allowed, "2024" stays a string."""
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return text
    takes_text = any(member.get("type") == "string" for member in union_members(schema))
    is_text = takes_text and not isinstance(value, str | list | dict)
    return text if is_text or text in schema.get("enum", ()) else value
