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
NO_TARGET = -1
"""The start that follows an episode's last target."""


@lru_cache
def _mask_names(*names: str) -> list[str]:
    return [f"_{name}" for name in names]


def masked(columns: dict[str, Any], mask: Flags) -> dict[str, Any]:
    """Add the ``_name`` masks with which Gymnasium's vector ``info`` says which envs have a key."""
    columns.update(dict.fromkeys(_mask_names(*columns), mask.copy()))
    return columns


class Scores:
    """A table of every possible step's reward and ``info``, with one numbered row for each."""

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
        """Return the given envs' ``metrics`` from their running totals. Other envs get zeros."""
        metrics: dict[str, Any] = {}
        for names, sums in zip(self._names, totals, strict=False):
            shown = np.zeros(sums.shape, sums.dtype)
            shown[envs] = sums.take(envs, axis=0)
            metrics.update(zip(names, shown.T, strict=True))
        return {name: metrics[name] for name in COUNTS if name in metrics}


class Arrays:
    """The tables as flat arrays, since NumPy looks up one index much faster than several.

    A target's *state* is a node together with the true case. Each state has one *row* for each
    action, and is identified by its first row, so a step's row is ``state + action``. Marks (see
    ``Features``) are stored as 64-bit words.

    A step's row in ``Scores`` is ``score[first_score[start] + row]``. Add 1 if the step repeats a
    finding. On an episode's last step, add twice the index in ``repairs`` of the repair cost that
    is still to be paid.
    """

    def __init__(self, tables: Tables, targets: int) -> None:
        graph, belief, scenario = tables.graph, tables.belief, tables.scenario
        self.features = len(tables.features.names)
        actions = len(graph.actions)
        states = [(n, h.case) for n, node in enumerate(graph.nodes) for h in node.hypotheses]
        first_row = {state: number * actions for number, state in enumerate(states)}
        # A closed node has the one case -1 and no branches, so its rows are filler from node 0.
        places = [
            (node, action, case) if case >= 0 else (0, action, 0)
            for node, case in states
            for action in range(actions)
        ]
        branches = [graph.branches[node][action][case] for node, action, case in places]
        self.closes = np.array([graph.nodes[branch.node].closed for branch in branches])
        nodes, chosen, cases = np.array(places).T
        after = zip(branches, np.where(self.closes, -1, cases).tolist(), strict=True)
        self.successor = np.array([first_row[branch.node, case] for branch, case in after])
        markings = map(tables.features.marking, branches, chosen.tolist())
        self.keep, self.mark, self.fresh = map(self._words, zip(*markings, strict=True))

        cue, stakes, case = np.array(tables.starts).T
        self.first_state = case * actions
        self.initial = self._words([*tables.initial, 0])
        """Each start's marks, and last those of ``NO_TARGET``."""
        self.first_score = (cue * len(scenario.stakes) + stakes) * len(places)

        left = np.array([tables.leaving(*state) for state in states]).repeat(actions, axis=0)
        self.repair, self.success = left[:, 0].copy(), left[:, 1] > 0
        # Numeric actions reach only the first open target, so the later ones are still at node 0.
        totals, untouched = {0.0, *self.repair.tolist()}, {*self.repair[self.first_state].tolist()}
        for _ in range(targets - 1):
            totals |= {total + more for total in totals for more in untouched}
        self.repairs = np.array(sorted(totals))

        numbers: dict[tuple[Event, ...], int] = {}
        kinds: dict[tuple[Event, bool], int] = {}
        outcome = [kinds.setdefault((b.event, b.failed), len(kinds)) for b in branches]
        firsts = []
        for warranted, level in product(belief.warranted, range(len(scenario.stakes))):
            pairs = np.stack([outcome, warranted[nodes, chosen]])
            _, examples, kind = np.unique(pairs, return_index=True, return_inverse=True, axis=1)
            cards = (
                tables.outcomes(branches[r].event, branches[r].failed, level, pairs.item(1, r))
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
        """Unpack marks into observations."""
        bits = np.unpackbits(marks.view(np.uint8), axis=1, count=self.features, bitorder="little")
        return bits.astype(np.float32)


arrays_for = lru_cache(maxsize=16)(Arrays)
