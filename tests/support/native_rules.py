"""What providers demand of a conversation with native tool calls. Each check returns a breach."""

import json
import re

SIGNATURE = "c2ln+/5lZA=="
CALL_SIGNATURE = {"google": {"thought_signature": SIGNATURE}}
CHAT_REASONING = {
    "deepseek": {"reasoning_content": "Let me think."},
    "openrouter": {"reasoning_details": [{"type": "reasoning.encrypted", "data": SIGNATURE}]},
}
_FIELDS = {"role", "content", "name", "refusal", "tool_calls", "tool_call_id"}


def _is_object(text):
    try:
        return isinstance(json.loads(text), dict)
    except ValueError:
        return False


def in_chat(provider, body):
    if "tools" not in body:
        return None
    if body["model"].startswith("gpt-5") and body.get("reasoning_effort") != "none":
        return "Function tools with reasoning_effort are not supported. Please use /v1/responses."
    reasoning, unanswered = CHAT_REASONING.get(provider, {}), []
    for message in body["messages"]:
        if message["role"] == "tool":
            if message["tool_call_id"] not in unanswered:
                return "a tool message must answer a call"
            unanswered.remove(message["tool_call_id"])
            continue
        if unanswered:
            return "each call must be followed by its result"
        if provider in ("openai", *CHAT_REASONING) and message.keys() - _FIELDS - reasoning.keys():
            return "a message has an unknown field"
        if message["role"] == "assistant" and message | reasoning != message:
            return "the reasoning must be passed back"
        calls = message.get("tool_calls") or []
        unanswered = [call["id"] for call in calls]
        if calls and provider == "google" and calls[0].get("extra_content") != CALL_SIGNATURE:
            return "a call is missing its thought_signature"
        for function in (call["function"] for call in calls if provider != "compatible"):
            if not re.fullmatch(r"[\w-]+", function["name"]) or not _is_object(
                function["arguments"]
            ):
                return "a call has a bad name or bad arguments"
    return "each call must be followed by its result" if unanswered else None


def in_responses(body):
    if unknown := {"messages", "seed", "max_tokens", "response_format", "logprobs"} & body.keys():
        return f"Unknown parameter: {unknown}"
    if any("name" not in tool for tool in body.get("tools", ())):
        return "a tool needs a name"
    items = body["input"]
    kinds = [item.get("type") for item in items]
    for number, item in enumerate(items):
        if kinds[number] == "reasoning":
            if body.get("store") is False and item.get("encrypted_content") != SIGNATURE:
                return "the reasoning item was not stored"
            if kinds[number + 1 : number + 2] not in (["function_call"], ["message"]):
                return "a reasoning item came without its required following item"
        if item.get("id", "").startswith("fc_") and kinds[number - 1] not in (
            "reasoning",
            "function_call",
        ):
            return "a call came without its required reasoning item"
    calls, results = (
        [item["call_id"] for item in items if item.get("type") == kind]
        for kind in ("function_call", "function_call_output")
    )
    return None if calls == results else "each call needs one output"


def in_gemini(body):
    unanswered = []
    for turn in body["contents"]:
        parts = turn["parts"]
        if [p["functionResponse"]["name"] for p in parts if "functionResponse" in p] != unanswered:
            return "the function responses must match the calls of the turn before"
        calls = [part for part in parts if "functionCall" in part]
        accepted = (SIGNATURE, "skip_thought_signature_validator")
        if calls and calls[0].get("thoughtSignature") not in accepted:
            return "a call is missing its thought_signature"
        unanswered = [part["functionCall"]["name"] for part in calls]
    return "a call has no response" if unanswered else None
