"""Reading a decision from a model's text, along with the position of each value in that text."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from revgate_agents.llm.chat import Reply, UnreadableError
from revgate_envs.moves import MAX_CALL_LENGTH
from revgate_envs.reasoning import split_reasoning

Span = tuple[int, int]

_DECODER = json.JSONDecoder(strict=False)  # Models put real line breaks in strings.
_GAP = re.compile(r"[\s,:]*")
_MOST_STARTS = 500


class Value(NamedTuple):
    """A JSON value and its characters in the text. A string's span leaves out its quotes."""

    value: Any
    span: Span


class Decision(NamedTuple):
    """A tool call as the model wrote it. ``spans`` covers values, never the JSON around them."""

    tool: str
    args: dict[str, Any]
    confidence: Any
    rationale: str
    spans: dict[str, list[Span]]


def _children(text: str, start: int) -> Iterator[Value]:
    """Yield the items of the valid array at ``start``, or the keys and values of the object."""
    position = start + 1
    while True:
        gap = _GAP.match(text, position)
        position = gap.end() if gap else position
        if text[position] in "}]":
            return
        value, end = _DECODER.raw_decode(text, position)
        quotes = isinstance(value, str)
        yield Value(value, (position + quotes, end - quotes))
        position = end


def _members(text: str, start: int) -> dict[str, tuple[Value, Value]]:
    children = list(_children(text, start))
    return {
        key.value: (key, value) for key, value in zip(children[::2], children[1::2], strict=True)
    }


def _leaves(text: str, item: Value) -> Iterator[Span]:
    if isinstance(item.value, dict):
        for _, value in _members(text, item.span[0]).values():
            yield from _leaves(text, value)
    elif isinstance(item.value, list):
        for value in _children(text, item.span[0]):
            yield from _leaves(text, value)
    else:
        yield item.span


def json_objects(text: str) -> list[tuple[dict[str, Any], int]]:
    """Return each outermost JSON object outside the reasoning, and where it starts in the text."""
    answer, offset, _, _ = split_reasoning(text)
    found: list[tuple[dict[str, Any], int]] = []
    position = 0
    for _ in range(_MOST_STARTS):
        start = answer.find("{", position)
        if start < 0:
            return found
        try:
            value, position = _DECODER.raw_decode(answer, start)
            found.append((value, offset + start))
        except json.JSONDecodeError as error:
            # What lies inside an object that was cut short is not an answer of its own.
            position = max(start + 1, error.pos)
        except (ValueError, RecursionError):
            break
    return []


def only_object(reply: Reply, key: str) -> dict[str, Value] | None:
    """Return the fields of the JSON object that has ``key`` in a reply's answer.

    The result is None if the answer has no such object, or has several that differ.
    """
    try:
        reply.answer()
    except UnreadableError:
        return None
    found = [(value, start) for value, start in json_objects(reply.content) if key in value]
    if not found or any(value != found[0][0] for value, _ in found):
        return None
    return {name: value for name, (_, value) in _members(reply.content, found[0][1]).items()}


def only_value(reply: Reply, key: str) -> Any:
    """Return the value of ``key`` in the object that ``only_object`` finds, or None."""
    fields = only_object(reply, key)
    return fields[key].value if fields else None


def call_spans(text: str, tool: str, arguments: Any) -> dict[str, list[Span]]:
    """Return the positions of a native call's parts in the model's text, if it is JSON there."""
    spans: dict[str, list[Span]] = {"tool": [], "arguments": [], "confidence": []}
    for value, start in json_objects(text):
        members = {name: item for name, (_, item) in _members(text, start).items()}
        name = members.get("name")
        if name and name.value == tool:
            inner = [item for item in members.values() if item.value == arguments]
            if not inner or arguments is None:
                continue
            spans["tool"] = [name.span]
            members = {key: item for key, (_, item) in _members(text, inner[0].span[0]).items()}
        elif value == arguments and (at := text.rfind(tool, max(0, start - 200), start)) >= 0:
            spans["tool"] = [(at, at + len(tool))]
        else:
            continue
        for key, item in members.items():
            spans["confidence" if key == "confidence" else "arguments"] += _leaves(text, item)
        break
    return spans


def decision_in(reply: Reply) -> Decision:
    """Read a reply's decision. One that was refused or cut off raises ``UnreadableError`` too."""
    reply.answer()
    return read_decision(reply.content)


def read_decision(text: str) -> Decision:
    """Read the one decision in a text, outside any reasoning.

    It has ``"call": {TOOL: ARGUMENTS}``, as the schema asks, or ``"tool"`` beside ``"arguments"``
    or ``"args"``. A reply with two that differ is unreadable: one may be a draft or a quotation.
    """
    if not text.strip():
        raise UnreadableError("the reply is empty")
    if len(split_reasoning(text).answer) > MAX_CALL_LENGTH:
        raise UnreadableError(f"the reply is over {MAX_CALL_LENGTH} characters long")
    try:
        found = [d for _, start in json_objects(text) if (d := _decision_at(text, start))]
    except RecursionError:
        raise UnreadableError("the reply is nested too deeply") from None
    if not found:
        raise UnreadableError("the reply holds no complete JSON object with a tool call")
    if any(other[:3] != found[0][:3] for other in found[1:]):
        raise UnreadableError("the reply holds more than one decision")
    return found[0]


def _decision_at(text: str, start: int) -> Decision | None:
    members = _members(text, start)
    fields = {name: value for name, (_, value) in members.items()}
    call = fields.get("call")
    args: Value | None
    if call and isinstance(call.value, dict) and len(call.value) == 1 and "tool" not in call.value:
        [(tool, args)] = _members(text, call.span[0]).values()
    else:
        inner = fields
        if call and isinstance(call.value, dict):
            inner = {name: value for name, (_, value) in _members(text, call.span[0]).items()}
        if "tool" not in inner:
            return None
        tool, args = inner["tool"], inner.get("arguments") or inner.get("args")
    if args is not None and args.value is None:
        args = None
    if not isinstance(tool.value, str) or (args and not isinstance(args.value, dict)):
        return None
    confidence, rationale = fields.get("confidence"), fields.get("rationale")
    return Decision(
        tool.value,
        args.value if args else {},
        confidence.value if confidence else None,
        rationale.value if rationale and isinstance(rationale.value, str) else "",
        {
            "tool": [tool.span],
            "arguments": list(_leaves(text, args)) if args else [],
            "confidence": [confidence.span] if confidence else [],
            "rationale": list(_leaves(text, rationale)) if rationale else [],
        },
    )
