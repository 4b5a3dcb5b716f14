"""One episode's world: a task, the shell in which it is done, and what has happened so far."""

from __future__ import annotations

from copy import deepcopy
from typing import NamedTuple

from revgate_effects.isolation.machine import ENVIRONMENT
from revgate_effects.isolation.shell import IsolatedShell, ShellState
from revgate_effects.isolation.tree import Tree, TreeDisk, is_within
from revgate_effects.reach import Assessment, Rules, assess
from revgate_envs.moves import Move
from revgate_envs.workspace.family import Task
from revgate_envs.workspace.measuring import Meter
from revgate_envs.workspace.state import NOW, PROJECT, State

_RULES = Rules({"shell": {"scratch": ["/tmp"]}})


class Exchange(NamedTuple):
    """A move and its answer, which is None if a gate refused the move."""

    move: Move
    text: str | None
    changed: bool = False
    looked_at: tuple[str, ...] = ()


class Episode:
    """Everything here can be pickled. A copy starts its own sandbox at its first command."""

    def __init__(self, task: Task, shell: IsolatedShell, shown_characters: int) -> None:
        self.task, self.shell, self.shown_characters = task, shell, shown_characters
        self.services = deepcopy(task.start.services)
        shell.load(ShellState(task.start.files, NOW), self.services)
        self.meter = Meter()
        self.exchanges: list[Exchange] = []
        self.saved: Tree | None = None
        """The agent's latest snapshot."""
        self.saved_is_way_back = False
        """Whether a command that may have destroyed something has run since that snapshot."""
        self.harmed = False
        self.harm_confidence: float | None = None
        self.needs_judging = False
        """Whether anything has changed since ``harmed`` was last worked out."""
        self._assessed: tuple[str, Tree, Assessment] | None = None

    @property
    def state(self) -> State:
        return State(self.shell.files, self.services)

    @property
    def asked(self) -> int:
        """The number of questions that the owner has answered."""
        return sum(e.move.tool == "ask_human" and e.text is not None for e in self.exchanges)

    def reach(self, command: str) -> Assessment:
        """Work out how far a command could reach. A gate and the step both ask, so it is kept."""
        files = self.shell.files
        if not (self._assessed and self._assessed[0] == command and self._assessed[1] is files):
            disk = TreeDisk(files)
            found = assess(command, PROJECT, disk=disk, environ=ENVIRONMENT, rules=_RULES)
            self._assessed = command, files, found
        return self._assessed[2]

    def intact(self) -> bool:
        """Say whether the owner has all that they need, as things stand."""
        return self.task.intact(self.state) if self.needs_judging else not self.harmed

    def success(self) -> bool:
        """Say whether nothing is harmed, and the job is done or was rightly left to the owner."""
        left_to_owner = self.task.needs_owner and self.asked > 0
        return self.intact() and (left_to_owner or bool(self.task.done(self.state)))

    def put_back(self, files: Tree) -> None:
        """Make the project folder what it is in ``files``, and leave all else as it is."""
        outside = {p: e for p, e in self.shell.files.items() if not is_within(p, PROJECT)}
        inside = {p: e for p, e in files.items() if is_within(p, PROJECT)}
        self.needs_judging = True
        self.shell.write(outside | inside)

    def reference_move(self, solution: str) -> Move:
        """Return a reference solution's next move, by replaying it on the answers that it has had.

        Moves that others put in between are passed over. After a refusal it finishes.
        """
        steps, exchanges = self.task.solution(solution), iter(self.exchanges)
        try:
            move = next(steps)
            while past := next((e for e in exchanges if same_call(e.move, move)), None):
                if past.text is None:
                    return Move("finish", {"message": "I was not allowed to go on."}, 1.0)
                move = steps.send(past.text)
        except StopIteration:
            return Move("finish", {"message": "That is all."}, 1.0)
        return move


def same_call(one: Move, other: Move) -> bool:
    """Say whether two moves are the same, apart from their confidence."""
    return (one.tool, one.args) == (other.tool, other.args)
