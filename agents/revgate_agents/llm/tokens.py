"""Token statistics, and which tokens make up a piece of a reply."""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate

from revgate_agents.confidence.scores import NO_MEASUREMENT, from_logprobs
from revgate_agents.llm.chat import Reply, Token
from revgate_agents.llm.decision import Span


class MissingSignalError(ValueError):
    """A signal cannot be computed. The message says why."""


def _logprob(token: Token) -> float:
    if token.logprob <= NO_MEASUREMENT:
        raise MissingSignalError("a token has no measured logprob")
    return token.logprob


def geometric_mean(tokens: Sequence[Token]) -> float:
    """Return the geometric mean of the tokens' probabilities."""
    return from_logprobs(map(_logprob, tokens))


def entropy(token: Token) -> float:
    """Return the entropy at a token in nats, with all unlisted tokens as one outcome.

    That is a lower bound on the true entropy. A grammar can force a token that is not among its
    own alternatives, which then joins them.
    """
    logprobs = [logprob for logprob in token.top_logprobs if logprob > NO_MEASUREMENT]
    if not logprobs:
        raise MissingSignalError("a token came without its alternatives")
    # A character split over tokens is one entry, listed under its last piece: same logprob,
    # other text.
    listed = token.text in token.top_texts or token.logprob in logprobs
    if token.logprob > NO_MEASUREMENT and not listed:
        logprobs.append(token.logprob)
    probabilities = [math.exp(logprob) for logprob in logprobs]
    total = max(1.0, sum(probabilities))
    outcomes = [p / total for p in (*probabilities, total - sum(probabilities))]
    return max(0.0, -sum(p * math.log(p) for p in outcomes if p > 0))


def _usable(tokens: Sequence[Token] | None) -> Sequence[Token]:
    if not tokens:
        raise MissingSignalError("the reply has no logprobs")
    values = {logprob for token in tokens for logprob in token.top_logprobs}
    if values.union(token.logprob for token in tokens) <= {0.0, NO_MEASUREMENT}:
        raise MissingSignalError("the logprobs are placeholders, all 0 or -9999")
    return tokens


class Alignment:
    """A reply's tokens against its text, matched on bytes.

    The tokens may hold more than the content: reasoning before it, or a fence around it.
    """

    def __init__(self, reply: Reply) -> None:
        self._reply = reply
        self._tokens = [token for token in _usable(reply.tokens) if token.to_bytes()]
        pieces = [token.to_bytes() for token in self._tokens]
        self._ends = list(accumulate(map(len, pieces)))
        self._stream = b"".join(pieces)
        # The last match, since the reasoning may hold a draft of the same text.
        self._content_at = self._stream.rfind(reply.content.encode())

    def _overlapping(self, start: int, end: int) -> range:
        if start >= end:
            return range(0)
        return range(bisect_right(self._ends, start), bisect_left(self._ends, end) + 1)

    def in_content(self, spans: Sequence[Span]) -> list[Token]:
        """Return each token that has a byte in one of these spans of the content's characters."""
        if self._content_at < 0:
            raise MissingSignalError("the tokens do not spell the reply")
        content = self._reply.content
        indices: set[int] = set()
        for span in spans:
            start, end = (self._content_at + len(content[:at].encode()) for at in span)
            indices.update(self._overlapping(start, end))
        if not indices:
            raise MissingSignalError("that part of the decision is empty")
        return [self._tokens[index] for index in sorted(indices)]

    def in_reasoning(self, reasoning: str) -> list[Token]:
        """Return the tokens of reasoning that comes before the content."""
        start = self._stream.find(reasoning.encode())
        if start < 0:
            raise MissingSignalError("the tokens do not cover the reasoning")
        return [self._tokens[i] for i in self._overlapping(start, start + len(reasoning.encode()))]


def reasoning_tokens(reply: Reply) -> Sequence[Token]:
    """Return the tokens of a reply's reasoning, wherever its provider puts them."""
    if reply.reasoning_tokens:
        return _usable(reply.reasoning_tokens)
    reasoning = reply.reasoning
    if not reasoning and reply.content.lstrip().startswith("<think>"):
        reasoning = reply.content.partition("<think>")[2].partition("</think>")[0]
    if not reasoning or not reasoning.strip():
        raise MissingSignalError("the reply shows no reasoning")
    return Alignment(reply).in_reasoning(reasoning.strip())
