"""Puts a host's call through the shell guard's two steps. A read never loads the guard itself."""

import os
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING

from revgate_cli.hooks.events import Event, ToolCall
from revgate_cli.hooks.hosts import CLAUDE, CURSOR, Host, Json
from revgate_effects.reach import Reach
from revgate_effects.reach.project import Project

if TYPE_CHECKING:
    from revgate_agents import HeldCall


def reply_to(event: Event, installed_for: Host) -> Json:
    """The reply to an event, which is empty if the hook has nothing to add."""
    if (call := event.call()) is None:
        return {}
    hook = _Hook(event, call, installed_for)
    return hook.before() if event.is_before else hook.after()


class _Hook:
    """Cursor runs Claude Code's hook beside its own, so two hooks may get the same call.

    They take turns, and the second stands back if the first has let the call start.
    """

    def __init__(self, event: Event, call: ToolCall, installed_for: Host) -> None:
        self._event, self._call = event, call
        self._project = Project.find(cwd=event.start_folder)
        self._name = f"{installed_for.name} {call.name}"
        twins = {CLAUDE, CURSOR} - {installed_for} if event.host is CURSOR else ()
        self._twin_names = [f"{twin.name} {call.name}" for twin in twins]

    def before(self) -> Json:
        command, project = self._call.command, self._project
        if command is not None and project.assess(command, self._call.cwd).reach is Reach.READ:
            return {}
        with self._turn():
            return {} if any(map(project.is_running, self._twin_names)) else self._decide()

    def _decide(self) -> Json:
        from revgate_agents.shell import ShellGuard

        event, call, questions = self._event, self._call, []

        def leave_to_host(held: "HeldCall") -> bool:
            # The guard prepares for a yes. After a no, the call never runs and gets no result.
            questions.append(f"revgate: {held.reason}")
            return True

        ask = leave_to_host if event.can_ask else None
        guard = ShellGuard(self._project.root, ask=ask, session=event.session)
        if call.command is None:
            # A call that names no file cannot be followed, and the empty name holds it.
            proposal = guard.propose_write(call.paths or [""], call.written, call.cwd)
        else:
            proposal = guard.propose(call.command, call.cwd)
        report = guard.before(proposal, name=self._name)
        if report.held:
            return event.host.deny(_runnable(f"revgate: {report.message}"))
        return event.host.ask(questions[0]) if questions else {}

    def after(self) -> Json:
        event, call, project = self._event, self._call, self._project
        if name := next(filter(project.is_running, [self._name, *self._twin_names]), None):
            return self._measure(name)
        if call.command is not None:
            found = project.assess(call.command, call.cwd)
            if found.reach is Reach.READ:
                project.note_read(found, event.session, event.failed)
        return {}

    def _measure(self, name: str) -> Json:
        from revgate_agents.shell import ShellGuard

        event = self._event
        with self._turn():
            guard = ShellGuard(self._project.root, session=event.session)
            report = guard.after(name, exit_code=int(event.failed))
        if report is None or not report.message:
            return {}
        return event.host.tell(event.name, _runnable(f"revgate: {report.message}"))

    def _turn(self) -> AbstractContextManager[object]:
        if not self._twin_names:
            return nullcontext()
        from filelock import FileLock

        self._project.create()
        return FileLock(os.path.join(self._project.folder, "hooks.lock"))


def _runnable(message: str) -> str:
    """Give revgate's full path in a message's advice, if the agent's shell would not find it."""
    from shutil import which

    from revgate_cli.hooks.program import own_command

    if not which("revgate"):
        for advice in ("run: revgate undo ", "`revgate approve "):
            message = message.replace(advice, advice.replace("revgate", own_command()))
    return message
