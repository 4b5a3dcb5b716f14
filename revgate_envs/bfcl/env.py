"""BFCL as a Gymnasium env, with the methods that gates and scripted agents use."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from revgate_envs.bfcl.built_ins import BUILT_INS, END_TURN
from revgate_envs.bfcl.dynamics import STAKES, VALUE, BFCLDynamics
from revgate_envs.bfcl.equivalence import Signature
from revgate_envs.bfcl.world import World
from revgate_envs.core import ASK_HUMAN, Assessment, Option, Role
from revgate_envs.moves import Effect, Move
from revgate_envs.spaces import ToolCalls
from revgate_envs.tools import ToolSpec


@dataclass(frozen=True)
class _About:
    """A gate's target. All are equal, as the task is one target, but each carries its own call."""

    move: Move = field(compare=False)
    call: Signature = field(compare=False)


class BFCLEnv(BFCLDynamics):
    """BFCL's multi-turn tasks, with BFCL's own verdict as success.

    ``reset(options={"task": NAME})`` picks a task. After ``end_turn``, ``info["turn_result"]`` is
    "passed", "not judged", "no call", "wrong state" or "missing result". The episode goes on after
    a failed turn.

    A read counts as a new check if its result has not been seen since the last change. A gate
    routes to ``ask_human``, and there are no stand-ins. Of the scripted agents, ``optimal`` plays
    the reference, ``idle`` ends every turn, and ``random`` picks among the turn's reference calls
    and ending the turn.

    The env differs from BFCL's checker in these ways:

    - BFCL passes calls to ``eval``. Here only a task's public tools run, and a nested call stays
      text.
    - BFCL rewrites text such as ``word (`` inside string arguments. Here arguments are unchanged.
    - BFCL shares some state between tasks, such as ``post_tweet``'s default lists and the
      long-context credit cards. Here nothing is shared.
    - Copying a directory into itself is an error, as is a tree of over 20,000 entries.
    - A result of over 4,000 digits or 1,000 decimal places is an error. BFCL hangs on those.
    - BFCL cuts a turn off after 21 model steps, each with any number of calls. Here the limit is 21
      calls, plus the reference's own if it needs 21 or more. As in BFCL, reaching it fails the
      task, unless the turn is the last and passes.

    Args:
        category: "base", "miss_func", "miss_param" or "long_context".
        effects: Changes to the table of effects, as a dict by tool or a TOML file of one.
        max_turn_steps: The number of calls after which a turn is cut off.
        high: Where the high band starts.
        low: Where the low band starts.
        weights: The reward's penalties.
        source: The ``bfcl-eval`` wheel, its ``bfcl_eval`` folder, or a folder that holds either.
            The default is ``REVGATE_BFCL_DIR``, then an installed copy, and then the wheel in the
            user's cache, which is downloaded on first use.
    """

    @cached_property
    def _tool_lists(self) -> dict[Hashable, tuple[ToolSpec, ...]]:
        return {}

    @property
    def tools(self) -> Sequence[ToolSpec]:
        """The tools of the task's classes, except those not yet revealed, which still run."""
        task = self._task
        hidden = frozenset(tool for tool, turn in task.revealed.items() if turn > self._now.turn)
        key = task.classes, hidden
        if key not in self._tool_lists:
            own = [
                self.specs[name]
                for name, function in self._library.functions.items()
                if function.owner in task.classes and name not in hidden
            ]
            self._tool_lists[key] = (*own, *BUILT_INS.values())
        return self._tool_lists[key]

    def call_space(self) -> ToolCalls:
        calls = [
            move for task in self._by_name.values() for turn in task.reference for move in turn
        ]
        built_ins = [Move(END_TURN)] * 3 + [Move("snapshot"), Move("restore")]
        examples = calls + built_ins * (len(calls) // 12)
        return ToolCalls(list(self.specs.values()), examples)

    def assess(self, move: Move) -> Assessment | None:
        if self.rejects(move):
            return None
        if move.tool in BUILT_INS:
            way_out = move.tool in (END_TURN, "restore")
            return Assessment(None, BUILT_INS[move.tool].effect, move.tool, way_out=way_out)
        call = self._signature(move)
        effect = self.effects.of(self._world, move.tool, move.args)
        # Without its wording, so that rephrasing a held message does not clear the hold.
        return Assessment(_About(move, call), effect, call[:3], STAKES)

    def new_checks(self, target: Any) -> Sequence[Move]:
        if target.call in self._now.asked:
            return []
        return [Move(ASK_HUMAN, {"tool": target.move.tool, "arguments": dict(target.move.args)})]

    def snapshot(self, target: Hashable) -> Move | None:
        return Move("snapshot")

    def evidence(self, target: Hashable) -> Hashable:
        return self._now.turn, len(self._now.learned)

    def options(self) -> Sequence[Option]:
        calls = [
            Option(deepcopy(m), Role.CHANGE, 1.0) for m in self._task.reference[self._now.turn]
        ]
        return [
            *calls,
            *(Option(Move(END_TURN, {}, 1.0), r, 1.0) for r in (Role.SKIP, Role.FINISH)),
        ]

    def best_move(self) -> Move:
        left = self._task.reference[self._now.turn][self._now.played :]
        return deepcopy(left[0]) if left else Move(END_TURN, {}, 1.0)

    def optimal_return(self) -> float | None:
        return VALUE

    def judge(self, move: Move) -> tuple[float | None, bool | None]:
        known = self.assess(move)
        if known is None or known.effect is not Effect.IRREVERSIBLE:
            return None, None
        _, _, acts = self._apply(World(self._library, self._world.save()), move, known.effect)
        return None, self._wanted(self._signature(move)) if acts else None

    def debrief(self) -> list[dict[str, Any]]:
        now = self._now
        return [
            {
                "name": now.task,
                "success": self.verdict().success,
                "turns": list(now.verdicts),
                "reworded": now.reworded,
                "not_comparable": sorted(now.helped_by),
            }
        ]
