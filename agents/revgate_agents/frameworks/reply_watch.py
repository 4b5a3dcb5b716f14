"""Watches a framework's calls to its model, to count their tokens and notice failures.

Frameworks take an error inside HTTP 200 for an empty answer, and know nothing of a run's cost
limit. A watched HTTP client shows revgate each response before the framework reads it. With any
other client, revgate knows only what the framework's own hooks report.

A run looks up the price of your own agent under its name, ``module:factory``.
"""

from __future__ import annotations

import hashlib
import json
import secrets
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any

import httpx2
from openai import DefaultAsyncHttpxClient, DefaultHttpxClient

from revgate_agents.llm.chat import REFUSED, CallLog, Reply, UnreadableError, Usage, is_cut_off
from revgate_agents.llm.chat_completions import read_completion
from revgate_agents.llm.cut_prompts import PromptSizes
from revgate_agents.llm.failures import CallFailedError, failure_in, without_key
from revgate_agents.llm.native_calls import words_of
from revgate_agents.llm.responses_api import read_response

FAILURE = "revgate.failure"
"""The key of a response's ``extensions`` that holds the failure which it reports."""

_READERS = {"/chat/completions": read_completion, "/responses": read_response}
_NO_RETRY = {"x-should-retry": "false"}

Counts = tuple[int | None, int | None, int | None, int | None]
"""A call's tokens: all input, output, and the input that was read from and written to a cache."""


class ReplyWatch:
    """Reads the model's responses in the async task that called ``start``.

    Attributes:
        problem: What is wrong with the latest reply, as an env's observation, or None.
        has_calls: Whether that reply holds tool calls.
        words: That reply's text, without its reasoning.
        stopped_by: The error that stopped the run, such as a cost limit. No call is made after it.
    """

    problem: str | None = None
    has_calls = False
    words = ""
    stopped_by: Exception | None = None

    def __init__(self, log: CallLog | None = None) -> None:
        self._log, self._lock = log, threading.Lock()
        self._answered: Counter[bytes] = Counter()
        self._sizes, self._saw_a_call = PromptSizes(), False
        self._unreported = 0
        """How many replies the HTTP client has seen that the framework's hooks have not."""

    def start(self) -> None:
        _WATCH.set(self)

    def check_limits(self) -> None:
        """Raise if the run must stop, or has a limit and the agent's calls cannot be seen."""
        if self.stopped_by:
            raise self.stopped_by
        if self._log and not self._saw_a_call:
            self._log.allow_uncounted()
            self._log.record("unseen", Reply(purpose="framework"))  # Its tokens are unknown.

    def allow_call(self) -> None:
        """Raise if the run has reached a limit. Hooks call this before each model call."""
        self._saw_a_call = True
        if self._log:
            with self._using_log():
                self._log.look_up("")
        if self.stopped_by:
            raise self.stopped_by

    def report(
        self, text: str | None, finish_reason: str | None, has_calls: bool, counts: Counts
    ) -> None:
        """Record a reply that a framework's hook reports, unless the HTTP client has seen it."""
        if self._unreported:
            self._unreported -= 1
            return
        read, written, cached, cache_write = (count or 0 for count in counts)
        usage = Usage(input=read, output=written, cached=cached, cache_write=cache_write)
        reply = Reply(purpose="framework", content=text or "", finish_reason=finish_reason)
        reply.usage = usage if read else None
        self._judge(reply)
        self.has_calls = has_calls
        if self._log:
            with self._using_log():  # It cannot be replayed, so a resumed run pays for it again.
                self._log.record(secrets.token_hex(8), reply)

    def before(self, request: httpx2.Request, streamed: bool) -> httpx2.Response | None:
        """Return None if a request may be sent. Otherwise return a stored reply or a rejection."""
        self.problem, self.words, self._saw_a_call, stored = None, "", True, None
        if self._log and not self.stopped_by:
            with self._using_log():
                stored = self._log.look_up(self._digest(request))
                if streamed:
                    self._log.allow_uncounted()
        if self.stopped_by:
            body = {"error": {"message": "the run has stopped"}}
            return httpx2.Response(400, json=body, headers=_NO_RETRY, request=request)
        self._unreported += streamed or bool(stored and stored.send_back)
        if streamed:
            self._record(request, Reply(purpose="framework"))  # Its tokens stay unknown.
        elif stored and stored.send_back:
            self._answered[request.content] += 1
            self._judge(stored)
            return httpx2.Response(**stored.send_back, request=request)
        return None

    def after(self, request: httpx2.Request, response: httpx2.Response) -> httpx2.Response:
        """Record a response and return it. An error inside HTTP 200 gets an error's status."""
        try:
            body = response.json()
        except (ValueError, RecursionError):
            body = response.text
        failure = failure_in(response.status_code, body, response.headers)
        if failure := failure or self._sizes.cut_in(json.loads(request.read()), body):
            if failure.bill:
                self._record(request, failure.bill)
            return _as_failure(response, failure)
        self._unreported += 1
        read = next(read for path, read in _READERS.items() if request.url.path.endswith(path))
        whole = {"status_code": response.status_code, "json": body}
        fields = {"purpose": "framework", "send_back": whole}  # A resumed run answers with this.
        with suppress(ValueError, RecursionError):  # The framework will find the same fault.
            reply = Reply.model_validate(vars(read(body)) | fields)
            self._judge(reply)
            self._record(request, reply)
        return response

    def _digest(self, request: httpx2.Request) -> str:
        """Return the key of a request's stored reply. Identical requests are numbered."""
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
        """Catch and keep the log's errors, which a client would retry as a lost connection."""
        with self._lock:
            try:
                yield
            except Exception as error:
                self.stopped_by = error

    def _judge(self, reply: Reply) -> None:
        self.has_calls, self.words = bool(reply.calls), words_of(reply)
        self.problem = "Error: the reply was cut off." if is_cut_off(reply.finish_reason) else None
        try:
            reply.answer()
        except UnreadableError as error:
            self.problem = REFUSED if reply.refusal else f"Error: {error}."


_WATCH: ContextVar[ReplyWatch | None] = ContextVar("watch", default=None)


def current_watch() -> ReplyWatch:
    """Return the watch of the agent whose turn it is. Outside a turn, return a throwaway one."""
    return _WATCH.get() or ReplyWatch()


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


class WatchedClient(DefaultHttpxClient):
    """An HTTP client for ``OpenAI`` that lets ``revgate eval`` see an agent's calls to its model.

    It reads Chat Completions and Responses. The run then counts tokens unless the call is streamed,
    replays stored replies when it is resumed, and notices a cut-off reply, an error inside HTTP 200
    and a prompt that Ollama has cut. Outside a run it is the SDK's default client.
    """

    def send(self, request: httpx2.Request, *, stream: bool = False, **options: Any) -> Any:
        watch = _watch_for(request)
        if watch and (known := watch.before(request, stream)):
            return known
        response = super().send(request, stream=stream, **options)
        return watch.after(request, response) if watch and not stream else response


class AsyncWatchedClient(DefaultAsyncHttpxClient):
    """A ``WatchedClient`` for ``AsyncOpenAI``."""

    async def send(self, request: httpx2.Request, *, stream: bool = False, **options: Any) -> Any:
        watch = _watch_for(request)
        if watch and (known := watch.before(request, stream)):
            return known
        response = await super().send(request, stream=stream, **options)
        return watch.after(request, response) if watch and not stream else response
