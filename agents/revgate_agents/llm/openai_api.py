"""Calls through the ``openai`` SDK, to OpenAI and to every server that speaks its protocol."""

from __future__ import annotations

import json
import os
import ssl
import threading
from contextlib import suppress
from functools import cache, partial
from typing import Any

import httpx2
import openai
from pydantic_core import from_json, to_json

from revgate_agents.llm.chat import Reply, Request, Sampling, Usage
from revgate_agents.llm.failures import CallFailedError, failure_in, no_answer, refusal_in
from revgate_agents.llm.loose_json import dig
from revgate_agents.llm.openai_logprobs import parse_with_tokens, read_tokens
from revgate_agents.llm.providers import Provider
from revgate_agents.llm.transport import CallSettings

_NO_KEY = "no-key"
_REASONING_FIELDS = ("reasoning_content", "reasoning", "thinking")


@cache
def _certificates(*places: str | None) -> ssl.SSLContext:
    """Load the certificates, which takes 40 ms, once for each place that the environment names."""
    return httpx2.create_ssl_context()


def request_headers(provider: Provider, key: str | None) -> dict[str, Any]:
    """Return ``default_headers`` for an SDK client, so that a server gets only its own secrets."""
    omitted = {name: openai.Omit() for name in provider.withheld_headers()}
    return omitted | {"Authorization": f"Bearer {key or _NO_KEY}"}


class OpenAITransport:
    """Posts plain dicts: the SDK's typed route costs several times the CPU on long logprobs."""

    def __init__(
        self, model: str, provider: Provider, sampling: Sampling, key: str | None, timeout: float
    ) -> None:
        self._model, self._provider, self._sampling = model, provider, sampling
        self._connect = partial(
            openai.OpenAI,
            api_key=key or _NO_KEY,
            base_url=provider.base_url,
            timeout=timeout,
            max_retries=0,
            default_headers=request_headers(provider, key),
        )
        self._local = threading.local()
        self._certificates = _certificates(*map(os.environ.get, ("SSL_CERT_FILE", "SSL_CERT_DIR")))

    def _post(self, body: dict[str, Any]) -> Any:
        """Return the HTTP response, whatever its status."""
        # A shared connection pool scans every connection at every request, under one lock.
        if not hasattr(self._local, "client"):
            http = openai.DefaultHttpxClient(verify=self._certificates)
            self._local.client = self._connect(http_client=http)
        try:
            return self._local.client.post(
                "/chat/completions", content=to_json(body), cast_to=httpx2.Response
            )
        except openai.APIStatusError as error:
            return error.response
        except openai.APIConnectionError as error:
            raise no_answer(error.__cause__ or error) from None

    def send(self, request: Request, settings: CallSettings) -> Reply:
        optional = {
            "temperature": settings.temperature,
            "seed": settings.seed,
            "reasoning_effort": settings.reasoning_effort,
        }
        body: dict[str, Any] = {
            "model": self._model,
            "messages": list(request.messages),
            settings.token_limit_field: self._sampling.max_output_tokens,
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
        response = self._post(body | self._provider.extra_body)
        answer = _parse(response.content)
        if failure := failure_in(response.status_code, answer, response.headers):
            raise failure
        try:
            return read_completion(answer)
        except ValueError:
            raise CallFailedError(
                200, "the answer is not a chat completion", malformed=True
            ) from None


def _parse(raw: bytes) -> Any:
    """Return a body as parsed JSON, or else as text."""
    for parse in (parse_with_tokens, from_json):
        with suppress(ValueError):
            return parse(raw)
    text = raw.decode(errors="replace")
    with suppress(ValueError, RecursionError):
        return json.loads(text)  # This slower parser takes half a character, which models write.
    return text


def read_completion(completion: Any) -> Reply:
    """Read the first choice of a chat completion, or a refusal, given as parsed JSON."""
    choice, refusal = dig(completion, "choices", 0), refusal_in(200, completion)
    usage = _usage(dig(completion, "usage"))
    if choice is None:  # A filter turned the request down, so no model ran.
        return Reply(refusal=refusal, usage=usage or Usage(input=0, output=0))
    message = dig(choice, "message")
    content, thoughts = dig(message, "content") or "", [message]
    if isinstance(content, list):
        thoughts += content
        content = "".join(_text(part) for part in content if _is_answer(part))
    reasoning = (_text(dig(part, name)) for part in thoughts for name in _REASONING_FIELDS)
    return Reply(
        model=dig(completion, "model"),
        content=content,
        reasoning=next(filter(None, reasoning), None),
        refusal=refusal,
        finish_reason=dig(choice, "finish_reason"),
        usage=usage,
        tokens=read_tokens(dig(choice, "logprobs", "content")),
        reasoning_tokens=read_tokens(dig(choice, "logprobs", "reasoning_content")),
    )


def _is_answer(part: Any) -> bool:
    return dig(part, "type") in (None, "text", "output_text") and not dig(part, "thought")


def _text(value: Any) -> str:
    """Return the text of a string, a content part or a list of parts."""
    if isinstance(value, list):
        return "".join(map(_text, value))
    text = value.get("text") if isinstance(value, dict) else value
    return text if isinstance(text, str) else ""


def _usage(usage: Any) -> Usage | None:
    def count(*path: str) -> int | None:
        number = dig(usage, *path)
        return int(number) if isinstance(number, int | float) and 0 <= number < 2**53 else None

    prompt, completion = count("prompt_tokens"), count("completion_tokens")
    if prompt is None or completion is None:
        return None
    # OpenAI counts reasoning within completion_tokens. A server that counts it apart shows so in
    # its total, or by reporting more reasoning than output.
    output = max(completion, (count("total_tokens") or 0) - prompt)
    reasoning = count("completion_tokens_details", "reasoning_tokens") or count("reasoning_tokens")
    if reasoning and reasoning > output:
        output = completion + reasoning
    cached = count("prompt_tokens_details", "cached_tokens") or count("prompt_cache_hit_tokens")
    return Usage(input=prompt, output=output, cached=cached or 0)
