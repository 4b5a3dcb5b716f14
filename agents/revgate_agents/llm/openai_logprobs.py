"""Reading logprobs in OpenAI's protocol. They make up most of a response, so speed matters here."""

from __future__ import annotations

from contextlib import suppress
from typing import Annotated, Any

from pydantic import AfterValidator, ConfigDict, TypeAdapter, with_config
from typing_extensions import TypedDict

from revgate_agents.llm.chat import Token
from revgate_agents.llm.loose_json import objects


def read_tokens(entries: Any) -> list[Token] | None:
    """Read a list of logprobs. A broken entry gives a token that lacks what was broken."""
    if isinstance(entries, list) and entries and isinstance(entries[0], Token):
        return entries
    return [_token(entry, objects(entry.get("top_logprobs"))) for entry in objects(entries)] or None


def _token(entry: Any, top: list[Any]) -> Token:
    texts, logprobs = [t.get("token") for t in top], [t.get("logprob") for t in top]
    token = Token.of(entry.get("token"), entry.get("logprob"), texts, logprobs)
    if isinstance(raw := entry.get("bytes"), list) and raw:
        with suppress(TypeError, ValueError):
            if bytes(raw) != token.to_bytes():
                token.raw = raw
    return token


_KEEP_OTHER_FIELDS = ConfigDict(extra="allow")


@with_config(ConfigDict(extra="ignore"))
class _Alternative(TypedDict):
    token: Any
    logprob: Any


@with_config(_KEEP_OTHER_FIELDS)
class _Entry(TypedDict):
    top_logprobs: list[_Alternative]


@with_config(_KEEP_OTHER_FIELDS)
class _Logprobs(TypedDict):
    content: list[Annotated[_Entry, AfterValidator(lambda e: _token(e, e["top_logprobs"]))]]


@with_config(_KEEP_OTHER_FIELDS)
class _Choice(TypedDict):
    logprobs: _Logprobs


@with_config(_KEEP_OTHER_FIELDS)
class _Completion(TypedDict):
    choices: list[_Choice]


_COMPLETION = TypeAdapter(_Completion)


def parse_with_tokens(raw: bytes) -> Any:
    """Parse a chat completion that has logprobs, or raise ``ValueError`` for any other body.

    Each entry becomes a ``Token`` as it is read. Parsing the whole body first would create
    thousands of lists and dicts, which keep the garbage collector busy.
    """
    return _COMPLETION.validate_json(raw)
