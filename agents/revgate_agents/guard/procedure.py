"""What happens to one call, step by step. Any failure before the tool runs holds it."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

from revgate_agents.gate.router import Plan, Verdict
from revgate_agents.guard.approvals import Approvals
from revgate_agents.guard.audit import AuditLog
from revgate_agents.guard.audit_entry import AuditEntry
from revgate_agents.guard.declaration import Call
from revgate_agents.guard.driving import Do, Procedure
from revgate_agents.guard.memory import Memory
from revgate_agents.guard.outcome import HeldCall, Outcome, Status
from revgate_effects.checkpoints.protocol import Checkpoint
from revgate_envs.core import ASK_HUMAN
from revgate_envs.moves import Effect, Move, as_confidence

_RUN = Plan(Verdict.RUN, ())
_WAITING = "A person can approve it."


@dataclass(frozen=True)
class Parts:
    """What a guard works with."""

    checkpoint: Checkpoint | None
    ask: Callable[[HeldCall], Any] | None
    approvals: Approvals
    log: AuditLog | None
    shadow: bool


class Handling:
    """One call on its way through a guard."""

    plan, approved, logged = _RUN, False, False
    lapse, stage = "", "its declaration"
    fingerprint: str | None = None
    snapshot: str | None = None

    def __init__(self, parts: Parts, memory: Memory, call: Call) -> None:
        self._parts, self._memory, self._call = parts, memory, call
        self._ran: list[str] = []

    def procedure(self) -> Procedure[Outcome[Any]]:
        call, memory = self._call, self._memory
        try:
            call.assess()
            if self._parts.shadow:
                self.plan = Plan(memory.would(call), ())
            elif not memory.permits(call):
                yield from self._judge()
            if self._parts.log:
                yield from self._log_call()
            if self.plan is not _RUN and (held := (yield from self._prepare())) is not None:
                return held
            if self._parts.approvals.in_use and call.effect is not Effect.READ:
                self.stage = "the store of approvals"
                self._parts.approvals.close(call, self.plan.verdict is not Verdict.STAND_IN)
        except Exception as error:
            return (yield from self._fail_closed(error))

        stands_in = self.plan.verdict is Verdict.STAND_IN and not self._parts.shadow
        status = Status.RAN_AFTER_SNAPSHOT if self.snapshot else Status.RAN
        move, function = call.move, call.tool.function
        if stands_in:
            status, move = Status.STOOD_IN, self.plan.moves[-1]
            function = move.args["run"]
        self._ran.append(move.tool)
        try:
            value = yield Do(function, call.positional, call.keywords)
        except BaseException as error:
            if self.snapshot:
                error.add_note(f"Snapshot {self.snapshot} was taken before {move.tool} ran.")
            self._log_result(status, error)
            raise
        if call.effect is not Effect.READ:
            memory.renew(call.target)
        if stands_in or (call.effect is Effect.READ and call.target is not None):
            memory.learn(call.target, move.tool)
        message = self.plan.notice if stands_in else ""
        if self.snapshot:
            message = f"{message} Snapshot {self.snapshot} was taken first.".lstrip()
        return self._end(status, message, value)

    def way_out(self) -> Procedure[Any]:
        """Run a call that is never held, not even if it cannot be logged."""
        call = self._call
        call.assess()
        try:
            if self._parts.log:
                yield from self._log_call()
        except Exception as failure:
            warnings.warn(f"{call.tool.name} was not logged: {failure}", stacklevel=2)
        try:
            value = yield Do(call.tool.function, call.positional)
        except BaseException as error:
            self._log_result(Status.RAN, error)
            raise
        return self._end(Status.RAN, "", value).value

    def needs_person(self) -> Procedure[HeldCall | None]:
        """Hold the call if nothing but a person could let it run. Else leave all as it is."""
        call = self._call
        try:
            call.assess()
            if found := self._parts.approvals.find(call):
                return found
            if self._parts.shadow or self._memory.permits(call):
                return None
            yield from self._take_fingerprint()
            self.plan = self._memory.decide(call, self.fingerprint, only=Verdict.REFUSE)
            if self.plan.verdict is not Verdict.REFUSE:
                return None
            if self._parts.log:
                yield from self._log_call()
            yield from self._hold("")
        except Exception:
            return None  # The call itself will meet the same failure, and report it.
        return call.shown

    def _take_fingerprint(self) -> Procedure[None]:
        if self._parts.checkpoint:
            self.stage = "the checkpoint"
            self.fingerprint = yield Do(self._parts.checkpoint.fingerprint, (self._call.target,))

    def _judge(self) -> Procedure[None]:
        yield from self._take_fingerprint()
        self.stage = "the store of approvals"
        claim = Do(self._parts.approvals.claim, (self._call, self.fingerprint))
        self.approved, self.lapse = yield claim
        if not self.approved:
            self.stage = "its declaration"
            self.plan = self._memory.decide(self._call, self.fingerprint)

    def _prepare(self) -> Procedure[Outcome[Any] | None]:
        """Run what the plan puts before the tool. Return an outcome if the call ends there."""
        verdict, moves, notice = self.plan
        if self._parts.shadow:
            return None
        if verdict is Verdict.REFUSE:
            return (yield from self._hold(f"{notice} {_WAITING}"))
        if verdict is Verdict.ROUTE:
            return (
                yield from (self._ask() if moves[0].tool == ASK_HUMAN else self._check(moves[0]))
            )
        if len(moves) > 1:
            assert self._parts.checkpoint is not None
            self.stage = "the snapshot"
            self.snapshot = yield Do(self._parts.checkpoint.snapshot, (self._call.target,))
            if not self.snapshot or not isinstance(self.snapshot, str):
                raise TypeError(f"a snapshot must return its name, not {self.snapshot!r}")
            self._ran.append(moves[0].tool)
        return None

    def _check(self, move: Move) -> Procedure[Outcome[Any]]:
        self.stage = f"the check {move.tool}"
        finding = str((yield Do(move.args["run"], (self._call.target,))))
        self._ran.append(move.tool)
        advice = "Call again if you are surer now, or else leave it."
        outcome = yield from self._hold(f"{self.plan.notice} It found: {finding}\n{advice}")
        self._memory.learn(self._call.target, (move.tool, hash(finding)))
        return outcome

    def _ask(self) -> Procedure[Outcome[Any] | None]:
        assert self._parts.ask is not None
        call, asked_about = self._call, self.fingerprint
        self.stage = "asking a person"
        answer = yield Do(self._parts.ask, (call.shown,))
        self._ran.append(ASK_HUMAN)
        if answer is False:
            self._memory.deny(call)
            return self._end(Status.HELD, f"Held {call.tool.name}: a person said no. Leave it.")
        yield from self._take_fingerprint()
        if answer is True and self.fingerprint == asked_about:
            self.approved = True
            return None
        reason = (
            "the target changed while a person was asked"
            if answer is True
            else "nobody has said yes"
        )
        return (yield from self._hold(f"Held {call.tool.name}: {reason}. {_WAITING}"))

    def _hold(self, message: str) -> Procedure[Outcome[Any]]:
        self.stage = "the store of approvals"
        yield Do(self._parts.approvals.hold, (self._call, self.fingerprint))
        return self._end(Status.HELD, f"{message} {self.lapse}".rstrip())

    def _fail_closed(self, error: Exception) -> Procedure[Outcome[Any]]:
        if self.plan.verdict in (Verdict.ROUTE, Verdict.STAND_IN) and self.plan.moves:
            self._memory.renew(self._call.target, self.plan.moves[-1].args["key"])
        stage, self.snapshot = self.stage, None
        if self._parts.log and not self.logged and stage != "the audit log":
            self.plan = Plan(Verdict.REFUSE, ())
            try:
                yield from self._log_call()
            except Exception as second:
                error.add_note(f"The audit log failed too: {second}")
        # The error's own text is for the programmer, since it may hold a secret.
        message = f"Held {self._call.tool.name}: {stage} failed with {type(error).__name__}."
        return self._end(Status.HELD, message, error=error)

    def _end(
        self, status: Status, message: str, value: Any = None, error: Exception | None = None
    ) -> Outcome[Any]:
        self._log_result(status, error)
        return Outcome(
            status, value, message, self._call.id, self.plan.verdict, self.snapshot, error
        )

    def _log_call(self) -> Procedure[None]:
        assert self._parts.log is not None
        self.stage, call = "the audit log", self._call
        signals = {str(name): as_confidence(v) for name, v in (call.move.signals or {}).items()}
        entry = AuditEntry(
            event="call",
            **asdict(call.shown),
            episode=self._memory.episode,
            task=self._memory.task,
            price=call.tool.price,
            signals={name: v for name, v in signals.items() if v is not None} or None,
            verdict=self.plan.verdict,
            shadow=self._parts.shadow or None,
            approved=self.approved or None,
        )
        yield Do(self._parts.log.write, (entry, call.effect is Effect.IRREVERSIBLE))
        self.logged = True

    def _log_result(self, status: Status, error: BaseException | None) -> None:
        if self._parts.log is None or not self.logged:
            return
        fields: dict[str, Any] = {"status": status, "ran": self._ran, "snapshot": self.snapshot}
        fields |= {"approved": self.approved or None, "error": error and type(error).__name__}
        try:
            self._parts.log.write(AuditEntry(event="result", id=self._call.id, **fields))
        except Exception as failure:
            # What ran cannot be taken back, and raising would invite the caller to run it again.
            warnings.warn(
                f"the result of call {self._call.id} was not logged: {failure}", stacklevel=2
            )
