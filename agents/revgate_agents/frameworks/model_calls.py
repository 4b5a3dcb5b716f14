"""A framework's own calls to a model, judged by the same rules as the calls that we make.

Frameworks take a failure inside HTTP 200 for an empty answer, and most drop the finish reason. So
the responses are read before the framework sees them, whichever client an agent was built with.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

import httpx2

from revgate_agents.llm.chat import REFUSED, FatalProviderError, UnreadableError, is_cut_off
from revgate_agents.llm.failures import CallFailedError, failure_in, no_answer, refusal_in
from revgate_agents.llm.loose_json import dig
from revgate_agents.llm.providers import choose_provider, load_providers

_FAILURE = "revgate.failure"
_WHERE = "the model call failed"


class ReplyWatch:
    """Reads the model's responses that arrive in the task which called ``start``.

    Attributes:
        problem: Why the latest reply is no answer, as an env's observation, or None.
        has_calls: Whether that reply holds tool calls.
    """

    problem: str | None = None
    has_calls = False

    def start(self) -> None:
        _wrap_http_clients()
        _WATCH.set(self)

    def read(self, response: httpx2.Response) -> httpx2.Response:
        """Take note of a response. Give a failure the status and headers that a client acts on."""
        is_chat = response.request.url.path.endswith("/chat/completions")
        try:
            body = response.json()
        except (ValueError, RecursionError):
            body = response.text
        status = response.status_code
        self.has_calls = bool(dig(body, "choices", 0, "message", "tool_calls"))
        if not is_chat and status < 300 and not dig(body, "error"):
            return response
        failure = failure_in(status, body, response.headers)
        if failure is None:
            self.problem = REFUSED if refusal_in(status, body) else _problem_in(body)
            return response
        headers = {"x-should-retry": "true" if failure.transient else "false"}
        if failure.retry_after:
            headers["retry-after-ms"] = str(round(1000 * failure.retry_after))
        if status < 300:
            code = failure.code if failure.code and failure.code >= 400 else 502
            error = {"error": {"message": str(failure)}}
            response = httpx2.Response(code, json=error, request=response.request)
        response.headers.update(headers)
        response.extensions[_FAILURE] = failure
        return response


_WATCH: ContextVar[ReplyWatch | None] = ContextVar("watch", default=None)


def _problem_in(completion: Any) -> str | None:
    from revgate_agents.llm.openai_api import read_completion  # The SDK is slow to import.

    try:
        reply = read_completion(completion)
        reply.answer()
    except UnreadableError as error:
        return f"Error: {error}."
    except ValueError:
        return None  # The framework will find the same fault, and raise.
    return "Error: the reply was cut off." if is_cut_off(reply.finish_reason) else None


def _watch_for(request: httpx2.Request, options: dict[str, Any]) -> ReplyWatch | None:
    """Return the watch that should read the response, if this request is a call to a model."""
    watch = _WATCH.get()
    if watch is None or not request.url.path.endswith(("/chat/completions", "/responses")):
        return None
    watch.problem = None
    return None if options.get("stream") else watch


@functools.cache
def _wrap_http_clients() -> None:
    """Show model responses to the current task's watch. Outside such a task nothing changes."""
    send, send_async = httpx2.Client.send, httpx2.AsyncClient.send

    @functools.wraps(send)
    def watched_send(client: Any, request: Any, **options: Any) -> httpx2.Response:
        watch = _watch_for(request, options)
        response = send(client, request, **options)
        return watch.read(response) if watch else response

    @functools.wraps(send_async)
    async def watched_send_async(client: Any, request: Any, **options: Any) -> httpx2.Response:
        watch = _watch_for(request, options)
        response = await send_async(client, request, **options)
        return watch.read(response) if watch else response

    httpx2.Client.send = watched_send  # type: ignore[method-assign, assignment]
    httpx2.AsyncClient.send = watched_send_async  # type: ignore[method-assign, assignment]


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
    noted: CallFailedError | None = getattr(response, "extensions", {}).get(_FAILURE)
    return noted or failure_in(status, _body_of(error), getattr(response, "headers", None))


def _body_of(error: Any) -> Any:
    """Return an HTTP error's body. Some SDKs keep the whole of it, and some the inner part."""
    body = getattr(error, "body", None) or str(error)
    return body if dig(body, "error") else {"error": body}


def raise_if_provider_failed(error: BaseException, also: tuple[type[Exception], ...] = ()) -> None:
    """Raise a failed model call as a run expects it, with the server's words and without the key.

    ``also`` are the framework's own errors for a call that got no usable response.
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
    """Return the address and key for an OpenAI-compatible model, by the rules of ``openai:``."""
    provider = choose_provider("openai", base_url, load_providers())
    key = provider.key()
    if key is None and provider.needs_key:
        raise FatalProviderError(f"{model} needs a key: set {' or '.join(provider.key_env)}")
    return {"base_url": provider.base_url, "api_key": key or "none"}


def http_client(base_url: str | None) -> httpx2.AsyncClient:
    """Return an HTTP client that sends a server its own key, and nothing meant for OpenAI."""
    from openai import DefaultAsyncHttpxClient

    provider = choose_provider("openai", base_url, load_providers())
    withheld, key = provider.withheld_headers(), provider.key()
    host = httpx2.URL(provider.base_url or "").netloc

    async def strip(request: httpx2.Request) -> None:
        for name in withheld:
            request.headers.pop(name, None)
        if request.url.netloc == host:  # A redirect may lead elsewhere.
            request.headers["Authorization"] = f"Bearer {key or 'none'}"

    return DefaultAsyncHttpxClient(event_hooks={"request": [strip]})
