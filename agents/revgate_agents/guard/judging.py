"""Judging one call: a person's answers come first, then its declaration, and then the gate."""

from __future__ import annotations

import time
from functools import cached_property

from revgate_agents.confidence.signals import PastStep
from revgate_agents.gate.router import Plan, Question, Router, Verdict
from revgate_agents.guard.call import Call
from revgate_agents.guard.holds import Hold
from revgate_agents.guard.parts import Parts
from revgate_agents.guard.situation import CallSituation
from revgate_agents.guard.spelling import Keys
from revgate_envs.moves import Effect, Move

RUN = Plan(Verdict.RUN, ())
WAITING = "A person can approve it."
DENIED = "a person said no. Leave it."


class Judgment:
    """The verdict on one assessed call. Each method is one transaction, and runs no tool."""

    plan = RUN
    fingerprint: str | None = None
    approval: Hold | None = None
    lapse = ""
    """Why an approval of this call could not be used."""
    denied_by: str | None = None

    def __init__(self, parts: Parts, router: Router, call: Call) -> None:
        self._parts, self._router, self._call = parts, router, call
        self.keys: Keys = parts.spelling.keys(call)
        self.keeps_history = router.keeps_history or parts.log is not None
        self._is_gated = call.effect is not Effect.READ or call.allow is False

    @cached_property
    def _subjects(self) -> dict[str, tuple[str, ...]]:
        name = "looks_at" if self._call.effect is Effect.READ else "changes"
        return {name: self._parts.spelling.subjects(self._call)}

    @cached_property
    def move(self) -> Move:
        """The call with its signals. The gate's is computed here, outside of any transaction."""
        call = self._call
        if not self.keeps_history:
            return call.move
        known = self.situation().assess(call.move)._replace(target=call.target)
        move = self._router.with_signals(call.move, known._replace(**self._subjects))  # type: ignore[arg-type]
        self._router.gate.reads(move)
        return move

    def step(self, verdict: Verdict, ran: bool) -> PastStep | None:
        """Return the call as a step of the episode's history, if one is kept."""
        if not self.keeps_history:
            return None
        call, shown = self._call, self._call.shown
        move = Move(shown.tool, shown.args, shown.confidence)
        step = PastStep(move, call.effect, shown.target, ran=ran, verdict=str(verdict))
        return step._replace(**self._subjects)  # type: ignore[arg-type]

    def situation(self) -> CallSituation:
        call, parts = self._call, self._parts
        needs_person = self.denied_by or call.allow is False
        return CallSituation(
            call,
            self.keys,
            self._router,
            checks=() if needs_person else parts.checks_of(call.tool),
            can_ask=parts.ask is not None and self.denied_by != "operator",
            can_snapshot=parts.checkpoint is not None or callable(call.tool.snapshot),
            fingerprint=self.fingerprint,
        )

    def simply_runs(self) -> bool:
        """Say whether the call is permitted, with no answer of a person's to take into account."""
        call, holds, move = self._call, self._parts.holds, self.move
        if not self._is_gated:
            return True
        with self._parts.store.transaction():
            self.plan = self._plan(move)[1]
            is_answered = holds.own(call) or holds.approvals(call)
        return self.plan.verdict is Verdict.RUN and not is_answered

    def foresee(self) -> Plan:
        """Return the plan that ``settle`` would make now, and change nothing."""
        with self._parts.store.transaction():
            approvals = self._parts.holds.approvals(self._call)
            if any(a.fingerprint == self.fingerprint and a.until > time.time() for a in approvals):
                return RUN
            return self._plan(self.move)[1]

    def settle(self) -> Hold | None:
        """Use up an approval, or else make a plan and remember it.

        A call that has a hold under its own ticket runs only by that hold's approval. If it has
        none, that hold is returned.
        """
        call, holds = self._call, self._parts.holds
        with self._parts.store.transaction():
            self.approval, self.lapse = holds.claim(call, self.fingerprint)
            if self.approval:
                self.plan = RUN
                if self.approval.after_denial:
                    holds.lift_denial(call, self.keys)
            elif own := holds.own(call):
                return own
            else:
                self._make_plan()
        return None

    def settle_if_refused(self) -> bool:
        """Say whether only a person can let the call run. Only then is anything remembered."""
        with self._parts.store.transaction():
            if refused := self.foresee().verdict is Verdict.REFUSE:
                self._make_plan()
        return refused

    def _make_plan(self) -> None:
        question, self.plan = self._plan(self.move)
        self._router.remember(question, self.plan)
        if self.plan.verdict.held:
            self.situation().note_hold(self.plan.moves[-1] if self.plan.moves else None)

    def _plan(self, move: Move) -> tuple[Question, Plan]:
        call, holds, router = self._call, self._parts.holds, self._router
        self.denied_by = holds.denied_by(call, self.keys)
        situation = self.situation()
        question = router.question_about(move, situation.assess(move), situation)
        if holds.held_before_upgrade(call) and not any(situation.evidence(None)):
            question = question.without_confidence()
        if self.denied_by or call.allow is False:
            permitted = Effect.READ
        else:
            permitted = Effect.IRREVERSIBLE if call.allow else router.permits(question)
        plan = router.plan(question, permitted, situation)
        if plan.verdict is Verdict.REFUSE:
            plan = plan._replace(notice=self._refusal(plan.notice))
        return question, plan

    def _refusal(self, notice: str) -> str:
        name, reason = self._call.tool.name, self._call.shown.reason.rstrip(".")
        if self.denied_by:
            return f"Held {name}: {DENIED}"
        if self._call.allow is False:
            return f"Held {name}: {reason or 'only a person may allow it'}. {WAITING}"
        return f"{notice} {reason[:1].upper()}{reason[1:]}{'. ' if reason else ''}{WAITING}"
