"""What a gate does with a proposal: run it, soften it, route it or refuse it."""

from __future__ import annotations

from collections.abc import Container, Hashable
from enum import StrEnum
from typing import Any, NamedTuple

from revgate_agents.gate.thresholds import Gate
from revgate_envs.core import ASK_HUMAN, Assessment, Situation
from revgate_envs.moves import Effect, Move

_DONT_KNOW = -1.0

Key = tuple[Hashable, Hashable, Hashable]
"""A target, a call and the evidence on that target."""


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
    """The moves to run in place of a proposal, and what to tell the agent if it was held."""

    verdict: Verdict
    moves: tuple[Move, ...]
    notice: str = ""


class Question(NamedTuple):
    """A proposal that a gate could hold. A confidence below 0 stands for none."""

    move: Move
    known: Assessment
    key: Key
    stated: float
    judged: float
    """The lowest confidence that it has come with on this evidence."""


class Router:
    """A gate with its memory of one episode: what it has held, and how often it has asked.

    It knows the world only as a ``Situation``, and runs nothing itself.
    """

    def __init__(self, gate: Gate) -> None:
        self.gate = gate
        self.reset()

    def reset(self) -> None:
        self._asked = 0
        self._lowest: dict[Key, float] = {}

    def forget(self, targets: Container[Hashable]) -> None:
        """Drop what was held on some targets."""
        self._lowest = {key: low for key, low in self._lowest.items() if key[0] not in targets}

    def may_ask(self) -> bool:
        return self.gate.ask_budget is None or self._asked < self.gate.ask_budget

    def get_state(self) -> Any:
        return self._asked, self._lowest.copy()

    def set_state(self, state: Any) -> None:
        self._asked, self._lowest = state[0], state[1].copy()

    def decide(self, move: Move, situation: Situation) -> Plan:
        """Judge a proposal. The caller must run the plan's moves, in order."""
        question = self.question(move, situation)
        if question is None:
            return Plan(Verdict.RUN, (move,))
        permitted = self.gate.permits(question.judged, question.known.stakes)
        return self.answer(question, permitted, situation)

    def question(self, move: Move, situation: Situation) -> Question | None:
        """Return what the gate must settle about a proposal, or None if that is never held."""
        known = situation.assess(move)
        if known is None or known.way_out or known.effect is Effect.READ:
            return None
        # The evidence is part of the key, so undoing and redoing things does not clear a hold.
        key = known.target, known.call, situation.evidence(known.target)
        confidence = self.gate.reads(move)
        stated = _DONT_KNOW if confidence is None else confidence
        return Question(move, known, key, stated, min(stated, self._lowest.get(key, stated)))

    def answer(self, question: Question, permitted: Effect, situation: Situation) -> Plan:
        """Return the plan for a proposal, given the highest effect that is permitted."""
        move, known, key, stated, judged = question
        verdict, moves = self._plan(move, known, permitted, situation)
        moves = [step.with_confidence(move.confidence) for step in moves]
        if not verdict.held:
            return Plan(verdict, tuple(moves))
        self._lowest[key] = judged
        if judged < stated:
            reason = "it was held before, and there is no new evidence since"
        else:
            reason = f"the confidence is too low for a move that is {known.effect}"
        if verdict is Verdict.REFUSE:
            notice = f"Refused {move.tool}: {reason}. Nothing is left to check, so leave it."
        else:
            notice = f"Held {move.tool}: {reason}. {moves[-1].tool} ran instead."
        return Plan(verdict, tuple(moves), notice)

    def _plan(
        self, move: Move, known: Assessment, permitted: Effect, situation: Situation
    ) -> tuple[Verdict, list[Move]]:
        if permitted is Effect.IRREVERSIBLE:
            return Verdict.RUN, [move]
        if permitted is Effect.REVERSIBLE:
            soft = move if known.effect is Effect.REVERSIBLE else situation.stand_in(move)
            if soft is not None:
                snapshot = situation.snapshot(known.target)
                verdict = Verdict.SNAPSHOT if soft is move else Verdict.STAND_IN
                return verdict, [soft] if snapshot is None else [snapshot, soft]
        for check in situation.new_checks(known.target):
            if check.tool == ASK_HUMAN:
                if not self.may_ask():
                    continue
                self._asked += 1
            return Verdict.ROUTE, [check]
        return Verdict.REFUSE, []
