"""One call to a model: what is asked, what comes back, and how it can fail."""

from __future__ import annotations

import hashlib
import json
from typing import Annotated, Any, Literal, NamedTuple, Protocol

from pydantic import AfterValidator, Field, ValidationError

from revgate_agents.confidence.scores import NO_MEASUREMENT
from revgate_effects.files.stored import Strict

Purpose = Literal["decision", "repair", "sample", "seat", "answer", "grade"]


def _measured(logprob: object) -> float:
    """Return a logprob, with null, NaN and minus infinity all as ``NO_MEASUREMENT``."""
    if isinstance(logprob, int | float) and logprob > NO_MEASUREMENT:
        return min(0.0, float(logprob))
    return NO_MEASUREMENT


def encodable(text: str) -> str:
    """Replace lone surrogates, which JSON can carry and UTF-8 cannot."""
    return (
        text
        if text.isascii()
        else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    )


Text = Annotated[str, AfterValidator(encodable)]
_TokenText = Annotated[str, Field(max_length=1_000_000)]
_Logprob = Annotated[float, Field(ge=NO_MEASUREMENT, le=0)]


class ProviderError(Exception):
    """A call failed for good. Its episode is an error, and is tried again on resume."""


class FatalProviderError(Exception):
    """No later call can work either: a bad key, spent quota, an unknown model or no server."""


class Request(NamedTuple):
    """Messages, and the JSON schema that the answer should follow where that can be enforced."""

    messages: tuple[dict[str, str], ...]
    schema: dict[str, Any] | None
    seed: int
    purpose: Purpose

    def digest(self) -> str:
        return hashlib.sha256(json.dumps([self.messages, self.seed]).encode()).hexdigest()[:16]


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
    def of(cls, text: str, logprob: Any, texts: list[str], logprobs: list[Any]) -> Token:
        """Make a token of a provider's values, mending those that could not be stored."""
        try:
            return cls(text=text, logprob=logprob, top_texts=texts, top_logprobs=logprobs)
        except ValidationError:
            return cls(
                text=encodable(text),
                logprob=_measured(logprob),
                top_texts=list(map(encodable, texts)),
                top_logprobs=list(map(_measured, logprobs)),
            )

    def to_bytes(self) -> bytes:
        return self.text.encode() if self.raw is None else bytes(self.raw)


class Usage(Strict):
    """Tokens billed. ``output`` includes reasoning, and ``input`` includes ``cached``."""

    input: int
    output: int
    cached: int = 0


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
    """Settings that the model does not take, and that the call therefore went without."""


class Chat(Protocol):
    """A model that can be called, from any thread."""

    def complete(self, request: Request) -> Reply:
        """Return the reply, or raise ``ProviderError`` or ``FatalProviderError``."""


class Sampling(Strict):
    """How a model is sampled. None leaves a setting at the provider's default."""

    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    max_output_tokens: Annotated[int, Field(ge=1)] = 2048
    top_logprobs: Annotated[int, Field(ge=0, le=20)] = 20
    """Alternatives to ask for with each token; 0 asks for no logprobs at all."""
    reasoning_effort: str | None = None
