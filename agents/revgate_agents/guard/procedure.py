"""What happens to one call: decide, run, record. Any failure before the tool runs holds it."""

from __future__ import annotations

import warnings
from dataclasses import replace
from typing import Any

from revgate_agents.gate.router import Verdict
from revgate_agents.guard.arguments import digest
from revgate_agents.guard.call import Call
from revgate_agents.guard.driving import Do, Procedure, original
from revgate_agents.guard.holds import Hold
from revgate_agents.guard.judging import DENIED, RUN, WAITING, Judgment
from revgate_agents.guard.outcome import Decision, HeldCall, Outcome, Status, ToolFailure
from revgate_agents.guard.parts import Job, Parts
from revgate_agents.guard.recording import Receipt, log_call, record, start
from revgate_agents.guard.situation import Offered
from revgate_agents.guard.spelling import NO_TARGET
from revgate_envs.core import ASK_HUMAN
from revgate_envs.moves import Effect

_STORE = "the store of approvals"
_NO_SNAPSHOT = "no snapshot could be made"


class Handling:
    """One call on its way through a guard. Its methods are procedures, for ``driving`` to run."""

    receipt: Receipt | None = None
    """What ``record`` needs. A permitted call has none if the guard has nothing to write down."""
    _judgment: Judgment | None = None
    _stage = "its declaration"

    def __init__(self, parts: Parts, job: Job, call: Call) -> None:
        self._parts, self._job, self._call = parts, job, call

    def procedure(self) -> Procedure[Outcome[Any]]:
        """Decide, run the tool or its stand-in if that is allowed, and record the result."""
        decision = yield from self.decide()
        if decision.status is Status.HELD:
            return decision.outcome()
        return (yield from self._run(decision))

    def decide(self, record_later: bool = False) -> Procedure[Decision]:
        """Judge the call, log it, and run any check, question or snapshot that the plan has.

        With ``record_later``, the receipt of a call that may run is left in the store.
        """
        try:
            self._call.assess()
            if not record_later and self._needs_no_bookkeeping():
                return Decision(Status.RAN, "", self._call.id, Verdict.RUN)
            return (yield from self._decide(record_later))
        except Exception as error:
            return (yield from self._fail_closed(original(error)))

    def _needs_no_bookkeeping(self) -> bool:
        """Say whether the gate permits the call, while nothing is stored and nothing need be."""
        call, parts = self._call, self._parts
        if not parts.store.is_empty or parts.log or self._job.router.keeps_history:
            return False
        if call.allow is not None or call.tool.snapshot:
            return False
        return (
            call.effect is Effect.READ
            or parts.gate.permits(call.confidence, call.stakes) is Effect.IRREVERSIBLE
        )

    def preview(self) -> Procedure[Decision]:
        """Return what ``decide`` would, without running, logging or remembering anything."""
        call = self._call
        call.assess()
        judgment, _ = yield from self._begin()
        plan = RUN
        if not (yield Do(judgment.simply_runs)):
            yield from self._take_fingerprint(judgment)
            plan = yield Do(judgment.foresee)
        if self._parts.shadow:
            return Decision(Status.RAN, "", call.id, plan.verdict)
        saves = len(plan.moves) > 1 or (call.tool.snapshot and call.effect is not Effect.READ)
        status = Status.RAN_AFTER_SNAPSHOT if saves else Status.RAN
        if plan.verdict.held:
            status = Status.STOOD_IN if plan.verdict is Verdict.STAND_IN else Status.HELD
        return Decision(status, plan.notice, call.id, plan.verdict)

    def needs_person(self) -> Procedure[HeldCall | None]:
        """Hold the call if nothing but a person could let it run. Else leave all as it is."""
        call, parts = self._call, self._parts
        try:
            call.assess()
            if own := (yield Do(parts.holds.own, (call,))):
                return own.shown  # type: ignore[no-any-return]
            if parts.shadow or self._needs_no_bookkeeping():
                return None
            judgment, receipt = yield from self._begin()
            if (yield Do(judgment.simply_runs)):
                return None
            yield from self._take_fingerprint(judgment)
            if not (yield Do(judgment.settle_if_refused)):
                return None
            yield from self._log_call(receipt)
            yield from self._hold(judgment, receipt, "", listed=True)
        except Exception:
            return None  # The call itself will meet the same failure, and report it.
        return call.shown

    def way_out(self) -> Procedure[Outcome[Any]]:
        """Run a call that is never held, not even if it cannot be logged."""
        call = self._call
        call.assess()
        try:
            judgment, receipt = yield from self._begin()
            receipt.verdict = Verdict.RUN
            self._let_run(judgment, receipt)
            yield from self._log_call(receipt)
        except Exception as failure:
            warnings.warn(f"{call.tool.name} was not logged: {failure}", stacklevel=2)
        return (yield from self._run(Decision(Status.RAN, "", call.id, Verdict.RUN)))

    def _run(self, decision: Decision) -> Procedure[Outcome[Any]]:
        call, failure = self._call, None
        function = call.tool.stand_in if decision.stand_in else call.tool.function
        assert function is not None
        try:
            value = yield Do(function, call.positional, call.keywords)
        except ToolFailure as reported:
            value, failure = reported.value, reported
        except BaseException as raised:
            error = original(raised)
            if decision.snapshot:
                name = decision.stand_in or call.tool.name
                error.add_note(f"Snapshot {decision.snapshot} was taken before {name} ran.")
            if self.receipt:
                record(self._parts, self.receipt, None, error)
            raise
        if self.receipt:
            yield Do(record, (self._parts, self.receipt, value, failure))
        return decision.outcome(value, failure)

    def _begin(self) -> Procedure[tuple[Judgment, Receipt]]:
        self.receipt = Receipt(self._call.id, self._job.router.episode)
        judgment: Judgment = yield Do(Judgment, (self._parts, self._job.router, self._call))
        if judgment.keeps_history:
            self._stage = "a signal"
            yield Do(judgment.add_signals)
        self._judgment, self._stage = judgment, _STORE
        return judgment, self.receipt

    def _decide(self, record_later: bool) -> Procedure[Decision]:
        call, parts = self._call, self._parts
        judgment, receipt = yield from self._begin()
        if not (yield Do(judgment.simply_runs)) and not parts.shadow:
            yield from self._take_fingerprint(judgment)
            if own := (yield Do(judgment.settle)):
                state = own.ending or "waits for a person"
                return Decision(Status.HELD, f"Held {call.tool.name}: this call {state}.", own.id)
        receipt.verdict, receipt.approved = judgment.plan.verdict, judgment.approval is not None
        yield from self._log_call(receipt)
        if not parts.shadow and (held := (yield from self._prepare(judgment, receipt))) is not None:
            return held
        self._let_run(judgment, receipt)
        self._stage = _STORE
        if call.effect is not Effect.READ:
            runs_itself = receipt.status is not Status.STOOD_IN
            yield Do(parts.holds.close, (call, judgment.keys, runs_itself))
        if record_later:
            yield Do(start, (parts, receipt, call.ticket))
        return receipt.decision()

    def _let_run(self, judgment: Judgment, receipt: Receipt) -> None:
        """Fill in the receipt of a call whose tool or stand-in is about to run."""
        call, keys, plan = self._call, judgment.keys, judgment.plan
        stands_in = plan.verdict is Verdict.STAND_IN and not self._parts.shadow
        receipt.status = Status.RAN_AFTER_SNAPSHOT if receipt.snapshot else Status.RAN
        receipt.ran.append(plan.moves[-1].tool if stands_in else call.tool.name)
        receipt.step = judgment.step(plan.verdict if stands_in else Verdict.RUN, not stands_in)
        if stands_in:
            receipt.status, receipt.message = Status.STOOD_IN, plan.notice
            receipt.findings = {keys.target: receipt.ran[-1]}
        if call.effect is Effect.READ:
            # Any new read may bear on a call that names no target.
            receipt.findings = {keys.target: call.tool.name, NO_TARGET: keys.call}
        else:
            receipt.changes = keys.target
        if receipt.snapshot:
            taken = f"Snapshot {receipt.snapshot} was taken first."
            receipt.message = f"{receipt.message} {taken}".lstrip()

    def _take_fingerprint(self, judgment: Judgment) -> Procedure[None]:
        if checkpoint := self._parts.checkpoint:
            self._stage = "the checkpoint"
            judgment.fingerprint = yield Do(checkpoint.fingerprint, (self._call.target,))
        self._stage = _STORE

    def _prepare(self, judgment: Judgment, receipt: Receipt) -> Procedure[Decision | None]:
        """Run what the plan puts before the tool. Return a decision if the call ends there."""
        call, (verdict, moves, notice) = self._call, judgment.plan
        if verdict is Verdict.REFUSE:
            return (yield from self._hold(judgment, receipt, notice))
        if verdict is Verdict.ROUTE:
            step = self._ask if moves[0].tool == ASK_HUMAN else self._check
            if (held := (yield from step(judgment, receipt))) is not None:
                return held
        if not (len(moves) > 1 or (call.tool.snapshot and call.effect is not Effect.READ)):
            return None
        try:
            yield from self._take_snapshot(receipt)
        except Exception as error:
            if not call.tool.snapshot or verdict is Verdict.STAND_IN:
                raise
            # A person may waive a declared snapshot, or else the call could never run.
            if not (judgment.approval and judgment.approval.shown.reason.startswith(_NO_SNAPSHOT)):
                cause = error.value if isinstance(error, ToolFailure) else type(error).__name__
                call.explain(f"{_NO_SNAPSHOT} ({cause})")
                yield from self._take_fingerprint(judgment)
                message = f"Held {call.tool.name}: {call.shown.reason}. {WAITING}"
                return (yield from self._hold(judgment, receipt, message, error=original(error)))
        return None

    def _take_snapshot(self, receipt: Receipt) -> Procedure[None]:
        call, checkpoint, self._stage = self._call, self._parts.checkpoint, "the snapshot"
        if callable(call.tool.snapshot):
            name = yield Do(call.tool.snapshot, ({"call_id": call.id} | call.arguments,))
        else:
            assert checkpoint is not None
            name = yield Do(checkpoint.snapshot, (call.target,))
        if not name or not isinstance(name, str):
            raise TypeError(f"a snapshot must return its name, not {name!r}")
        receipt.snapshot = name
        receipt.ran.append("snapshot")

    def _check(self, judgment: Judgment, receipt: Receipt) -> Procedure[Decision]:
        [check], failure = judgment.plan.moves, None
        assert isinstance(check, Offered)
        assert check.function is not None
        self._stage = f"the check {check.tool}"
        try:
            finding = f"It found: {(yield Do(check.function, (self._call.target,)))}"
        except ToolFailure as reported:
            finding, failure = f"It failed: {reported.value}", reported
        receipt.ran.append(check.tool)
        receipt.findings = {judgment.keys.target: digest([check.tool, finding])}
        advice = "Call again if you are surer now, or else leave it."
        message = f"{judgment.plan.notice} {finding}\n{advice}"
        return (yield from self._hold(judgment, receipt, message, checked=True, error=failure))

    def _ask(self, judgment: Judgment, receipt: Receipt) -> Procedure[Decision | None]:
        assert self._parts.ask is not None
        call, holds, asked_about = self._call, self._parts.holds, judgment.fingerprint
        self._stage, [question] = "asking a person", judgment.plan.moves
        answer = yield Do(self._parts.ask, (call.shown,))
        receipt.ran.append(ASK_HUMAN)
        if answer is False:
            self._stage, receipt.step = _STORE, judgment.step(Verdict.REFUSE, ran=False)
            yield Do(holds.forbid, (judgment.keys.call, "ask"))
            return (yield from self._end_held(receipt, f"Held {call.tool.name}: {DENIED}"))
        yield from self._take_fingerprint(judgment)
        if answer is True and judgment.fingerprint == asked_about:
            receipt.approved = True
            yield Do(holds.lift_denial, (call, judgment.keys))
            # A yes is for one run, so the person may be asked about the next.
            yield Do(judgment.situation().release, (question,))
            return None
        changed = "the target changed while a person was asked"
        reason = changed if answer is True else "nobody has said yes"
        return (
            yield from self._hold(judgment, receipt, f"Held {call.tool.name}: {reason}. {WAITING}")
        )

    def _hold(
        self,
        judgment: Judgment,
        receipt: Receipt,
        message: str,
        *,
        checked: bool = False,
        listed: bool = False,
        error: Exception | None = None,
    ) -> Procedure[Decision]:
        """Keep the call for a person. One that was denied is pending again only if ``listed``."""
        self._stage, denied = _STORE, judgment.denied_by is not None
        hold = Hold.of(self._call, judgment.keys, judgment.fingerprint, self._parts.expires)
        hold = replace(hold, after_denial=denied, listed=listed or not denied)
        yield Do(self._parts.holds.add, (hold, self._call.receiver), {"for_person": not checked})
        receipt.step = judgment.step(Verdict.ROUTE if checked else Verdict.REFUSE, ran=False)
        return (yield from self._end_held(receipt, f"{message} {judgment.lapse}".rstrip(), error))

    def _end_held(
        self, receipt: Receipt, message: str, error: Exception | None = None
    ) -> Procedure[Decision]:
        receipt.status, receipt.message, receipt.snapshot = Status.HELD, message, None
        yield Do(record, (self._parts, receipt, None, error))
        return receipt.decision(error)

    def _fail_closed(self, error: Exception) -> Procedure[Decision]:
        stage, judgment = self._stage, self._judgment
        receipt = self.receipt or Receipt(self._call.id, self._job.router.episode)
        receipt.changes, receipt.step = None, None
        try:
            if judgment and judgment.plan.moves and isinstance(judgment.plan.moves[-1], Offered):
                yield Do(judgment.situation().release, (judgment.plan.moves[-1],))
            if not receipt.logged and stage != "the audit log":
                receipt.verdict, self._judgment = Verdict.REFUSE, None
                yield from self._log_call(receipt)
        except Exception as second:
            error.add_note(f"Recording that failed too: {second}")
        # The error's own text is for the programmer, since it may hold a secret.
        message = f"Held {self._call.tool.name}: {stage} failed with {type(error).__name__}."
        return (yield from self._end_held(receipt, message, error))

    def _log_call(self, receipt: Receipt) -> Procedure[None]:
        if self._parts.log:
            self._stage = "a signal"
            signals = (yield Do(self._judgment.signals)) if self._judgment else {}
            self._stage = "the audit log"
            yield Do(log_call, (self._parts, self._job, self._call, receipt, signals))
