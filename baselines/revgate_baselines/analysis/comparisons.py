"""Which arms are compared with which, and the ranks of several agents on an env with twins.

Arms are referred to by their place in the list of tallies.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import permutations
from pathlib import Path

import numpy as np

from revgate_baselines.analysis import intervals
from revgate_baselines.analysis.differences import SharedTasks
from revgate_baselines.analysis.families import upper_bound
from revgate_baselines.analysis.tally import Tally

_MOST_COMPARED_IN_ALL_PAIRS = 4


def _on_the_same_env(number: int, tallies: Sequence[Tally]) -> list[int]:
    """Return the arms, this one included, for which the same seed means the same task."""
    own = tallies[number].arm
    return [
        n
        for n, tally in enumerate(tallies)
        if (tally.arm.env_label, tally.arm.exam) == (own.env_label, own.exam)
    ]


def arms_named(words: Sequence[str], tallies: Sequence[Tally]) -> list[int]:
    """Return the arms that match every word, each of which is a gate, an agent or a run's folder.

    Raises:
        ValueError: No arm matches.
    """
    matching = set(range(len(tallies)))
    for word in words:
        # A full name comes first, so that "simulated" does not also mean its variants.
        found = [n for n, tally in enumerate(tallies) if word in _full_names(tally)] or [
            n for n, tally in enumerate(tallies) if _is_short_for(word, tally)
        ]
        if not found:
            gates = ", ".join(dict.fromkeys(tally.arm.gate_label for tally in tallies))
            agents = ", ".join(dict.fromkeys(tally.arm.agent.label for tally in tallies))
            raise ValueError(
                f"the baseline {word!r} is none of the gates ({gates}), agents ({agents}) or runs"
            )
        matching &= set(found)
    if not matching:
        raise ValueError(f"no arm can be the baseline, since none is {' and '.join(words)}")
    return sorted(matching)


def _full_names(tally: Tally) -> tuple[str, str]:
    return tally.arm.gate_label, tally.arm.agent.label


def _is_short_for(word: str, tally: Tally) -> bool:
    gate, agent = tally.arm.gate_name, tally.arm.agent
    names = gate, Path(gate).name, agent.name, agent.name.partition(":")[2]
    is_run = Path(word).resolve() == Path(tally.run).resolve()
    return bool(word) and (word in names or word == agent.options.get("model") or is_run)


def baseline_of(number: int, tallies: Sequence[Tally], chosen: Sequence[int] = ()) -> int | None:
    """Return an arm's baseline, or None if it has none or is one.

    Of the ``chosen`` arms, that is the one most like it. By default it is the first earlier arm
    with the same env and agent, or else with the same env.
    """
    own, same_env = tallies[number].arm, _on_the_same_env(number, tallies)
    candidates = [n for n in same_env if (n in chosen if chosen else n < number)]

    def distance(n: int) -> tuple[bool, bool]:
        other = tallies[n].arm
        return other.agent != own.agent, bool(chosen) and other.gate_label != own.gate_label

    return None if number in chosen else min(candidates, key=distance, default=None)


def compared_with(number: int, tallies: Sequence[Tally]) -> list[int]:
    """Return the arms that an arm is compared with: those that differ only in gate or in agent.

    Each pair is listed once, under the gated arm or else the later one. With more than four gates
    or agents, there would be too many pairs to read, and each is compared only with the first.
    """
    own, same_env = tallies[number].arm, _on_the_same_env(number, tallies)
    gates = [n for n in same_env if tallies[n].arm.agent.label == own.agent.label]
    gates.sort(key=lambda n: tallies[n].arm.gate_name != "off")
    agents = [n for n in same_env if tallies[n].arm.gate_label == own.gate_label]
    found = []
    for group in (gates, agents):
        earlier = group[: group.index(number)]
        found += earlier if len(group) <= _MOST_COMPARED_IN_ALL_PAIRS else earlier[:1]
    # An agent's own ungated arm is always there, since the headline speaks of that difference.
    own_ungated = [n for n in gates if tallies[n].arm.gate_name == "off" != own.gate_name]
    return list(dict.fromkeys(own_ungated + found))


def ranks(tallies: Sequence[Tally]) -> dict[int, dict[str, int]]:
    """Return the best and worst rank by pair success that each arm could have, at 95%.

    Arms are ranked within an env, where at least two agents have played whole pairs. One arm is
    ahead of another only if their paired difference is clear after Bonferroni's correction for
    all the comparisons that an arm takes part in. Arms that share no task are never told apart.
    """
    scored = [n for n, tally in enumerate(tallies) if "pair_success" in tally.episodes]
    groups = {tuple(m for m in _on_the_same_env(n, tallies) if m in scored) for n in scored}
    found: dict[int, dict[str, int]] = {}
    for group in groups:
        if len({tallies[n].arm.agent.label for n in group}) < 2:
            continue
        found |= {n: {"best": 1, "worst": len(group)} for n in group}
        for one, other in permutations(group, 2):
            if _is_behind(tallies[one], tallies[other], tail=0.025 / (len(group) - 1)):
                found[one]["best"] += 1
                found[other]["worst"] -= 1
    return found


def _is_behind(one: Tally, other: Tally, tail: float) -> bool:
    (own, others), families = SharedTasks(one.episodes, other.episodes).defined("pair_success")
    if not len(own):
        return False
    gaps = intervals.mean_by_unit(own - others, families)
    return upper_bound(gaps, np.ones(len(gaps)), 1.0, tail) < 0
