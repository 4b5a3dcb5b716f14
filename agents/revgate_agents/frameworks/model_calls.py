"""Connects a framework to a model, and turns its errors into those that a run understands."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import httpx2

from revgate_agents.frameworks.reply_watch import FAILURE, AsyncWatchedClient
from revgate_agents.llm.chat import FatalProviderError
from revgate_agents.llm.failures import CallFailedError, failure_in, no_answer, refusal_in
from revgate_agents.llm.loose_json import dig
from revgate_agents.llm.providers import choose_provider, load_providers

_WHERE = "the model call failed"


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    """Yield an error and its causes. Of a group, as from a chain of fallbacks, take the last."""
    while error is not None:
        yield error
        error = error.exceptions[-1] if isinstance(error, BaseExceptionGroup) else error.__cause__


def _failure_of(error: Any) -> CallFailedError | None:
    """Return the failure behind an error of a provider's SDK, or None for any other error."""
    status, kind = getattr(error, "status_code", None), type(error).__name__
    if kind in ("APIConnectionError", "APITimeoutError"):
        return no_answer(error.__cause__ or error)
    if kind == "APIError":  # An error in the middle of a stream.
        return failure_in(200, {"error": getattr(error, "body", None) or str(error)})
    if not isinstance(status, int):
        return None
    response = getattr(error, "response", None)
    noted: CallFailedError | None = getattr(response, "extensions", {}).get(FAILURE)
    return noted or failure_in(status, _body_of(error), getattr(response, "headers", None))


def _body_of(error: Any) -> Any:
    """Return an HTTP error's body. Some SDKs keep the whole of it, and some the inner part."""
    body = getattr(error, "body", None) or str(error)
    return body if dig(body, "error") else {"error": body}


def raise_if_provider_failed(error: BaseException, also: tuple[type[Exception], ...] = ()) -> None:
    """If an error comes from a failed model call, raise it as our own client would.

    The new error has the server's message, without the API key. ``also`` are the framework's own
    errors for a call that got no usable response.
    """
    for cause in reversed(list(_causes(error))):
        if failure := _failure_of(cause):
            key = None
            with suppress(AttributeError, KeyError):
                key = vars(cause)["request"].headers["Authorization"].removeprefix("Bearer ")
            raise failure.as_error(_WHERE, key) from None
    if isinstance(error, also):
        raise no_answer(error).as_error(_WHERE) from None


def is_refusal(error: BaseException) -> bool:
    """Say whether an error is a provider's filter declining the request."""
    statuses = ((getattr(cause, "status_code", None), cause) for cause in _causes(error))
    return any(
        isinstance(status, int) and refusal_in(status, _body_of(cause))
        for status, cause in statuses
    )


def server(model: str, base_url: str | None) -> dict[str, Any]:
    """Return the ``base_url`` and ``api_key`` that the agent ``openai:MODEL`` would use."""
    provider = choose_provider("openai", base_url, load_providers())
    key = provider.key()
    if key is None and provider.needs_key:
        raise FatalProviderError(f"{model} needs a key: set {' or '.join(provider.key_env)}")
    return {"base_url": provider.base_url, "api_key": key or "none"}


def http_client(base_url: str | None) -> httpx2.AsyncClient:
    """Return a watched HTTP client that sends OpenAI's key and headers to no other server."""
    provider = choose_provider("openai", base_url, load_providers())
    withheld, key = provider.withheld_headers(), provider.key()
    host = httpx2.URL(provider.base_url or "").netloc

    async def strip(request: httpx2.Request) -> None:
        for name in withheld:
            request.headers.pop(name, None)
        if request.url.netloc == host:  # A redirect may lead elsewhere.
            request.headers["Authorization"] = f"Bearer {key or 'none'}"

    return AsyncWatchedClient(event_hooks={"request": [strip]})
