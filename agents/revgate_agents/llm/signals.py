"""The confidence signals of one step, computed from its raw replies and nothing else."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from statistics import fmean
from typing import NamedTuple

from revgate_agents.confidence.scores import from_self_consistency
from revgate_agents.gate import STATED
from revgate_agents.llm.chat import Reply, Token
from revgate_agents.llm.decision import Decision, UnreadableError, read_decision
from revgate_agents.llm.tokens import (
    Alignment,
    MissingSignalError,
    entropy,
    geometric_mean,
    reasoning_tokens,
)
from revgate_envs.moves import as_confidence, quote

_PARTS = ("tool", "arguments", "confidence", "rationale", "reasoning")
_MEASURES: dict[str, Callable[[Sequence[Token]], float]] = {
    # exp(-H) runs from 0 to 1 and rises with certainty: it is 1/k for k equally likely tokens.
    "mean_entropy": lambda tokens: math.exp(-fmean(map(entropy, tokens))),
    "max_entropy": lambda tokens: math.exp(-max(map(entropy, tokens))),
    "probability": geometric_mean,
}

SIGNALS = (STATED, *(f"{p}_{m}" for p in _PARTS for m in _MEASURES), "agreement")


class Signals(NamedTuple):
    """Each signal is in ``values``, from 0 to 1 with higher meaning surer, or in ``missing``."""

    values: dict[str, float]
    missing: dict[str, str]
    """The reason for each signal that could not be computed."""


def deciding_reply(replies: Sequence[Reply]) -> Reply | None:
    """Return the reply that a step acted on: the repaired one, if there was a repair."""
    return next((r for r in reversed(replies) if r.purpose in ("decision", "repair")), None)


class LazySignals(Mapping[str, float]):
    """A step's signals, each computed when it is read. A gate reads one at most."""

    def __init__(self, replies: Sequence[Reply]) -> None:
        self._replies = replies

    def __getitem__(self, name: str) -> float:
        return compute_signals(self._replies, [name] if name in SIGNALS else []).values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(compute_signals(self._replies).values)

    def __len__(self) -> int:
        return len(compute_signals(self._replies).values)


def compute_signals(replies: Sequence[Reply], names: Sequence[str] = SIGNALS) -> Signals:
    """Compute the signals of a step from its decision and any further samples."""
    reply = deciding_reply(replies)
    if reply is None:
        return Signals({}, dict.fromkeys(names, "no model was asked"))
    decision = cache(lambda: read_decision(reply.content))
    alignment = cache(lambda: Alignment(reply))

    @cache
    def tokens_of(part: str) -> Sequence[Token]:
        if part == "reasoning":
            return reasoning_tokens(reply)
        spans = decision().spans[part]
        return alignment().in_content(spans)

    def measure(part: str, name: str) -> float:
        return _MEASURES[name](tokens_of(part))

    recipes: dict[str, Callable[[], float]] = {
        STATED: lambda: _stated(decision()),
        **{f"{p}_{m}": partial(measure, p, m) for p in _PARTS for m in _MEASURES},
        "agreement": lambda: _agreement(decision(), [r for r in replies if r.purpose == "sample"]),
    }
    signals = Signals({}, {})
    for name in names:
        try:
            signals.values[name] = recipes[name]()
        except (MissingSignalError, UnreadableError) as reason:
            signals.missing[name] = str(reason)
    return signals


def _stated(decision: Decision) -> float:
    if decision.confidence is None:
        raise MissingSignalError("the model stated no confidence")
    confidence = as_confidence(decision.confidence)
    if confidence is None:
        raise MissingSignalError(f"{quote(decision.confidence, 20)} is not a number from 0 to 1")
    return confidence


def _agreement(decision: Decision, samples: Sequence[Reply]) -> float:
    """Return the share of all samples, the decision included, that make the same call."""
    if not samples:
        raise MissingSignalError("only one sample was drawn")
    played = decision.tool, decision.args
    return from_self_consistency([played, *map(_call_of, samples)], answer=played)


def _call_of(sample: Reply) -> tuple[str, object] | None:
    with suppress(UnreadableError):
        return read_decision(sample.content)[:2]
    return None
