"""Judging one call: a person's answers come first, then its declaration, and then the gate."""

from __future__ import annotations

import time
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

from revgate_agents.confidence.signals import MoveSignals, PastStep, any_recorded, signals_to_record
from revgate_agents.gate.evidence import evidence_signals
from revgate_agents.gate.router import NO_CONFIDENCE, Plan, Question, Router, Verdict
from revgate_agents.guard.arguments import digest
from revgate_agents.guard.call import Call
from revgate_agents.guard.declaration import name_of
from revgate_agents.guard.findings import notes_on
from revgate_agents.guard.holds import KEPT_SECONDS, Hold
from revgate_agents.guard.oversight import Oversight
from revgate_envs.moves import Effect, Move
from revgate_envs.situation import ASK_HUMAN, Assessment

RUN = Plan(Verdict.RUN, ())
WAITING = "A person can approve it."
DENIED = "a person said no. Leave it."


@dataclass(frozen=True, slots=True)
class Offered(Move):
    """A check, stand-in, snapshot or question that may run in a call's place or before it."""

    effect: Effect = Effect.READ
    function: Callable[..., Any] | None = field(default=None, compare=False)
    key: str = ""
    """The key under which the store notes that it was tried. It is the same in every process."""


class Judgment:
    """Works out the plan for one call, and runs nothing.

    It is also the router's ``Situation``: it says which checks, stand-in and snapshot there are.
    """

    plan = RUN
    fingerprint: str | None = None
    denied_by: str | None = None
    approval: Hold | None = None
    lapse = ""
    """Why an approval of this call could not be used."""

    def __init__(self, guard: Oversight, router: Router, call: Call) -> None:
        self.guard, self.router, self.call = guard, router, call
        self.keys, self.move = guard.spelling.keys(call), call.move
        self.keeps_history = router.keeps_history or guard.log is not None
        self._subjects: dict[str, Any] = {}
        if self.keeps_history:
            name = "looks_at" if call.effect is Effect.READ else "changes"
            self._subjects[name] = guard.spelling.subjects(call)

    def add_signals(self) -> None:
        """Compute the move's signals now, outside any transaction, since they may be slow."""
        is_read = self.call.effect is Effect.READ
        if is_read and not (any_recorded() or self.move.signals):
            return
        known = Assessment(self.call.target, self.call.effect, None, **self._subjects)
        self.move = self.router.with_signals(self.move, known)
        if not is_read:
            self.router.gate.reads(self.move)

    def signals(self) -> dict[str, float]:
        """Return the signals to log. For a change, they always include the evidence."""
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

    def hold(self, listed: bool, waives_snapshot: bool) -> Hold:
        """Return the call as a new hold. A denied call is shown as pending only if ``listed``."""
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
            waives_snapshot=waives_snapshot,
            approval_seconds=self.guard.expires,
        )

    def simply_runs(self) -> bool:
        """Say whether the gate permits the call, and it has no hold or approval to use."""
        call, holds = self.call, self.guard.holds
        if call.effect is Effect.READ and call.allow is not False:
            return True
        with self.guard.store.transaction():
            self.plan = self._plan()[1]
            is_answered = holds.own(call) or holds.approvals(call)
        return self.plan.verdict is Verdict.RUN and not is_answered

    def foresee(self) -> Plan:
        """Return the plan that ``settle`` would make now, and change nothing."""
        with self.guard.store.transaction():
            approvals = self.guard.holds.approvals(self.call)
            if any(a.fingerprint == self.fingerprint and a.until > time.time() for a in approvals):
                return RUN
            return self._plan()[1]

    def settle(self) -> Hold | None:
        """Use up an approval of the call, or else make a plan for it and remember that.

        If the call's ticket has a hold that is not approved, return that hold and do neither.
        """
        call, holds = self.call, self.guard.holds
        with self.guard.store.transaction():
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
        """Say whether only a person can let the call run. If so, make and remember that plan."""
        with self.guard.store.transaction():
            if refused := self.foresee().verdict is Verdict.REFUSE:
                self._make_plan()
        return refused

    def _make_plan(self) -> None:
        question, self.plan = self._plan()
        self.router.remember(question, self.plan)
        if self.plan.verdict.held:
            self.note_hold(self.plan)

    def _plan(self) -> tuple[Question, Plan]:
        call, holds, router = self.call, self.guard.holds, self.router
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

    @property
    def only_a_person_may_allow(self) -> bool:
        return self.denied_by is not None or self.call.allow is False

    def assess(self, move: Move) -> Assessment:
        effect = move.effect if isinstance(move, Offered) else self.call.effect
        return Assessment(self.keys.target, effect, self.keys.call, self.call.stakes)

    def new_checks(self, target: Hashable) -> Sequence[Move]:
        guard = self.guard
        checks = () if self.only_a_person_may_allow else (*self.call.tool.checks, *guard.checks)
        offered = [
            Offered(name_of(c), function=c, key=f"{name_of(c)} {guard.declared_checks.index(c)}")
            for c in checks
        ]
        if guard.ask is not None and self.denied_by != "operator":
            offered.append(Offered(ASK_HUMAN, key=f"ask about {self.keys.call}"))
        return [move for move in offered if self._is_new(move)]

    def stand_in(self, move: Move) -> Move | None:
        tool = self.call.tool
        if tool.stand_in is None:
            return None
        offered = Offered(
            name_of(tool.stand_in),
            effect=max(tool.stand_in_effect(self.call.arguments), Effect.REVERSIBLE),
            function=tool.stand_in,
            key=f"stand in for {self.keys.call}",
        )
        return offered if self._is_new(offered) else None

    def snapshot(self, target: Hashable) -> Move | None:
        can_take = self.guard.checkpoint is not None or callable(self.call.tool.snapshot)
        return Offered("snapshot") if can_take else None

    def evidence(self, target: Hashable) -> tuple[int, ...]:
        targets = self.keys.target, *self.keys.parts
        return tuple(notes_on(self.router, each).findings for each in targets)

    def note_hold(self, plan: Plan) -> None:
        """Start to count findings on the call's targets, and mark the plan's check as tried."""
        router = self.router
        for target in (self.keys.target, *self.keys.parts):
            notes = notes_on(router, target)
            notes = notes._replace(first_hold=notes.first_hold or self.call.id)
            router.store.put("notes", (router.episode, target), notes, router.expires)
        if plan.moves and isinstance(offered := plan.moves[-1], Offered):
            router.store.put("tried", self._tried(offered), True, router.expires)

    def release(self, plan: Plan) -> None:
        """Let the check, stand-in or question of a plan be tried again."""
        if plan.moves and isinstance(offered := plan.moves[-1], Offered):
            self.router.store.delete("tried", self._tried(offered))

    def _is_new(self, offered: Offered) -> bool:
        return not self.router.store.get("tried", self._tried(offered))

    def _tried(self, offered: Offered) -> Hashable:
        """Return the key that marks a check, stand-in or question as tried.

        It includes the target's fingerprint, so they may be tried again once the target has
        changed.
        """
        notes = notes_on(self.router, self.keys.target)
        is_check = offered.effect is Effect.READ and offered.tool != ASK_HUMAN
        state = notes.first_hold, self.fingerprint, notes.changes if is_check else 0
        return self.router.episode, self.keys.target, *state, offered.key
