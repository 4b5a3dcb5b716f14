"""OpenAI's Chat Completions protocol: the body of a request, and reading a completion."""

from __future__ import annotations

from typing import Any

from revgate_agents.llm.chat import Message, Reply, Request, ToolCall
from revgate_agents.llm.failures import refusal_in
from revgate_agents.llm.loose_json import dig, objects, text_of
from revgate_agents.llm.openai_logprobs import read_tokens
from revgate_agents.llm.openai_usage import read_usage
from revgate_agents.llm.transport import CallSettings

_API = "chat"
_REASONING_FIELDS = ("reasoning_content", "reasoning", "thinking")
# Where servers put reasoning, or a signature of it, that they need again with the calls' results.
_SENT_BACK = (*_REASONING_FIELDS, "reasoning_details", "thinking_blocks", "extra_content")
_SENT_BACK_WITH_A_CALL = ("extra_content", "provider_specific_fields")


def completion_body(request: Request, settings: CallSettings, most_tokens: int) -> dict[str, Any]:
    """Return a request's fields, apart from the model."""
    optional = {
        "temperature": settings.temperature,
        "seed": settings.seed,
        "reasoning_effort": settings.reasoning_effort,
        "tools": request.tools or None,
    }
    body: dict[str, Any] = {
        "messages": list(map(_as_sent, request.messages)),
        settings.token_limit_field: most_tokens,
        **{name: value for name, value in optional.items() if value is not None},
    }
    if settings.top_logprobs is not None:
        body["logprobs"] = True
    if settings.top_logprobs:
        body["top_logprobs"] = settings.top_logprobs
    if settings.output == "json_object":
        body["response_format"] = {"type": "json_object"}
    elif settings.output == "json_schema":
        schema = {"name": "decision", "strict": True, "schema": request.schema}
        body["response_format"] = {"type": "json_schema", "json_schema": schema}
    return body


def _as_sent(message: Message) -> Message:
    """Return a message for a request, with its reasoning in the fields that it arrived in."""
    if "send_back" not in message:
        return message
    turn = {name: value for name, value in message.items() if name != "send_back"}
    kept = dict(message["send_back"].get(_API, {}))
    extras = kept.pop("tool_calls", None)
    if extras and "tool_calls" in turn:
        pairs = zip(turn["tool_calls"], extras, strict=True)
        turn["tool_calls"] = [call | extra for call, extra in pairs]
    return turn | kept


def read_completion(completion: Any) -> Reply:
    """Read the first choice of a chat completion, or a refusal, given as parsed JSON."""
    choice = dig(completion, "choices", 0)
    message = dig(choice, "message")
    content, thoughts = dig(message, "content") or "", [message]
    if isinstance(content, list):
        thoughts += content
        content = "".join(text_of(part) for part in content if _is_answer(part))
    reasoning = (text_of(dig(part, name)) for part in thoughts for name in _REASONING_FIELDS)
    listed = objects(dig(message, "tool_calls"))
    calls = [
        ToolCall.of(c.get("id"), dig(c, "function", "name"), dig(c, "function", "arguments"))
        for c in listed
    ]
    return Reply(
        model=dig(completion, "model"),
        content=content,
        reasoning=next(filter(None, reasoning), None),
        refusal=refusal_in(200, completion),
        finish_reason=dig(choice, "finish_reason"),
        usage=read_usage(completion),
        tokens=read_tokens(dig(choice, "logprobs", "content")),
        reasoning_tokens=read_tokens(dig(choice, "logprobs", "reasoning_content")),
        calls=calls or None,
        send_back=_to_send_back(message, listed),
    )


def _is_answer(part: Any) -> bool:
    return dig(part, "type") in (None, "text", "output_text") and not dig(part, "thought")


def _to_send_back(message: Any, calls: list[dict[str, Any]]) -> dict[str, Any] | None:
    # DeepSeek wants its reasoning back even when that is empty.
    kept = {name: message[name] for name in _SENT_BACK if dig(message, name) is not None}
    extras = [{name: c[name] for name in _SENT_BACK_WITH_A_CALL if c.get(name)} for c in calls]
    if any(extras):
        kept["tool_calls"] = extras
    if not all(map(_is_answer, objects(dig(message, "content")))):
        kept["content"] = message["content"]  # Mistral's reasoning is a part of the content.
    return {_API: kept} if kept else None
