"""Calls through ``google-genai``, to the Gemini API and to Vertex."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from revgate_agents.extras import require
from revgate_agents.llm.chat import Message, Reply, Request, Sampling, Token, ToolCall, Usage
from revgate_agents.llm.failures import CallFailedError, failure_in, no_answer, refusal_in
from revgate_agents.llm.loose_json import dig, objects
from revgate_agents.llm.providers import Provider, setting
from revgate_agents.llm.transport import CallSettings

_API = "gemini"
_NO_SIGNATURE = "skip_thought_signature_validator"
"""Google's documented stand-in, for a call that did not come from the API as a call."""


class GeminiTransport:
    """One attempt through the SDK, which makes no retries of its own unless told to."""

    def __init__(
        self, model: str, provider: Provider, sampling: Sampling, key: str | None, timeout: float
    ) -> None:
        self._genai = require("google.genai", extra="gemini")
        self._model, self._sampling, self._extra_body = model, sampling, provider.extra_body
        http = {
            "timeout": int(1000 * timeout),
            "base_url": provider.base_url,
            "extra_body": provider.extra_body or None,
        }
        account: dict[str, Any] = {"api_key": key}
        if key is None:
            location = setting("GOOGLE_CLOUD_LOCATION") or "global"
            account = {"project": setting("GOOGLE_CLOUD_PROJECT"), "location": location}
        vertex = provider.api == "vertex"
        self._client = self._genai.Client(vertexai=vertex, http_options=http, **account)

    def send(self, request: Request, settings: CallSettings) -> Reply:
        system = [m["content"] for m in request.messages if m["role"] == "system"]
        config: dict[str, Any] = {
            "system_instruction": "\n".join(system) or None,
            "max_output_tokens": self._sampling.max_output_tokens,
            "temperature": settings.temperature,
            "seed": settings.seed,
            "automatic_function_calling": {"disable": True},
            # The SDK's own types drop an error inside HTTP 200, and reject broken logprobs.
            "should_return_http_response": True,
        }
        if settings.top_logprobs is not None:
            config |= {"response_logprobs": True, "logprobs": settings.top_logprobs or None}
        if settings.output != "prompt":
            config["response_mime_type"] = "application/json"
        if settings.output == "json_schema":
            config["response_json_schema"] = request.schema
        if settings.reasoning_effort == "none":
            config["thinking_config"] = {"thinking_budget": 0}
        elif settings.reasoning_effort:
            config["thinking_config"] = {"thinking_level": settings.reasoning_effort.upper()}
        contents = _contents(request.messages)
        if request.tools:
            # The SDK's types would re-encode a signature, and reject a field that is new to them.
            declared = [_declaration(tool["function"]) for tool in request.tools]
            tools = [{"functionDeclarations": declared}]
            body = {"contents": contents, "tools": tools}
            config["http_options"] = {"extra_body": body | self._extra_body}
            contents = contents[:1]
        status, answer, headers = self._post(contents, config)
        if failure := failure_in(status, answer, headers):
            raise failure
        try:
            return read_response(json.loads(answer) if isinstance(answer, str) else answer)
        except (TypeError, ValueError):
            raise CallFailedError(
                200, "the answer is not a Gemini response", malformed=True
            ) from None

    def _post(self, contents: list[Any], config: dict[str, Any]) -> tuple[int, Any, Any]:
        """Return the response's status, body and headers."""
        try:
            response = self._client.models.generate_content(
                model=self._model, contents=contents, config=config
            ).sdk_http_response
        except self._genai.errors.APIError as error:
            return error.code, error.details, getattr(error.response, "headers", None)
        except Exception as error:
            library = type(error).__module__
            if library.startswith("httpx"):
                raise no_answer(error) from None
            if library.startswith("google.auth"):
                lost = type(error).__name__ == "TransportError"
                raise CallFailedError(None if lost else 401, str(error)) from None
            raise
        return 200, response.body, response.headers


def _declaration(function: dict[str, Any]) -> dict[str, Any]:
    named = {"name": function["name"], "description": function["description"]}
    return named | {"parametersJsonSchema": function["parameters"]}


def _contents(messages: Sequence[Message]) -> list[dict[str, Any]]:
    """Return the turns in Gemini's form, where the results of one turn's calls share a turn."""
    contents: list[dict[str, Any]] = []
    unanswered: list[dict[str, Any]] = []
    for message in messages:
        if message["role"] == "user":
            contents.append({"role": "user", "parts": [{"text": message["content"]}]})
        elif message["role"] == "assistant":
            parts = _model_parts(message)
            unanswered = [part["functionCall"] for part in parts if "functionCall" in part]
            contents.append({"role": "model", "parts": parts})
        elif message["role"] == "tool":
            call = unanswered.pop(0)
            result = {"name": call["name"], "response": {"output": message["content"]}}
            result |= {"id": call["id"]} if "id" in call else {}
            if contents[-1]["role"] == "model":
                contents.append({"role": "user", "parts": []})
            contents[-1]["parts"].append({"functionResponse": result})
    return contents


def _model_parts(message: Message) -> list[dict[str, Any]]:
    """Return a turn's original, signed parts if they match the calls that ran, or else new ones."""
    calls = [call["function"] for call in message.get("tool_calls", ())]
    parts = objects(dig(message, "send_back", _API))
    says = any(part.get("text") and not part.get("thought") for part in parts)
    if sum("functionCall" in part for part in parts) == len(calls) and (calls or says):
        return parts
    parts = [{"text": message["content"]}] if message["content"] else []
    for call in calls:
        made = {"name": call["name"], "args": json.loads(call["arguments"])}
        parts.append({"functionCall": made, "thoughtSignature": _NO_SIGNATURE})
    return parts


def read_response(response: Any) -> Reply:
    """Read the first candidate of a response, given as parsed JSON."""
    candidate, used = dig(response, "candidates", 0), dig(response, "usageMetadata")
    usage = None if candidate else Usage(input=0, output=0)  # A blocked prompt runs no model.
    if dig(used, "promptTokenCount") is not None:
        usage = Usage(
            input=used["promptTokenCount"],
            output=(used.get("candidatesTokenCount") or 0) + (used.get("thoughtsTokenCount") or 0),
            cached=used.get("cachedContentTokenCount") or 0,
        )
    parts = dig(candidate, "content", "parts") or []
    made = [part["functionCall"] for part in objects(parts) if "functionCall" in part]
    calls = [ToolCall.of(dig(call, "id"), dig(call, "name"), dig(call, "args")) for call in made]
    finish = str(dig(candidate, "finishReason") or "").lower()
    return Reply(
        model=dig(response, "modelVersion"),
        usage=usage,
        content="".join(dig(p, "text") or "" for p in parts if not dig(p, "thought")),
        reasoning="".join(dig(p, "text") or "" for p in parts if dig(p, "thought")) or None,
        refusal=refusal_in(200, response),
        finish_reason="length" if finish == "max_tokens" else finish or None,
        tokens=_tokens(dig(candidate, "logprobsResult")),
        calls=calls or None,
        send_back={_API: parts} if parts else None,
    )


def _tokens(result: Any) -> list[Token] | None:
    chosen = objects(dig(result, "chosenCandidates"))
    tops = [objects(top.get("candidates")) for top in objects(dig(result, "topCandidates"))]
    if len(tops) != len(chosen):  # There is no telling which list belongs to which token.
        tops = [[] for _ in chosen]
    # Protocol buffers leave out a field that has its default, and a logprob of 0 is one.
    return [
        Token.of(
            token.get("token"),
            token.get("logProbability", 0.0),
            [other.get("token") for other in top],
            [other.get("logProbability", 0.0) for other in top],
        )
        for token, top in zip(chosen, tops, strict=True)
    ] or None
