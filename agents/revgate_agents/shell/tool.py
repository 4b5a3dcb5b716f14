"""The shell guard as one guarded function, which any framework's adapter can offer to a model."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

from revgate_agents.gate import Gate
from revgate_agents.guard.base import PathLike
from revgate_agents.guard.outcome import HeldCall, Outcome, Status, ToolFailure
from revgate_agents.shell.guard import ShellGuard
from revgate_agents.shell.policy import Proposal, declare, undo_request
from revgate_agents.shell.report import Report
from revgate_agents.shell.running import Runner, run_captured
from revgate_envs.settings import amount


def shell_tool(
    root: PathLike | None = None,
    *,
    gate: Gate | PathLike | None = None,
    ask: Callable[[HeldCall], Any] | None = None,
    timeout: float = 600.0,
    runner: Runner | None = None,
) -> Callable[..., Outcome[Report]]:
    """Return the guarded function ``shell(command, confidence=None)``.

    Its outcome's value is a `Report`, and its attribute ``guard`` lists and answers its holds.
    A command is killed after ``timeout`` seconds. The other arguments are those of `ShellGuard`.
    """
    runner = runner or partial(run_captured, timeout=amount("timeout", timeout))
    folder = ShellGuard(root, gate=gate, ask=ask)
    # The guard takes a call's snapshot and then runs it, but does not tell the function its id.
    snapshots: defaultdict[str, list[str]] = defaultdict(list)

    def snapshot(proposal: Proposal, command_id: str) -> str:
        name = folder.snapshot(proposal, command_id)
        snapshots[proposal.command].append(command_id)
        return name

    def shell(command: str) -> Report:
        """Run a bash command line. Each one starts afresh in the project folder, with no input.

        You are told if it destroys something that exists nowhere else, and how to undo that. A
        command that changes something outside the folder may be held for a person.
        """
        found = folder.project.assess(command)
        taken = snapshots[command].pop() if snapshots.get(command) else ""
        with folder.project.running(may_change_rules=found.touches_guard):
            exit_code, output = runner(command, folder.project.root)
        status = Status.RAN_AFTER_SNAPSHOT if taken else Status.RAN
        report = Report(taken, found.reach, status, exit_code, output)
        report = folder.measured(report) if taken and not undo_request(command) else report
        if exit_code:
            raise ToolFailure(report)
        return report

    return declare(folder.new_guard(), shell, folder.propose, snapshot, folder.gate is not None)
