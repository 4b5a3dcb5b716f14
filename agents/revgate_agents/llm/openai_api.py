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

from revgate_agents.llm.chat import Reply, Request, Sampling
from revgate_agents.llm.chat_completions import completion_body, read_completion
from revgate_agents.llm.cut_prompts import PromptSizes
from revgate_agents.llm.failures import CallFailedError, failure_in, no_answer
from revgate_agents.llm.openai_logprobs import parse_with_tokens
from revgate_agents.llm.providers import Provider
from revgate_agents.llm.responses_api import read_response, responses_body
from revgate_agents.llm.transport import CallSettings

_NO_KEY = "no-key"
_CHAT_COMPLETIONS = "/chat/completions", completion_body, read_completion
_RESPONSES = "/responses", responses_body, read_response


@cache
def _certificates(*places: str | None) -> ssl.SSLContext:
    """Load the certificates. That is slow, so it is cached by the variables that locate them."""
    return httpx2.create_ssl_context()


def request_headers(provider: Provider, key: str | None) -> dict[str, Any]:
    """Return ``default_headers`` for an SDK client, so that a server gets only its own secrets."""
    omitted = {name: openai.Omit() for name in provider.withheld_headers()}
    return omitted | {"Authorization": f"Bearer {key or _NO_KEY}"}


class OpenAITransport:
    """Sends requests as plain JSON, since the SDK's typed methods are slow on long logprobs."""

    def __init__(
        self, agent: str, provider: Provider, sampling: Sampling, key: str | None, timeout: float
    ) -> None:
        prefix, _, model = agent.partition(":")
        self._sizes = PromptSizes(is_ollama=prefix == "ollama")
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

    def _post(self, path: str, body: dict[str, Any]) -> Any:
        """Return the HTTP response, whatever its status."""
        # A shared connection pool scans every connection at every request, under one lock.
        if not hasattr(self._local, "client"):
            http = openai.DefaultHttpxClient(verify=self._certificates)
            self._local.client = self._connect(http_client=http)
        try:
            return self._local.client.post(path, content=to_json(body), cast_to=httpx2.Response)
        except openai.APIStatusError as error:
            return error.response
        except openai.APIConnectionError as error:
            raise no_answer(error.__cause__ or error) from None

    def send(self, request: Request, settings: CallSettings) -> Reply:
        path, write, read = _RESPONSES if settings.responses else _CHAT_COMPLETIONS
        body = {"model": self._model, **write(request, settings, self._sampling.max_output_tokens)}
        response = self._post(path, body | self._provider.extra_body)
        answer = _parse(response.content)
        failure = failure_in(response.status_code, answer, response.headers)
        if failure := failure or self._sizes.cut_in(body, answer):
            raise failure
        try:
            return read(answer)
        except (ValueError, RecursionError):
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
        return json.loads(text)  # This slower parser accepts lone surrogates, which models write.
    return text
