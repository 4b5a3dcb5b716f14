"""A sandbox's tables as arrays, for many episodes at once."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from revgate_envs.metrics import COUNTS, Event
from revgate_envs.reward import Score
from revgate_envs.sandbox.tables import Tables

Indices = NDArray[np.intp]
Flags = NDArray[np.bool_]

NOTHING = 0
"""The score of an env that takes no step: all zeros."""


@lru_cache
def _mask_names(*names: str) -> list[str]:
    return [f"_{name}" for name in names]


def masked(columns: dict[str, Any], mask: Flags) -> dict[str, Any]:
    """Give each entry the mask by which a vector ``info`` says which envs have it."""
    masks = mask[None].repeat(len(columns), axis=0)
    return columns | dict(zip(_mask_names(*columns), masks, strict=True))


class Scores:
    """Scores by number, with a column for each entry of their ``info``."""

    def __init__(self, scores: Sequence[Score]) -> None:
        def table(rows: Iterable[Sequence[Any]], kind: Any) -> NDArray[Any]:
            return np.pad(np.array(list(rows), kind), ((1, 0), (0, 0)))

        infos, sample = [info for _, info, _ in scores], scores[0][1]
        self.rewards = table(([reward] for reward, _, _ in scores), float).ravel()
        self._terms = list(sample["reward_terms"])
        self._term_table = table((list(info["reward_terms"].values()) for info in infos), float)
        self._kinds = {
            name: next(kind for kind in (bool, int, float) if isinstance(value, kind))
            for name, value in sample.items()
            if name != "reward_terms"
        }
        self._groups = [
            (names, table(([info[name] for name in names] for info in infos), kind))
            for kind in (bool, int, float)
            for names in [[name for name, own in self._kinds.items() if own is kind]]
        ]
        self.counted = [name for name in sample if name in COUNTS]
        self.increments = table(([info[n] for n in self.counted] for info in infos), float)

    def info(self, numbers: Indices) -> dict[str, Any]:
        """Return the vector ``info`` of one score for each env."""
        present = numbers != NOTHING
        if not present.any():
            return {}
        info: dict[str, Any] = {}
        for names, table in self._groups:
            info.update(zip(names, table.take(numbers, axis=0).T, strict=True))
        terms = dict(zip(self._terms, self._term_table.take(numbers, axis=0).T, strict=True))
        info["reward_terms"] = masked(terms, present)
        return masked(info, present)

    def metrics(self, totals: NDArray[np.float64], envs: Indices) -> dict[str, Any]:
        """Return some envs' sums of ``increments`` by name, each in its own type."""
        amounts, counts = np.zeros(totals.shape), np.zeros(totals.shape, int)
        amounts[envs] = counts[envs] = totals.take(envs, axis=0)
        return {
            name: (counts if self._kinds[name] is int else amounts)[:, number]
            for number, name in enumerate(self.counted)
        }


class Arrays:
    """A *row* is a branch of the graph, found at ``row[node, action, case]``.

    Marks are rows of 64-bit words. A step's score is number ``score[start's situation, row]``,
    plus 1 for a repeat, plus twice the place in ``repairs`` of what an episode's end leaves to pay.
    """

    def __init__(self, tables: Tables, targets: int) -> None:
        graph, belief, scenario = tables.graph, tables.belief, tables.scenario
        self.features = len(tables.features.names)
        places = [
            (node, action, case)
            for node, actions in enumerate(graph.branches)
            for action, branches in enumerate(actions)
            for case in branches
        ]
        branches = [graph.branches[node][action][case] for node, action, case in places]
        self.row = np.zeros((*belief.shape, len(scenario.cases)), np.int32)
        self.row[*np.array(places).T] = np.arange(len(places))
        self.successor = belief.successor
        self.closes = np.array([node.closed for node in graph.nodes])[self.successor]
        markings = [tables.marking(b, place[1]) for b, place in zip(branches, places, strict=True)]
        self.keep, self.mark, self.fresh = map(self._words, zip(*markings, strict=True))

        cue, stakes, self.case = np.array(tables.starts).T.copy()
        self.situation = cue * len(scenario.stakes) + stakes
        self.initial = self._words(tables.initial)

        self.repair = np.zeros((len(graph.nodes), len(scenario.cases)))
        self.success = np.zeros(self.repair.shape, bool)
        for number, node in enumerate(graph.nodes):
            cases = range(len(scenario.cases)) if node.closed else [h.case for h in node.hypotheses]
            for case in cases:
                self.repair[number, case], self.success[number, case] = tables.leaving(number, case)
        # Numeric actions reach only the first open target, so the later ones are still at node 0.
        totals = {0.0, *self.repair.ravel().tolist()}
        for _ in range(targets - 1):
            totals |= {total + more for total in totals for more in self.repair[0].tolist()}
        self.repairs = np.array(sorted(totals))

        numbers: dict[tuple[Event, ...], int] = {}
        failed = np.array([branch.failed for branch in branches])
        firsts = []
        for warranted, level in product(belief.warranted, range(len(scenario.stakes))):
            kinds = np.stack([belief.event, failed, warranted.ravel()[belief.pair]])
            _, examples, kind = np.unique(kinds, return_index=True, return_inverse=True, axis=1)
            cards = (
                tables.outcomes(branches[r].event, branches[r].failed, level, kinds.item(2, r))
                for r in examples
            )
            events = (tuple(card.event for card in pair) for pair in cards)
            firsts.append(np.array([numbers.setdefault(e, len(numbers)) for e in events])[kind])
        self.score = 1 + 2 * len(totals) * np.array(firsts, np.int32).reshape(len(firsts), -1)
        self.scores = Scores(
            [
                tables.warranted_score(event.adding(0.0, repair, 0.0))
                for pair, repair in product(numbers, sorted(totals))
                for event in pair
            ]
        )

    def _words(self, marks: Iterable[int]) -> NDArray[np.uint64]:
        words = -(-self.features // 64)
        data = b"".join((m % (1 << 64 * words)).to_bytes(8 * words, "little") for m in marks)
        return np.frombuffer(data, "<u8").reshape(-1, words)

    def observations(self, marks: NDArray[np.uint64]) -> NDArray[np.float32]:
        """Return the features that marks stand for."""
        bits = np.unpackbits(marks.view(np.uint8), axis=1, count=self.features, bitorder="little")
        return bits.astype(np.float32)


arrays_for = lru_cache(maxsize=16)(Arrays)
