"""Recording a call: in the log before it runs, and in the store and the log afterwards."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

from revgate_agents.confidence.signals import PastStep
from revgate_agents.gate.router import Verdict
from revgate_agents.guard.findings import note_change, note_finding
from revgate_agents.guard.holds import KEPT_SECONDS
from revgate_agents.guard.outcome import RESTORE, HeldCall, Outcome, Status, new_id
from revgate_agents.guard.oversight import Episode, Oversight
from revgate_agents.guard.receipt import STARTED, Receipt
from revgate_agents.guard.spelling import NO_TARGET
from revgate_envs.moves import Effect, Move


def log_call(
    guard: Oversight,
    episode: Episode,
    call: HeldCall,
    receipt: Receipt,
    signals: dict[str, float],
    price: float = 1.0,
) -> None:
    """Write a call to the log, if there is one, before anything runs for it."""
    if guard.log is None:
        return
    shown = {name: value for name, value in asdict(call).items() if name != "reason"}
    guard.log.add(
        "call",
        durable=call.effect == str(Effect.IRREVERSIBLE),
        **shown,
        episode=episode.name,
        task=episode.task,
        price=price,
        signals=signals or None,
        verdict=receipt.verdict,
        shadow=guard.shadow or None,
        approved=receipt.approved or None,
    )
    receipt.logged = True


def start(guard: Oversight, receipt: Receipt, ticket: str | None) -> None:
    """Store the receipt of a call that is about to run elsewhere, for `finish` to find."""
    with guard.store.transaction():
        guard.store.put(STARTED, receipt.id, receipt, KEPT_SECONDS)
        if ticket is not None:
            guard.store.put("started under", ticket, receipt.id, KEPT_SECONDS)
        if receipt.step and receipt.changes:
            # Earlier looks are out of date from now on, even if the result is never recorded.
            guard.router(receipt.episode).record(receipt.step)


def finish(guard: Oversight, name: str, value: Any, error: Exception | None) -> Outcome[Any]:
    """Take the receipt that has this id or ticket from the store, and record its call."""
    store = guard.store
    with store.transaction():
        receipt: Receipt | None = store.get(STARTED, store.get("started under", name, name))
        if receipt is None:
            raise ValueError(f"no call that was allowed under {name!r} is left to record")
        store.delete(STARTED, receipt.id)
    record(guard, receipt, value, error)
    return receipt.decision().outcome(value, error)


def record(guard: Oversight, receipt: Receipt, value: Any, error: BaseException | None) -> None:
    """Write a call's result to the store and the log.

    A failure to do so is a warning. What ran cannot be taken back, and raising would invite the
    caller to run it again.
    """
    for problem in try_to_record(guard, receipt, value, error):
        warnings.warn(problem, stacklevel=2)


def try_to_record(
    guard: Oversight, receipt: Receipt, value: Any, error: BaseException | None
) -> list[str]:
    """Do as `record` does, but return the problems in place of warning of them."""
    router, failed, problems = guard.router(receipt.episode), error is not None, []
    try:
        with guard.store.transaction():
            if receipt.changes is not None:
                note_change(router, receipt.changes)
            for target, finding in () if failed else receipt.findings.items():
                note_finding(router, target, finding)
            if receipt.step is not None:
                # Only a user's own signal may want the result, which is otherwise not kept alive.
                observation = value if router.keeps_history else None
                router.record(receipt.step._replace(observation=observation, failed=failed))
    except Exception as failure:
        problems.append(f"the result of call {receipt.id} was not stored: {failure}")
    try:
        if guard.log and receipt.logged:
            guard.log.add(
                "result",
                id=receipt.id,
                status=receipt.status,
                ran=receipt.ran,
                snapshot=receipt.snapshot,
                approved=receipt.approved or None,
                error=None if error is None else type(error).__name__,
            )
    except Exception as failure:
        problems.append(f"the result of call {receipt.id} was not logged: {failure}")
    return problems


@contextmanager
def logged_restore(guard: Oversight, args: dict[str, Any], id: str = "") -> Iterator[None]:
    """Log the restore or undo in a ``with`` block. It goes ahead even if the log fails."""
    episode, effect = guard.current_episode, Effect.REVERSIBLE
    receipt = Receipt(id or new_id(), episode.router.episode, Status.RAN, Verdict.RUN)
    receipt.ran, receipt.changes = [RESTORE], NO_TARGET
    receipt.step = PastStep(Move(RESTORE, args), effect, verdict=Verdict.RUN, changes=())
    try:
        call = HeldCall(receipt.id, RESTORE, args, None, str(effect), None, None)
        log_call(guard, episode, call, receipt, {})
    except OSError as failure:
        warnings.warn(f"{RESTORE} was not logged: {failure}", stacklevel=3)
    try:
        yield
    except BaseException as error:
        record(guard, receipt, None, error)
        raise
    record(guard, receipt, None, None)
