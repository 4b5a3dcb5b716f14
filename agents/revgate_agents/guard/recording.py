"""Recording a call: in the log before it runs, and in the store and the log afterwards."""

from __future__ import annotations

import warnings
from dataclasses import asdict, dataclass, field
from typing import Any

from revgate_agents.confidence.signals import PastStep
from revgate_agents.gate.router import Verdict
from revgate_agents.guard.call import Call
from revgate_agents.guard.holds import KEPT_SECONDS
from revgate_agents.guard.outcome import Decision, Outcome, Status
from revgate_agents.guard.parts import Job, Parts
from revgate_agents.guard.situation import note_change, note_finding
from revgate_envs.moves import Effect

STARTED = "started"
"""The table of calls that were allowed, and that another process may record."""


@dataclass
class Receipt:
    """All that recording a decided call needs. It holds no secret, so it can wait in a store."""

    id: str
    episode: str
    status: Status = Status.HELD
    verdict: Verdict = Verdict.REFUSE
    message: str = ""
    snapshot: str | None = None
    ran: list[str] = field(default_factory=list)
    approved: bool = False
    logged: bool = False
    changes: str | None = None
    """The key of the target that the call changes."""
    findings: dict[str, str] = field(default_factory=dict)
    """What the call tells about each target, by their keys, unless it fails."""
    step: PastStep | None = None

    def decision(self, error: Exception | None = None) -> Decision:
        stand_in = self.ran[-1] if self.status is Status.STOOD_IN else None
        fields = self.status, self.message, self.id, self.verdict, self.snapshot
        return Decision(*fields, error, stand_in)


def log_call(
    parts: Parts, job: Job, call: Call, receipt: Receipt, signals: dict[str, float]
) -> None:
    """Write a call to the log, before anything runs for it."""
    assert parts.log is not None
    shown = {name: value for name, value in asdict(call.shown).items() if name != "reason"}
    parts.log.add(
        "call",
        durable=call.effect is Effect.IRREVERSIBLE,
        **shown,
        episode=job.episode,
        task=job.task,
        price=call.tool.price,
        signals=signals or None,
        verdict=receipt.verdict,
        shadow=parts.shadow or None,
        approved=receipt.approved or None,
    )
    receipt.logged = True


def start(parts: Parts, receipt: Receipt, ticket: str | None) -> None:
    """Leave a receipt in the store, for ``finish``."""
    with parts.store.transaction():
        parts.store.put(STARTED, receipt.id, receipt, KEPT_SECONDS)
        if ticket is not None:
            parts.store.put("started under", ticket, receipt.id, KEPT_SECONDS)
        if receipt.step and receipt.changes:
            # Earlier looks are out of date from now on, even if the result is never recorded.
            parts.router(receipt.episode).record(receipt.step)


def finish(parts: Parts, name: str, value: Any, error: Exception | None) -> Outcome[Any]:
    """Take the receipt that has this id or ticket from the store, and record its call."""
    store = parts.store
    with store.transaction():
        receipt: Receipt | None = store.get(STARTED, store.get("started under", name, name))
        if receipt is None:
            raise ValueError(f"no call that was allowed under {name!r} is left to record")
        store.delete(STARTED, receipt.id)
    record(parts, receipt, value, error)
    return receipt.decision().outcome(value, error)


def record(parts: Parts, receipt: Receipt, value: Any, error: BaseException | None) -> None:
    """Write a call's result to the store and the log.

    A failure to do so is a warning. What ran cannot be taken back, and raising would invite the
    caller to run it again.
    """
    router, failed = parts.router(receipt.episode), error is not None
    try:
        with parts.store.transaction():
            if receipt.changes is not None:
                note_change(router, receipt.changes)
            for target, finding in () if failed else receipt.findings.items():
                note_finding(router, target, finding)
            if receipt.step is not None:
                # Only a user's own signal may want the result, which is otherwise not kept alive.
                observation = value if router.keeps_history else None
                router.record(receipt.step._replace(observation=observation, failed=failed))
    except Exception as failure:
        warnings.warn(f"the result of call {receipt.id} was not stored: {failure}", stacklevel=2)
    try:
        if parts.log and receipt.logged:
            parts.log.add(
                "result",
                id=receipt.id,
                status=receipt.status,
                ran=receipt.ran,
                snapshot=receipt.snapshot,
                approved=receipt.approved or None,
                error=None if error is None else type(error).__name__,
            )
    except Exception as failure:
        warnings.warn(f"the result of call {receipt.id} was not logged: {failure}", stacklevel=2)
