"""Classifying a provider's response: a reply, a refusal, or a temporary or permanent failure.

A failure can come with HTTP 200, as an error body, an empty reply or a finish reason such as
"aborted". The functions take a raw status and body, in the format of either OpenAI protocol or of
Gemini, so that any client can use them.
"""

from __future__ import annotations

import errno
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from revgate_agents.llm.chat import ContextOverflowError, FatalProviderError, ProviderError, Reply
from revgate_agents.llm.loose_json import dig, objects

# Gemini's limit for one minute also says "exceeded your current quota" and "billing", so those
# words alone do not show that the credit is spent.
_SPENT = re.compile(
    r"insufficient[_ ](quota|balance|credit|funds)|credit[_ ]balance|arrearage|PerDay"
    r"|billing_(hard_limit|not_active|error|disabled)|exceeded_current_quota|budget_exceeded"
    r"|spend(ing)?[_ ](limit|cap)|usage_limit_(exceeded|reached)|reached your.{0,40}usage limit"
    r"|credits (are|have been) (depleted|exhausted)|(out of|all available) credits",
    re.I,
)
_BAD_KEY = re.compile(r"API[_ ]key[_ ](invalid|not valid|expired)", re.I)
_POLICY = re.compile(
    r"content_filter|content_policy|content management policy|ResponsibleAIPolicy"
    r"|data_inspection_failed|content exists risk|flagged (as|for|by)|(cyber|bio)_policy"
    r"|policy_violation",
    re.I,
)
_OVERFLOW = re.compile(
    r"context[_ ](size|length|window|limit)|exceed\w* (the )?(available |max\w* )?context"
    r"|(prompt|input|conversation)( is)? too long|token count.{0,40}exceeds|model token limit"
    r"|maximum (prompt|model) length|reduce the length of the messages|range of input length"
    r"|input tokens exceed|max_new_tokens. must be <=|request_too_large",
    re.I,
)
_UNREAD_CALL = re.compile(
    r"tool_use_failed|(error parsing|failed to parse) (the )?(tool.call|input at pos)", re.I
)
_NO_TOOLS = re.compile(
    r"not support (tools|tool (use|call)|function call)|enable-auto-tool-choice|requires --jinja"
    r"|no endpoints found that support tool|(tools|tool use|function calling) (is|are) not "
    r"(supported|enabled)",
    re.I,
)
# The HTTP status that an error inside a 200 stands for, where it gives a name and no number.
_STATUS_OF_NAME = (
    (401, re.compile(r"invalid_api_key|authentication|unauthenticated|unauthorized", re.I)),
    (403, re.compile(r"permission_(denied|error)|pup_limited_disabled", re.I)),
    (404, re.compile(r"model_not_found|not_found_error", re.I)),
    (429, re.compile(r"rate.limit", re.I)),
    (400, re.compile(r"invalid_request|invalid_argument|context_length|BadRequest", re.I)),
)
_FAILED_FINISH = re.compile(
    r"error|abort|cancel|fail|time_?out|overload|insufficient_|interrupt|malformed_response"
    r"|^other$|pup_limited_disabled|missing_thought_signature|^in_progress$|^queued$",
    re.I,
)
_REFUSED_FINISH = re.compile(
    r"content_filter|refus|safety|recitation|blocklist|prohibited|spii|sensitive|guardrail"
    r"|model_armor|escalation|^language$",
    re.I,
)


class CallFailedError(Exception):
    """One attempt failed. The message holds the server's own words.

    Attributes:
        status: The HTTP status, or None if no answer came.
        code: The status that tells the cause. It differs for an error inside HTTP 200.
        retry_after: The seconds that the server asks us to wait, or 0.
        unreachable: No connection could be made.
        malformed: The body is neither a reply nor an error.
        bill: A reply that holds only the usage, if the server cut the prompt and answered the rest.
    """

    def __init__(
        self,
        status: int | None,
        text: str,
        retry_after: float = 0.0,
        *,
        code: int | None = None,
        unreachable: bool = False,
        malformed: bool = False,
        bill: Reply | None = None,
    ) -> None:
        super().__init__(text)
        self.status, self.code, self.retry_after = status, code or status, retry_after
        self.unreachable, self.malformed, self.bill = unreachable, malformed, bill

    @property
    def out_of_credit(self) -> bool:
        return self.code == 402 or bool(_SPENT.search(str(self)))

    @property
    def bad_key(self) -> bool:
        rejected = self.code in (401, 403) or (self.code == 400 and _BAD_KEY.search(str(self)))
        return bool(rejected) and not self.out_of_credit

    @property
    def overflow(self) -> bool:
        """Whether the request is longer than the model's context. A rate limit may sound alike."""
        return self.code != 429 and not self.fatal and bool(_OVERFLOW.search(str(self)))

    @property
    def unread_call(self) -> bool:
        """Whether the model did answer, with a tool call that the server could not parse."""
        return bool(_UNREAD_CALL.search(str(self)))

    @property
    def fatal(self) -> str | None:
        """The reason that no later call can work either, or None if one might."""
        if self.out_of_credit:
            return "the quota is spent"
        if self.bad_key:
            return "the key was not accepted"
        if _NO_TOOLS.search(str(self)):
            return "this model or server takes no native tool calls"
        return "check the model's name and the base URL" if self.code in (404, 405) else None

    @property
    def transient(self) -> bool:
        """Whether the same call may work if it is made again."""
        code = self.code
        passing = code is None or code in (200, 408, 409, 429) or code >= 500
        # llama.cpp says this when the calls in flight fill the context that they share.
        shared = "Context size has been exceeded" in str(self)
        return passing and not self.fatal and (shared or not self.overflow)

    def as_error(
        self, where: str, key: str | None = None, fatal: str | None = None
    ) -> ProviderError | FatalProviderError:
        """Return the error for a run, on one line and without the key.

        ``fatal`` gives the caller's own reason to stop the whole run.
        """
        # OpenAI quotes both ends of a wrong key, around a run of stars.
        text = re.sub(r"\S*\*{3,}\S*|\bsk-[\w-]{8,}", "[key]", redact(str(self), key)[:2000])
        text = "".join(c if c.isprintable() else " " for c in " ".join(text.split()))[:300]
        status = "" if self.code in (None, 200) else f"HTTP {self.code}: "
        if reason := fatal or self.fatal:
            return FatalProviderError(f"{where}: {status}{text} ({reason})")
        if not self.overflow:
            return ProviderError(f"{where}: {status}{text}")
        overflow = ContextOverflowError(f"{where}: {status}{text}")
        overflow.bill = self.bill
        return overflow


def redact(text: str, key: str | None) -> str:
    """Remove an API key from a text. A short key such as "none" is left, since it may be a word."""
    return text.replace(key, "[key]") if key and len(key) >= 8 else text


def without_key(reply: Reply, key: str | None) -> Reply:
    """Remove an API key from a reply, in case the server echoes its requests."""
    text = reply.model_dump_json(exclude={"tokens", "reasoning_tokens"})  # These would spell it.
    redacted = redact(text, key)
    return reply if redacted == text else Reply.model_validate_json(redacted)


def _out_of_files(error: BaseException | None) -> OSError | None:
    while error is not None:
        if isinstance(error, OSError) and error.errno in (errno.EMFILE, errno.ENFILE):
            return error
        grouped = error.exceptions[0] if isinstance(error, BaseExceptionGroup) else None
        error = grouped or error.__cause__ or error.__context__
    return None


def no_answer(cause: BaseException) -> CallFailedError:
    """Convert an error of either SDK's HTTP library into a ``CallFailedError``.

    If this machine has run out of file descriptors, raise that error instead, since the provider
    has not failed.
    """
    if exhausted := _out_of_files(cause):
        raise exhausted from None
    kind = type(cause).__name__
    unreachable = kind in ("ConnectError", "ConnectTimeout", "ProxyError", "UnsupportedProtocol")
    return CallFailedError(None, f"{kind}: {cause}", unreachable=unreachable)


def failure_in(
    status: int, body: Any, headers: Mapping[str, str] | None = None
) -> CallFailedError | None:
    """Return the failure that a response reports, or None if it holds a reply or a refusal."""
    body = _parsed(body)
    if refusal_in(status, body):
        return None
    error, finish = _error_in(body), finish_reason(body)
    if status >= 300:
        error = error or body
    elif not error:
        if finish and _FAILED_FINISH.search(finish):
            detail = dig(body, "candidates", 0, "finishMessage") or "the server ended the reply"
            error = {"message": detail, "type": f"finish reason {finish}"}
        elif not _is_reply(body):
            text = f"the answer is not a chat completion: {_words(body)}"
            return CallFailedError(status, text, malformed=True)
        elif not finish and not _holds_output(body):
            error = "the reply is empty and has no finish reason"
        else:
            return None
    text = _words(error)
    code = status if status >= 300 else _code(error, text)
    return CallFailedError(status, text, _retry_after(headers or {}, error), code=code)


def refusal_in(status: int, body: Any) -> str | None:
    """Return the text of a refusal by the model or its provider's filter, or None."""
    body = _parsed(body)
    if error := _error_in(body):
        text = _words(error)
        code = status if status >= 300 else _code(error, text)
        return text if code in (None, 400, 403, 422, 451) and _POLICY.search(text) else None
    message = dig(body, "choices", 0, "message")
    messages = [message, *objects(dig(body, "output"))]
    for part in (message, *(part for m in messages for part in objects(dig(m, "content")))):
        if isinstance(said := dig(part, "refusal"), str) and said.strip():
            return said
    if blocked := dig(body, "promptFeedback", "blockReason"):
        return f"blocked: {blocked}"
    finish = finish_reason(body)
    return f"blocked: {finish}" if finish and _REFUSED_FINISH.search(finish) else None


def _parsed(body: Any) -> Any:
    if isinstance(body, str):
        with suppress(ValueError, RecursionError):
            body = json.loads(body)
    # Google's OpenAI-compatible endpoint puts its error in a list.
    return body[0] if isinstance(body, list) and body else body


def _candidate(body: Any) -> Any:
    return dig(body, "candidates", 0)


def _is_reply(body: Any) -> bool:
    is_chat = isinstance(dig(body, "choices", 0, "message"), dict)
    return is_chat or isinstance(dig(body, "output"), list) or bool(_candidate(body))


def finish_reason(body: Any) -> str | None:
    """Return why a reply ended. For the Responses API, that is its status with any reason."""
    reason = dig(body, "choices", 0, "finish_reason") or dig(_candidate(body), "finishReason")
    if isinstance(dig(body, "output"), list):
        reason = body.get("status")
        if why := dig(body, "incomplete_details", "reason"):
            reason = f"incomplete: {why}"
    return reason if isinstance(reason, str) else None


def _holds_output(body: Any) -> bool:
    if dig(body, "output"):
        return True
    message = dig(body, "choices", 0, "message") or dig(_candidate(body), "content")
    return isinstance(message, dict) and any(v for name, v in message.items() if name != "role")


def _error_in(body: Any) -> Any:
    """Return the part of a body that describes an error, wherever its server puts that."""
    for error in (dig(body, "error"), dig(body, "choices", 0, "error")):
        if any(error.values()) if isinstance(error, dict) else error:
            return error
    if dig(body, "base_resp", "status_code"):  # MiniMax
        return {"message": dig(body, "base_resp", "status_msg")}
    replied = dig(body, "choices") or dig(body, "output") or _candidate(body)
    return body if not replied and _message(body) else None


def _message(error: Any) -> str | None:
    said = (dig(error, name) for name in ("message", "msg", "detail"))
    return next((text for text in said if isinstance(text, str) and text), None)


def _words(error: Any) -> str:
    """Return an error's message, followed by the names that the server gave to its cause."""
    message = _message(error)
    if message is None:
        return error if isinstance(error, str) else json.dumps(error, default=str)
    labels = [dig(error, name) for name in ("type", "code", "status", "param")]
    labels.append(dig(error, "metadata", "raw"))  # A gateway quotes the provider behind it here.
    for detail in objects(dig(error, "details")):
        labels.append(dig(detail, "reason"))
        labels += [dig(broken, "quotaId") for broken in objects(dig(detail, "violations"))]
    named = ", ".join(dict.fromkeys(label for label in labels if label and isinstance(label, str)))
    return f"{message} [{named}]" if named else message


def _code(error: Any, text: str) -> int | None:
    for name in ("code", "status", "status_code"):
        if re.fullmatch(r"[45]\d\d", number := str(dig(error, name))):
            return int(number)
    return next((status for status, names in _STATUS_OF_NAME if names.search(text)), None)


def _retry_after(headers: Mapping[str, str], error: Any) -> float:
    """Return the longest wait that the headers or Gemini's ``retryDelay`` ask for, in seconds."""
    named = {name.lower(): value for name, value in headers.items()}
    asked = [(named.get("retry-after-ms"), 0.001), (named.get("retry-after"), 1.0)]
    asked += [(dig(detail, "retryDelay"), 1.0) for detail in objects(dig(error, "details"))]
    waits = [0.0]
    for value, unit in asked:
        with suppress(ValueError):
            waits.append(unit * float(str(value).removesuffix("s")))
    return max(waits)
