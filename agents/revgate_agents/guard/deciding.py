"""What happens to one call: decide, run, record. Any failure before the tool runs holds it."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from revgate_agents.gate.router import Plan, Verdict
from revgate_agents.guard import callbacks
from revgate_agents.guard.arguments import digest
from revgate_agents.guard.call import Call
from revgate_agents.guard.judging import DENIED, RUN, WAITING, Judgment, Offered
from revgate_agents.guard.outcome import Decision, HeldCall, Outcome, Status, ToolFailure
from revgate_agents.guard.oversight import Oversight
from revgate_agents.guard.receipt import Receipt
from revgate_agents.guard.recording import log_call, record, start
from revgate_agents.guard.spelling import NO_TARGET
from revgate_envs.moves import Effect
from revgate_envs.situation import ASK_HUMAN

_STORE = "the store of approvals"


class Handling:
    """One call on its way through a guard."""

    # `_needs_settling` creates these two. A call that needs no bookkeeping never has them.
    _judgment: Judgment
    _receipt: Receipt
    _has_begun = False
    _stage = "its declaration"
    """What the model is told has failed, if something raises now."""

    def __init__(self, guard: Oversight, call: Call) -> None:
        self._guard, self._episode, self._call = guard, guard.current_episode, call

    def run(self) -> Outcome[Any]:
        """Decide, run the tool or its stand-in if that is allowed, and record the result."""
        decision, call = self.decide(), self._call
        if decision.status is Status.HELD:
            return decision.outcome()
        try:
            value = callbacks.call(self._function(decision), *call.positional, **call.keywords)
        except BaseException as error:
            return self._failed(decision, error)
        return self._ended(decision, value, None)

    async def arun(self) -> Outcome[Any]:
        """Do as `run` does, from async code. An async tool runs in the caller's own task."""
        call = self._call
        if not call.tool.is_async:
            return await callbacks.in_thread(self.run)
        decision = await callbacks.in_thread(self.decide)
        if decision.status is Status.HELD:
            return decision.outcome()
        try:
            if inspect.iscoroutinefunction(function := self._function(decision)):
                value = await function(*call.positional, **call.keywords)
            else:
                value = await callbacks.in_thread(
                    lambda: callbacks.call(function, *call.positional, **call.keywords)
                )
        except BaseException as error:
            return self._failed(decision, error)
        return await callbacks.in_thread(self._ended, decision, value, None)

    def decide(self, record_later: bool = False) -> Decision:
        """Judge the call and log it. Then run any check, question or snapshot that must come first.

        With ``record_later``, an allowed call's receipt is stored for ``Guard.record`` to finish.
        """
        call, guard = self._call, self._guard
        try:
            call.assess()
            if not record_later and self._needs_no_bookkeeping():
                return Decision(Status.RAN, "", call.id, Verdict.RUN)
            if self._needs_settling() and not guard.shadow:
                self._take_fingerprint()
                if own := self._judgment.settle():
                    state = own.ending or "waits for a person"
                    return Decision(
                        Status.HELD, f"Held {call.tool.name}: this call {state}.", own.id
                    )
            judgment, receipt = self._judgment, self._receipt
            receipt.verdict, receipt.approved = judgment.plan.verdict, judgment.approval is not None
            self._log_call()
            if not guard.shadow and (held := self._prepare()) is not None:
                return held
            self._let_run()
            self._stage = _STORE
            if call.effect is not Effect.READ:
                guard.holds.close(call, judgment.keys, receipt.status is not Status.STOOD_IN)
            if record_later:
                start(guard, receipt, call.ticket)
            return receipt.decision()
        except Exception as error:
            return self._fail_closed(error)

    def preview(self) -> Decision:
        """Return what ``decide`` would, without running, logging or remembering anything."""
        call, plan = self._call, RUN
        call.assess()
        if self._needs_settling():
            self._take_fingerprint()
            plan = self._judgment.foresee()
        if self._guard.shadow:
            return Decision(Status.RAN, "", call.id, plan.verdict)
        status = Status.RAN_AFTER_SNAPSHOT if self._takes_snapshot(plan) else Status.RAN
        if plan.verdict.held:
            status = Status.STOOD_IN if plan.verdict is Verdict.STAND_IN else Status.HELD
        return Decision(status, plan.notice, call.id, plan.verdict)

    def hold_for_person(self) -> HeldCall | None:
        """Hold the call and return it if only a person can let it run. Otherwise change nothing."""
        call, guard = self._call, self._guard
        with suppress(Exception):  # Running the call will raise the same error, and report it.
            call.assess()
            if own := guard.holds.own(call):
                return own.shown
            if not guard.shadow and not self._needs_no_bookkeeping() and self._needs_settling():
                self._take_fingerprint()
                if self._judgment.settle_if_refused():
                    self._log_call()
                    self._hold("", listed=True)
                    return call.shown
        return None

    def _needs_no_bookkeeping(self) -> bool:
        """Say whether the gate permits the call, and there is nothing to look up or record."""
        call, guard = self._call, self._guard
        if not guard.store.is_empty or guard.log or self._episode.router.keeps_history:
            return False
        if call.allow is not None or call.tool.snapshot:
            return False
        return (
            call.effect is Effect.READ
            or guard.gate.permits(call.confidence, call.stakes) is Effect.IRREVERSIBLE
        )

    def _needs_settling(self) -> bool:
        """Make the judgment and the receipt. Return False if the call may simply run."""
        self._receipt = Receipt(self._call.id, self._episode.router.episode)
        self._judgment = Judgment(self._guard, self._episode.router, self._call)
        if self._judgment.keeps_history:
            self._stage = "a signal"
            self._judgment.add_signals()
        self._has_begun, self._stage = True, _STORE
        return not self._judgment.simply_runs()

    def _function(self, decision: Decision) -> Callable[..., Any]:
        tool = self._call.tool
        return tool.stand_in if tool.stand_in and decision.stand_in else tool.function

    def _ended(self, decision: Decision, value: Any, failure: ToolFailure | None) -> Outcome[Any]:
        if self._has_begun:
            record(self._guard, self._receipt, value, failure)
        return decision.outcome(value, failure)

    def _failed(self, decision: Decision, error: BaseException) -> Outcome[Any]:
        """Record what the tool raised, and raise it again unless it is a reported failure."""
        if isinstance(error, ToolFailure):
            return self._ended(decision, error.value, error)
        if decision.snapshot:
            name = decision.stand_in or self._call.tool.name
            error.add_note(f"Snapshot {decision.snapshot} was taken before {name} ran.")
        if self._has_begun:
            record(self._guard, self._receipt, None, error)
        raise error

    def _let_run(self) -> None:
        """Fill in the receipt of a call whose tool or stand-in is about to run."""
        call, judgment, receipt = self._call, self._judgment, self._receipt
        keys, plan = judgment.keys, judgment.plan
        if plan.verdict is Verdict.STAND_IN and not self._guard.shadow:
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

    def _take_fingerprint(self) -> None:
        if checkpoint := self._guard.checkpoint:
            self._stage = "the checkpoint"
            self._judgment.fingerprint = callbacks.call(checkpoint.fingerprint, self._call.target)
        self._stage = _STORE

    def _takes_snapshot(self, plan: Plan) -> bool:
        call = self._call
        return len(plan.moves) > 1 or (bool(call.tool.snapshot) and call.effect is not Effect.READ)

    def _prepare(self) -> Decision | None:
        """Run any check, question or snapshot. Return a decision if the call is held."""
        call, plan, approval = self._call, self._judgment.plan, self._judgment.approval
        if plan.verdict is Verdict.REFUSE:
            return self._hold(plan.notice)
        if plan.verdict is Verdict.ROUTE:
            step = self._ask if plan.moves[0].tool == ASK_HUMAN else self._check
            if (held := step()) is not None:
                return held
        try:
            if self._takes_snapshot(plan):
                self._take_snapshot()
        except Exception as error:
            if not call.tool.snapshot or plan.verdict is Verdict.STAND_IN:
                raise
            # A person may waive a declared snapshot, or else the call could never run.
            if not (approval and approval.waives_snapshot):
                cause = error.value if isinstance(error, ToolFailure) else type(error).__name__
                call.explain(f"no snapshot could be made ({cause})")
                self._take_fingerprint()
                message = f"Held {call.tool.name}: {call.shown.reason}. {WAITING}"
                return self._hold(message, error, waives_snapshot=True)
        return None

    def _take_snapshot(self) -> None:
        call, checkpoint, self._stage = self._call, self._guard.checkpoint, "the snapshot"
        if callable(call.tool.snapshot):
            name = callbacks.call(call.tool.snapshot, {"call_id": call.id} | call.arguments)
        else:
            assert checkpoint is not None
            name = callbacks.call(checkpoint.snapshot, call.target)
        if not name or not isinstance(name, str):
            raise TypeError(f"a snapshot must return its name, not {name!r}")
        self._receipt.snapshot = name
        self._receipt.ran.append("snapshot")

    def _check(self) -> Decision:
        (_, [check], notice), failure = self._judgment.plan, None
        assert isinstance(check, Offered)
        assert check.function is not None
        self._stage = f"the check {check.tool}"
        try:
            finding = f"It found: {callbacks.call(check.function, self._call.target)}"
        except ToolFailure as reported:
            finding, failure = f"It failed: {reported.value}", reported
        self._receipt.ran.append(check.tool)
        self._receipt.findings = {self._judgment.keys.target: digest([check.tool, finding])}
        message = f"{notice} {finding}\nCall again if you are surer now, or else leave it."
        return self._hold(message, failure)

    def _ask(self) -> Decision | None:
        assert self._guard.ask is not None
        call, holds, judgment = self._call, self._guard.holds, self._judgment
        self._stage, asked_about = "asking a person", judgment.fingerprint
        answer = callbacks.call(self._guard.ask, call.shown)
        self._receipt.ran.append(ASK_HUMAN)
        if answer is False:
            self._stage, self._receipt.step = _STORE, judgment.step(Verdict.REFUSE, ran=False)
            holds.forbid(judgment.keys.call, "ask")
            return self._end_held(f"Held {call.tool.name}: {DENIED}")
        self._take_fingerprint()
        if answer is True and judgment.fingerprint == asked_about:
            self._receipt.approved = True
            holds.lift_denial(call, judgment.keys)
            # An approval is for one run, so the person may be asked again next time.
            judgment.release(judgment.plan)
            return None
        changed = "the target changed while a person was asked"
        reason = changed if answer is True else "nobody has said yes"
        return self._hold(f"Held {call.tool.name}: {reason}. {WAITING}")

    def _hold(
        self,
        message: str,
        error: Exception | None = None,
        *,
        listed: bool = False,
        waives_snapshot: bool = False,
    ) -> Decision:
        """Store the call as held, and record that.

        If a check ran in its place, the model gets the finding and a framework does not pause.
        """
        judgment, checked, self._stage = self._judgment, bool(self._receipt.findings), _STORE
        self._guard.holds.add(
            judgment.hold(listed, waives_snapshot), self._call.receiver, not checked
        )
        self._receipt.step = judgment.step(Verdict.ROUTE if checked else Verdict.REFUSE, ran=False)
        return self._end_held(f"{message} {judgment.lapse}".rstrip(), error)

    def _end_held(self, message: str, error: Exception | None = None) -> Decision:
        receipt = self._receipt
        receipt.status, receipt.message, receipt.snapshot = Status.HELD, message, None
        record(self._guard, receipt, None, error)
        return receipt.decision(error)

    def _fail_closed(self, error: Exception) -> Decision:
        """Hold the call, because some of the guard's own work has raised."""
        if not self._has_begun:
            self._receipt = Receipt(self._call.id, self._episode.router.episode)
        stage, receipt = self._stage, self._receipt
        receipt.changes, receipt.step = None, None
        try:
            if self._has_begun:
                self._judgment.release(self._judgment.plan)
            if self._guard.log and not receipt.logged and stage != "the audit log":
                receipt.verdict = Verdict.REFUSE
                log_call(
                    self._guard, self._episode, self._call.shown, receipt, {}, self._call.tool.price
                )
        except Exception as second:
            error.add_note(f"Recording that failed too: {second}")
        # The error's own text is for the programmer, since it may hold a secret.
        message = f"Held {self._call.tool.name}: {stage} failed with {type(error).__name__}."
        return self._end_held(message, error)

    def _log_call(self) -> None:
        if self._guard.log:
            self._stage = "a signal"
            signals = self._judgment.signals()
            self._stage = "the audit log"
            log_call(
                self._guard,
                self._episode,
                self._call.shown,
                self._receipt,
                signals,
                self._call.tool.price,
            )
