"""What the client needs of a provider's API: one attempt at one call."""

from __future__ import annotations

from typing import NamedTuple, Protocol

from revgate_agents.llm.chat import Reply, Request


class CallSettings(NamedTuple):
    """The settings of one attempt, without those that the model is known to reject."""

    output: str
    token_limit_field: str
    top_logprobs: int | None
    """How many alternatives to ask for with each token. None asks for no logprobs at all."""
    temperature: float | None
    seed: int | None
    reasoning_effort: str | None
    responses: bool = False
    """Whether the call goes to OpenAI's Responses API, and not to Chat Completions."""
    encrypted_reasoning: bool = False


class Transport(Protocol):
    """A provider's SDK. It makes no retries of its own."""

    def send(self, request: Request, settings: CallSettings) -> Reply:
        """Return the reply, or raise ``CallFailedError``."""
