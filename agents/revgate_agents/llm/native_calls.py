"""A reply's native tool calls: finding them, reading them, and sending them back."""

from __future__ import annotations

import hashlib
import json
import re
from contextlib import suppress
from typing import Any

from revgate_agents.actors.markup import holds_markup
from revgate_agents.actors.tool_calls import accepted_name
from revgate_agents.llm.chat import (
    MALFORMED_CALL,
    Message,
    Reply,
    Request,
    ToolCall,
    UnreadableError,
    is_cut_off,
)
from revgate_agents.llm.decision import Decision, Span, call_spans
from revgate_agents.llm.text_calls import BrokenCallError, calls_in_text
from revgate_envs.moves import MAX_CALL_LENGTH
from revgate_envs.reasoning import split_reasoning

_FAILED_CALL = re.compile(rf"{MALFORMED_CALL}|(unexpected|too_many)_tool_call", re.I)
_MEANT_TO_CALL = ("tool_calls", "function_call", "tool_use")


def settle_calls(reply: Reply, request: Request) -> None:
    """Complete a new reply's calls: read any left in the text, and give each a unique id."""
    calls = reply.calls or []
    schemas = {t["function"]["name"]: t["function"]["parameters"] for t in request.tools or ()}
    if not calls:
        try:
            found, start = calls_in_text(reply.content, schemas)
        except BrokenCallError:
            calls = [ToolCall(name="", arguments="")]
        else:
            calls = [ToolCall.of(None, name, arguments) for name, arguments in found]
            reply.calls_start = start if calls else None
    taken = {message.get("tool_call_id") for message in request.messages}
    for number, call in enumerate(calls):
        if holds_markup(arguments_of(call) or {}, schemas.get(call.name, {}).get("properties", ())):
            call.name = ""  # The server has misread it.
        if not call.id or call.id in taken:
            # Mistral's templates take nothing but nine letters and digits.
            call.id = hashlib.sha256(f"{request.seed} {number}".encode()).hexdigest()[:9]
        taken.add(call.id)
    reply.calls = calls


def words_of(reply: Reply) -> str:
    """Return what a reply says beside its calls and its reasoning."""
    return split_reasoning(reply.content[: reply.calls_start]).answer.strip()


def usable_calls(reply: Reply) -> list[ToolCall]:
    """Return the calls to play, which are none for a final answer, or raise ``UnreadableError``."""
    calls, finish = reply.calls or [], reply.finish_reason or ""
    if reply.refusal:
        raise UnreadableError("the model refused")
    if is_cut_off(finish):  # Even a whole call may be a draft, or the first half of a plan.
        raise UnreadableError("the reply was cut off, so keep it short")
    # A server that does not know the model's reasoning markers parses the drafts in them too.
    if reply.calls_start is None and split_reasoning(reply.content).unfinished:
        raise UnreadableError("the reply ends in the middle of its reasoning")
    lost = not calls and finish in _MEANT_TO_CALL
    if lost or _FAILED_CALL.search(finish) or not all(call.name for call in calls):
        raise UnreadableError(
            "the tool call could not be read, so send it alone, with no other text"
        )
    if not calls and not words_of(reply):
        raise UnreadableError("the reply is empty")
    return calls


def arguments_of(call: ToolCall) -> dict[str, Any] | None:
    """Return a call's arguments, or None unless they are a JSON object within the limit."""
    with suppress(ValueError, RecursionError):
        if len(call.arguments) <= MAX_CALL_LENGTH:
            value = json.loads(call.arguments.strip() or "{}", strict=False, parse_constant=str)
            return value if isinstance(value, dict) else None
    return None


def decisions_in(reply: Reply, written: str = "") -> list[Decision]:
    """Return a decision for each call. A final answer is one decision, whose tool is "".

    The spans are places in ``written``, the text that the reply's tokens spell.
    """
    words = words_of(reply)
    at = written.rfind(words)
    rationale: list[Span] = [(at, at + len(words))] if at >= 0 else []
    decisions = []
    for call in usable_calls(reply) or [ToolCall(name="", arguments="")]:
        arguments = arguments_of(call)
        spans = call_spans(written, call.name, arguments) | {"rationale": rationale}
        args = dict(arguments or {})
        decisions.append(Decision(call.name, args, args.pop("confidence", None), words, spans))
    return decisions


def as_turn(reply: Reply) -> Message:
    """Return a reply as a turn of the conversation, without any calls that were not played."""
    try:
        calls = usable_calls(reply)
    except UnreadableError:
        calls = []
    turn: Message = {"role": "assistant", "content": reply.content.strip() or "(no reply)"}
    if calls:
        turn["content"] = reply.content[: reply.calls_start].strip() or None
        turn["tool_calls"] = list(map(_as_sent, calls))
    return turn | ({"send_back": reply.send_back} if reply.send_back else {})


def _as_sent(call: ToolCall) -> dict[str, Any]:
    """Return a call for a request. Servers reject a bad name, or arguments that are not JSON."""
    text, arguments = call.arguments, arguments_of(call)
    try:
        exact = arguments is not None and json.loads(text) == arguments
    except ValueError:
        exact = False
    text = text if exact else json.dumps(arguments or {})
    function = {"name": accepted_name(call.name), "arguments": text}
    return {"id": call.id, "type": "function", "function": function}
