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
Entries = list[NDArray[Any]]
"""The entries of an ``info``, with a row for each env: one array for each of ``_KINDS``."""

_KINDS = (int, float, bool)

NOTHING = 0
"""The score of an env that takes no step: all zeros."""


@lru_cache
def _mask_names(*names: str) -> list[str]:
    return [f"_{name}" for name in names]


def masked(columns: dict[str, Any], mask: Flags) -> dict[str, Any]:
    """Give each entry the mask by which a vector ``info`` says which envs have it."""
    return columns | dict.fromkeys(_mask_names(*columns), mask.copy())


class Scores:
    """Scores by number, with a column for each entry of their ``info``."""

    def __init__(self, scores: Sequence[Score]) -> None:
        def table(rows: Iterable[Sequence[Any]], kind: Any) -> NDArray[Any]:
            return np.pad(np.array(list(rows), kind), ((1, 0), (0, 0)))

        infos, sample = [info for _, info, _ in scores], scores[0][1]
        self.rewards = table(([reward] for reward, _, _ in scores), float).ravel()
        self._terms = list(sample["reward_terms"])
        self._term_table = table((list(info["reward_terms"].values()) for info in infos), float)
        kinds = {
            name: next(kind for kind in (bool, int, float) if isinstance(value, kind))
            for name, value in sample.items()
            if name != "reward_terms"
        }
        self._names = [[name for name in kinds if kinds[name] is kind] for kind in _KINDS]
        self._tables = [
            table(([info[name] for name in names] for info in infos), kind)
            for names, kind in zip(self._names, _KINDS, strict=True)
        ]

    def entries(self, numbers: Indices) -> Entries:
        """Return the entries of one score for each env."""
        return [table.take(numbers, axis=0) for table in self._tables]

    def info(self, numbers: Indices, entries: Entries) -> dict[str, Any]:
        """Return the vector ``info`` of one score for each env, given its entries."""
        present = numbers != NOTHING
        if not present.any():
            return {}
        info: dict[str, Any] = {}
        for names, columns in zip(self._names, entries, strict=True):
            info.update(zip(names, columns.T, strict=True))
        terms = dict(zip(self._terms, self._term_table.take(numbers, axis=0).T, strict=True))
        info["reward_terms"] = masked(terms, present)
        return masked(info, present)

    def metrics(self, totals: Entries, envs: Indices) -> dict[str, Any]:
        """Return the counts among some envs' summed entries, by name. Other envs get zeros."""
        metrics: dict[str, Any] = {}
        for names, sums in zip(self._names, totals, strict=False):
            shown = np.zeros(sums.shape, sums.dtype)
            shown[envs] = sums.take(envs, axis=0)
            metrics.update(zip(names, shown.T, strict=True))
        return {name: metrics[name] for name in COUNTS if name in metrics}


class Arrays:
    """The tables, flattened, since NumPy looks up a single index much faster than several.

    A target's *state* is ``node * cases + case``. A *row* is a branch of the graph, found at
    ``row[state * actions + action]``. Marks are rows of 64-bit words.

    A step's score is number ``score[first_score[start] + row]``,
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
        cases, self.actions = len(scenario.cases), len(graph.actions)
        nodes, actions, true_cases = np.array(places).T
        self.row = np.zeros(len(graph.nodes) * cases * self.actions, np.intp)
        self.row[(nodes * cases + true_cases) * self.actions + actions] = np.arange(len(places))
        self.successor = belief.successor * cases + true_cases
        self.closes = np.array([node.closed for node in graph.nodes])[belief.successor]
        markings = [tables.marking(b, place[1]) for b, place in zip(branches, places, strict=True)]
        self.keep, self.mark, self.fresh = map(self._words, zip(*markings, strict=True))

        cue, stakes, self.first_state = np.array(tables.starts).T.copy()
        self.first_score = (cue * len(scenario.stakes) + stakes) * len(places)
        self.initial = self._words(tables.initial)

        self.repair = np.zeros(len(graph.nodes) * cases)
        self.success = np.zeros(len(self.repair), bool)
        for number, node in enumerate(graph.nodes):
            for case in range(cases) if node.closed else [h.case for h in node.hypotheses]:
                state = number * cases + case
                self.repair[state], self.success[state] = tables.leaving(number, case)
        # Numeric actions reach only the first open target, so the later ones are still at node 0.
        totals = {0.0, *self.repair.tolist()}
        for _ in range(targets - 1):
            totals |= {total + more for total in totals for more in self.repair[:cases].tolist()}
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
        self.score = 1 + 2 * len(totals) * np.array(firsts, np.int32).ravel()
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
        bits = np.unpackbits(marks.view(np.uint8), bitorder="little").reshape(len(marks), -1)
        return bits[:, : self.features].astype(np.float32)


arrays_for = lru_cache(maxsize=16)(Arrays)
