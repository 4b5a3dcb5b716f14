"""The built-in signals of an LLM. A run stores the raw replies, and recomputes these from them.

A token signal uses the tokens that have a byte inside a part's values, without its keys and quotes.
For native calls, the logprobs must spell the arguments as JSON, and the rationale is the text
beside the calls.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from statistics import fmean

from revgate_agents.confidence.scores import from_self_consistency
from revgate_agents.confidence.signals import (
    STATED,
    MissingSignalError,
    MoveSignals,
    SignalContext,
    register_signal,
)
from revgate_agents.confidence.signals import Signals as Signals
from revgate_agents.llm.chat import Reply, Token, UnreadableError
from revgate_agents.llm.decision import Decision, decision_in
from revgate_agents.llm.native_calls import decisions_in
from revgate_agents.llm.tokens import Alignment, entropy, geometric_mean, reasoning_tokens
from revgate_envs.moves import Move, as_confidence, quote

FINAL_ANSWER = "the reply is a final answer, with no call"
"""The reason that a final answer has no stated confidence. It is not counted against the model."""

_PARTS = ("tool", "arguments", "confidence", "rationale", "reasoning")
_MEASURES: dict[str, Callable[[Sequence[Token]], float]] = {
    # exp(-H) runs from 0 to 1 and rises with certainty: it is 1/k for k equally likely tokens.
    "mean_entropy": lambda tokens: math.exp(-fmean(map(entropy, tokens))),
    "max_entropy": lambda tokens: math.exp(-max(map(entropy, tokens))),
    "probability": geometric_mean,
}


def deciding_reply(replies: Sequence[Reply]) -> Reply | None:
    """Return the reply that a step acted on: the repaired one, if there was a repair."""
    return next((r for r in reversed(replies) if r.purpose in ("decision", "repair")), None)


class _Step:
    """One step's replies, parsed once for all the signals."""

    def __init__(self, replies: Sequence[Reply]) -> None:
        self._replies = replies

    @cached_property
    def _reply(self) -> Reply:
        reply = deciding_reply(self._replies)
        if reply is None:
            raise MissingSignalError("no model was asked")
        return reply

    @cached_property
    def _written(self) -> str:
        """The text that the model wrote. A server takes native calls out of the content."""
        if self._reply.calls is None:
            return self._reply.content
        return b"".join(map(Token.to_bytes, self._reply.tokens or ())).decode(errors="replace")

    @cached_property
    def _decision(self) -> Decision:
        try:
            return _decisions(self._reply, self._written)[0]
        except UnreadableError as error:
            raise MissingSignalError(str(error)) from None

    @cached_property
    def _alignment(self) -> Alignment:
        return Alignment(self._reply.model_copy(update={"content": self._written}))

    def stated(self) -> float:
        said = self._decision.confidence
        if not self._decision.tool and self._reply.calls is not None:
            raise MissingSignalError(FINAL_ANSWER)
        if said is None:
            raise MissingSignalError("the model stated no confidence")
        confidence = as_confidence(said)
        if confidence is None:
            raise MissingSignalError(f"{quote(said, 20)} is not a number from 0 to 1")
        return confidence

    def of_tokens(self, part: str, measure: str) -> float:
        if part == "reasoning":
            return _MEASURES[measure](reasoning_tokens(self._reply))
        spans = self._decision.spans[part]
        alignment = self._alignment
        if self._reply.calls and not self._decision.spans["tool"] and part != "rationale":
            raise MissingSignalError("the tokens do not spell the call as JSON")
        return _MEASURES[measure](alignment.in_content(spans))

    def agreement(self) -> float:
        """Return the share of all samples, the decision included, that make the same call."""
        played = self._decision.tool, self._decision.args
        others = [_call_of(reply, played) for reply in self._replies if reply.purpose == "sample"]
        if not others:
            raise MissingSignalError("only one sample was drawn")
        return from_self_consistency([played, *others], answer=played)


def _decisions(reply: Reply, written: str = "") -> list[Decision]:
    return [decision_in(reply)] if reply.calls is None else decisions_in(reply, written)


def rationale_of(reply: Reply) -> str:
    """Return the reason that a reply gives, which for native calls is the text beside them."""
    with suppress(UnreadableError):
        return _decisions(reply)[0].rationale
    return ""


def _call_of(sample: Reply, played: tuple[str, object]) -> tuple[str, object] | None:
    """Return the played call if it is among a sample's, and otherwise the sample's first."""
    with suppress(UnreadableError):
        calls = [decision[:2] for decision in _decisions(sample)]
        return played if played in calls else calls[0]
    return None


_BUILT_IN: dict[str, Callable[[_Step], float]] = {
    STATED: _Step.stated,
    **{f"{p}_{m}": partial(_Step.of_tokens, part=p, measure=m) for p in _PARTS for m in _MEASURES},
    "agreement": _Step.agreement,
}
SIGNALS = tuple(_BUILT_IN)


def compute_signals(replies: Sequence[Reply], names: Sequence[str] = SIGNALS) -> Signals:
    """Compute the built-in signals of a step from its decision and any further samples."""
    step, signals = _Step(replies), Signals({}, {})
    for name in names:
        try:
            signals.values[name] = _BUILT_IN[name](step)
        except MissingSignalError as reason:
            signals.missing[name] = str(reason)
    return signals


def with_replies(move: Move, replies: Sequence[Reply]) -> Move:
    """Return the move with signals that are computed from these replies when they are read."""
    return replace(move, signals=MoveSignals(SignalContext(move, replies=replies)))


@lru_cache(maxsize=1)
def _step_of(context: SignalContext) -> _Step:
    return _Step(context.replies)


def _from_context(name: str, context: SignalContext) -> float:
    return _BUILT_IN[name](_step_of(context))


for _name in SIGNALS[1:]:
    register_signal(_name, partial(_from_context, _name), record=False)
