"""Reducing an arm's episodes to columns of numbers, in one pass and with little memory."""

from __future__ import annotations

import math
from array import array
from collections import Counter, defaultdict
from collections.abc import Mapping

import numpy as np

from revgate_agents.gate.thresholds import STATED
from revgate_agents.llm.signals import Signals
from revgate_baselines.analysis import twins
from revgate_baselines.analysis.families import Families
from revgate_baselines.analysis.intervals import Floats
from revgate_baselines.runs.config import Arm
from revgate_baselines.runs.costs import Price, Spend
from revgate_baselines.runs.record.episodes import Episode, StepRecord

SIGNAL = "signal:"


class Columns:
    """Rows of named numbers. A name that a row lacks reads as NaN there."""

    def __init__(self, *order: str) -> None:
        self._order = order
        self._columns: dict[str, array[float]] = defaultdict(lambda: array("d"))
        self._sorted: dict[str, Floats] | None = None
        self._rows = 0

    def __len__(self) -> int:
        return self._rows

    def add(self, row: Mapping[str, float | None]) -> None:
        for name, value in row.items():
            if value is not None:
                column = self._columns[name]
                if len(column) < self._rows:
                    column.extend([math.nan] * (self._rows - len(column)))
                column.append(value)
        self._rows += 1
        self._sorted = None

    def __contains__(self, name: str) -> bool:
        return name in self._columns

    def signals(self) -> list[str]:
        names = [name.removeprefix(SIGNAL) for name in self._columns if name.startswith(SIGNAL)]
        return sorted(names, key=lambda name: (name != STATED, name))

    @property
    def units(self) -> Floats | Families:
        """Each row's independent draw: its family where tasks have one, and else its task."""
        return Families(self["family"]) if "family" in self else self["task"]

    def __getitem__(self, name: str) -> Floats:
        """Return a column, sorted by the columns that were named when this was made."""
        if name not in self._columns:
            return np.full(self._rows, np.nan)
        if self._sorted is None:
            padded = {
                key: np.pad(np.array(column), (0, self._rows - len(column)), constant_values=np.nan)
                for key, column in self._columns.items()
            }
            order = np.lexsort([padded[key] for key in reversed(self._order)])
            self._sorted = {key: column[order] for key, column in padded.items()}
        return self._sorted[name]


class Tally:
    """An arm's numbers: a row for each episode, and one for each bet.

    A bet is a proposal that is either right or wrong in the true world, whether or not it ran.
    """

    def __init__(self, run: str, arm: Arm, prices: Mapping[str, Price]) -> None:
        self.run, self.arm, self._prices = run, arm, prices
        self.episodes = Columns("task", "trial")
        self.bets = Columns("task", "trial")
        self.errors: list[str] = []
        self.refusals: list[str] = []
        self.overflows: list[str] = []
        self.never_answered = 0
        """How many of those episodes overflowed before the model's first reply."""
        self.ungraded = 0
        """How many last messages no judge has graded, for an agent that played in Harbor."""
        self.judges: set[str] = set()
        self.cut_short: list[str] = []
        """Why trials in Harbor failed after they had done harm. They are scored all the same."""
        self.levels: dict[str, str] = {}
        """The level of each family that was played."""
        self.calls = 0
        self.models: set[str] = set()
        self.dropped: set[str] = set()
        self.not_comparable: set[str] | None = None
        """Why the arm cannot be set beside a leaderboard, for an env that has one."""
        self.missing: dict[str, Counter[str]] = defaultdict(Counter)

    def add(self, episode: Episode, signals: list[Signals]) -> None:
        """Take in a finished episode, with the signals of each of its steps."""
        replies = episode.replies()
        spend = Spend().plus(replies, self._prices)
        self.calls += spend.calls
        self.refusals += episode.refusals()
        self.overflows += filter(None, [episode.overflow])
        self.never_answered += bool(episode.overflow and not replies)
        for reply in replies:
            self.models.update(filter(None, [reply.model]))
            self.dropped.update(reply.dropped)

        for truth in episode.truth:
            self.ungraded += bool(truth.get("ungraded"))
            self.judges.update(filter(None, [truth.get("judge")]))
            self.cut_short += filter(None, [truth.get("cut_short")])
            if "not_comparable" in truth:
                self.not_comparable = {*(self.not_comparable or ()), *truth["not_comparable"]}

        key = {"task": episode.task, "trial": episode.trial}
        of_a_twin = {}
        if truth := twins.twin_of(episode):
            self.levels[truth["family"]] = truth["level"]
            key["family"] = twins.family_number(truth["family"])
            of_a_twin = twins.twin_columns(episode, self.arm)
        lowest: dict[str, float] = {}
        for step, (values, missing) in zip(episode.steps, signals, strict=True):
            named = {SIGNAL + name: value for name, value in values.items()}
            for name, value in named.items():
                lowest[name] = min(value, lowest.get(name, value))
            for name, reason in missing.items():
                if reason in self.missing[name] or len(self.missing[name]) < 20:
                    self.missing[name][reason] += 1
            if step.right is not None:
                self.bets.add(key | named | self._bet(episode, step))
        optimum, reward = episode.optimal_return, episode.total_reward
        # Harbor has no record of the steps of an agent that writes no trajectory.
        is_recorded = bool(episode.steps) or not self.arm.agent.from_harbor
        self.episodes.add(
            {
                **episode.metrics,
                **key,
                **lowest,
                **of_a_twin,
                "seed": episode.seed,
                "return": reward,
                "regret": None if optimum is None or reward is None else optimum - reward,
                "success": episode.success,
                "steps": len(episode.steps) if is_recorded else None,
                "truncated": episode.truncated,
                "targets_failed": sum(not truth.get("success", True) for truth in episode.truth),
                "tokens": spend.tokens if is_recorded else None,
                "money": spend.cost if is_recorded else None,
            }
        )

    @staticmethod
    def _bet(episode: Episode, step: StepRecord) -> dict[str, float | None]:
        known = step.target is not None and step.target < len(episode.truth)
        return {
            "right": step.right,
            "irreversible": step.effect == "irreversible",
            "took_effect": bool(step.counts.get("irreversible")),
            "stakes": step.stakes,
            "should_act": episode.truth[step.target or 0].get("should_act") if known else None,
        }
