"""Calls through the ``openai`` SDK, to OpenAI and to every server that speaks its protocol."""

from __future__ import annotations

import json
import os
import ssl
import threading
from collections.abc import Mapping
from functools import cache, partial
from typing import Any

import httpx2
import openai
from pydantic_core import from_json, to_json

from revgate_agents.llm.chat import Reply, Request, Sampling, Token, Usage
from revgate_agents.llm.client import CallFailedError, Terms, no_answer, retry_after
from revgate_agents.llm.providers import Provider


@cache
def _certificates(*places: str | None) -> ssl.SSLContext:
    """Load the certificates, which takes 40 ms, once for each place that the environment names."""
    return httpx2.create_ssl_context()


class OpenAITransport:
    """Posts plain dicts: the SDK's typed route costs several times the CPU on long logprobs."""

    def __init__(
        self, model: str, provider: Provider, sampling: Sampling, key: str | None, timeout: float
    ) -> None:
        self._model, self._provider, self._sampling = model, provider, sampling
        headers: dict[str, Any] = {}
        if "OPENAI_API_KEY" not in provider.key_env:
            # The SDK would send what the environment holds for OpenAI to any server.
            custom = os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n")
            names = [line.partition(":")[0].strip() for line in custom if ":" in line]
            names += ["OpenAI-Organization", "OpenAI-Project"]
            headers = {name: openai.Omit() for name in names if name.lower() != "authorization"}
        key = key or "no-key"
        self._connect = partial(
            openai.OpenAI,
            api_key=key,
            base_url=provider.base_url,
            timeout=timeout,
            max_retries=0,
            default_headers=headers | {"Authorization": f"Bearer {key}"},
        )
        self._local = threading.local()
        self._certificates = _certificates(*map(os.environ.get, ("SSL_CERT_FILE", "SSL_CERT_DIR")))

    def _post(self, body: dict[str, Any]) -> Any:
        # A shared connection pool scans every connection at every request, under one lock.
        if not hasattr(self._local, "client"):
            http = openai.DefaultHttpxClient(verify=self._certificates)
            self._local.client = self._connect(http_client=http)
        raw = self._local.client.post("/chat/completions", content=to_json(body), cast_to=bytes)
        try:
            return from_json(raw)
        except ValueError:  # The slower parser takes half a character, which models do write.
            return json.loads(raw.decode(errors="replace"))

    def send(self, request: Request, terms: Terms) -> Reply:
        optional = {
            "temperature": terms.temperature,
            "seed": terms.seed,
            "reasoning_effort": self._sampling.reasoning_effort,
        }
        body: dict[str, Any] = {
            "model": self._model,
            "messages": list(request.messages),
            terms.token_limit_field: self._sampling.max_output_tokens,
            **{name: value for name, value in optional.items() if value is not None},
        }
        if terms.top_logprobs:
            body |= {"logprobs": True, "top_logprobs": terms.top_logprobs}
        if terms.output == "json_object":
            body["response_format"] = {"type": "json_object"}
        elif terms.output == "json_schema":
            schema = {"name": "decision", "strict": True, "schema": request.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        try:
            body |= self._provider.extra_body
            return read_completion(self._post(body))
        except openai.APIStatusError as error:
            wait = retry_after(error.response.headers)
            raise CallFailedError(error.status_code, _error_text(error), wait) from None
        except openai.APIConnectionError as error:
            raise no_answer(error.__cause__ or error) from None
        except (AttributeError, LookupError, TypeError, ValueError):
            raise CallFailedError(200, "the answer is not a chat completion") from None


def _error_text(error: openai.APIStatusError) -> str:
    body = error.body
    if not isinstance(body, dict) or "message" not in body:
        return error.message
    labels = dict.fromkeys(body.get(key) for key in ("type", "code", "param"))
    named = ", ".join(label for label in labels if isinstance(label, str))
    return f"{body['message']} [{named}]" if named else str(body["message"])


def read_completion(completion: Any) -> Reply:
    """Read the first choice of a chat completion, given as parsed JSON."""
    choice = completion["choices"][0]
    message, logprobs = choice["message"], choice.get("logprobs") or {}
    content = message.get("content") or ""
    if isinstance(content, list):
        content = "".join(part.get("text", "") for part in content if part.get("type") == "text")
    return Reply(
        model=completion.get("model"),
        content=content,
        reasoning=message.get("reasoning_content") or message.get("reasoning") or None,
        refusal=message.get("refusal"),
        finish_reason=choice.get("finish_reason"),
        usage=_usage(completion.get("usage") or {}),
        tokens=_tokens(logprobs.get("content")),
        reasoning_tokens=_tokens(logprobs.get("reasoning_content")),
    )


def _usage(usage: Mapping[str, Any]) -> Usage | None:
    if usage.get("prompt_tokens") is None or usage.get("completion_tokens") is None:
        return None
    cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens")
    return Usage(
        input=usage["prompt_tokens"],
        output=usage["completion_tokens"],
        cached=cached or usage.get("prompt_cache_hit_tokens") or 0,
    )


def _tokens(entries: list[dict[str, Any]] | None) -> list[Token] | None:
    if not entries:
        return None
    tokens = []
    for entry in entries:
        top = entry.get("top_logprobs") or ()
        texts, logprobs = [t["token"] for t in top], [t.get("logprob") for t in top]
        token = Token.of(entry["token"], entry.get("logprob"), texts, logprobs)
        if entry.get("bytes") is not None and bytes(entry["bytes"]) != token.to_bytes():
            token.raw = entry["bytes"]
        tokens.append(token)
    return tokens
