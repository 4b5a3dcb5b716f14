"""A provider as a ``Chat``: retries, fallbacks for settings it rejects, and errors without keys."""

from __future__ import annotations

import random
import re
import threading
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple, Protocol

from revgate_agents.llm.chat import FatalProviderError, ProviderError, Reply, Request, Sampling
from revgate_agents.llm.providers import Provider, setting

_QUOTA = re.compile(
    r"insufficient[_ ](quota|balance)|credit balance|billing_hard_limit|PerDay", re.I
)
_BAD_KEY = re.compile(r"API[_ ]key[_ ](invalid|not valid|expired)", re.I)
_TOO_LONG = re.compile(r"context[_ ](size|length|window)|too long|token count.*exceeds", re.I)
_FALLBACKS = (
    # Each is tried once, in this order, when a rejection matches it.
    ("top_logprobs", re.compile(r"top_logprobs")),
    ("logprobs", re.compile(r"log_?prob", re.I)),
    ("token_limit_field", re.compile(r"max_(completion_)?tokens")),
    ("temperature", re.compile(r"temperature")),
    ("seed", re.compile(r"\bseed\b")),
    ("response_format", re.compile(r"response_format|schema|grammar|json.(mode|object)", re.I)),
)
_FEW_ALTERNATIVES = 5
_LONGEST_WAIT = 120.0


class CallFailedError(Exception):
    """What a transport reports: an HTTP status, or None if no answer came."""

    def __init__(
        self, status: int | None, text: str, retry_after: float = 0.0, unreachable: bool = False
    ) -> None:
        super().__init__(text)
        self.status = status
        self.retry_after = retry_after
        self.unreachable = unreachable


def no_answer(cause: BaseException) -> CallFailedError:
    """Describe an HTTP library's error. The SDKs use two such libraries, with like names."""
    kind = type(cause).__name__
    unreachable = kind in ("ConnectError", "ConnectTimeout", "ProxyError", "UnsupportedProtocol")
    return CallFailedError(None, f"{kind}: {cause}", unreachable=unreachable)


def retry_after(headers: Mapping[str, str]) -> float:
    """Return the seconds that a server asks us to wait, or 0."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        with suppress(KeyError, ValueError):
            return unit * float(headers[name])
    return 0.0


class Terms(NamedTuple):
    """The settings of one attempt, after all that the model is known to reject."""

    output: str
    token_limit_field: str
    top_logprobs: int
    temperature: float | None
    seed: int | None


class Transport(Protocol):
    """One attempt through a provider's SDK."""

    def send(self, request: Request, terms: Terms) -> Reply:
        """Return the reply, or raise ``CallFailedError``."""


class Client:
    """One model at one provider. Setting ``stop`` cuts short any wait between attempts."""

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
        self._agent, self._provider, self._sampling = agent, provider, sampling
        self._retries = retries
        self._stop = stop or threading.Event()
        self._answered = False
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
        reasons = provider.reasoning_models and provider.reasoning_models.search(model)
        self._rejected: frozenset[str] = frozenset()
        if reasons and sampling.reasoning_effort != "none":
            self._rejected = frozenset({"logprobs", "temperature"})
        self._transport: Transport
        if provider.api == "openai":
            from revgate_agents.llm.openai_api import OpenAITransport

            self._transport = OpenAITransport(model, provider, sampling, self._key, timeout)
        else:
            from revgate_agents.llm.gemini_api import GeminiTransport

            self._transport = GeminiTransport(model, provider, sampling, self._key, timeout)

    def _terms(self, request: Request, rejected: frozenset[str]) -> Terms:
        provider, sampling = self._provider, self._sampling
        output = provider.output
        unenforced = request.schema is None and output == "json_schema"
        if "response_format" in rejected or unenforced or request.purpose == "answer":
            output = "prompt"
        fields = ["max_tokens", "max_completion_tokens"]
        field = fields.index(provider.token_limit_field) ^ ("token_limit_field" in rejected)
        top = min(provider.top_logprobs, sampling.top_logprobs)
        if "logprobs" in rejected or request.purpose not in ("decision", "repair"):
            top = 0
        return Terms(
            output,
            fields[field],
            min(top, _FEW_ALTERNATIVES) if "top_logprobs" in rejected else top,
            None if "temperature" in rejected else sampling.temperature,
            request.seed if provider.seed and "seed" not in rejected else None,
        )

    def complete(self, request: Request) -> Reply:
        attempt = 0
        while True:
            rejected = self._rejected
            try:
                reply = self._transport.send(request, self._terms(request, rejected))
            except CallFailedError as failure:
                self._raise_if_fatal(failure, attempt)
                if failure.status in (400, 422) and self._fall_back(
                    request, rejected, str(failure)
                ):
                    continue
                status = failure.status
                transient = status is None or status in (200, 408, 409, 429) or status >= 500
                if not transient or attempt == self._retries:
                    raise ProviderError(self._describe(failure)) from None
                pause = min(30.0, 0.25 * 2**attempt) * random.uniform(0.75, 1.25)
                if self._stop.wait(min(_LONGEST_WAIT, max(pause, failure.retry_after))):
                    raise ProviderError(self._describe(failure)) from None
                attempt += 1
            else:
                self._answered = True
                return self._stamp(reply, request, rejected)

    def _raise_if_fatal(self, failure: CallFailedError, attempt: int) -> None:
        text = str(failure)
        if failure.status == 402 or (failure.status in (400, 403, 429) and _QUOTA.search(text)):
            advice = "the quota is spent"
        elif failure.status in (401, 403) or (failure.status == 400 and _BAD_KEY.search(text)):
            advice = f"the key was not accepted; {self._key_hint}"
        elif failure.status in (404, 405):
            advice = "check the model's name and the base URL"
        elif failure.unreachable and not self._answered and attempt >= min(1, self._retries):
            advice = "cannot reach the server"
        elif failure.status == 200 and not self._answered and attempt >= min(3, self._retries):
            advice = "check the base URL"
        else:
            return
        raise FatalProviderError(f"{self._describe(failure)} ({advice})") from None

    def _fall_back(self, request: Request, rejected: frozenset[str], text: str) -> bool:
        """Give up the first setting that a rejection names, for this call and all later ones."""
        if _TOO_LONG.search(text):
            return False
        for name, pattern in _FALLBACKS:
            fewer = rejected | {name}
            if pattern.search(text) and self._terms(request, fewer) != self._terms(
                request, rejected
            ):
                # Swapping the field would hide a limit that is merely too large.
                if name == "token_limit_field" and not re.search(
                    "support|unknown|unrecog|extra", text, re.I
                ):
                    continue
                self._rejected |= fewer
                return True
        return False

    def _stamp(self, reply: Reply, request: Request, rejected: frozenset[str]) -> Reply:
        dropped = rejected - {"token_limit_field"}
        if self._sampling.temperature is None:
            dropped -= {"temperature"}
        reply.agent, reply.purpose, reply.dropped = self._agent, request.purpose, sorted(dropped)
        if self._leaks(f"{reply.model} {reply.content} {reply.reasoning} {reply.refusal}"):
            # Only a server that echoes its requests does this. The tokens would spell the key too.
            reply.tokens = reply.reasoning_tokens = None
            return Reply.model_validate_json(self._redact(reply.model_dump_json()))
        return reply

    def _leaks(self, text: str) -> bool:
        # A placeholder such as "none" or "ollama" is no secret, and may be a word of the reply.
        return self._key is not None and len(self._key) >= 8 and self._key in text

    def _redact(self, text: str) -> str:
        return text.replace(self._key, "[key]") if self._key and self._leaks(text) else text

    def _describe(self, failure: CallFailedError) -> str:
        # OpenAI quotes both ends of a wrong key, around a run of stars.
        text = re.sub(r"\S*\*{3,}\S*", "[key]", self._redact(str(failure))[:2000])
        text = "".join(c if c.isprintable() else " " for c in " ".join(text.split()))[:300]
        status = "" if failure.status in (None, 200) else f"HTTP {failure.status}: "
        return f"{self._where}: {status}{text}"
