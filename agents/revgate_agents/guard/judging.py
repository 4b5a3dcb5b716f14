"""Judging one call: a person's answers come first, then its declaration, and then the gate."""

from __future__ import annotations

import time
from typing import Any

from revgate_agents.confidence.signals import PastStep, any_recorded, signals_to_record
from revgate_agents.gate.evidence import EVIDENCE_SIGNALS
from revgate_agents.gate.router import Plan, Question, Router, Verdict
from revgate_agents.guard.call import Call
from revgate_agents.guard.holds import Hold
from revgate_agents.guard.parts import Parts
from revgate_agents.guard.situation import CallSituation
from revgate_agents.guard.spelling import Keys
from revgate_envs.core import Assessment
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
        self.move = call.move
        self.keeps_history = router.keeps_history or parts.log is not None
        self._subjects: dict[str, Any] = {}
        if self.keeps_history:
            name = "looks_at" if call.effect is Effect.READ else "changes"
            self._subjects[name] = parts.spelling.subjects(call)

    def add_signals(self) -> None:
        """Give the move its signals. The gate's may be slow, so no transaction waits for it."""
        is_read = self._call.effect is Effect.READ
        if is_read and not (any_recorded() or self.move.signals):
            return
        known = Assessment(self._call.target, self._call.effect, None, **self._subjects)
        self.move = self._router.with_signals(self.move, known)
        if not is_read:
            self._router.gate.reads(self.move)

    def signals(self) -> dict[str, float]:
        """Return the signals for the log. The evidence is among those of every change."""
        values, every = signals_to_record(self.move, self._router.gate.signal), self.move.signals
        if every is not None and self._call.effect is not Effect.READ:
            values |= {name: every[name] or 0.0 for name in EVIDENCE_SIGNALS}
        return values

    def step(self, verdict: Verdict, ran: bool) -> PastStep | None:
        """Return the call as a step of the episode's history, if one is kept."""
        if not self.keeps_history:
            return None
        call, shown = self._call, self._call.shown
        move = Move(shown.tool, shown.args, shown.confidence)
        return PastStep(
            move, call.effect, shown.target, ran=ran, verdict=verdict.value, **self._subjects
        )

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
        call, holds = self._call, self._parts.holds
        if call.effect is Effect.READ and call.allow is not False:
            return True
        with self._parts.store.transaction():
            self.plan = self._plan()[1]
            is_answered = holds.own(call) or holds.approvals(call)
        return self.plan.verdict is Verdict.RUN and not is_answered

    def foresee(self) -> Plan:
        """Return the plan that ``settle`` would make now, and change nothing."""
        with self._parts.store.transaction():
            approvals = self._parts.holds.approvals(self._call)
            if any(a.fingerprint == self.fingerprint and a.until > time.time() for a in approvals):
                return RUN
            return self._plan()[1]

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
        question, self.plan = self._plan()
        self._router.remember(question, self.plan)
        if self.plan.verdict.held:
            self.situation().note_hold(self.plan.moves[-1] if self.plan.moves else None)

    def _plan(self) -> tuple[Question, Plan]:
        call, holds, router = self._call, self._parts.holds, self._router
        self.denied_by = holds.denied_by(call, self.keys)
        situation = self.situation()
        question = router.question_about(self.move, situation.assess(self.move), situation)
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
        return f"{notice} {WAITING}" + (f" ({reason}.)" if reason else "")
