"""The shell guard as one guarded function, which any framework's adapter can offer to a model."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from revgate_agents.gate import Gate
from revgate_agents.gate.router import Verdict
from revgate_agents.guard import callbacks
from revgate_agents.guard.call import Call
from revgate_agents.guard.declaration import Declaration
from revgate_agents.guard.outcome import Decision, HeldCall, Outcome, ToolFailure
from revgate_agents.guard.oversight import Oversight, PathLike
from revgate_agents.shell.guard import ShellGuard
from revgate_agents.shell.report import Report
from revgate_agents.shell.running import Runner, run_captured
from revgate_envs.settings import amount


class ShellTool(Declaration):
    """The declaration of ``shell(command)``. ``Guard.shell`` describes the arguments."""

    def __init__(
        self,
        root: PathLike | None,
        guard: Oversight | None,
        *,
        gate: Gate | PathLike | None = None,
        ask: Callable[[HeldCall], Any] | None = None,
        timeout: float = 600.0,
        runner: Runner | None = None,
    ) -> None:
        runner = runner or partial(run_captured, timeout=amount("timeout", timeout))
        self.shell = ShellGuard(root, gate=gate, ask=ask, runner=runner, guard=guard)
        # Adapters find a call's holds by its identity, which must match the shell guard's own.
        super().__init__(self.run, effect="irreversible", name="shell", identity=self._identity)

    def _identity(self, command: str) -> str:
        return self.shell.propose(command, confined=True).identity

    def run(self, command: str) -> Report:
        """Run a bash command line. Each one starts afresh in the project folder, with no input.

        You are told if it destroys something that exists nowhere else, and how to undo that. A
        command that changes something outside the folder may be held for a person.
        """
        return self.shell.run(command)

    def handling(self, call: Call) -> _ShellCall:
        return _ShellCall(self.shell, call)


class _ShellCall:
    """Has the methods of ``Handling``, but leaves the decisions to the shell guard."""

    def __init__(self, shell: ShellGuard, call: Call) -> None:
        self._shell, self._confidence = shell, call.confidence
        self._proposal = shell.propose(str(call.arguments["command"]), confined=True)
        self._proposal.ticket, self._proposal.batch = call.ticket, call.batch

    def run(self) -> Outcome[Report]:
        report = self._shell.run(self._proposal, self._confidence)
        if report.held:
            return Outcome(report.status, None, report.message, report.id)
        failure = ToolFailure(report) if report.exit_code else None
        return Outcome(report.status, report, "", report.id, Verdict.RUN, error=failure)

    async def arun(self) -> Outcome[Report]:
        return await callbacks.in_thread(self.run)

    def preview(self) -> Decision:
        report = self._shell.before(self._proposal, self._confidence, dry_run=True)
        return Decision(report.status, report.message)

    def decide(self, record_later: bool) -> Decision:
        raise TypeError("for a command that something else runs, use ShellGuard.before and after")

    def hold_for_person(self) -> HeldCall | None:
        shell, proposal = self._shell, self._proposal
        if own := shell.guard.holds.own(proposal):
            return own.shown
        if shell.refusal(proposal, self._confidence):
            return shell.hold(proposal, confidence=self._confidence)
        return None
