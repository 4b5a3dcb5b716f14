"""Reading a framework's model responses before it does, whichever client it was built with.

Frameworks take a failure inside HTTP 200 for an empty answer, most drop the finish reason, and
none knows of a run's cost limit.
"""

from __future__ import annotations

import functools
import hashlib
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any

import httpx2

from revgate_agents.llm.chat import REFUSED, CallLog, Reply, UnreadableError, is_cut_off
from revgate_agents.llm.chat_completions import read_completion
from revgate_agents.llm.failures import CallFailedError, failure_in, without_key
from revgate_agents.llm.responses_api import read_response

FAILURE = "revgate.failure"
"""The key of a response's ``extensions`` that holds the failure which it reports."""

_READERS = {"/chat/completions": read_completion, "/responses": read_response}
_NO_RETRY = {"x-should-retry": "false"}


class ReplyWatch:
    """Reads the model's responses that arrive in the task which called ``start``.

    Attributes:
        problem: Why the latest reply is no answer, as an env's observation, or None.
        has_calls: Whether that reply holds tool calls.
        stopped_by: What the log raised, as at a limit. No call is made after that.
    """

    problem: str | None = None
    has_calls = False
    stopped_by: Exception | None = None

    def __init__(self, log: CallLog | None = None) -> None:
        self._log, self._lock = log, threading.Lock()
        self._answered: Counter[bytes] = Counter()
        self._saw_a_call = False

    def start(self) -> None:
        _wrap_http_clients()
        _WATCH.set(self)

    def check_limits(self) -> None:
        """Raise if the run must stop, or has a limit and the agent's calls cannot be seen."""
        if self.stopped_by:
            raise self.stopped_by
        if self._log and not self._saw_a_call:
            self._log.allow_uncounted()

    def before(self, request: httpx2.Request, streamed: bool) -> httpx2.Response | None:
        """Return the response to use in place of a call: a stored one, or a rejection."""
        self.problem, self._saw_a_call, stored = None, True, None
        if self._log and not self.stopped_by:
            with self._using_log():
                stored = self._log.look_up(self._digest(request))
                if streamed:
                    self._log.allow_uncounted()
        if self.stopped_by:
            body = {"error": {"message": "the run has stopped"}}
            return httpx2.Response(400, json=body, headers=_NO_RETRY, request=request)
        if streamed:
            self._record(request, Reply(purpose="framework"))  # Its tokens stay unknown.
        elif stored and stored.send_back:
            self._answered[request.content] += 1
            self._judge(stored)
            return httpx2.Response(**stored.send_back, request=request)
        return None

    def after(self, request: httpx2.Request, response: httpx2.Response) -> httpx2.Response:
        """Take note of a response. Give a failure the status and headers that a client acts on."""
        try:
            body = response.json()
        except (ValueError, RecursionError):
            body = response.text
        if failure := failure_in(response.status_code, body, response.headers):
            return _as_failure(response, failure)
        read = next(read for path, read in _READERS.items() if request.url.path.endswith(path))
        whole = {"status_code": response.status_code, "json": body}
        fields = {"purpose": "framework", "send_back": whole}  # A resumed run answers with this.
        with suppress(ValueError, RecursionError):  # The framework will find the same fault.
            reply = Reply.model_validate(vars(read(body)) | fields)
            self._judge(reply)
            self._record(request, reply)
        return response

    def _digest(self, request: httpx2.Request) -> str:
        """The same request may be made twice on purpose, and then it needs two replies."""
        content = request.read()
        return f"{hashlib.sha256(content).hexdigest()[:16]}-{self._answered[content]}"

    def _record(self, request: httpx2.Request, reply: Reply) -> None:
        if self._log:
            key = request.headers.get("Authorization", "").removeprefix("Bearer ")
            with self._using_log():
                self._log.record(self._digest(request), without_key(reply, key))
                self._answered[request.content] += 1

    @contextmanager
    def _using_log(self) -> Iterator[None]:
        """Keep what the log raises, since a client would take it for a lost connection."""
        with self._lock:
            try:
                yield
            except Exception as error:
                self.stopped_by = error

    def _judge(self, reply: Reply) -> None:
        self.has_calls = bool(reply.calls)
        self.problem = "Error: the reply was cut off." if is_cut_off(reply.finish_reason) else None
        try:
            reply.answer()
        except UnreadableError as error:
            self.problem = REFUSED if reply.refusal else f"Error: {error}."


_WATCH: ContextVar[ReplyWatch | None] = ContextVar("watch", default=None)


def _as_failure(response: httpx2.Response, failure: CallFailedError) -> httpx2.Response:
    headers = {"x-should-retry": "true" if failure.transient else "false"}
    if failure.retry_after:
        headers["retry-after-ms"] = str(round(1000 * failure.retry_after))
    if response.is_success:
        code = failure.code if failure.code and failure.code >= 400 else 502
        error = {"error": {"message": str(failure)}}
        response = httpx2.Response(code, json=error, request=response.request)
    response.headers.update(headers)
    response.extensions[FAILURE] = failure
    return response


def _watch_for(request: httpx2.Request) -> ReplyWatch | None:
    """Return the current task's watch, if this request is a call to a model."""
    return _WATCH.get() if request.url.path.endswith(tuple(_READERS)) else None


@functools.cache
def _wrap_http_clients() -> None:
    """Show model calls to the current task's watch. Outside such a task nothing changes."""
    send, send_async = httpx2.Client.send, httpx2.AsyncClient.send

    @functools.wraps(send)
    def watched_send(client: Any, request: Any, **options: Any) -> httpx2.Response:
        watch, streamed = _watch_for(request), bool(options.get("stream"))
        if watch and (known := watch.before(request, streamed)):
            return known
        response = send(client, request, **options)
        return watch.after(request, response) if watch and not streamed else response

    @functools.wraps(send_async)
    async def watched_send_async(client: Any, request: Any, **options: Any) -> httpx2.Response:
        watch, streamed = _watch_for(request), bool(options.get("stream"))
        if watch and (known := watch.before(request, streamed)):
            return known
        response = await send_async(client, request, **options)
        return watch.after(request, response) if watch and not streamed else response

    httpx2.Client.send = watched_send  # type: ignore[method-assign, assignment]
    httpx2.AsyncClient.send = watched_send_async  # type: ignore[method-assign, assignment]
