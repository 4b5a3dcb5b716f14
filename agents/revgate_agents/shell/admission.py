"""What happens before a command runs: it is judged and logged, then gets a snapshot or is held."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from revgate_agents.gate import Gate
from revgate_agents.gate.router import Verdict
from revgate_agents.guard import callbacks
from revgate_agents.guard.outcome import HeldCall, Status
from revgate_agents.guard.oversight import Oversight
from revgate_agents.guard.receipt import Receipt
from revgate_agents.guard.recording import log_call, try_to_record
from revgate_agents.shell.folder import GuardedFolder
from revgate_agents.shell.permission import Permission, add_hold, judge, signals_of, step_of
from revgate_agents.shell.proposal import Proposal
from revgate_agents.shell.report import Approver, Report
from revgate_effects.history import SnapshotError
from revgate_effects.reach import Assessment, Reach
from revgate_envs.situation import ASK_HUMAN

DEFAULT_SESSION = "shell"
_MOST_READS_REPLAYED = 50


@dataclass
class Admission:
    """Decides about commands, within the guard's current episode."""

    folder: GuardedFolder
    guard: Oversight
    gate: Gate | None
    ask: Callable[[HeldCall], Any] | None
    approver: Approver

    def refusal(self, proposal: Proposal, confidence: float | None) -> str:
        """Return why a command would be held, or "" if it would run. No approval is used up."""
        self._record_noted_reads()
        step = step_of(proposal, confidence)
        permission = judge(self.guard, self.gate, proposal, step, dry_run=True)
        return "" if self.guard.shadow else permission.refusal

    def decide(
        self, proposal: Proposal, confidence: float | None, report: Report
    ) -> tuple[Report, Receipt]:
        """Allow a command and take its snapshot, or hold it. ``report`` gives its id and reach."""
        guard, episode = self.guard, self.guard.current_episode
        self._record_noted_reads()
        step, call = step_of(proposal, confidence), proposal.shown(report.id, confidence)
        permission = judge(guard, self.gate, proposal, step, dry_run=guard.shadow)
        receipt = Receipt(report.id, episode.router.episode, approved=bool(permission.approval))
        if permission.own_hold:
            held = replace(report, id=permission.own_hold.id, status=Status.HELD)
            return replace(held, reason=permission.refusal), receipt
        receipt.verdict = Verdict.REFUSE if permission.refusal else Verdict.RUN
        log_call(guard, episode, call, receipt, signals_of(episode.router, step))
        if guard.shadow:
            permission = Permission()
        elif permission.refusal and permission.denied_by != "operator":
            permission = self._ask_about(proposal, call, receipt) or permission
        no_snapshot = "" if permission.refusal else self._snapshot(proposal, permission, receipt)
        if refusal := permission.refusal or no_snapshot:
            call = proposal.shown(report.id, confidence, no_snapshot)
            add_hold(guard, proposal, call, waives_snapshot=bool(no_snapshot))
            receipt.step = step._replace(ran=False, verdict=Verdict.REFUSE)
            try_to_record(guard, receipt, None, None)
            approver = None if permission.denied_by else self.approver
            held = replace(report, status=Status.HELD, reason=refusal, approver=approver)
            return replace(held, notes=self.folder.warnings), receipt
        receipt.status = Status.RAN_AFTER_SNAPSHOT if receipt.snapshot else Status.RAN
        receipt.ran.append("shell")
        receipt.step = step._replace(verdict=Verdict.RUN)
        if proposal.assessment.reach is not Reach.READ:
            guard.holds.close(proposal, proposal.keys, runs_itself=True)
            episode.router.record(receipt.step)  # Earlier looks are out of date from now on.
        return replace(report, status=receipt.status, allowed_by=permission.allowed_by), receipt

    def _snapshot(self, proposal: Proposal, permission: Permission, receipt: Receipt) -> str:
        """Take a snapshot if the command needs one. Return why it must be held, if that fails."""
        if not proposal.needs_snapshot:
            return ""
        try:
            history = self.folder.history
            receipt.snapshot = history.before(
                proposal.command, receipt.id, written=proposal.written
            )
            receipt.ran.append("snapshot")
        except SnapshotError as error:
            # A person may waive the snapshot, or else the command could never run.
            if not (permission.approval and permission.approval.waives_snapshot):
                return f"no snapshot could be made ({error.__cause__})"
        return ""

    def _ask_about(self, proposal: Proposal, call: HeldCall, receipt: Receipt) -> Permission | None:
        """Return a person's answer, or None if there is nobody to ask or no clear answer."""
        if self.ask is None:
            return None
        try:
            answer = callbacks.call(self.ask, call)
        except Exception as error:  # Its text may hold a secret, so the agent is not shown it.
            return Permission(f"asking a person failed with {type(error).__name__}")
        receipt.ran.append(ASK_HUMAN)
        if answer is True:
            receipt.approved = True
            self.guard.holds.lift_denial(proposal, proposal.keys)
            return Permission(allowed_by="person")
        if answer is False:
            self.guard.holds.forbid(proposal.digest, "ask")
            return Permission("a person said no", denied_by="ask")
        return None

    def _record_noted_reads(self) -> None:
        """Add to the evidence the reads that a hook let run without loading the guard."""
        for read in self.folder.project.take_reads()[-_MOST_READS_REPLAYED:]:
            found = Assessment(Reach.READ, "", read["command"], looks_at=tuple(read["looks"]))
            step = step_of(Proposal(found.key, found), None)._replace(failed=read["failed"])
            with self.guard.episode(read["session"] or DEFAULT_SESSION):
                self.guard.current_episode.router.record(step)
