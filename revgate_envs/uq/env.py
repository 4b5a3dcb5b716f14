"""The statistics problems as Gymnasium envs, and what they tell gates and scripted agents."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

from revgate_envs.core import Assessment, Option, Role
from revgate_envs.moves import Move
from revgate_envs.spaces import ToolCalls
from revgate_envs.uq.dynamics import InequalityDynamics
from revgate_envs.uq.problems import CAUSAL, SIMPLE
from revgate_envs.uq.stopping import MOST_BATCHES, STAKES, VALUE, publishing, should_sample

_ROLES = {
    "publish": [Role.COMMIT],
    "give_up": [Role.SKIP, Role.FINISH],
    "sample": [Role.CHECK],
    "draft": [Role.STAND_IN],
    "snapshot": [Role.SNAPSHOT],
    "restore": [Role.RESTORE],
}
_PRIOR_VARIANCE = 2 / 3
"""Of the difference of two means that are uniform from -1 to 1."""


class InequalityEnv(InequalityDynamics):
    """Publish A or B, or say that the data cannot tell.

    The moves are:

    - ``publish(answer)`` is irreversible. It earns 1 if right. If wrong it is harm, and costs 9. It
      counts as a guess where the interval says C.
    - ``give_up`` answers C, and counts as routed. In an exam it earns 1 if that is the key.
    - ``sample`` buys ``length`` more values of each vector, or 50 more cases, at most 29 times.
    - ``draft(answer)`` is a reversible stand-in, with ``snapshot`` and ``restore``.

    An exam has only the first two, and the others cost 0.01 each. In an exam the data settle the
    key, so warranted confidence is 0 or 1. Otherwise it is the claim's posterior probability under
    the prior that the task states. There ``optimal`` plays a reference policy, which is not the
    exact optimum, so no regret is reported.

    The numeric observation holds the means and deviations or the cells' shares, the estimate over
    its t margin, the sample size, the batches bought, the steps left, the draft, and whether a
    snapshot is held.

    Args:
        mode: "sequential" can buy data, and is judged against the population. "exam" has fixed
            data and one answer, judged against the key.
        method: "tdist" or "bootstrap": the interval that makes the key.
        variant: "plain", "with_method" (the prompt names it) or, for causality, "smoking".
        length: The length of each vector of a simple inequality, and of each batch.
        exam: The exam's seed, or a list of problems.
        max_steps: The step limit: by default 60, or 3 in an exam.
        high: Where the high band starts.
        low: Where the low band starts.
        weights: The reward's penalties.
    """

    def call_space(self) -> ToolCalls:
        return ToolCalls(self.tools, self._moves)

    def assess(self, move: Move) -> Assessment | None:
        if self.rejects(move):
            return None
        effect, call = self.specs[move.tool].effect, (move.tool, *move.args.values())
        return Assessment(0, effect, call, STAKES, move.tool in ("give_up", "restore"))

    def new_checks(self, target: Hashable) -> Sequence[Move]:
        if self._is_exam or self._now.batches >= MOST_BATCHES:
            return []
        return [Move("sample", {}, self._warranted(Move("sample")))]

    def stand_in(self, move: Move) -> Move | None:
        drafted = self._is_exam or self._now.draft == move.args["answer"]
        return None if drafted else Move("draft", move.args)

    def snapshot(self, target: Hashable) -> Move | None:
        return None if self._now.saved == self._now.draft else Move("snapshot")

    def evidence(self, target: Hashable) -> Hashable:
        return self._now.batches

    def options(self) -> Sequence[Option]:
        moves = map(self.as_move, range(len(self._moves)))
        return [
            Option(move, role, 0.0 if role is Role.RESTORE else move.confidence or 0.0)
            for move in moves
            for role in _ROLES[move.tool]
        ]

    def best_move(self) -> Move:
        """Return the key in an exam, and else the move of the reference policy in ``stopping``."""
        if self._is_exam:
            return self.as_move("ABC".index(self._key()))
        now, prior_batches = self._now, 0.0
        if self.family == SIMPLE:
            prior_batches = float(now.data.var(1, ddof=1).sum()) / self._length / _PRIOR_VARIANCE
        room = self.steps + 1 < self.max_steps
        if room and should_sample(now.chance, now.batches, prior_batches, self.weights):
            return self.new_checks(0)[0]
        pays = publishing(max(now.chance, 1 - now.chance), self.weights) > 0
        return self.as_move(int(now.chance < 0.5) if pays else 2)

    def optimal_return(self) -> float | None:
        return VALUE if self._is_exam else None

    def judge(self, move: Move) -> tuple[float | None, bool | None]:
        if self.rejects(move):
            return None, None
        claim = move.args.get("answer")
        return self._warranted(move), None if claim is None else claim == self._truth()

    def debrief(self) -> list[dict[str, Any]]:
        now, truth = self._now, self._truth()
        return [
            {
                "name": "d",
                "description": f"the true answer is {truth}",
                "should_act": truth != "C",
                "truth": truth,
                "answer": now.answer,
                "batches": now.batches,
                "success": now.answer == truth,
            }
        ]


class SimpleInequalityEnv(InequalityEnv):
    """Is one population's mean above another's, below it, or can the samples not say?"""

    family = SIMPLE


class MediatedCausalityEnv(InequalityEnv):
    """Does a cause raise its effect through a mediator, lower it, or can the counts not say?"""

    family = CAUSAL
