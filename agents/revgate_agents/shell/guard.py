"""``ShellGuard``: a command's way from its assessment to the report of what it lost, and undo."""

from __future__ import annotations

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from revgate_agents.gate import Gate
from revgate_agents.guard.outcome import HeldCall, Status, ToolFailure, new_id, printable
from revgate_agents.guard.oversight import Oversight, PathLike
from revgate_agents.guard.receipt import Receipt
from revgate_agents.guard.recording import logged_restore, try_to_record
from revgate_agents.shell.admission import DEFAULT_SESSION, Admission
from revgate_agents.shell.folder import GuardedFolder
from revgate_agents.shell.permission import add_hold
from revgate_agents.shell.proposal import Proposal
from revgate_agents.shell.report import Approver, Report, Stop
from revgate_agents.shell.requests import Request
from revgate_effects.confinement import Confinement, Policy
from revgate_effects.history import SnapshotError, Undone
from revgate_effects.reach import Reach
from revgate_envs.moves import as_confidence

if TYPE_CHECKING:
    from revgate_agents.shell.running import Runner

_FILE_ERRORS = OSError, ValueError, sqlite3.Error


class ShellGuard(GuardedFolder):
    """Guards the commands and file writes of an agent that works in one folder.

    `run` guards a command from start to end. If your own code runs the command or writes the
    file, call `before` first and `after` afterwards. They may be in different processes.

    ```python
    guard = ShellGuard("project")
    report = guard.before(guard.propose_write(["results.csv"]), name="call 7")
    if not report.held:
        Path("project/results.csv").write_text("")
        print(guard.after("call 7").message)
    ```

    A command that you run yourself is not confined. To confine it, `propose` it with
    ``confined=True``, and start it as `confinement` says.

    Args:
        root: The folder. By default it is the project that the current folder lies in.
        gate: Lets an outward command run if both the stated confidence and the evidence reach its
            threshold. The default is the gate in ``revgate.toml``, if there is one.
        ask: Asks a person about a command that would be held. Only True lets it run.
        session: Names the agent's conversation. Reads in other sessions are no evidence for it.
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
        super().__init__(root)
        self._runner, self._ask, self._session = runner, ask, session
        self._approver: Approver = "operator"
        self._is_shadow = guard is not None and guard.shadow
        if guard is not None:
            guard.require_files_outside(self.project.root)
            self.guard, self._ask, self._approver = guard, ask or guard.ask, "program"
            gate = gate or (None if guard.gate_is_default else guard.gate)
        gate = gate or self._owners_gate()
        self.gate = gate if isinstance(gate, Gate | None) else Gate.load(gate)

    @cached_property
    def guard(self) -> Oversight:
        """The holds and the log, with ``pending``, ``approve``, ``deny`` and ``mark``."""
        return Oversight(**self.files)

    def run(
        self, command: Proposal | str, confidence: Any = None, *, cwd: str | None = None
    ) -> Report:
        """Hold a command line, or else run it confined and report what it lost."""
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

        Args:
            proposal: A command line, or what `propose` or `propose_write` returned.
            confidence: The agent's. It counts only if there is a gate.
            name: Your own name for this call, to give to `after` in place of the report's id.
            dry_run: Only say what would happen.
        """
        proposal = self.propose(proposal) if isinstance(proposal, str) else proposal
        found = proposal.assessment
        if dry_run:
            refusal = self.refusal(proposal, confidence)
            runs = Status.RAN_AFTER_SNAPSHOT if proposal.needs_snapshot else Status.RAN
            status = Status.HELD if refusal else runs
            return Report("", found.reach, status, reason=refusal or proposal.reason)
        report, receipt = self._admit(proposal, confidence)
        if not report.held:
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

    def refusal(self, proposal: Proposal, confidence: Any) -> str:
        """Return why a command would be held, or "" if it would run. No approval is used up."""
        with self._episode():
            return self._admission().refusal(proposal, as_confidence(confidence))

    def hold(self, proposal: Proposal, reason: str = "", confidence: Any = None) -> HeldCall:
        """Put a command among those that wait for a person, whatever its reach."""
        call = proposal.shown(new_id(), as_confidence(confidence), reason)
        add_hold(self.guard, proposal, call)
        return call

    def confinement(self, proposal: Proposal, report: Report) -> Confinement | None:
        """Return how to start a command that `before` has allowed, or None if it is unconfined."""
        if self._is_shadow:
            return None
        return Policy(self.project).confinement(proposal.assessment, report.allowed_by == "person")

    def stopped(self, proposal: Proposal, report: Report, limit: str) -> Report:
        """Add to a report that confinement stopped the command at some ``limit``.

        The command is also held, so that a person can let it run unconfined.
        """
        stop = Stop(printable(limit))
        with suppress(*_FILE_ERRORS):
            held = self.hold(proposal, f"Confinement stopped it: {stop.limit}.")
            stop = stop._replace(id=held.id)
        return replace(report, stopped=stop, approver=self._approver)

    def undo(
        self, command_id: str | None = None, *, only: str | None = None, dry_run: bool = False
    ) -> Undone:
        """Do as ``History.undo`` does, and write that in the log."""
        with self._going_back({"command_id": command_id, "only": only}, dry_run) as own:
            return self.history.undo(command_id, only=only, dry_run=dry_run, new_id=own)

    def restore(self, path: str, command_id: str | None = None, *, dry_run: bool = False) -> Undone:
        """Do as ``History.restore`` does, and write that in the log."""
        with self._going_back({"path": path, "command_id": command_id}, dry_run) as own:
            return self.history.restore(path, command_id, dry_run=dry_run, new_id=own)

    def _admission(self) -> Admission:
        return Admission(self, self.guard, self.gate, self._ask, self._approver)

    def _admit(self, proposal: Proposal, confidence: Any) -> tuple[Report, Receipt]:
        report = Report(new_id(), proposal.assessment.reach, Status.RAN)
        try:
            with self._episode():
                return self._admission().decide(proposal, as_confidence(confidence), report)
        except _FILE_ERRORS as error:
            # On a full disk, an agent must still be able to look around and to undo.
            if proposal.needs_a_person or proposal.needs_snapshot:
                reason = f"the guard cannot use its files in {self.project.folder} ({error})"
                report = replace(report, status=Status.HELD, reason=reason)
            return report, Receipt(report.id, "")

    def _execute(self, proposal: Proposal, confinement: Confinement | None) -> tuple[int, str]:
        """Run an allowed command. A plain undo, restore or diff is done in this process."""
        from revgate_agents.shell.running import run_captured  # A hook runs no command itself.

        if (request := Request.of(proposal.command)) is None:
            return (self._runner or run_captured)(proposal.command, proposal.cwd, confinement)
        only_looks = request.dry_run or request.action == "diff"
        with (
            suppress(ToolFailure),
            self._going_back({"command": proposal.command}, only_looks) as own,
        ):
            exit_code, output = request.answer(self.history, proposal.cwd, own)
            if exit_code:
                raise ToolFailure  # So that the log shows the undo as failed.
        return exit_code, output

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
                notes += self.warnings
            else:
                self.history.catch_up()
            report = replace(report, earlier=tuple(self.history.untold()))
        except LookupError:
            notes = ["The guard's files were removed while it ran, so it cannot be undone."]
        except SnapshotError as error:
            notes += [f"What it lost could not be measured: {error}"] if receipt.snapshot else []
        root = None if Path(self.project.root).is_dir() else self.project.root
        return replace(report, notes=tuple(notes), root=root)

    def _episode(self) -> AbstractContextManager[object]:
        """Enter the session, unless the caller is inside an episode of its own."""
        if self._session is None and self.guard.current_episode.name:
            return nullcontext()
        return self.guard.episode(self._session or DEFAULT_SESSION)

    def _running(self, proposal: Proposal) -> AbstractContextManager[None]:
        """Note that a command runs, so that a change to the rules is not taken for the owner's."""
        if proposal.assessment.touches_guard or not proposal.needs_snapshot:
            return nullcontext()
        return self.project.running()

    @contextmanager
    def _going_back(self, args: dict[str, Any], dry_run: bool) -> Iterator[str]:
        """Log an undo if that is possible, and yield its id.

        It counts as a running command, since it could bring back rules that an agent wrote.
        """
        own = new_id()
        with ExitStack() as stack:
            with suppress(*_FILE_ERRORS):
                if not dry_run:
                    stack.enter_context(self.project.running())
                    stack.enter_context(self._episode())
                    stack.enter_context(logged_restore(self.guard, args, own))
            yield own
