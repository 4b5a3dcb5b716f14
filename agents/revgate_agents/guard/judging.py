"""Judging one call: a person's answers come first, then its declaration, and then the gate."""

from __future__ import annotations

import time
from typing import Any

from revgate_agents.confidence.signals import MoveSignals, PastStep, any_recorded, signals_to_record
from revgate_agents.gate.evidence import evidence_signals
from revgate_agents.gate.router import NO_CONFIDENCE, Plan, Question, Router, Verdict
from revgate_agents.guard.arguments import digest
from revgate_agents.guard.call import Call
from revgate_agents.guard.holds import KEPT_SECONDS, Hold
from revgate_agents.guard.parts import Parts
from revgate_agents.guard.situation import CallSituation
from revgate_envs.moves import Effect, Move
from revgate_envs.situation import Assessment

RUN = Plan(Verdict.RUN, ())
WAITING = "A person can approve it."
DENIED = "a person said no. Leave it."


class Judgment(CallSituation):
    """A call's situation with the verdict on it. No method runs a tool."""

    plan = RUN
    approval: Hold | None = None
    lapse = ""
    """Why an approval of this call could not be used."""

    def __init__(self, parts: Parts, router: Router, call: Call) -> None:
        super().__init__(parts, router, call)
        self.move = call.move
        self.keeps_history = router.keeps_history or parts.log is not None
        self._subjects: dict[str, Any] = {}
        if self.keeps_history:
            name = "looks_at" if call.effect is Effect.READ else "changes"
            self._subjects[name] = parts.spelling.subjects(call)

    def add_signals(self) -> None:
        """Give the move its signals. The gate's may be slow, so no transaction waits for it."""
        is_read = self.call.effect is Effect.READ
        if is_read and not (any_recorded() or self.move.signals):
            return
        known = Assessment(self.call.target, self.call.effect, None, **self._subjects)
        self.move = self.router.with_signals(self.move, known)
        if not is_read:
            self.router.gate.reads(self.move)

    def signals(self) -> dict[str, float]:
        """Return the signals for the log. The evidence is among those of every change."""
        values, every = signals_to_record(self.move, self.router.gate.signal), self.move.signals
        if isinstance(every, MoveSignals) and self.call.effect is not Effect.READ:
            values |= evidence_signals(every.context)
        return values

    def step(self, verdict: Verdict, ran: bool) -> PastStep | None:
        """Return the call as a step of the episode's history, if one is kept."""
        if not self.keeps_history:
            return None
        shown = self.call.shown
        facts = Move(shown.tool, shown.args, shown.confidence), self.call.effect, shown.target
        return PastStep(*facts, ran=ran, verdict=verdict.value, **self._subjects)

    def hold(self, listed: bool) -> Hold:
        """Return the call as a new hold. One that was denied is pending only if ``listed``."""
        call, denied = self.call, self.denied_by is not None
        return Hold(
            call.shown,
            call.digest,
            digest(call.target),
            self.keys,
            self.fingerprint,
            until=time.time() + KEPT_SECONDS,
            ticket=call.ticket,
            batch=call.batch,
            # A framework's context may stand for another user, whose call is not this one.
            transferable=not (call.ticket and call.context) or bool(call.tool.identity),
            after_denial=denied,
            listed=listed or not denied,
            approval_seconds=self.parts.expires,
        )

    def simply_runs(self) -> bool:
        """Say whether the call is permitted, with no answer of a person's to take into account."""
        call, holds = self.call, self.parts.holds
        if call.effect is Effect.READ and call.allow is not False:
            return True
        with self.parts.store.transaction():
            self.plan = self._plan()[1]
            is_answered = holds.own(call) or holds.approvals(call)
        return self.plan.verdict is Verdict.RUN and not is_answered

    def foresee(self) -> Plan:
        """Return the plan that ``settle`` would make now, and change nothing."""
        with self.parts.store.transaction():
            approvals = self.parts.holds.approvals(self.call)
            if any(a.fingerprint == self.fingerprint and a.until > time.time() for a in approvals):
                return RUN
            return self._plan()[1]

    def settle(self) -> Hold | None:
        """Use up an approval, or else make a plan and remember it.

        A call that has a hold under its own ticket runs only by that hold's approval. If it has
        none, that hold is returned.
        """
        call, holds = self.call, self.parts.holds
        with self.parts.store.transaction():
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
        with self.parts.store.transaction():
            if refused := self.foresee().verdict is Verdict.REFUSE:
                self._make_plan()
        return refused

    def _make_plan(self) -> None:
        question, self.plan = self._plan()
        self.router.remember(question, self.plan)
        if self.plan.verdict.held:
            self.note_hold(self.plan)

    def _plan(self) -> tuple[Question, Plan]:
        call, holds, router = self.call, self.parts.holds, self.router
        self.denied_by = holds.denied_by(call, self.keys)
        question = router.question_about(self.move, self.assess(self.move), self)
        if holds.held_before_upgrade(call) and not any(self.evidence(None)):
            question = question._replace(judged=NO_CONFIDENCE, lowest=NO_CONFIDENCE)
        if self.only_a_person_may_allow:
            permitted = Effect.READ
        else:
            permitted = Effect.IRREVERSIBLE if call.allow else router.permits(question)
        plan = router.plan(question, permitted, self)
        if plan.verdict is Verdict.REFUSE:
            plan = plan._replace(notice=self._refusal(plan.notice))
        return question, plan

    def _refusal(self, notice: str) -> str:
        name, reason = self.call.tool.name, self.call.shown.reason.rstrip(".")
        if self.denied_by:
            return f"Held {name}: {DENIED}"
        if self.call.allow is False:
            return f"Held {name}: {reason or 'only a person may allow it'}. {WAITING}"
        return f"{notice} {WAITING}" + (f" ({reason}.)" if reason else "")
