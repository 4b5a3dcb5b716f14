"""OpenAI's Responses API: the body of a request, and reading a response.

Nothing is stored at the provider. Each request carries the whole conversation, with the model's
encrypted reasoning, so a run can resume from its own files at any later time.
"""

from __future__ import annotations

from typing import Any

from revgate_agents.llm.chat import Message, Reply, Request, ToolCall
from revgate_agents.llm.failures import finish_reason, refusal_in
from revgate_agents.llm.loose_json import dig, objects, text_of
from revgate_agents.llm.openai_logprobs import read_tokens
from revgate_agents.llm.openai_usage import read_usage
from revgate_agents.llm.transport import CallSettings

_API = "responses"


def responses_body(request: Request, settings: CallSettings, most_tokens: int) -> dict[str, Any]:
    """Return a request's fields, apart from the model. This API takes no seed."""
    body: dict[str, Any] = {
        "input": [item for message in request.messages for item in _items(message)],
        "max_output_tokens": most_tokens,
        "store": False,
    }
    include = ["reasoning.encrypted_content"] if settings.encrypted_reasoning else []
    if settings.top_logprobs is not None:
        include.append("message.output_text.logprobs")
    optional = {
        "include": include,
        "top_logprobs": settings.top_logprobs,
        "reasoning": settings.reasoning_effort and {"effort": settings.reasoning_effort},
        # Tools are strict by default here, and strictness would make every argument required.
        "tools": [
            {"type": "function", **tool["function"], "strict": False}
            for tool in request.tools or ()
        ],
    }
    body |= {name: value for name, value in optional.items() if value}
    if settings.temperature is not None:
        body["temperature"] = settings.temperature
    if settings.output == "json_object":
        body["text"] = {"format": {"type": "json_object"}}
    elif settings.output == "json_schema":
        schema = {"name": "decision", "strict": True, "schema": request.schema}
        body["text"] = {"format": {"type": "json_schema", **schema}}
    return body


def _items(message: Message) -> list[dict[str, Any]]:
    """Return a message as input items. A model's own are reused if all their calls ran."""
    role, content = message["role"], message["content"]
    if role == "tool":
        call_id = message["tool_call_id"]
        return [{"type": "function_call_output", "call_id": call_id, "output": content}]
    calls = [
        {"type": "function_call", "call_id": call["id"], **call["function"]}
        for call in message.get("tool_calls", ())
    ]
    items = objects(dig(message, "send_back", _API))
    kinds = [item.get("type") for item in items]
    # Reasoning is rejected without the item that followed it, and so is a call without a result.
    if kinds.count("function_call") != len(calls) or kinds[-1:] in ([], ["reasoning"]):
        return ([{"role": role, "content": content}] if content else []) + calls
    played = iter(calls)
    return [item | next(played) if item.get("type") == "function_call" else item for item in items]


def read_response(response: Any) -> Reply:
    """Read a response, or a refusal, given as parsed JSON."""
    items = objects(dig(response, "output"))

    def of_type(kind: str) -> list[dict[str, Any]]:
        return [item for item in items if item.get("type") == kind]

    messages = of_type("message")
    final = [message for message in messages if message.get("phase") != "commentary"] or messages
    parts = [part for message in final for part in objects(message.get("content"))]
    thoughts = [
        text_of(item.get("content") or item.get("summary")) for item in of_type("reasoning")
    ]
    calls = [
        ToolCall.of(item.get("call_id"), item.get("name"), item.get("arguments"))
        for item in of_type("function_call")
    ]
    # These are taken out of the items, which are stored and sent back.
    tokens = read_tokens([entry for part in parts for entry in objects(part.pop("logprobs", None))])
    return Reply(
        model=dig(response, "model"),
        content=text_of(parts),
        reasoning="\n".join(filter(None, thoughts)) or None,
        refusal=refusal_in(200, response),
        finish_reason=finish_reason(response),
        usage=read_usage(response),
        tokens=tokens,
        calls=calls or None,
        send_back={_API: items} if items else None,
    )
