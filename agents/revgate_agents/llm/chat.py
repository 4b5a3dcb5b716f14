"""One call to a model: what is asked, what comes back, and how it can fail."""

from __future__ import annotations

import hashlib
import json
import re
from typing import Annotated, Any, Literal, NamedTuple, Protocol

from pydantic import AfterValidator, Field, ValidationError

from revgate_agents.confidence.scores import NO_MEASUREMENT
from revgate_effects.files.stored import Strict
from revgate_envs.reasoning import split_reasoning

Purpose = Literal["decision", "repair", "sample", "seat", "answer", "grade", "framework"]

Message = dict[str, Any]
"""A turn in the form of OpenAI's chat protocol. A model's own turn may also have ``send_back``."""

REFUSED = "Error: the model refused."
"""The observation at a step that the model or its provider refused."""

MALFORMED_CALL = "malformed_function_call"
"""The finish reason of a reply whose tool call the server itself could not read."""

_CUT_OFF = re.compile(
    r"length|max_(output_)?tokens|context_window|continuation|repetition|incomplete", re.I
)
_ROUNDING = 1e-3
_LONGEST_TOKEN = 1_000_000


def is_cut_off(finish_reason: str | None) -> bool:
    """Say whether a finish reason means that a limit ended the reply before the model did."""
    return bool(finish_reason and _CUT_OFF.search(finish_reason))


def _measured(logprob: object) -> float:
    """Return a logprob, or ``NO_MEASUREMENT`` for null, NaN, infinity or a positive number."""
    if isinstance(logprob, int | float) and NO_MEASUREMENT < logprob <= _ROUNDING:
        return min(0.0, float(logprob))
    return NO_MEASUREMENT


def encodable(text: str) -> str:
    """Replace lone surrogates, which JSON can carry and UTF-8 cannot."""
    return (
        text
        if text.isascii()
        else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    )


def _storable(data: Any) -> Any:
    """Return parsed JSON as it would be after being stored and read back."""
    text = encodable(json.dumps(data, ensure_ascii=False))
    return json.loads(text, parse_constant=lambda name: None)


Text = Annotated[str, AfterValidator(encodable)]
_TokenText = Annotated[str, Field(max_length=_LONGEST_TOKEN)]
_Logprob = Annotated[float, Field(ge=NO_MEASUREMENT, le=0)]


class ProviderError(Exception):
    """A call failed after all retries. Its episode is lost, and is played again on resume."""


class ContextOverflowError(ProviderError):
    """The conversation is longer than the model's context, so trying it again cannot help.

    Attributes:
        bill: A reply that holds only the usage, if the server cut the prompt and answered the rest.
    """

    bill: Reply | None = None


class FatalProviderError(Exception):
    """No later call can work either: a bad key, spent quota, an unknown model or no server."""


class UnreadableError(ValueError):
    """A reply holds no usable answer. The message tells the model why."""


class Request(NamedTuple):
    """Messages, with the JSON schema that the answer should follow or the tools it may call."""

    messages: tuple[Message, ...]
    schema: dict[str, Any] | None
    seed: int
    purpose: Purpose
    tools: tuple[dict[str, Any], ...] | None = None
    """The tools for native calls, as OpenAI's chat protocol lists them."""

    def digest(self) -> str:
        """Return the key under which a run stores the reply. Stored runs depend on it."""
        parts = [self.messages, self.seed, *(self.tools or ())]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


class Token(Strict):
    """A token with its logprob, and the likeliest alternatives with theirs."""

    # These are checked by pydantic's core alone, since a reply has thousands. A constraint on a
    # string is what makes it reject a lone surrogate.
    text: _TokenText
    logprob: _Logprob
    top_texts: list[_TokenText] = Field(default_factory=list)
    top_logprobs: list[_Logprob] = Field(default_factory=list)
    raw: list[Annotated[int, Field(ge=0, le=255)]] | None = None
    """The token's bytes, where they are not ``text`` in UTF-8."""

    @classmethod
    def of(cls, text: Any, logprob: Any, texts: list[Any], logprobs: list[Any]) -> Token:
        """Make a token from a provider's raw values. A broken value is stored as missing."""
        try:
            return cls(text=text, logprob=logprob, top_texts=texts, top_logprobs=logprobs)
        except ValidationError:
            return cls(
                text=_token_text(text),
                logprob=_measured(logprob),
                top_texts=list(map(_token_text, texts)),
                top_logprobs=list(map(_measured, logprobs)),
            )

    def to_bytes(self) -> bytes:
        return self.text.encode() if self.raw is None else bytes(self.raw)


def _token_text(text: object) -> str:
    return encodable(text[:_LONGEST_TOKEN]) if isinstance(text, str) else ""


class Usage(Strict):
    """The tokens billed. ``output`` includes reasoning, and ``input`` includes the cache's."""

    input: int
    output: int
    cached: int = 0
    cache_write: int = 0


class ToolCall(Strict):
    """A native tool call. ``arguments`` should be JSON. An unreadable call has an empty name."""

    id: Text = ""
    name: Text
    arguments: Text

    @classmethod
    def of(cls, id: Any, name: Any, arguments: Any) -> ToolCall:
        """Make a call from a provider's raw values. The arguments may be text or already parsed."""
        if not isinstance(arguments, str):
            arguments = json.dumps({} if arguments is None else arguments, ensure_ascii=False)
        id, name = (text if isinstance(text, str) else "" for text in (id, name))
        return cls(id=id, name=name, arguments=arguments)


class Reply(Strict):
    """A model's raw reply, in the same shape for every provider."""

    purpose: Purpose = "decision"
    agent: str = ""
    """The ``PROVIDER:MODEL`` that was asked, by which its price is found."""
    model: Text | None = None
    """The model that the server says it used."""
    content: Text = ""
    reasoning: Text | None = None
    refusal: Text | None = None
    finish_reason: str | None = None
    usage: Usage | None = None
    tokens: list[Token] | None = None
    reasoning_tokens: list[Token] | None = None
    dropped: list[str] = Field(default_factory=list)
    """Settings that were asked for, and that the model refused or ignored."""
    calls: list[ToolCall] | None = None
    """The native calls, or None if no tools were offered."""
    calls_start: int | None = None
    """Where the calls begin in the content, if the server left them there."""
    send_back: Annotated[dict[str, Any], AfterValidator(_storable)] | None = None
    """Fields that must go back to the provider in later requests, such as signed reasoning."""

    def as_text(self) -> str:
        """Return the content and any native calls, for a person to read."""
        calls = () if self.calls_start is not None else self.calls or ()
        lines = [self.content, *(f"{call.name}({call.arguments})" for call in calls if call.name)]
        return "\n".join(filter(None, lines))

    def as_message(self) -> dict[str, str]:
        """Return the reply as a turn of the conversation. Some providers reject an empty one."""
        return {"role": "assistant", "content": self.content.strip() or "(no reply)"}

    def answer(self) -> str:
        """Return the content without any reasoning, or raise ``UnreadableError``.

        Reasoning that a limit has cut off often has no marker at all. So a reply that was cut off
        counts only if it is one whole JSON object, or free text after reasoning that has ended.
        """
        if self.refusal:
            raise UnreadableError("the model refused")
        answer, _, reasoning, unfinished = split_reasoning(self.content)
        if is_cut_off(self.finish_reason):
            # Some servers copy unfinished reasoning into the content.
            copied = self.reasoning and self.reasoning.strip() == answer.strip()
            has_reasoned = reasoning is not None or bool(self.reasoning)
            whole = _is_one_object(answer) or (self.purpose == "answer" and has_reasoned)
            if unfinished or copied or not whole:
                raise UnreadableError("the reply was cut off, so keep it short")
        if unfinished and not answer:
            raise UnreadableError("the reply ends in the middle of its reasoning")
        return answer


def _is_one_object(text: str) -> bool:
    try:
        bare = text.strip().strip("`").removeprefix("json")
        return isinstance(json.loads(bare, strict=False), dict)
    except (ValueError, RecursionError):
        return False


class Chat(Protocol):
    """A model that can be called, from any thread."""

    def complete(self, request: Request) -> Reply:
        """Return the reply, or raise ``ProviderError`` or ``FatalProviderError``."""


class CallLog(Protocol):
    """Counts and stores the model calls of an agent that makes them itself."""

    def look_up(self, digest: str) -> Reply | None:
        """Return the stored reply to a call, or None if it is new. Raise if a limit forbids it."""

    def record(self, digest: str, reply: Reply) -> None:
        """Keep a reply that has just arrived."""

    def allow_uncounted(self) -> None:
        """Raise if the run has a cost or token limit, which uncounted calls could exceed."""


class Sampling(Strict):
    """How a model is sampled. On the command line, set a field with ``-a NAME=VALUE``.

    Attributes:
        temperature: None leaves the provider's default.
        max_output_tokens: The most tokens in a reply, including its reasoning.
        top_logprobs: How many alternatives to request for each token. 0 requests no logprobs.
        reasoning_effort: A level that the provider knows, such as "none" or "high".
    """

    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    max_output_tokens: Annotated[int, Field(ge=1)] = 2048
    top_logprobs: Annotated[int, Field(ge=0, le=20)] = 20
    reasoning_effort: str | None = None
