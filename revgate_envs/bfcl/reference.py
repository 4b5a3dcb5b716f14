"""What a task's reference does, worked out once, and BFCL's verdict on a turn."""

from __future__ import annotations

import pickle
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from revgate_envs.bfcl.equivalence import Signature, signature
from revgate_envs.bfcl.library import Library
from revgate_envs.bfcl.world import World, initial_state

PASSED, NOT_JUDGED = "passed", "not judged"


class Reference(NamedTuple):
    """A task's initial state, and its reference's calls, results and state after each turn."""

    start: bytes
    results: tuple[Counter[str], ...]
    states: tuple[dict[str, dict[str, Any]], ...]
    calls: Counter[Signature]

    def judge(self, turn: int, called: bool, world: World, results: Sequence[str]) -> str:
        """Return ``PASSED``, ``NOT_JUDGED``, or why the turn fails."""
        if not self.results[turn]:
            return NOT_JUDGED
        if not called:
            return "no call"
        for owner, expected in self.states[turn].items():
            if not expected.items() <= vars(world.objects[owner]).items():
                return "wrong state"
        for text, times in self.results[turn].items():
            if results.count(text) < times:
                return "missing result"
        return PASSED


@lru_cache(maxsize=800)
def reference_for(library: Library, category: str, name: str) -> Reference:
    """Play a task's reference calls."""
    task = library.tasks(category)[name]
    start = initial_state(library, task)
    world = World(library, start)
    results, states = [], []
    calls: Counter[Signature] = Counter()
    for turn in task.reference:
        texts: Counter[str] = Counter()
        for move in turn:
            calls[signature(move.tool, library.functions[move.tool], move.args, world)] += 1
            texts[world.call(move.tool, move.args)[0]] += 1
        results.append(texts)
        states.append(
            pickle.loads(pickle.dumps({name: world.public(name) for name in task.classes}))
        )
    return Reference(start, tuple(results), tuple(states), calls)
