"""A guarded folder: its owner's rules, its snapshots, and what a command would do there."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from revgate_agents.gate import Gate
from revgate_agents.guard.oversight import PathLike
from revgate_agents.shell.proposal import Proposal, owner_allows, why_uncovered
from revgate_effects.confinement import Policy
from revgate_effects.history import History, Rules
from revgate_effects.reach import RULES_FILE, Assessment, Reach
from revgate_effects.reach.project import Project

_RULES_IGNORED = (
    f"{RULES_FILE} was changed while a guarded command ran, so the earlier rules stay in force "
    "until its owner saves it again."
)


class GuardedFolder:
    """The part of a `ShellGuard` that assesses commands. It decides nothing and runs nothing."""

    def __init__(self, root: PathLike | None) -> None:
        self.project = Project.find(root)
        self._history: History | None = None
        self.progress: Callable[[int, int], None] | None = None
        """Called during a snapshot with the number of files read, and the number to read."""

    def propose(
        self,
        command: str,
        cwd: str | None = None,
        environ: Mapping[str, str] | None = None,
        *,
        confined: bool | Policy = False,
    ) -> Proposal:
        """Assess a command line, for `before` or `run`.

        Args:
            cwd: Where it starts. By default that is the root.
            environ: Its environment variables. By default they are this process's.
            confined: True promises that you will run it in its `confinement`. A change to a path
                that is not known beforehand then counts as local, and is not held.
        """
        if not confined:
            return self._proposal(command, self.project.assess(command, cwd, environ), cwd)
        policy = Policy(self.project) if confined is True else confined
        proposal = self._proposal(command, policy.assess(command, cwd, environ), cwd)
        refusal = policy.refusal(proposal.assessment) if proposal.needs_snapshot else ""
        return replace(proposal, uncovered=proposal.uncovered or refusal)

    def propose_write(
        self, paths: Sequence[str], written: str = "", cwd: str | None = None
    ) -> Proposal:
        """Assess a tool call that writes, edits or deletes files, for `before`.

        ``written`` is the text that the agent gave the tool. An edit that it spells out is not
        reported as a loss. In the owner's ``allow`` patterns, each file is ``write PATH``.
        """
        found = self.project.assess_write(paths, cwd)
        return self._proposal(found.key, found, cwd, written)

    @property
    def history(self) -> History:
        """The folder's snapshots, under the owner's current settings."""
        rules = Rules(**self.project.settings().get("snapshots", {}))
        # A History caches the listing that it read last, so it is reused.
        if self._history is None or self._history.rules != rules:
            with suppress(OSError):  # The history will say what is wrong.
                self.project.create()
            self._history = History(self.project.root, self.project.snapshots, rules)
        self._history.source.progress = self.progress
        return self._history

    @property
    def files(self) -> dict[str, Any]:
        """The paths of the folder's own log and approvals, as keywords for a ``Guard``."""
        self.project.create()
        return {"log": self.project.log, "approvals": self.project.approvals}

    @property
    def warnings(self) -> tuple[str, ...]:
        """A sentence for the agent if ``revgate.toml`` is being ignored, and otherwise nothing."""
        return (_RULES_IGNORED,) if self.project.ignores_rules_file() else ()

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
