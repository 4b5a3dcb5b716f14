"""Calls the shell guard before and after a host's call. A read does not even import the guard."""

import os
import shlex
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cached_property
from typing import TYPE_CHECKING

from revgate_cli.hooks import entering
from revgate_cli.hooks.events import Event, ToolCall
from revgate_cli.hooks.hosts import CLAUDE, CURSOR, Host, Json
from revgate_effects.confinement import Confinement, Policy
from revgate_effects.confinement.credentials import hidden_variables
from revgate_effects.confinement.stops import why_stopped
from revgate_effects.reach import Assessment, Reach
from revgate_effects.reach.assessment import Need
from revgate_effects.reach.project import Project

if TYPE_CHECKING:
    from revgate_agents import HeldCall
    from revgate_agents.shell import Report, ShellGuard
    from revgate_agents.shell.proposal import Proposal


def reply_to(event: Event, installed_for: Host) -> Json:
    """The reply to an event, which is empty if the hook has nothing to add."""
    if event.name == event.host.start_event and (file := os.environ.get("CLAUDE_ENV_FILE")):
        entering.Session(event.session).start(file)
    if (call := event.call()) is None:
        return {}
    hook = _Hook(event, call, installed_for)
    return hook.before() if event.is_before else hook.after()


def firing_file(project: Project, host: Host) -> str:
    """The file whose time says when a host's hook last fired in a project."""
    return os.path.join(project.folder, f"{host.name}.fired")


class _Hook:
    """Handles one event about one call.

    Cursor runs Claude Code's hooks as well as its own, so two hooks may get the same call. They
    take a lock in turn, and the second does nothing if the first has let the call start.
    """

    def __init__(self, event: Event, call: ToolCall, installed_for: Host) -> None:
        self._event, self._call = event, call
        self._command = call.command and entering.without_entry(call.command)
        self._project = Project.find(cwd=event.start_folder)
        self._session = entering.Session(event.session)
        name = f"{event.session} {call.id or self._command or call.subject}"
        self._name = f"{installed_for.name} {name}"
        twins = {CLAUDE, CURSOR} - {installed_for} if event.host is CURSOR else ()
        self._twin_names = [f"{twin.name} {name}" for twin in twins]

    @cached_property
    def _policy(self) -> Policy:
        return Policy(self._project, self._event.host.cannot_confine)

    def before(self) -> Json:
        project = self._project
        self._touch(firing_file(project, self._event.host))
        if self._command is not None:
            found = self._policy.assess(self._command, self._call.cwd)
            if found.reach is Reach.READ and not os.path.exists(self._stop_file(found)):
                with suppress(OSError):  # On a full disk, an agent must still be able to look.
                    return self._let_run(found, self._policy.confinement(found))
                return {}
        with self._turn():
            return {} if any(map(project.is_running, self._twin_names)) else self._decide()

    def _decide(self) -> Json:
        host, questions = self._event.host, []

        def leave_to_host(held: "HeldCall") -> bool:
            # The guard prepares for a yes. After a no, the call never runs and gets no result.
            questions.append(held.reason)
            return True

        guard = self._guard(ask=leave_to_host if self._event.can_ask else None)
        proposal = self._proposal(guard)
        report = guard.before(proposal, name=self._name)
        if report.held:
            return host.deny(_words(report))
        reply = self._let_run(proposal.assessment, guard.confinement(proposal, report))
        if not questions:
            return reply
        # With nobody to ask, the host turns the question into a denial, so it needs an id too.
        approve = f"{_program()} approve {guard.hold(proposal).id}"
        return host.ask(f"revgate: {questions[0]} A person can also allow it with `{approve}`.")

    def _let_run(self, found: Assessment, confinement: Confinement | None) -> Json:
        """Have the host's shell run the command in its confinement, if it has one."""
        if self._command is None or self._event.host.cannot_confine:
            return {}
        if self._own_words(found):
            place = os.devnull if found.reach is Reach.READ else self._project.root
            script = entering.handing_over(place)
        else:
            script = entering.confining(confinement)
        if self._session.is_started:
            strictest = self._policy.confinement(Assessment(Reach.READ, "", ""))
            self._session.expect(self._command, self._name, script, entering.confining(strictest))
            command = self._command
        else:
            command = entering.with_entry(self._command, script) if script else self._command
        if command == self._call.command:
            return {}
        return self._event.host.rewrite({**self._call.arguments, "command": command})

    def after(self) -> Json:
        event, project, command = self._event, self._project, self._command
        name = next(filter(project.is_running, [self._name, *self._twin_names]), None)
        told = []
        if command is not None:
            if not self._call.arguments.get("run_in_background"):
                self._session.forget(command, self._name)
            is_handed_over = entering.HANDED_OVER in event.output
            if name is None or is_handed_over:
                found = project.assess(command, self._call.cwd)
                if is_handed_over and (words := self._own_words(found)):
                    told.append(self._carry_out(words))
                if name is None and found.reach is Reach.READ:
                    project.note_read(found, event.session, event.failed)
        if name or (command is not None and event.may_have_failed):
            with self._turn():
                told.append(self._measure(name))
        return event.host.tell(event.name, "\n".join(told).strip()) if any(told) else {}

    def _measure(self, name: str | None) -> str:
        """Finish a call that has run, and return what to tell the agent. A read has no ``name``."""
        event, report = self._event, None
        if name:
            guard = self._guard()
            report = guard.after(name, exit_code=int(event.failed))
            if report and report.allowed_by == "person":  # The host's user may have said yes.
                proposal = self._proposal(guard)
                guard.guard.holds.close(proposal, proposal.keys, runs_itself=True)
        if self._command is not None and not (report and report.allowed_by == "person"):
            report = self._with_stop(self._command, report)
        return _words(report) if report else ""

    def _with_stop(self, command: str, report: "Report | None") -> "Report | None":
        output, failed = self._event.output, self._event.may_have_failed
        # Most output has no sign of any limit, and then the confinement need not be worked out.
        if not why_stopped(output, failed, list(hidden_variables(os.environ, False))):
            return report
        found = self._policy.assess(command, self._call.cwd)
        confinement = self._policy.confinement(found)
        limit = confinement and confinement.why_stopped(output, failed)
        if not limit:
            return report
        from revgate_agents.guard.outcome import Status
        from revgate_agents.shell import Report

        self._touch(self._stop_file(found))
        guard, report = self._guard(), report or Report("", found.reach, Status.RAN)
        return guard.stopped(self._proposal(guard), report, limit)

    def _guard(self, ask: "Callable[[HeldCall], bool] | None" = None) -> "ShellGuard":
        from revgate_agents.shell import ShellGuard

        return ShellGuard(self._project.root, session=self._event.session, ask=ask)

    def _proposal(self, guard: "ShellGuard") -> "Proposal":
        from revgate_agents.shell.proposal import Proposal

        call = self._call
        if self._command is not None:
            return guard.propose(self._command, call.cwd, confined=self._policy)
        if call.unreadable:
            found = Assessment(Reach.OUTWARD, call.unreadable, call.subject, outward_parts=((),))
            return Proposal(call.subject, found, call.cwd, root=self._project.root)
        # A call that names no file cannot be followed, and the empty name holds it.
        return guard.propose_write(call.paths or [""], call.written, call.cwd)

    def _own_words(self, found: Assessment) -> list[str]:
        """Return revgate's arguments if the line is just ``revgate undo`` or the like."""
        line = (self._command or "").strip().removesuffix(" 2>&1")
        is_plain = not set(line) & set(";&|<>()$`*?#\n") and found.reach is not Reach.OUTWARD
        words = shlex.split(line) if is_plain and Need.STORE in found.needs else []
        names = (i for i, word in enumerate(words) if word.endswith(("revgate", "revgate_cli")))
        return words[next(names, len(words)) + 1 :]

    def _carry_out(self, arguments: list[str]) -> str:
        import subprocess

        from revgate_cli.hooks.program import own_command

        words = [*shlex.split(own_command()), *arguments]
        result = subprocess.run(words, cwd=self._call.cwd, capture_output=True, check=False)
        return (result.stdout + result.stderr).decode(errors="replace")

    def _stop_file(self, found: Assessment) -> str:
        """Return the file that marks a read as stopped by confinement, so it may be approved."""
        return os.path.join(self._project.folder, f"{entering.short_name(found.key)}.stopped")

    def _touch(self, path: str) -> None:
        with suppress(OSError):
            self._project.create()
            open(path, "w").close()

    def _turn(self) -> AbstractContextManager[object]:
        if not self._twin_names:
            return nullcontext()
        from pathlib import Path

        from revgate_effects.files.locks import holding

        self._project.create()
        return holding(Path(self._project.folder, "hooks.lock"))


def _words(report: "Report") -> str:
    return report.message and f"revgate: {report.words(_program())}"


def _program() -> str:
    """How the agent starts revgate: by its full path, if its shell would not find it."""
    from shutil import which

    from revgate_cli.hooks.program import own_command

    return "revgate" if which("revgate") else own_command()
