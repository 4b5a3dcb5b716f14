"""Whether a command may run: a person's answers come first, then its reach, and then the gate."""

from __future__ import annotations

import time
from dataclasses import dataclass

from revgate_agents.confidence.signals import PastStep, SignalContext
from revgate_agents.gate import Gate
from revgate_agents.gate.evidence import EVIDENCE, evidence_signals
from revgate_agents.gate.router import NO_CONFIDENCE, Router
from revgate_agents.guard.arguments import digest
from revgate_agents.guard.holds import KEPT_SECONDS, Hold
from revgate_agents.guard.outcome import HeldCall
from revgate_agents.guard.oversight import Oversight
from revgate_agents.shell.proposal import Proposal
from revgate_agents.shell.report import AllowedBy
from revgate_effects import Effect
from revgate_effects.reach import Reach
from revgate_envs.moves import Move

_MOST_SUBJECTS = 200


@dataclass
class Permission:
    """Whether a command may run, and what allowed or denied it."""

    refusal: str = ""
    """Why it may not run, if it may not."""
    allowed_by: AllowedBy = ""
    denied_by: str | None = None
    approval: Hold | None = None
    own_hold: Hold | None = None
    """The hold under the proposal's own ticket, whose approval alone can let it run."""


def step_of(proposal: Proposal, confidence: float | None) -> PastStep:
    """Return a command as a step of the history from which the evidence is computed."""
    found = proposal.assessment
    looks = (*found.looks_at, *found.looks_outside)[:_MOST_SUBJECTS]
    changes = (found.changes_outside or found.changes or found.names)[:_MOST_SUBJECTS]
    move = Move("shell", {}, confidence)
    return PastStep(move, proposal.effect, proposal.digest, looks_at=looks, changes=changes)


def signals_of(router: Router, step: PastStep) -> dict[str, float]:
    if step.effect is Effect.READ:
        return {}
    history = router.store.history(router.episode)
    return evidence_signals(
        SignalContext(step.move, step.effect, None, history, changes=step.changes)
    )


def judge(
    guard: Oversight, gate: Gate | None, proposal: Proposal, step: PastStep, dry_run: bool
) -> Permission:
    """Decide whether a command may run. Unless it is a dry run, this uses up an approval."""
    holds, lapse = guard.holds, ""
    with guard.store.transaction():
        if dry_run:
            approval = next((a for a in holds.approvals(proposal) if a.until > time.time()), None)
        else:
            approval, lapse = holds.claim(proposal, None)
        if approval:
            if approval.after_denial and not dry_run:
                holds.lift_denial(proposal, proposal.keys)
            return Permission(allowed_by="person", approval=approval)
        if own := holds.own(proposal):
            return Permission(f"this command {own.ending or 'waits for a person'}", own_hold=own)
        if denied_by := holds.denied_by(proposal, proposal.keys):
            return Permission("a person said no", denied_by=denied_by)
        if not proposal.needs_a_person and proposal.assessment.reach is not Reach.OUTWARD:
            return Permission()
        if not proposal.needs_a_person and proposal.allowed_by_owner:
            return Permission(allowed_by="rule")
        doubt = ""
        if not proposal.needs_a_person and gate:
            doubt = _doubt(guard.current_episode.router, gate, step, dry_run)
            if not doubt:
                return Permission(allowed_by="gate")
        return Permission(" ".join(filter(None, [proposal.reason, doubt, lapse])))


def _doubt(router: Router, gate: Gate, step: PastStep, dry_run: bool) -> str:
    """Return why the gate holds a command, or "". It takes the lower of confidence and evidence.

    A command that was held is judged at its lowest confidence, until the agent reads something new.
    """
    history = router.store.history(router.episode)
    reads = {past.target for past in history if past.effect is Effect.READ and not past.failed}
    key = router.episode, step.target, digest(reads)
    stated = NO_CONFIDENCE if step.move.confidence is None else step.move.confidence
    lowest = min(stated, router.store.get("lowest", key, stated))
    doubts = {
        "The confidence is too low for that.": stated,
        "It was held before, and there is no new evidence since.": lowest,
        "You have not had a good look at what it would change since that last changed.": (
            signals_of(router, step)[EVIDENCE]
        ),
    }
    for doubt, value in doubts.items():
        if gate.permits(value, None) is not Effect.IRREVERSIBLE:
            if not dry_run:
                router.store.put("lowest", key, lowest, router.expires)
            return doubt
    return ""


def add_hold(
    guard: Oversight, proposal: Proposal, shown: HeldCall, *, waives_snapshot: bool = False
) -> None:
    """Store a command as held. A denied one is shown as pending only if a framework waits."""
    denied = guard.holds.denied_by(proposal, proposal.keys) is not None
    guard.holds.add(
        Hold(
            shown,
            proposal.digest,
            proposal.keys.target,
            proposal.keys,
            fingerprint=None,
            until=time.time() + KEPT_SECONDS,
            ticket=proposal.ticket,
            batch=proposal.batch,
            after_denial=denied,
            listed=not denied or proposal.ticket is not None,
            approval_seconds=guard.expires,
            waives_snapshot=waives_snapshot,
        )
    )
