"""What happens to one call: decide, run, record. Any failure before the tool runs holds it."""

from __future__ import annotations

import warnings
from contextlib import suppress
from typing import Any

from revgate_agents.gate.router import Plan, Verdict
from revgate_agents.guard.arguments import digest
from revgate_agents.guard.call import Call
from revgate_agents.guard.driving import Do, Procedure, original
from revgate_agents.guard.judging import DENIED, RUN, WAITING, Judgment
from revgate_agents.guard.outcome import Decision, HeldCall, Outcome, Status, ToolFailure
from revgate_agents.guard.parts import Job, Parts
from revgate_agents.guard.recording import Receipt, log_call, record, start
from revgate_agents.guard.situation import Offered
from revgate_agents.guard.spelling import NO_TARGET
from revgate_envs.moves import Effect
from revgate_envs.situation import ASK_HUMAN

_STORE = "the store of approvals"
_NO_SNAPSHOT = "no snapshot could be made"


class Handling:
    """One call on its way through a guard. Its methods are procedures, for ``driving`` to run."""

    # `_begin` makes these two. A permitted call with nothing to write down never needs them.
    _judgment: Judgment
    _receipt: Receipt
    _has_begun = False
    _stage = "its declaration"
    """What the model is told has failed, if something raises now."""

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
        call, parts = self._call, self._parts
        try:
            call.assess()
            if not record_later and self._needs_no_bookkeeping():
                return Decision(Status.RAN, "", call.id, Verdict.RUN)
            if (yield from self._needs_settling()) and not parts.shadow:
                yield from self._take_fingerprint()
                if own := (yield Do(self._judgment.settle)):
                    state = own.ending or "waits for a person"
                    message = f"Held {call.tool.name}: this call {state}."
                    return Decision(Status.HELD, message, own.id)
            judgment, receipt = self._judgment, self._receipt
            receipt.verdict, receipt.approved = judgment.plan.verdict, judgment.approval is not None
            yield from self._log_call()
            if not parts.shadow and (held := (yield from self._prepare())) is not None:
                return held
            self._let_run()
            self._stage = _STORE
            if call.effect is not Effect.READ:
                runs_itself = receipt.status is not Status.STOOD_IN
                yield Do(parts.holds.close, (call, judgment.keys, runs_itself))
            if record_later:
                yield Do(start, (parts, receipt, call.ticket))
            return receipt.decision()
        except Exception as error:
            return (yield from self._fail_closed(original(error)))

    def preview(self) -> Procedure[Decision]:
        """Return what ``decide`` would, without running, logging or remembering anything."""
        call, plan = self._call, RUN
        call.assess()
        if (yield from self._needs_settling()):
            yield from self._take_fingerprint()
            plan = yield Do(self._judgment.foresee)
        if self._parts.shadow:
            return Decision(Status.RAN, "", call.id, plan.verdict)
        status = Status.RAN_AFTER_SNAPSHOT if self._takes_snapshot(plan) else Status.RAN
        if plan.verdict.held:
            status = Status.STOOD_IN if plan.verdict is Verdict.STAND_IN else Status.HELD
        return Decision(status, plan.notice, call.id, plan.verdict)

    def needs_person(self) -> Procedure[HeldCall | None]:
        """Hold the call if nothing but a person could let it run. Else leave all as it is."""
        call, parts = self._call, self._parts
        with suppress(Exception):  # The call itself will meet the same failure, and report it.
            call.assess()
            if own := (yield Do(parts.holds.own, (call,))):
                return own.shown  # type: ignore[no-any-return]
            if parts.shadow or self._needs_no_bookkeeping():
                return None
            if (yield from self._needs_settling()):
                yield from self._take_fingerprint()
                if (yield Do(self._judgment.settle_if_refused)):
                    yield from self._log_call()
                    yield from self._hold("", listed=True)
                    return call.shown
        return None

    def way_out(self) -> Procedure[Outcome[Any]]:
        """Run a call that is never held, not even if it cannot be logged."""
        self._call.assess()
        try:
            yield from self._begin()
            self._receipt.verdict = Verdict.RUN
            self._let_run()
            yield from self._log_call()
        except Exception as failure:
            warnings.warn(f"{self._call.tool.name} was not logged: {failure}", stacklevel=2)
        return (yield from self._run(Decision(Status.RAN, "", self._call.id, Verdict.RUN)))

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

    def _begin(self) -> Procedure[None]:
        self._receipt = Receipt(self._call.id, self._job.router.episode)
        self._judgment = yield Do(Judgment, (self._parts, self._job.router, self._call))
        if self._judgment.keeps_history:
            self._stage = "a signal"
            yield Do(self._judgment.add_signals)
        self._has_begun, self._stage = True, _STORE

    def _needs_settling(self) -> Procedure[bool]:
        """Begin, and say whether the call is anything but plainly permitted."""
        yield from self._begin()
        return not (yield Do(self._judgment.simply_runs))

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
            if self._has_begun:
                record(self._parts, self._receipt, None, error)
            raise
        if self._has_begun:
            yield Do(record, (self._parts, self._receipt, value, failure))
        return decision.outcome(value, failure)

    def _let_run(self) -> None:
        """Fill in the receipt of a call whose tool or stand-in is about to run."""
        call, judgment, receipt = self._call, self._judgment, self._receipt
        keys, plan = judgment.keys, judgment.plan
        if plan.verdict is Verdict.STAND_IN and not self._parts.shadow:
            receipt.status, receipt.message = Status.STOOD_IN, plan.notice
            receipt.ran.append(plan.moves[-1].tool)
            receipt.step = judgment.step(Verdict.STAND_IN, ran=False)
            receipt.findings = {keys.target: plan.moves[-1].tool}
        else:
            receipt.status = Status.RAN_AFTER_SNAPSHOT if receipt.snapshot else Status.RAN
            receipt.ran.append(call.tool.name)
            receipt.step = judgment.step(Verdict.RUN, ran=True)
        if call.effect is Effect.READ:
            # Any new read may bear on a call that names no target.
            receipt.findings = {keys.target: call.tool.name, NO_TARGET: keys.call}
        else:
            receipt.changes = keys.target
        if receipt.snapshot:
            taken = f"Snapshot {receipt.snapshot} was taken first."
            receipt.message = f"{receipt.message} {taken}".lstrip()

    def _take_fingerprint(self) -> Procedure[None]:
        if checkpoint := self._parts.checkpoint:
            self._stage = "the checkpoint"
            self._judgment.fingerprint = yield Do(checkpoint.fingerprint, (self._call.target,))
        self._stage = _STORE

    def _takes_snapshot(self, plan: Plan) -> bool:
        call = self._call
        return len(plan.moves) > 1 or (bool(call.tool.snapshot) and call.effect is not Effect.READ)

    def _prepare(self) -> Procedure[Decision | None]:
        """Run what the plan puts before the tool. Return a decision if the call ends there."""
        call, plan, approval = self._call, self._judgment.plan, self._judgment.approval
        if plan.verdict is Verdict.REFUSE:
            return (yield from self._hold(plan.notice))
        if plan.verdict is Verdict.ROUTE:
            step = self._ask if plan.moves[0].tool == ASK_HUMAN else self._check
            if (held := (yield from step())) is not None:
                return held
        try:
            if self._takes_snapshot(plan):
                yield from self._take_snapshot()
        except Exception as error:
            if not call.tool.snapshot or plan.verdict is Verdict.STAND_IN:
                raise
            # A person may waive a declared snapshot, or else the call could never run.
            if not (approval and approval.shown.reason.startswith(_NO_SNAPSHOT)):
                cause = error.value if isinstance(error, ToolFailure) else type(error).__name__
                call.explain(f"{_NO_SNAPSHOT} ({cause})")
                yield from self._take_fingerprint()
                message = f"Held {call.tool.name}: {call.shown.reason}. {WAITING}"
                return (yield from self._hold(message, original(error)))
        return None

    def _take_snapshot(self) -> Procedure[None]:
        call, checkpoint, self._stage = self._call, self._parts.checkpoint, "the snapshot"
        if callable(call.tool.snapshot):
            name = yield Do(call.tool.snapshot, ({"call_id": call.id} | call.arguments,))
        else:
            assert checkpoint is not None
            name = yield Do(checkpoint.snapshot, (call.target,))
        if not name or not isinstance(name, str):
            raise TypeError(f"a snapshot must return its name, not {name!r}")
        self._receipt.snapshot = name
        self._receipt.ran.append("snapshot")

    def _check(self) -> Procedure[Decision]:
        (_, [check], notice), failure = self._judgment.plan, None
        assert isinstance(check, Offered)
        assert check.function is not None
        self._stage = f"the check {check.tool}"
        try:
            finding = f"It found: {(yield Do(check.function, (self._call.target,)))}"
        except ToolFailure as reported:
            finding, failure = f"It failed: {reported.value}", reported
        self._receipt.ran.append(check.tool)
        self._receipt.findings = {self._judgment.keys.target: digest([check.tool, finding])}
        message = f"{notice} {finding}\nCall again if you are surer now, or else leave it."
        return (yield from self._hold(message, failure))

    def _ask(self) -> Procedure[Decision | None]:
        assert self._parts.ask is not None
        call, holds, judgment = self._call, self._parts.holds, self._judgment
        self._stage, asked_about = "asking a person", judgment.fingerprint
        answer = yield Do(self._parts.ask, (call.shown,))
        self._receipt.ran.append(ASK_HUMAN)
        if answer is False:
            self._stage, self._receipt.step = _STORE, judgment.step(Verdict.REFUSE, ran=False)
            yield Do(holds.forbid, (judgment.keys.call, "ask"))
            return (yield from self._end_held(f"Held {call.tool.name}: {DENIED}"))
        yield from self._take_fingerprint()
        if answer is True and judgment.fingerprint == asked_about:
            self._receipt.approved = True
            yield Do(holds.lift_denial, (call, judgment.keys))
            # A yes is for one run, so the person may be asked about the next.
            yield Do(judgment.release, (judgment.plan,))
            return None
        changed = "the target changed while a person was asked"
        reason = changed if answer is True else "nobody has said yes"
        return (yield from self._hold(f"Held {call.tool.name}: {reason}. {WAITING}"))

    def _hold(
        self, message: str, error: Exception | None = None, *, listed: bool = False
    ) -> Procedure[Decision]:
        """Keep the call for a person. After a check it is the model's turn, and not a person's."""
        judgment, checked, self._stage = self._judgment, bool(self._receipt.findings), _STORE
        yield Do(self._parts.holds.add, (judgment.hold(listed), self._call.receiver, not checked))
        self._receipt.step = judgment.step(Verdict.ROUTE if checked else Verdict.REFUSE, ran=False)
        return (yield from self._end_held(f"{message} {judgment.lapse}".rstrip(), error))

    def _end_held(self, message: str, error: Exception | None = None) -> Procedure[Decision]:
        receipt = self._receipt
        receipt.status, receipt.message, receipt.snapshot = Status.HELD, message, None
        yield Do(record, (self._parts, receipt, None, error))
        return receipt.decision(error)

    def _fail_closed(self, error: Exception) -> Procedure[Decision]:
        if not self._has_begun:
            self._receipt = Receipt(self._call.id, self._job.router.episode)
        stage, receipt = self._stage, self._receipt
        receipt.changes, receipt.step = None, None
        try:
            if self._has_begun:
                yield Do(self._judgment.release, (self._judgment.plan,))
            if self._parts.log and not receipt.logged and stage != "the audit log":
                receipt.verdict = Verdict.REFUSE
                yield Do(log_call, (self._parts, self._job, self._call, receipt, {}))
        except Exception as second:
            error.add_note(f"Recording that failed too: {second}")
        # The error's own text is for the programmer, since it may hold a secret.
        message = f"Held {self._call.tool.name}: {stage} failed with {type(error).__name__}."
        return (yield from self._end_held(message, error))

    def _log_call(self) -> Procedure[None]:
        if self._parts.log:
            self._stage = "a signal"
            signals = yield Do(self._judgment.signals)
            self._stage = "the audit log"
            yield Do(log_call, (self._parts, self._job, self._call, self._receipt, signals))
