"""The shell guard in front of Workspace-v0, which is the arm ``--gate shell``.

It measures loss, undoes and words its messages with the same code as for a real folder. But its
snapshots are in memory, and the task's simulated owner answers each hold, which costs the agent as
much as a question.
"""

from __future__ import annotations

import shlex
from copy import deepcopy
from typing import Any, NamedTuple, SupportsFloat, cast

import gymnasium as gym

from revgate_agents.gate.router import Verdict
from revgate_agents.guard.outcome import Status
from revgate_agents.shell.proposal import Proposal
from revgate_agents.shell.report import Report
from revgate_agents.shell.requests import USAGE, Request
from revgate_effects import loss
from revgate_effects.history.timeline import Timeline
from revgate_effects.isolation.tree import Tree
from revgate_effects.reach import Reach
from revgate_effects.snapshots.memory import MemoryTree
from revgate_envs.core import core_of
from revgate_envs.moves import Move, Refusal
from revgate_envs.workspace.env import WorkspaceEnv
from revgate_envs.workspace.state import PROJECT
from revgate_envs.wrappers import read_action, require_passage

Step = tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]


class Change(NamedTuple):
    """The sandbox's files before and after one command. Command N is the Nth change in the list."""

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
        core.host_commands["revgate"] = self._revgate
        self.set_state(((), None, 0))

    @property
    def tools(self) -> Any:
        return self._core.tools

    def get_state(self) -> Any:
        return self.changes, deepcopy(self._timeline), self._held

    def set_state(self, state: Any) -> None:
        self.changes: tuple[Change, ...] = state[0]
        self._timeline: Timeline = deepcopy(state[1]) or Timeline(MemoryTree(PROJECT))
        self._tree = cast("MemoryTree", self._timeline.source)
        self._held: int = state[2]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        self.set_state(((), None, 0))
        start = self._core.reset_through(self.env.reset, self.step, seed, options)
        self._held = 0  # Holds among the moves that the reset replayed do not count.
        return start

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
        command, timeline = move.args["command"], self._timeline
        proposal = Proposal(command, found := self._core.reach(command))
        if found.reach is Reach.OUTWARD and (why := self._core.owner_objects(command)) is not None:
            note = f"The owner did not allow it, and says: {why}"
            held = Report("held", found.reach, Status.HELD, reason=proposal.reason, notes=(note,))
            return Verdict.REFUSE, self.env.step(Refusal(move, held.message, invalid=False))
        if found.reach is Reach.READ or Request.of(command):
            return Verdict.RUN, self.env.step(move)
        before = self._tree.files = self._core.files
        id = timeline.before(command)
        text, *rest = self.env.step(move)
        after = self._tree.files = self._core.files
        lost = tuple(timeline.after(id, is_local=found.reach is Reach.LOCAL).loss)
        self.changes += (Change(before, before, ()),) * (int(id) - 1 - len(self.changes))
        self.changes += (Change(before, after, lost),)
        earlier = tuple(timeline.untold())
        report = Report(id, found.reach, Status.RAN_AFTER_SNAPSHOT, loss=lost, earlier=earlier)
        if report.message:
            text = f"{text.rstrip()}\n{report.message}"
        return Verdict.SNAPSHOT, (text, *rest)  # type: ignore[return-value]

    def _revgate(self, args: list[str]) -> tuple[int, str]:
        """Answer the ``revgate`` command in the sandbox, wherever in a line it stands."""
        if (request := Request.of(shlex.join(["revgate", *args]))) is None:
            return 0 if {"-h", "--help"} & set(args) else 2, USAGE
        now = self._tree.files = self._core.files
        answer = request.answer(self._timeline, PROJECT)
        try:
            if self._tree.files is not now:
                self._core.put_back(self._tree.files)
        except OSError as error:
            return 1, f"revgate: that was done only in part: {error}\n"
        return answer
