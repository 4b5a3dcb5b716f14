"""Reading tool calls that a server has left in a reply's text.

These formats are read:

- JSON after a marker such as ``<tool_call>``, ``[TOOL_CALLS]`` or ``<|python_tag|>`` (Hermes, Qwen,
  SmolLM3, Mistral, Llama, Granite, Nemotron, Phi).
- A name and then JSON, as in ``<function=name>{...}`` (Mistral, Llama, DeepSeek, Kimi, gpt-oss).
- A tag for each argument, such as ``<parameter=name>`` (Qwen Coder, MiniMax, GLM).
- ``[name(key="value")]``, with literal values only (Llama).
- JSON with ``name`` and ``arguments`` and no marker, if it starts a line and ends the reply.

A call with a wrong or missing closing tag is unreadable, as is one that repeats a tagged argument.
"""

from __future__ import annotations

import ast
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from revgate_agents.actors.markup import holds_markup
from revgate_agents.llm.loose_json import dig
from revgate_agents.llm.schema import Schema, union_members
from revgate_envs.moves import MAX_CALL_LENGTH
from revgate_envs.reasoning import split_reasoning

Call = tuple[str, Any]
"""A tool's name and its arguments."""


class TextCalls(NamedTuple):
    """The calls in a text, and where the first begins."""

    calls: list[Call]
    start: int


class BrokenCallError(ValueError):
    """The text tries to call a tool, but the call cannot be read."""


_DECODER = json.JSONDecoder(strict=False)  # Models put real line breaks in strings.
_NAME = r"([\w.-]{1,100})"
_BAR, _GAP = "[|\uff5c]", "[_\u2581]"  # DeepSeek's special tokens have a wide bar and a low block.
_MARKER = re.compile(
    rf"(?<![`'\"])(?:<{_BAR}?(?:\w{{1,20}}:|DSML{_BAR})?"
    rf"(?:(?:tool|function){_GAP}?calls?(?:{_GAP}section)?(?:{_GAP}(?:begin|start))?|python_tag)"
    rf"{_BAR}?>|\[TOOL_CALLS\]|functools(?=\[)|(?=<function=|<(?:{_BAR}DSML{_BAR})?invoke name=))",
    re.I,
)
# What stands between a marker and the arguments, where the name is not inside the JSON.
_NAME_THEN_JSON = re.compile(
    rf"(?:<function=|function<{_BAR}tool{_GAP}sep{_BAR}>|functions\.)?{_NAME}(?::\d+)?"
    rf"(?:>|\[ARGS\]|<{_BAR}tool{_GAP}(?:sep|call_argument_begin){_BAR}>)?\s*(?:```json\s*)?(?=\{{)"
)
# Forms with a tag for each argument: Qwen's, MiniMax's and DeepSeek's, and GLM's.
_TAGGED = [
    (re.compile(call, re.S), re.compile(argument, re.S))
    for call, argument in (
        (rf"<function={_NAME}>(.*?)</function>", rf"\s*<parameter={_NAME}>\n?(.*?)\n?</parameter>"),
        (
            rf'<[^<>]{{0,8}}invoke name="{_NAME}">(.*?)</[^<>]{{0,8}}invoke>',
            rf'\s*<[^<>]{{0,8}}parameter name="{_NAME}"[^<>]*>(.*?)</[^<>]{{0,8}}parameter>',
        ),
        (
            rf"{_NAME}\s*((?:<arg_key>.*?)?)</tool_call>",
            rf"\s*<arg_key>{_NAME}</arg_key>\s*<arg_value>(.*?)</arg_value>",
        ),
    )
]
# gpt-oss addresses a message to the tool, and that message ends the reply.
_HARMONY = re.compile(
    rf"(?:<\|channel\|>|<\|start\|>assistant|assistant)(?:commentary|analysis)? to=functions\."
    rf"{_NAME}[^{{]{{0,80}}(?=\{{)"
)
_HARMONY_START = re.compile(r"\s*(?:<\|(?:channel|start)\|>|analysis|assistant)")
_PADDING = re.compile(r"(?:\s|[;,]|```(?:json|python|tool_code|tool_call)?)*")
_LINE_OF_JSON = re.compile(r"^[ \t]*(?:```\w*\s*)?(?=[\[{])", re.M)
_NAMES_A_TOOL = re.compile(rf'"(?:name|tool)"\s*:\s*"{_NAME}"')
_MOST_STARTS = 200


def calls_in_text(text: str, schemas: Mapping[str, Schema]) -> TextCalls:
    """Return the calls outside a text's reasoning. ``schemas`` has each offered tool's.

    >>> calls_in_text('Looking. <tool_call>{"name": "ls", "arguments": {}}</tool_call>', {})
    TextCalls(calls=[('ls', {})], start=9)
    """
    answer, offset, _, unfinished = split_reasoning(text)
    if len(answer) > MAX_CALL_LENGTH:
        raise BrokenCallError
    try:
        if call := _harmony(text):
            return TextCalls([call], 0)
        if unfinished:
            return TextCalls([], 0)
        calls, start = _marked(answer, schemas) or _unmarked(answer, schemas)
    except (ValueError, RecursionError):
        raise BrokenCallError from None
    return TextCalls(calls, offset + start)


def _harmony(text: str) -> Call | None:
    for header in list(_HARMONY.finditer(text))[-1:] if _HARMONY_START.match(text) else ():
        arguments, end = _DECODER.raw_decode(text, header.end())
        if text[end:].strip() in ("", "<|call|>"):
            return header[1], arguments
    return None


def _skip_padding(text: str, position: int) -> int:
    return padding.end() if (padding := _PADDING.match(text, position)) else position


def _marked(text: str, schemas: Mapping[str, Schema]) -> TextCalls | None:
    """Read the calls after each marker. A marker inside a call's arguments is skipped."""
    first = marker = _MARKER.search(text)
    calls: list[Call] = []
    while marker:
        position = _skip_padding(text, marker.end())
        inner = _MARKER.match(text, position)
        if not inner or inner.end() == position:  # Otherwise it only opens a group of calls.
            found, position = _calls_at(text, position, schemas)
            calls += found
        marker = _MARKER.search(text, position)
    return first and TextCalls(calls, first.start())


def _calls_at(text: str, position: int, schemas: Mapping[str, Schema]) -> tuple[list[Call], int]:
    """Return the calls that begin at a position, and where they end."""
    if header := _NAME_THEN_JSON.match(text, position):
        arguments, end = _DECODER.raw_decode(text, header.end())
        return [(header[1], arguments)], end
    for call, argument in _TAGGED:
        if found := call.match(text, position):
            return [(found[1], _tagged(found[2], argument, schemas.get(found[1], {})))], found.end()
    with suppress(json.JSONDecodeError):
        return _json_calls(text, position)
    code = re.split(r"</tool_call>|<\|tool_call_end\|>", text[position:], maxsplit=1)[0]
    return _python_calls(code), position + len(code)


def _json_calls(text: str, position: int) -> tuple[list[Call], int]:
    """Read one or more JSON values in a row, each a call or a list of calls."""
    calls: list[Call] = []
    while not calls or text.startswith("{", position):
        value, end = _DECODER.raw_decode(text, position)
        calls += map(_json_call, value if isinstance(value, list) and value else [value])
        position = _skip_padding(text, end)
    return calls, position


def _json_call(value: Any) -> Call:
    value = value["function"] if isinstance(dig(value, "function"), dict) else value
    name = dig(value, "name") or dig(value, "tool")
    if not isinstance(name, str):
        raise BrokenCallError
    rest = {key: item for key, item in value.items() if key not in ("name", "tool", "type", "id")}
    key = next((key for key in ("arguments", "parameters", "args") if key in rest), None)
    arguments = rest if key is None else rest[key] or {}
    if isinstance(arguments, str):
        arguments = _DECODER.decode(arguments)
    if isinstance(arguments, dict) and "confidence" in rest:  # Small models put it beside them.
        arguments = {"confidence": rest["confidence"]} | arguments
    return name, arguments


def _tagged(text: str, argument: re.Pattern[str], schema: Schema) -> dict[str, Any]:
    """Read arguments that each have a tag. They are text, so the schema gives their types."""
    arguments: dict[str, Any] = {}
    position, names = 0, schema.get("properties", {})
    while found := argument.match(text, position):
        name, value, position = found[1], found[2], found.end()
        if name in arguments:
            raise BrokenCallError
        own = names.get(name, {})
        if all(member.get("type") != "string" for member in union_members(own) or [own]):
            with suppress(ValueError):
                value = json.loads(value.lower() if value in ("True", "False") else value)
        arguments[name] = value
    if text[position:].strip() or holds_markup(arguments, names, tagged=True):
        raise BrokenCallError
    return arguments


def _python_calls(text: str) -> list[Call]:
    """Read ``[name(key=literal), ...]``, as Llama writes it. Nothing is evaluated."""
    try:
        tree = ast.parse(text.strip().strip("`").strip(), mode="eval").body
        calls: list[Call] = []
        for node in tree.elts if isinstance(tree, ast.List) and tree.elts else [tree]:
            if not isinstance(node, ast.Call) or node.args:
                raise BrokenCallError
            arguments = {keyword.arg: ast.literal_eval(keyword.value) for keyword in node.keywords}
            calls.append((ast.unparse(node.func), json.loads(json.dumps(arguments))))
    except (SyntaxError, TypeError, MemoryError):
        raise BrokenCallError from None
    return calls


def _unmarked(text: str, schemas: Mapping[str, Schema]) -> TextCalls:
    """Read calls that have no marker. They must start a line and end the text.

    Anywhere else, a call of an offered tool may be a quotation or a draft, and nothing is played.
    """
    start = _skip_padding(text, 0)
    if (opening := re.match(rf"\[?{_NAME}\((?:\w+=|\))", text[start:])) and opening[1] in schemas:
        return TextCalls(_python_calls(text[start:]), 0)
    mention = next((m for m in _NAMES_A_TOOL.finditer(text) if m[1] in schemas), None)
    if mention is None:
        return TextCalls([], 0)
    for line in list(_LINE_OF_JSON.finditer(text, 0, mention.start()))[:_MOST_STARTS]:
        with suppress(ValueError):
            calls, end = _json_calls(text, line.end())
            if end == len(text):
                return TextCalls(calls, line.start())
    raise BrokenCallError
