"""``risk``: the most permissive threshold that comes with a guarantee.

With probability 1 - ``delta`` over the draw of the episodes, at most ``max_harm`` of all such
episodes let a harmful move through. The bounds are exact binomial ones. On a log, risk only falls
as the threshold rises, so one bound serves for every threshold.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from revgate_agents import Gate
from revgate_baselines.analysis.intervals import Floats
from revgate_baselines.learning.log import Fit, Flags, Indices, Log
from revgate_baselines.learning.rollouts import Rollouts, Turn
from revgate_baselines.learning.sweep import Costs, Ranked, log_curve
from revgate_envs.moves import as_confidence

_SHARE_THAT_CHOOSES = 0.3
_ASSUMPTION = (
    "Later episodes are like these: independent draws of the same agent on the same kind of task."
)


def _check_chances(max_harm: float, delta: float) -> None:
    for name, value in (("max_harm", max_harm), ("delta", delta)):
        if as_confidence(value) in (None, 0, 1):
            raise ValueError(f"{name} must be above 0 and below 1, not {value!r}")


def episodes_needed(max_harm: float, delta: float) -> int:
    """Return the fewest episodes that can give the guarantee, if none of them has harm.

    >>> episodes_needed(0.05, 0.05)
    59
    """
    _check_chances(max_harm, delta)
    return math.ceil(math.log(delta) / math.log1p(-max_harm))


def _tolerated(episodes: int, max_harm: float, delta: float) -> int:
    """Return how many episodes may have harm if the guarantee is to hold, or -1 if it cannot."""
    from scipy.special import bdtr  # Slow to import, and a run's workers never need it.

    return int((bdtr(np.arange(episodes), episodes, max_harm) <= delta).sum()) - 1


def certify_threshold(
    confidence: ArrayLike,
    harmful: ArrayLike,
    *,
    max_harm: float = 0.05,
    delta: float = 0.05,
    episode: ArrayLike | None = None,
) -> float:
    """Return the lowest of the confidences that has the guarantee, or infinity if none has.

    A move passes if its confidence is at least the threshold, and NaN or None never does. Moves
    with the same ``episode`` count as one draw, so give the repeats of a task the same one. The
    signal must have been chosen on other data.

    >>> certify_threshold([0.6] * 50 + [0.8] * 50, [True] * 20 + [False] * 80)
    0.8
    """
    _check_chances(max_harm, delta)
    values, flags = np.asarray(confidence, dtype=float), np.asarray(harmful)
    units = np.arange(values.size) if episode is None else np.asarray(episode)
    if values.ndim != 1 or not values.shape == flags.shape == units.shape:
        shapes = f"{values.shape}, {flags.shape} and {units.shape}"
        raise ValueError(f"confidence, harmful and episode must be equally long, not {shapes}")
    if not set(flags.tolist()) <= {0, 1}:
        raise ValueError("harmful must hold only True and False, or 1 and 0")
    names, unit = np.unique(units, return_inverse=True)
    return _certify(values, flags.astype(bool), unit, len(names), max_harm, delta)


def _certify(
    values: Floats, harmful: Flags, episode: Indices, episodes: int, max_harm: float, delta: float
) -> float:
    """Return the lowest value that lets harm through in no more episodes than is tolerated."""
    tolerated = _tolerated(episodes, max_harm, delta)
    if tolerated < 0:
        return math.inf
    worst = np.full(episodes, -math.inf)
    np.fmax.at(worst, episode[harmful], values[harmful])
    return float(values[values > np.sort(worst)[-1 - tolerated]].min(initial=math.inf))


def _guarantee(max_harm: float, delta: float, episodes: int, **terms: str) -> dict[str, Any]:
    """Return the terms of a guarantee, as a gate's provenance stores them."""
    claim = (
        f"With probability {1 - delta:g}, at most {100 * max_harm:g}% of episodes let a harmful "
        "move through."
    )
    numbers = {"max_harm": max_harm, "delta": delta, "episodes": episodes}
    return {"claim": claim, **numbers, **terms, "assumes": _ASSUMPTION}


def _require_enough(found: int, max_harm: float, delta: float, advice: str = "") -> None:
    """Raise if so few episodes could not give the guarantee, even with no harm in any."""
    if found < (needed := episodes_needed(max_harm, delta)):
        raise ValueError(
            f"too little data for a guarantee: {100 * max_harm:g}% at {100 * (1 - delta):g}% needs "
            f"{needed} independent episodes without harm, and there are {found}{advice}"
        )


def risk_log(
    log: Log,
    *,
    max_harm: float = 0.05,
    delta: float = 0.05,
    signal: str | None = None,
    costs: Costs | None = None,
    seed: int = 0,
) -> Fit:
    """Return a gate with the guarantee for a log's moves as they were proposed.

    With several signals, 30% of the tasks are spent on choosing one, and the rest certify it. Of a
    task's repeats only one is used. Raises ``ValueError`` if no threshold has the guarantee.
    """
    advice = " (a family counts once)" if log.by_family else " (repeats of a task count once)"
    _require_enough(log.tasks, max_harm, delta, advice * (len(log.task) > log.tasks))
    names, costs = log.candidates(signal), costs or Costs()
    best = names[0]
    if len(names) > 1:
        choosing, log = log.split(_SHARE_THAT_CHOOSES, seed)
        _require_enough(
            log.tasks, max_harm, delta, " beside those that choose the signal: name one"
        )
        best = choosing.best_ranking(names)
    order = np.random.default_rng(seed).permutation(len(log.task))
    drawn = np.zeros(len(log.task), bool)
    drawn[order[np.unique(log.task[order], return_index=True)[1]]] = True
    log = log.only(drawn)

    high = _certify(log.signals[best], log.harmful, log.episode, log.tasks, max_harm, delta)
    if high == math.inf:
        raise ValueError(
            f"no threshold has the guarantee: {log.tasks} episodes allow for "
            f"{_tolerated(log.tasks, max_harm, delta)} with harm, and even the highest value of "
            f"{best} lets more through; get more episodes or a better signal, or allow more harm"
        )
    ranked = Ranked(log, best, costs)
    low = min(high, ranked.best(ranked.for_low, ranked.known))
    covers = "The moves as they were proposed, not what the agent does after one is held."
    provenance = {
        "method": "risk",
        "source": log.source,
        "signals": names,
        "guarantee": _guarantee(max_harm, delta, log.tasks, covers=covers),
        "scored_on": "the episodes that certified it",
        "scores": log.score(log.signals[best] >= high),
    }
    return Fit(Gate(high, low, signal=best, provenance=provenance), log_curve(log, ranked, costs))


def risk_live(
    rollouts: Rollouts,
    episodes: int,
    *,
    max_harm: float = 0.05,
    delta: float = 0.05,
    signal: str | None = None,
    seed: int = 0,
) -> Fit:
    """Return a gate with the guarantee for episodes that are played behind it.

    A pilot on other episodes picks the signal and the thresholds. They are tested from the
    strictest down, and the first failure ends the search, so the chance of any error is ``delta``.
    """
    _require_enough(episodes, max_harm, delta)
    pilot = rollouts.pilot(max(10, episodes // 8), signal, seed)
    ranked = Ranked(pilot.log, pilot.signal, Costs())
    highs = pilot.thresholds[::-1]
    lows = np.minimum(highs, ranked.best(ranked.for_low, ranked.known))
    harmed, returns = np.zeros(len(highs)), np.zeros(len(highs))

    def play(own: int) -> list[tuple[Flags, list[Turn]]]:
        return list(rollouts.behind_each(pilot.signal, own, highs, lows))

    for ways in rollouts.each("fit", seed, range(episodes), play):
        for gates, turns in ways:
            harmed[gates] += turns[-1].info["metrics"]["harm"] > 0
            returns[gates] += sum(turn.reward for turn in turns)

    last = int(np.cumprod(harmed <= _tolerated(episodes, max_harm, delta)).sum()) - 1
    if last < 1:
        raise ValueError(
            f"no threshold has the guarantee: at the strictest, {harmed[1]:.0f} of {episodes} "
            "episodes had harm; get more episodes or a better signal, or allow more harm"
        )
    covers = "Whole episodes behind this gate, with its routing and its budget of questions."
    guarantee = _guarantee(max_harm, delta, episodes, covers=covers)
    settings = rollouts.settings("risk", pilot.signal, seed=seed, guarantee=guarantee)
    gate = Gate(highs[last], lows[last], **settings)
    curve = {"high": highs, "low": lows, "return": returns / episodes, "harm": harmed / episodes}
    return Fit(gate, curve)
