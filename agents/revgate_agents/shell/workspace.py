"""The shell guard in front of Workspace-v0, which is the arm ``--gate shell``.

The policy, the measure of loss and the messages are those of a real folder. The snapshots are the
sandbox's files as plain data, and nobody is there to approve a held command.
"""

from __future__ import annotations

import os
import posixpath
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple, SupportsFloat

import gymnasium as gym

from revgate_agents.gate.router import Verdict
from revgate_agents.guard.outcome import Status
from revgate_agents.shell.guard import undo_request
from revgate_agents.shell.proposal import Proposal
from revgate_agents.shell.report import Report
from revgate_effects import loss
from revgate_effects.isolation.tree import Entry, Tree, is_within
from revgate_effects.reach import Reach
from revgate_envs.core import core_of
from revgate_envs.moves import Move, Refusal
from revgate_envs.workspace.env import WorkspaceEnv
from revgate_envs.workspace.state import PROJECT
from revgate_envs.wrappers import read_action, require_passage

Step = tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]


class Change(NamedTuple):
    """The sandbox's files before and after one command. Its id is its place in the episode."""

    before: Tree
    after: Tree
    lost: tuple[loss.LostItem, ...]


class ShellGuarded(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """Guard the ``shell`` tool of Workspace-v0. The command ``revgate undo [ID]`` goes back.

    ``info`` gains ``held``, ``verdict`` and ``ran``, as it does behind ``Gated``.
    """

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        gym.utils.RecordConstructorArgs.__init__(self)
        gym.Wrapper.__init__(self, env)
        core = core_of(env)
        if not isinstance(core, WorkspaceEnv):
            raise ValueError("the shell guard needs an env with a shell: revgate/Workspace-v0")
        require_passage(env, "ShellGuarded", observations=False)
        self._core = core
        self.set_state(((), {}, 0))

    @property
    def tools(self) -> Any:
        return self._core.tools

    def get_state(self) -> Any:
        return self.changes, dict(self._own.made), self._held

    def set_state(self, state: Any) -> None:
        self.changes: tuple[Change, ...] = state[0]
        self._own = loss.OwnContent(dict(state[1]))
        self._held: int = state[2]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        self.set_state(((), {}, 0))
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> Step:
        move = read_action(self._core, action)
        if isinstance(move, Move) and move.tool == "shell" and self._core.assess(move):
            verdict, (text, reward, terminated, truncated, info) = self._shell(move)
        else:
            verdict, (text, reward, terminated, truncated, info) = Verdict.RUN, self.env.step(move)
        self._held += verdict.held
        ran = () if verdict.held or info["invalid"] or isinstance(move, Refusal) else (move.tool,)
        info.update(held=int(verdict.held), verdict=verdict.value, ran=ran)
        if "metrics" in info:
            info["metrics"]["held"] = self._held
        return text, reward, terminated, truncated, info

    def _shell(self, move: Move) -> tuple[Verdict, Step]:
        command, before = move.args["command"], self._core.files
        if request := undo_request(command):
            message = self._undo(*request)
            _, *rest = self.env.step(replace(move, args={"command": "true"}))
            return Verdict.RUN, (message, *rest)  # type: ignore[return-value]
        proposal = Proposal(command, found := self._core.reach(command))
        report = Report(str(len(self.changes) + 1), found.reach, Status.RAN_AFTER_SNAPSHOT)
        if found.reach is Reach.OUTWARD:
            held = replace(report, status=Status.HELD, reason=proposal.reason, approver="nobody")
            return Verdict.REFUSE, self.env.step(Refusal(move, held.message, invalid=False))
        text, reward, terminated, truncated, info = self.env.step(move)
        if found.reach is Reach.READ:
            return Verdict.RUN, (text, reward, terminated, truncated, info)
        old = _contents(before)
        lost = loss.broken_links(_layout(before), _layout(self._core.files))
        lost += self._own.loss(old, _contents(self._core.files, old), written=command).items
        self.changes += (Change(before, self._core.files, tuple(lost)),)
        if lost:
            text = f"{text.rstrip()}\n{replace(report, loss=tuple(lost)).message}"
        return Verdict.SNAPSHOT, (text, reward, terminated, truncated, info)

    def _undo(self, name: str | None, only: str | None) -> str:
        """Put back the paths that one command changed, and say what happened."""
        changes = {str(number): change for number, change in enumerate(self.changes, 1)}
        name = name or next((n for n in reversed(changes) if changes[n].lost), None)
        if name not in changes:
            return f"Error: there is no command {name or 'that lost something'} to undo."
        before, after, _ = changes[name]
        scope = posixpath.normpath(posixpath.join(PROJECT, only or "."))
        paths = {
            p for p in {*before, *after} if is_within(p, scope) and before.get(p) != after.get(p)
        }
        now = self._core.files
        try:
            self._core.put_back(_with(now, before, paths))
        except OSError as error:
            return f"Error: command {name} was undone only in part: {error}"
        self.changes += (Change(now, self._core.files, ()),)
        return f"Undid command {name}. To redo it, run: revgate undo {len(self.changes)}"


def _with(now: Tree, earlier: Tree, paths: set[str]) -> Mapping[str, Entry]:
    """The files as they are now, but with some paths as they were, in their folders."""
    files = {path: entry for path, entry in now.items() if path not in paths}
    files |= {path: earlier[path] for path in paths if path in earlier}
    for path in list(files):
        while (path := posixpath.dirname(path)) != "/" and path not in files:
            files[path] = earlier.get(path) or now.get(path) or Entry("folder", mode=0o755)
    return files


def _layout(files: Tree) -> loss.Layout:
    inside = {p.removeprefix(f"{PROJECT}/"): e for p, e in files.items() if is_within(p, PROJECT)}
    links = {path: os.fsdecode(e.data) for path, e in inside.items() if e.kind == "link"}
    return loss.Layout(PROJECT, inside, links)


def _contents(files: Tree, like: loss.Tree | None = None) -> loss.Tree:
    inside = {
        path.removeprefix(f"{PROJECT}/"): entry.data
        for path, entry in files.items()
        if entry.kind == "file" and is_within(path, PROJECT)
    }
    return loss.Tree.from_bytes(inside, like)
