"""Token statistics, and which tokens make up a piece of a reply."""

from __future__ import annotations

import math
import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import accumulate

from revgate_agents.confidence.scores import NO_MEASUREMENT, from_logprobs
from revgate_agents.confidence.signals import MissingSignalError as MissingSignalError
from revgate_agents.llm.chat import Reply, Token
from revgate_agents.llm.decision import Span
from revgate_envs.reasoning import split_reasoning

_WORD = re.compile(rb"\w+")
_WORD_OR_BYTE = re.compile(rb"\w+|\W")
_SHORTEST_MATCH = 4
_OPENING = 32


def _logprob(token: Token) -> float:
    if token.logprob <= NO_MEASUREMENT:
        raise MissingSignalError("a token has no measured logprob")
    return token.logprob


def geometric_mean(tokens: Sequence[Token]) -> float:
    """Return the geometric mean of the tokens' probabilities."""
    return from_logprobs(map(_logprob, tokens))


def entropy(token: Token) -> float:
    """Return the entropy at a token in nats, treating all unlisted tokens as one outcome.

    That is a lower bound on the true entropy. If a grammar forced a token that is not among the
    listed alternatives, it is added to them.
    """
    logprobs = [logprob for logprob in token.top_logprobs if logprob > NO_MEASUREMENT]
    if not logprobs:
        raise MissingSignalError("a token came without its alternatives")
    # llama.cpp lists a character that spans several tokens under its last piece, so the entry has
    # the same logprob and a different text.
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
    """Finds the tokens that spell a piece of a reply, by comparing bytes.

    The tokens may hold more than the content, such as reasoning before it or a fence around it.
    They may also be broken or missing in places, which affects only the pieces in those places.
    """

    def __init__(self, reply: Reply) -> None:
        self._content = reply.content
        self._tokens = [token for token in _usable(reply.tokens) if token.to_bytes()]
        pieces = [token.to_bytes() for token in self._tokens]
        self._ends = list(accumulate(map(len, pieces)))
        self._stream = b"".join(pieces)
        answer, start, _, _ = split_reasoning(reply.content)
        offset, skipped = len(reply.content[:start].encode()), self._reasoning_length(reply)
        self._matches = [
            (offset + in_answer, skipped + in_stream, size)
            for in_answer, in_stream, size in _matches(answer.encode(), self._stream[skipped:])
        ]

    def _reasoning_length(self, reply: Reply) -> int:
        """Return how many of the tokens' bytes are reasoning, which may hold a draft answer."""
        text = self._stream.decode(errors="surrogateescape")
        answer, start, marked, _ = split_reasoning(text)
        if marked is not None:
            end = start if answer else len(text)
            return len(text[:end].encode(errors="surrogateescape"))
        reasoning = (reply.reasoning or split_reasoning(reply.content).reasoning or "").strip()
        opening = reasoning[:_OPENING]
        if text.lstrip().startswith(opening) and not reply.content.lstrip().startswith(opening):
            return len(reasoning.encode())
        return 0

    def _overlapping(self, start: int, end: int) -> range:
        return range(bisect_right(self._ends, start), bisect_left(self._ends, end) + 1)

    def in_content(self, spans: Sequence[Span]) -> list[Token]:
        """Return each token that has a byte in one of these spans of the content's characters."""
        indices: set[int] = set()
        for span in spans:
            start, end = (len(self._content[:at].encode()) for at in span)
            if start == end:
                continue
            shifts = [to - at for at, to, size in self._matches if at <= start and end <= at + size]
            if not shifts:
                raise MissingSignalError("the tokens do not spell that part of the reply")
            indices.update(self._overlapping(start + shifts[0], end + shifts[0]))
        if not indices:
            raise MissingSignalError("that part of the decision is empty")
        return [self._tokens[index] for index in sorted(indices)]

    def in_reasoning(self, reasoning: str) -> list[Token]:
        """Return the tokens of reasoning that comes before the content."""
        start = self._stream.find(reasoning.encode())
        if start < 0:
            raise MissingSignalError("the tokens do not cover the reasoning")
        return [self._tokens[i] for i in self._overlapping(start, start + len(reasoning.encode()))]


def _matches(answer: bytes, stream: bytes) -> list[tuple[int, int, int]]:
    """Return the byte ranges that both have in common, as (start in one, start in other, size)."""
    if (at := stream.rfind(answer)) >= 0:
        return [(0, at, len(answer))]
    # The answer's first word shows where it begins. Without that, the tokens might be a draft's.
    word = _WORD.search(answer)
    places = [m.start() for m in _WORD.finditer(stream) if word and m[0] == word[0]]
    if not word or not places:
        return []
    begin = places[-_WORD.findall(answer).count(word[0]) :][0]
    begin = max(0, begin - word.start())
    ours, theirs = _WORD_OR_BYTE.findall(answer), _WORD_OR_BYTE.findall(stream, begin)
    our_at, their_at = (list(accumulate(map(len, words), initial=0)) for words in (ours, theirs))
    blocks = [
        (our_at[i], begin + their_at[j], our_at[i + count] - our_at[i])
        for i, j, count in SequenceMatcher(None, ours, theirs).get_matching_blocks()
    ]
    return [block for block in blocks if block[2] >= _SHORTEST_MATCH]


def reasoning_tokens(reply: Reply) -> Sequence[Token]:
    """Return the tokens of a reply's reasoning, wherever its provider puts them."""
    if reply.reasoning_tokens:
        return _usable(reply.reasoning_tokens)
    reasoning = reply.reasoning or split_reasoning(reply.content).reasoning
    if not reasoning or not reasoning.strip():
        raise MissingSignalError("the reply shows no reasoning")
    return Alignment(reply).in_reasoning(reasoning.strip())
