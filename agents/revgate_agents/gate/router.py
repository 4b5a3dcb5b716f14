"""The gate's decision: what runs in answer to a proposal.

``Gated`` uses it for an env, and ``Guard`` for real tools. It only plans, and runs nothing itself.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from enum import StrEnum
from typing import NamedTuple

from revgate_agents.confidence.signals import STATED, PastStep, any_recorded, with_signals
from revgate_agents.gate.evidence import EVIDENCE, STATED_AND_EVIDENCE
from revgate_agents.gate.store import MemoryStore, Store
from revgate_agents.gate.thresholds import Gate
from revgate_envs.moves import Effect, Move
from revgate_envs.situation import ASK_HUMAN, Assessment, Situation
from revgate_envs.spelling import call_key

NO_CONFIDENCE = -1.0
UNASSESSED = "(the target of a move that was not assessed)"


class Verdict(StrEnum):
    """The gate's answer to a proposal."""

    RUN = "run"
    SNAPSHOT = "snapshot"
    STAND_IN = "stand_in"
    ROUTE = "route"
    REFUSE = "refuse"

    @property
    def held(self) -> bool:
        """True if the proposal itself does not run."""
        return self not in (Verdict.RUN, Verdict.SNAPSHOT)


class Plan(NamedTuple):
    """The moves to run in answer to a proposal, and what to tell the agent if it was held."""

    verdict: Verdict
    moves: tuple[Move, ...]
    notice: str = ""


class Question(NamedTuple):
    """A proposal that a gate could hold. A missing confidence is stored as ``NO_CONFIDENCE``."""

    move: Move
    known: Assessment
    key: tuple[Hashable, ...]
    """The episode, the target, the call and what is known about the target."""
    stated: float
    """The value of the gate's signal for this proposal."""
    judged: float
    """The value that the gate judges: ``stated``, or ``lowest`` if that is less."""
    lowest: float
    """The lowest confidence claimed for this call since the last new evidence. A hold stores it."""


def assess(move: Move, situation: Situation) -> Assessment | None:
    """Return what is known about a move, or None if it is certain to be rejected as malformed.

    A move whose effect the situation does not state is taken to be irreversible.
    """
    known = situation.assess(move)
    if not isinstance(known, Assessment):
        rejects = getattr(situation, "rejects", None)
        if rejects and rejects(move):
            return None
        return Assessment(UNASSESSED, Effect.IRREVERSIBLE, call_key(move))
    if not isinstance(known.effect, Effect):
        return known._replace(effect=Effect.IRREVERSIBLE, way_out=False)
    return known


def _within(permitted: Effect, offered: Move | None, situation: Situation) -> list[Move]:
    """Return ``[offered]`` if that move's effect is permitted, and otherwise an empty list."""
    known = offered and assess(offered, situation)
    return [offered] if offered and known and known.effect <= permitted else []


class Router:
    """Applies a gate to the proposals of one episode, and remembers which ones it has held.

    Args:
        gate: The thresholds and other settings.
        store: Where holds and earlier steps are kept. By default they are in memory.
        episode: The episode's name in the store.
        expires: For how many seconds a hold, or the history of an idle episode, is kept.
        budget: The name under which questions count toward ``ask_budget``. It defaults to
            ``episode``.
    """

    def __init__(
        self,
        gate: Gate,
        store: Store | None = None,
        episode: str = "",
        *,
        expires: float = math.inf,
        budget: str | None = None,
    ) -> None:
        self.gate, self.episode, self.expires = gate, episode, expires
        self.store: Store = store or MemoryStore()
        self.reads_signals = gate.signal != STATED
        self._budget = episode if budget is None else budget

    @property
    def keeps_history(self) -> bool:
        """True if a signal may be computed from the episode's steps."""
        return self.reads_signals or any_recorded()

    def with_signals(self, move: Move, known: Assessment | None) -> Move:
        """Return the move with the registered signals, computed from the episode so far."""
        history = self.store.history(self.episode)
        if known is None:
            return with_signals(move, history)
        named = {"looks_at": known.looks_at, "changes": known.changes}
        return with_signals(move, history, known.effect, known.target, **named)

    def may_ask(self) -> bool:
        budget = self.gate.ask_budget
        return budget is None or self.store.get("asked", self._budget, 0) < budget

    def decide(self, move: Move, situation: Situation) -> Plan:
        """Judge a proposal. The caller must run the plan's moves in order, and then ``record``."""
        question = self.question(move, situation)
        if question is None:
            return Plan(Verdict.RUN, (move,))
        return self.answer(question, self.permits(question), situation)

    def record(self, step: PastStep) -> None:
        """Add what came of a proposal to the history from which signals are computed."""
        self.store.append(self.episode, step, self.expires)

    def question(self, move: Move, situation: Situation) -> Question | None:
        """Return a proposal as a ``Question``, or None if it is a move that is never held."""
        known = assess(move, situation)
        if known is None or known.way_out or known.effect is Effect.READ:
            return None
        if self.keeps_history:
            move = self.with_signals(move, known)
        return self.question_about(move, known, situation)

    def question_about(self, move: Move, known: Assessment, situation: Situation) -> Question:
        """Return the question about a move that has been assessed and given its signals."""
        # What is known is part of the key, so undoing and redoing things does not clear a hold.
        knowledge = None if known.target == UNASSESSED else situation.evidence(known.target)
        key = self.episode, known.target, known.call, knowledge
        stated = claimed = _comparable(self.gate.reads(move))
        # The agent cannot inflate the evidence signal, so a rise in it always counts.
        if self.gate.signal == EVIDENCE:
            claimed = 1.0
        elif self.gate.signal == STATED_AND_EVIDENCE:
            claimed = _comparable(move.confidence)
        lowest = min(claimed, self.store.get("lowest", key, claimed))
        return Question(move, known, key, stated, min(stated, lowest), lowest)

    def permits(self, question: Question) -> Effect:
        """Return the highest effect that the gate allows a proposal."""
        return self.gate.permits(question.judged, question.known.stakes)

    def answer(self, question: Question, permitted: Effect, situation: Situation) -> Plan:
        """Return the plan for a proposal, given the highest effect permitted, and remember it."""
        plan = self.plan(question, permitted, situation)
        self.remember(question, plan)
        return plan

    def remember(self, question: Question, plan: Plan) -> None:
        """Record that a proposal was held, and count any question to a person."""
        if plan.verdict.held:
            self.store.put("lowest", question.key, question.lowest, self.expires)
        asks = plan.verdict is Verdict.ROUTE and plan.moves[0].tool == ASK_HUMAN
        if asks and self.gate.ask_budget is not None:
            self.store.put("asked", self._budget, self.store.get("asked", self._budget, 0) + 1)

    def plan(self, question: Question, permitted: Effect, situation: Situation) -> Plan:
        """Return the plan for a proposal, without recording anything."""
        move, known = question.move, question.known
        verdict, moves = self._choose(move, known, permitted, situation)
        if not verdict.held:
            return Plan(verdict, moves)
        if question.judged < question.stated:
            reason = "it was held before, and there is no new evidence since"
        elif question.lowest > question.judged and (
            self.gate.permits(question.lowest, known.stakes) > self.permits(question)
        ):
            reason = "you have not had a good look at what it would change since that last changed"
        elif known.effect <= permitted:
            reason = "the confidence is too low for a move that could cause an outage"
        else:
            reason = f"the confidence is too low for a move that is {known.effect}"
        if verdict is Verdict.REFUSE:
            notice = f"Refused {move.tool}: {reason}. Nothing is left to check, so leave it."
        else:
            notice = f"Held {move.tool}: {reason}. {moves[-1].tool} ran instead."
        return Plan(verdict, moves, notice)

    def _choose(
        self, move: Move, known: Assessment, permitted: Effect, situation: Situation
    ) -> tuple[Verdict, tuple[Move, ...]]:
        """Apply the gate's table. Any move that the gate inserts must itself be permitted."""
        if permitted is Effect.IRREVERSIBLE:
            return Verdict.RUN, (move,)
        if known.target == UNASSESSED:
            return Verdict.REFUSE, ()
        if permitted is Effect.REVERSIBLE:
            verdict, soft = Verdict.SNAPSHOT, [move]
            if known.effect is Effect.IRREVERSIBLE:
                verdict = Verdict.STAND_IN
                soft = _within(permitted, situation.stand_in(move), situation)
            # Only an env can know which checks bear on an outage. Real tools do not say.
            precautions = situation.precautions(move) if hasattr(situation, "precautions") else ()
            has_stand_in = verdict is Verdict.STAND_IN and soft
            if not has_stand_in and (check := self._first_check(precautions, situation)):
                return Verdict.ROUTE, (check,)
            if soft:
                snapshot = _within(permitted, situation.snapshot(known.target), situation)
                return verdict, (*snapshot, *soft)
        if check := self._first_check(situation.new_checks(known.target), situation):
            return Verdict.ROUTE, (check,)
        return Verdict.REFUSE, ()

    def _first_check(self, checks: Sequence[Move], situation: Situation) -> Move | None:
        """Return the first of the checks that this gate is allowed to run."""
        for check in checks:
            wanted = check.tool not in self.gate.skip_checks
            affordable = check.tool != ASK_HUMAN or self.may_ask()
            if wanted and affordable and _within(Effect.READ, check, situation):
                return check
        return None


def _comparable(confidence: float | None) -> float:
    return NO_CONFIDENCE if confidence is None else confidence
