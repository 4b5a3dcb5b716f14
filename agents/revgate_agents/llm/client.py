"""Calling a provider, with retries and with fallbacks for the settings that it rejects."""

from __future__ import annotations

import random
import threading

from revgate_agents.llm.chat import (
    MALFORMED_CALL,
    FatalProviderError,
    Reply,
    Request,
    Sampling,
    Usage,
)
from revgate_agents.llm.failures import CallFailedError, without_key
from revgate_agents.llm.fallbacks import Fallbacks
from revgate_agents.llm.native_calls import settle_calls
from revgate_agents.llm.providers import OPENAI_APIS, Provider, setting
from revgate_agents.llm.transport import Transport

_LONGEST_WAIT = 120.0
_RETRIES_WITH_LOGPROBS = 4
"""How often a call that gets HTTP 500 or 502 is retried before trying it without logprobs."""
_MOST_CRASHES = 3
"""After this many calls in a row that worked only without logprobs, stop requesting them."""


class Client:
    """One model at one provider.

    A rate limit, a server error or a dropped connection is retried with exponential backoff. A
    delay that the server asks for is honoured, up to 120 seconds. Setting ``stop`` ends any such
    wait.

    If the server rejects a setting, the call is repeated without it, and ``Reply.dropped`` names
    it. Errors and replies never contain the API key.
    """

    def __init__(
        self,
        agent: str,
        provider: Provider,
        sampling: Sampling,
        *,
        timeout: float = 120.0,
        retries: int = 8,
        stop: threading.Event | None = None,
    ) -> None:
        self._agent, self._retries = agent, retries
        self._stop = stop or threading.Event()
        self._answered = False
        self._crashes = 0
        self._key = provider.key()
        self._where = agent if provider.base_url is None else f"{agent} at {provider.base_url}"
        self._key_hint = (
            f"set {' or '.join(provider.key_env) or 'key_env'} in the environment or .env"
        )
        by_project = provider.api == "vertex" and setting("GOOGLE_CLOUD_PROJECT")
        if (
            self._key is None
            and (provider.needs_key or provider.api == "vertex")
            and not by_project
        ):
            raise FatalProviderError(f"{agent} needs a key: {self._key_hint}")

        model = agent.partition(":")[2]
        self._fallbacks = Fallbacks(provider, sampling)
        reasons = provider.reasoning_models and provider.reasoning_models.search(model)
        if reasons and sampling.reasoning_effort != "none":
            self._fallbacks = self._fallbacks.without("logprobs", "temperature")
        self._transport: Transport
        # Each SDK is slow to import, and Google's is an extra.
        if provider.api in OPENAI_APIS:
            from revgate_agents.llm.openai_api import OpenAITransport

            self._transport = OpenAITransport(agent, provider, sampling, self._key, timeout)
        else:
            from revgate_agents.llm.gemini_api import GeminiTransport

            self._transport = GeminiTransport(model, provider, sampling, self._key, timeout)

    def complete(self, request: Request) -> Reply:
        attempt, always_crashed = 0, True
        fallbacks = self._fallbacks
        while True:
            try:
                reply = self._send(request, fallbacks)
            except CallFailedError as failure:
                if fewer := fallbacks.after(failure, request):
                    self._fallbacks = fallbacks = fewer
                    continue
                fatal = self._reason_to_stop(failure, attempt)
                always_crashed &= failure.status in (500, 502) and not (fatal or failure.overflow)
                if always_crashed and (plain := self._try_without_logprobs(request, attempt)):
                    return plain
                last = fatal or not failure.transient or attempt == self._retries
                if last or self._stop.wait(_pause(attempt, failure.retry_after)):
                    raise failure.as_error(self._where, self._key, fatal) from None
                attempt += 1
            else:
                if reply.tokens:
                    self._crashes = 0
                return reply

    def _send(self, request: Request, fallbacks: Fallbacks) -> Reply:
        try:
            reply = self._transport.send(request, fallbacks.settings(request))
        except CallFailedError as failure:
            if failure.bill:
                failure.bill.agent = self._agent
            if request.tools is None or not failure.unread_call:
                raise
            reply = Reply(finish_reason=MALFORMED_CALL, usage=Usage(input=0, output=0))
        if request.tools is None:
            reply.calls = reply.send_back = None
        else:
            settle_calls(reply, request)
        self._answered = True
        reply.agent, reply.purpose = self._agent, request.purpose
        reply.dropped = fallbacks.dropped(thought=bool(reply.reasoning or reply.reasoning_tokens))
        return without_key(reply, self._key)

    def _try_without_logprobs(self, request: Request, attempt: int) -> Reply | None:
        """Try a failing call without logprobs, and return the reply if that works.

        Some servers crash on logprobs without saying why. A brief outage looks the same, so the
        call is first retried unchanged, unless the previous call also needed this fallback.
        """
        due = 0 if self._crashes else min(self._retries, _RETRIES_WITH_LOGPROBS)
        if attempt not in (due, self._retries):
            return None
        if self._answered and not self._crashes and not self._retries:
            return None  # The server has worked, and the user wants no retries.
        if self._fallbacks.settings(request).top_logprobs is None:
            return None
        plain = self._fallbacks.without("logprobs")
        try:
            reply = self._send(request, plain)
        except CallFailedError:
            return None
        self._crashes += 1
        if self._crashes >= _MOST_CRASHES:
            self._fallbacks = plain
        return reply

    def _reason_to_stop(self, failure: CallFailedError, attempt: int) -> str | None:
        """Return why the whole run should stop, or None if later calls may work."""
        if failure.bad_key:
            return f"{failure.fatal}; {self._key_hint}"
        if failure.fatal or self._answered:
            return failure.fatal
        if failure.unreachable and attempt >= min(1, self._retries):
            return "cannot reach the server"
        if failure.malformed and attempt >= min(3, self._retries):
            return "check the base URL"
        return None


def _pause(attempt: int, asked: float) -> float:
    backoff: float = min(30.0, 0.25 * 2**attempt) * random.uniform(0.75, 1.25)
    return min(_LONGEST_WAIT, max(backoff, asked))
