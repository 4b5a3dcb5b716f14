"""The shell guard for a real folder: assess, allow or hold, snapshot, run, measure."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from revgate_agents.gate import Gate
from revgate_agents.gate.router import Verdict
from revgate_agents.guard import callbacks
from revgate_agents.guard.outcome import HeldCall, Status, ToolFailure, printable
from revgate_agents.guard.oversight import Oversight, PathLike
from revgate_agents.guard.receipt import Receipt
from revgate_agents.guard.recording import log_call, logged_restore, try_to_record
from revgate_agents.shell.permission import Permission, add_hold, judge, signals_of, step_of
from revgate_agents.shell.proposal import Proposal, owner_allows, why_uncovered
from revgate_agents.shell.report import Approver, Report, Stop
from revgate_agents.shell.requests import Request
from revgate_effects.confinement import Confinement, Policy
from revgate_effects.history import History, Rules, SnapshotError, Undone
from revgate_effects.reach import RULES_FILE, Assessment, Reach
from revgate_effects.reach.project import Project
from revgate_envs.moves import as_confidence
from revgate_envs.situation import ASK_HUMAN

if TYPE_CHECKING:
    from revgate_agents.shell.running import Runner

_DEFAULT_SESSION = "shell"
_MOST_READS_REPLAYED = 50
_FILE_ERRORS = OSError, ValueError, sqlite3.Error
_RULES_IGNORED = (
    f"{RULES_FILE} was changed while a guarded command ran, so the earlier rules stay in force "
    "until its owner saves it again."
)


class ShellGuard:
    """Guards the commands and file writes of an agent that works in one folder.

    Call `before`, run the command unless it is held, and call `after`. `run` does all three.

    Args:
        root: The folder. By default it is the project that the current folder lies in.
        gate: Lets outward commands run, on the lower of the stated confidence and the evidence.
            By default it is the one in ``revgate.toml``. With none, they wait for a person.
        ask: Asks a person about a command that would be held. Only True lets it run.
        session: Names the agent's conversation. Only its own looks count as its evidence.
        runner: Runs a command for `run`. By default it is bash, with its output captured.
        guard: A guard whose holds, log, gate and ``ask`` take the place of the folder's own.
    """

    def __init__(
        self,
        root: PathLike | None = None,
        *,
        gate: Gate | PathLike | None = None,
        ask: Callable[[HeldCall], Any] | None = None,
        session: str | None = None,
        runner: Runner | None = None,
        guard: Oversight | None = None,
    ) -> None:
        self.project, self.runner = Project.find(root), runner
        self._ask, self._session = ask, session
        self._history: History | None = None
        self.progress: Callable[[int, int], None] | None = None
        """Is told how many files a snapshot has read, and how many it has to."""
        self._approver: Approver = "operator"
        self._is_shadow = guard is not None and guard.shadow
        if guard is not None:
            guard.require_files_outside(self.project.root)
            self.guard, self._ask, self._approver = guard, ask or guard.ask, "program"
            gate = gate or (None if guard.gate_is_default else guard.gate)
        gate = gate or self._owners_gate()
        self.gate = gate if isinstance(gate, Gate | None) else Gate.load(gate)

    def run(
        self, command: Proposal | str, confidence: Any = None, *, cwd: str | None = None
    ) -> Report:
        """Guard one command line from start to end."""
        proposal = (
            self.propose(command, cwd, confined=True) if isinstance(command, str) else command
        )
        report, receipt = self._admit(proposal, confidence)
        if report.held:
            return report
        exit_code, output, confinement = None, "", self.confinement(proposal, report)
        try:
            with self._running(proposal):
                exit_code, output = self._execute(proposal, confinement)
        finally:  # An interrupted command may have destroyed something too.
            report = self._measure(replace(report, exit_code=exit_code, output=output), receipt)
        limit = confinement and confinement.why_stopped(output, failed=exit_code != 0)
        return self.stopped(proposal, report, limit) if limit else report

    def before(
        self,
        proposal: Proposal | str,
        confidence: Any = None,
        *,
        name: str | None = None,
        dry_run: bool = False,
    ) -> Report:
        """Decide about a command, and take a snapshot if it may run and is not a read.

        ``name`` is the caller's own name for this one call, which `after` then takes in place of
        the report's id. A dry run only says what would happen.
        """
        proposal = self.propose(proposal) if isinstance(proposal, str) else proposal
        if dry_run:
            return self._preview(proposal, confidence)
        report, receipt = self._admit(proposal, confidence)
        if not report.held:
            found = proposal.assessment
            note = {"report": report, "receipt": receipt}
            may_change_rules = found.touches_guard or found.reach is Reach.READ
            self.project.start(name or report.id, msgspec.to_builtins(note), may_change_rules)
        return report

    def after(self, name: str, exit_code: int | None = 0, output: str = "") -> Report | None:
        """Record how a command ended, and measure what it lost.

        It returns None if `before` let no command run under this id or name.
        """
        if "report" not in (note := self.project.end(name) or {}):
            return None
        report = replace(
            msgspec.convert(note["report"], Report), exit_code=exit_code, output=output
        )
        return self._measure(report, msgspec.convert(note["receipt"], Receipt))

    def propose(
        self,
        command: str,
        cwd: str | None = None,
        environ: Mapping[str, str] | None = None,
        *,
        confined: bool | Policy = False,
    ) -> Proposal:
        """Assess a command that starts in ``cwd``, which is the root by default.

        ``confined`` promises that it will be run in its `confinement`. Less is then held.
        """
        if not confined:
            return self._proposal(command, self.project.assess(command, cwd, environ), cwd)
        policy = Policy(self.project) if confined is True else confined
        proposal = self._proposal(command, policy.assess(command, cwd, environ), cwd)
        refusal = policy.refusal(proposal.assessment) if _needs_snapshot(proposal) else ""
        return replace(proposal, uncovered=proposal.uncovered or refusal)

    def confinement(self, proposal: Proposal, report: Report) -> Confinement | None:
        """How to confine a command that was allowed, or None if it runs free."""
        if self._is_shadow:
            return None
        return Policy(self.project).confinement(proposal.assessment, report.allowed_by == "person")

    def stopped(self, proposal: Proposal, report: Report, limit: str) -> Report:
        """Add to a report that confinement stopped the command, with a hold that can free it."""
        stop = Stop(printable(limit))
        with suppress(*_FILE_ERRORS):
            stop = stop._replace(
                id=self.hold(proposal, f"Confinement stopped it: {stop.limit}.").id
            )
        return replace(report, stopped=stop, approver=self._approver)

    def propose_write(
        self, paths: Sequence[str], written: str = "", cwd: str | None = None
    ) -> Proposal:
        """Assess a tool that changes files. ``written`` is the text that the agent gave it."""
        found = self.project.assess_write(paths, cwd)
        return self._proposal(found.key, found, cwd, written)

    def hold(self, proposal: Proposal, reason: str = "", confidence: Any = None) -> HeldCall:
        """Keep a command for a person to answer, without deciding anything about it."""
        call = proposal.shown(_new_id(), as_confidence(confidence), reason)
        add_hold(self.guard, proposal, call)
        return call

    def undo(
        self, command_id: str | None = None, *, only: str | None = None, dry_run: bool = False
    ) -> Undone:
        """Go back to before a command, by default the last that lost something.

        ``only`` is a path, absolute or from the root, to which the undo is confined.
        """
        with self._going_back({"command_id": command_id, "only": only}, dry_run) as own:
            return self.history.undo(command_id, only=only, dry_run=dry_run, new_id=own)

    def restore(self, path: str, command_id: str | None = None, *, dry_run: bool = False) -> Undone:
        """Bring back one path from before a command, by default from the last that has it."""
        with self._going_back({"path": path, "command_id": command_id}, dry_run) as own:
            return self.history.restore(path, command_id, dry_run=dry_run, new_id=own)

    def carry_out(self, command: str, cwd: str | None = None) -> tuple[int, str] | None:
        """Answer a line that is just ``revgate undo``, ``restore`` or ``diff``, in this process.

        It returns the exit code and the output, or None for any other line.
        """
        if (request := Request.of(command)) is None:
            return None
        only_looks = request.dry_run or request.action == "diff"
        with self._going_back({"command": command}, only_looks) as own:
            return request.answer(self.history, cwd or self.project.root, own)

    @cached_property
    def guard(self) -> Oversight:
        """The holds and the log, with ``pending``, ``approve``, ``deny`` and ``mark``."""
        return Oversight(**self.files)

    @property
    def files(self) -> dict[str, Any]:
        """The folder's own log and approvals, as the arguments of a guard."""
        self.project.create()
        return {"log": self.project.log, "approvals": self.project.approvals}

    @property
    def history(self) -> History:
        """The snapshots, under the owner's rules as they are now."""
        rules = Rules(**self.project.settings().get("snapshots", {}))
        # It is kept, since it remembers the listing that it last read.
        if self._history is None or self._history.rules != rules:
            with suppress(OSError):  # The history will say what is wrong.
                self.project.create()
            self._history = History(self.project.root, self.project.snapshots, rules)
        self._history.source.progress = self.progress
        return self._history

    def _admit(self, proposal: Proposal, confidence: Any) -> tuple[Report, Receipt]:
        """Allow a command and take its snapshot, or hold it."""
        report = Report(_new_id(), proposal.assessment.reach, Status.RAN)
        receipt = Receipt(report.id, "")
        try:
            with self._episode():
                return self._allow_or_hold(proposal, as_confidence(confidence), report, receipt)
        except _FILE_ERRORS as error:
            # On a full disk, an agent must still be able to look around and to undo.
            if proposal.needs_a_person or _needs_snapshot(proposal):
                reason = f"the guard cannot use its files in {self.project.folder} ({error})"
                report = replace(report, status=Status.HELD, reason=reason)
            return report, Receipt(report.id, "")

    def _allow_or_hold(
        self, proposal: Proposal, confidence: float | None, report: Report, receipt: Receipt
    ) -> tuple[Report, Receipt]:
        guard, episode = self.guard, self.guard.current_episode
        self._record_noted_reads()
        step, call = step_of(proposal, confidence), proposal.shown(report.id, confidence)
        permission = judge(guard, self.gate, proposal, step, dry_run=guard.shadow)
        if permission.own_hold:
            held = replace(report, id=permission.own_hold.id, status=Status.HELD)
            return replace(held, reason=permission.refusal), receipt

        receipt.episode, receipt.approved = episode.router.episode, bool(permission.approval)
        receipt.verdict = Verdict.REFUSE if permission.refusal else Verdict.RUN
        log_call(guard, episode, call, receipt, signals_of(episode.router, step))
        if guard.shadow:
            permission = Permission()
        elif permission.refusal and self._ask and permission.denied_by != "operator":
            permission = self._ask_about(proposal, call, permission, receipt)

        refusal, lacks_snapshot = permission.refusal, False
        if not refusal and _needs_snapshot(proposal):
            try:
                receipt.snapshot = self.history.before(
                    proposal.command, report.id, written=proposal.written
                )
                receipt.ran.append("snapshot")
            except SnapshotError as error:
                # A person may waive the snapshot, or else the command could never run.
                lacks_snapshot = not (permission.approval and permission.approval.waives_snapshot)
                refusal = f"no snapshot could be made ({error.__cause__})" if lacks_snapshot else ""

        if refusal:
            call = proposal.shown(report.id, confidence, refusal if lacks_snapshot else "")
            add_hold(guard, proposal, call, waives_snapshot=lacks_snapshot)
            receipt.step = step._replace(ran=False, verdict=Verdict.REFUSE)
            try_to_record(guard, receipt, None, None)
            approver = None if permission.denied_by else self._approver
            held = replace(report, status=Status.HELD, reason=refusal, approver=approver)
            return replace(held, notes=self._warnings()), receipt

        receipt.status = Status.RAN_AFTER_SNAPSHOT if receipt.snapshot else Status.RAN
        receipt.ran.append("shell")
        receipt.step = step._replace(verdict=Verdict.RUN)
        if proposal.assessment.reach is not Reach.READ:
            guard.holds.close(proposal, proposal.keys, runs_itself=True)
            episode.router.record(receipt.step)  # Earlier looks are out of date from now on.
        return replace(report, status=receipt.status, allowed_by=permission.allowed_by), receipt

    def _ask_about(
        self, proposal: Proposal, call: HeldCall, refused: Permission, receipt: Receipt
    ) -> Permission:
        assert self._ask is not None
        try:
            answer = callbacks.call(self._ask, call)
        except Exception as error:  # Its text is for the programmer, since it may hold a secret.
            return Permission(f"asking a person failed with {type(error).__name__}")
        receipt.ran.append(ASK_HUMAN)
        if answer is True:
            receipt.approved = True
            self.guard.holds.lift_denial(proposal, proposal.keys)
            return Permission(allowed_by="person")
        if answer is False:
            self.guard.holds.forbid(proposal.digest, "ask")
            return Permission("a person said no", denied_by="ask")
        return refused

    def _execute(self, proposal: Proposal, confinement: Confinement | None) -> tuple[int, str]:
        """Run a command that was allowed. No command is started anywhere else."""
        from revgate_agents.shell.running import run_captured  # A hook runs no command itself.

        answer = self.carry_out(proposal.command, proposal.cwd)
        return answer or (self.runner or run_captured)(proposal.command, proposal.cwd, confinement)

    def _measure(self, report: Report, receipt: Receipt) -> Report:
        """Record that a command has ended, and add what it lost to its report."""
        notes = []
        if receipt.logged or receipt.step:
            failure = None if report.exit_code == 0 else ToolFailure()
            notes += [
                f"Note: {each}." for each in try_to_record(self.guard, receipt, None, failure)
            ]
        try:
            if receipt.snapshot:
                command = self.history.after(report.id, is_local=report.reach is Reach.LOCAL)
                report = replace(report, loss=tuple(command.loss))
                notes += self._warnings()
            else:
                self.history.catch_up()
            report = replace(report, earlier=tuple(self.history.untold()))
        except LookupError:
            notes = ["The guard's files were removed while it ran, so it cannot be undone."]
        except SnapshotError as error:
            notes += [f"What it lost could not be measured: {error}"] if receipt.snapshot else []
        root = None if Path(self.project.root).is_dir() else self.project.root
        return replace(report, notes=tuple(notes), root=root)

    def _preview(self, proposal: Proposal, confidence: Any) -> Report:
        refusal = self.refusal(proposal, confidence)
        runs = Status.RAN_AFTER_SNAPSHOT if _needs_snapshot(proposal) else Status.RAN
        status = Status.HELD if refusal else runs
        return Report("", proposal.assessment.reach, status, reason=refusal or proposal.reason)

    def refusal(self, proposal: Proposal, confidence: Any) -> str:
        """Return why only a person could let a command run, or "". Nothing is remembered."""
        with self._episode():
            self._record_noted_reads()
            step = step_of(proposal, as_confidence(confidence))
            permission = judge(self.guard, self.gate, proposal, step, dry_run=True)
        return "" if self._is_shadow else permission.refusal

    def _proposal(
        self, command: str, found: Assessment, cwd: str | None, written: str = ""
    ) -> Proposal:
        start = os.path.realpath(Path(self.project.root, cwd or "."))
        uncovered = "" if found.reach is Reach.READ else why_uncovered(self.history, found)
        allowed = owner_allows(found, self._setting("allow") or ())
        return Proposal(command, found, start, written, uncovered, allowed, self.project.root)

    def _setting(self, name: str) -> Any:
        return self.project.settings().get("shell", {}).get(name)

    def _owners_gate(self) -> Gate | None:
        gate, text = self._setting("gate"), self._setting("gate_text")
        if text is None:
            return None if gate is None else Gate(gate)
        from revgate_agents.gate.file import GateFile  # Few owners have one, and it is slow.

        return GateFile.parse(text, gate).gate()

    def _warnings(self) -> tuple[str, ...]:
        return (_RULES_IGNORED,) if self.project.ignores_rules_file() else ()

    def _episode(self) -> AbstractContextManager[object]:
        """Enter the session, unless the caller is inside an episode of its own."""
        if self._session is None and self.guard.current_episode.name:
            return nullcontext()
        return self.guard.episode(self._session or _DEFAULT_SESSION)

    def _running(self, proposal: Proposal) -> AbstractContextManager[None]:
        """Note that a command runs, so that a change to the rules is not taken for the owner's."""
        if proposal.assessment.touches_guard or not _needs_snapshot(proposal):
            return nullcontext()
        return self.project.running()

    @contextmanager
    def _going_back(self, args: dict[str, Any], dry_run: bool) -> Iterator[str]:
        """Log an undo if that is possible, and yield its id. It can bring back an agent's rules."""
        own = _new_id()
        with ExitStack() as stack:
            with suppress(*_FILE_ERRORS):
                if not dry_run:
                    stack.enter_context(self.project.running())
                    stack.enter_context(self._episode())
                    stack.enter_context(logged_restore(self.guard, args, own))
            yield own

    def _record_noted_reads(self) -> None:
        """Add to the evidence the reads that a hook let run without loading the guard."""
        for read in self.project.take_reads()[-_MOST_READS_REPLAYED:]:
            found = Assessment(Reach.READ, "", read["command"], looks_at=tuple(read["looks"]))
            step = step_of(Proposal(found.key, found), None)._replace(failed=read["failed"])
            with self.guard.episode(read["session"] or _DEFAULT_SESSION):
                self.guard.current_episode.router.record(step)


def _needs_snapshot(proposal: Proposal) -> bool:
    """An undo takes its own snapshot, and must work when there is no room for a whole one."""
    return proposal.assessment.reach is not Reach.READ and not Request.of(proposal.command)


def _new_id() -> str:
    return os.urandom(6).hex()
