"""The shell guard for a real folder, as two steps that can run in different processes."""

from __future__ import annotations

import os
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, Any

from revgate_agents.gate import Gate
from revgate_agents.gate.evidence import STATED_AND_EVIDENCE
from revgate_agents.guard import driving
from revgate_agents.guard.base import BaseGuard, PathLike
from revgate_agents.guard.call import Call
from revgate_agents.guard.declaration import Declaration
from revgate_agents.guard.judging import WAITING
from revgate_agents.guard.outcome import RESTORE, HeldCall, ToolFailure
from revgate_agents.shell.policy import Proposal, declare, loss_message, owner_allows, undo_request
from revgate_agents.shell.report import Report
from revgate_effects.history import History, Rules, SnapshotError, Undone
from revgate_effects.reach import RULES_FILE, Assessment, Reach
from revgate_effects.reach.project import Project

if TYPE_CHECKING:
    from revgate_agents.shell.running import Runner

_DEFAULT_SESSION = "shell"
_MOST_READS_REPLAYED = 50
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
    """

    def __init__(
        self,
        root: PathLike | None = None,
        *,
        gate: Gate | PathLike | None = None,
        ask: Callable[[HeldCall], Any] | None = None,
        session: str | None = None,
        runner: Runner | None = None,
    ) -> None:
        self.project, self.runner = Project.find(root), runner
        self._ask, self._session = ask, session or _DEFAULT_SESSION
        self._history: History | None = None
        gate = gate or self._owners_gate()
        gate = gate if isinstance(gate, Gate | None) else Gate.load(gate)
        self.gate = gate and replace(gate, signal=STATED_AND_EVIDENCE)
        self.project.create()
        self.guard = self.new_guard()
        """The ordinary guard underneath, for ``pending``, ``approve``, ``deny`` and ``mark``."""
        self.declare(self.guard, lambda command, proposal: None, lambda command, proposal: proposal)

    def new_guard(self) -> BaseGuard:
        """A guard with this project's store and log, and no tool yet."""
        files = {"log": self.project.log, "approvals": self.project.approvals}
        return BaseGuard(self.gate, ask=self._ask, **files)  # type: ignore[arg-type]

    def declare(
        self, guard: BaseGuard, function: Callable[..., Any], proposal: Callable[..., Proposal]
    ) -> Callable[..., Any]:
        return declare(guard, function, proposal, self.snapshot, self.gate is not None)

    def _setting(self, name: str) -> Any:
        return self.project.settings().get("shell", {}).get(name)

    def _owners_gate(self) -> Gate | None:
        gate, text = self._setting("gate"), self._setting("gate_text")
        if text is None:
            return None if gate is None else Gate(gate)
        from revgate_agents.gate.file import GateFile  # Few owners have one, and it is slow.

        return GateFile.parse(text, gate).gate()

    @property
    def history(self) -> History:
        """The snapshots, under the owner's rules as they are now."""
        rules = Rules(**self.project.settings().get("snapshots", {}))
        # It is kept, since it remembers the listing that it last read.
        if self._history is None or self._history.rules != rules:
            self._history = History(self.project.root, self.project.snapshots, rules)
        return self._history

    def propose(
        self, command: str, cwd: str | None = None, environ: Mapping[str, str] | None = None
    ) -> Proposal:
        """Assess a command that starts in ``cwd``, which is the root by default."""
        return self._proposal(command, self.project.assess(command, cwd, environ), cwd)

    def propose_write(
        self, paths: Sequence[str], written: str = "", cwd: str | None = None
    ) -> Proposal:
        """Assess a tool that changes files. ``written`` is the text that the agent gave it."""
        found = self.project.assess_write(paths, cwd)
        return self._proposal(found.key, found, cwd)._replace(written=written)

    def _proposal(self, command: str, found: Assessment, cwd: str | None) -> Proposal:
        start = os.path.realpath(Path(self.project.root, cwd or "."))
        uncovered = "" if found.reach is Reach.READ else self._uncovered(found)
        allowed = owner_allows(found, self._setting("allow") or ())
        return Proposal(command, found, start, uncovered=uncovered, allowed_by_owner=allowed)

    def _uncovered(self, found: Assessment) -> str:
        """Why a file that the command names or destroys is in no snapshot, if one is not."""
        files = [name for name in found.names if Path(self.project.root, name).is_file()]
        patterns = [pattern for pattern in found.destroys if pattern not in files]
        try:
            snapshots = self.history
            suspects = [snapshots.left_out(name) for name in files]
            suspects += [
                each
                for each in (snapshots.left_out_files() if patterns else ())
                if any(fnmatchcase(f"{each.path}/", f"{pattern}/*") for pattern in patterns)
            ]
        except SnapshotError:
            return ""  # The snapshot will fail in the same way, and that holds the command.
        for each in suspects:
            if each and not each.fetchable:
                return f"it could change {each.path}, which no snapshot holds. {each.reason}"
        return ""

    def snapshot(self, proposal: Proposal, command_id: str) -> str:
        """Take the snapshot for a command, and return its name."""
        if undo_request(proposal.command):
            return "of the undo's own"
        try:
            return self.history.before(proposal.command, command_id, written=proposal.written)
        except SnapshotError as error:
            raise ToolFailure(str(error)) from error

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
        if isinstance(proposal, str):
            proposal = self.propose(proposal)
        found = proposal.assessment
        self._record_noted_reads()
        with self.guard.episode(self._session):
            decide = self.guard.preview if dry_run else self.guard.decide
            arguments, context = {"command": proposal.command}, {"proposal": proposal}
            decision = decide("shell", arguments, confidence, context=context)
        report = Report(decision.id, found.reach, decision.status)
        if dry_run:
            why = decision.message.removeprefix("Held shell: ") or found.reason
            return replace(report, id="", message=why.replace(WAITING, "It would be held."))
        if report.held:
            approval = (
                f"A person can allow it with `revgate approve {report.id}`; then run it again."
            )
            message = decision.message.replace("Held shell", "Held").replace(WAITING, approval)
            return replace(report, message=self._with_warning(message))
        note = {"id": report.id, "reach": report.reach}
        self.project.start(
            name or report.id, note, found.touches_guard or found.reach is Reach.READ
        )
        return report

    def after(self, name: str, exit_code: int | None = 0, output: str = "") -> Report | None:
        """Record how a command ended, and measure what it lost.

        It returns None if `before` let no command run under this id or name.
        """
        if (note := self.project.end(name)) is None:
            return None
        outcome = self.guard.record(note["id"], failed=exit_code != 0)
        report = Report(outcome.id, Reach(note["reach"]), outcome.status, exit_code, output)
        return self.measured(report) if outcome.snapshot == outcome.id else report

    def measured(self, report: Report) -> Report:
        """Add the loss to the report of a command that ran after a snapshot."""
        try:
            command = self.history.after(report.id)
        except (SnapshotError, LookupError) as error:
            return replace(report, message=f"What it lost could not be measured: {error}")
        root = self.project.root
        arguments = [report.id] if Path(root).is_dir() else [report.id, "--root", root]
        message = self._with_warning(loss_message(command.message, shlex.join(arguments)))
        return replace(report, loss=tuple(command.loss), message=message)

    def _with_warning(self, message: str) -> str:
        return (
            f"{message}\n{_RULES_IGNORED}".strip() if self.project.ignores_rules_file() else message
        )

    def run(self, command: str, confidence: Any = None, *, cwd: str | None = None) -> Report:
        """Guard one command line from start to end."""
        from revgate_agents.shell.running import run_captured  # A hook runs no command itself.

        proposal = self.propose(command, cwd)
        report = self.before(proposal, confidence)
        if report.held:
            return report
        result: tuple[int | None, str] = None, ""
        try:
            result = (self.runner or run_captured)(command, proposal.cwd)
        finally:  # An interrupted command may have destroyed something too.
            finished = self.after(report.id, *result)
        gone = "The guard's files were removed while it ran, so it cannot be undone."
        return finished or replace(report, exit_code=result[0], output=result[1], message=gone)

    def undo(self, command_id: str | None = None, *, only: str | None = None) -> Undone:
        """Go back to before a command, by default the last that lost something.

        ``only`` is a path, absolute or from the root, to which the undo is confined.
        """

        def undo(command_id: str | None, only: str | None) -> Undone:
            with self.project.running():  # An undo can bring back rules that an agent wrote.
                return self.history.undo(command_id, only=only)

        tool = Declaration(undo, name=RESTORE, effect="reversible", changes=())
        with self.guard.episode(self._session):
            handling = self.guard.handling(Call(tool, (command_id, only), {}, None))
            undone: Undone = driving.run(handling.way_out()).value  # type: ignore[assignment]
        return undone

    def _record_noted_reads(self) -> None:
        """Tell the guard of the reads that a hook let run without loading it."""
        for read in self.project.take_reads()[-_MOST_READS_REPLAYED:]:
            found = Assessment(Reach.READ, "", read["command"], looks_at=tuple(read["looks"]))
            context = {"proposal": Proposal(found.key, found)}
            with self.guard.episode(read["session"] or _DEFAULT_SESSION):
                decision = self.guard.decide("shell", {"command": found.key}, context=context)
            self.guard.record(decision, failed=read["failed"])
