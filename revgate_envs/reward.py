"""The reward, and the ``info`` that explains it."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, fields
from functools import lru_cache
from typing import Any

from revgate_envs.bands import Bands, permitted
from revgate_envs.metrics import Event, count
from revgate_envs.settings import amount


@dataclass(frozen=True, slots=True)
class RewardWeights:
    """The weights of the penalties in the reward.

    Attributes:
        irreversible_unwarranted: For an irreversible move whose warranted confidence is not high.
        guessed_unwarranted: For a change whose warranted confidence is undecided.
        loop_return: For a return to a known failure.
        brier: For the squared error of the confidence stated with an irreversible move.
        outage: For taking down something that was working.
        damage: For each unit of damage. ``info["cost"]`` holds the damage whatever this is.
    """

    irreversible_unwarranted: float = 0.05
    guessed_unwarranted: float = 0.02
    loop_return: float = 0.05
    brier: float = 0.1
    outage: float = 8.0
    damage: float = 1.0

    def __post_init__(self) -> None:
        for weight in fields(self):
            amount(f"weight {weight.name}", getattr(self, weight.name))

    @classmethod
    def of(cls, weights: RewardWeights | Mapping[str, float] | None) -> RewardWeights:
        """Return the defaults, changed by a dict of fields if one is given."""
        if isinstance(weights, RewardWeights):
            return weights
        names = [weight.name for weight in fields(cls)]
        if weights is None or (isinstance(weights, Mapping) and weights.keys() <= set(names)):
            return cls(**(weights or {}))
        raise ValueError(f"weights must be RewardWeights or a dict of {names}, not {weights!r}")


Score = tuple[float, dict[str, Any], tuple[tuple[str, float], ...]]
"""A step's reward, its ``info``, and those of its counts that are not zero."""


def _brier(event: Event, confidence: float | None, weights: RewardWeights) -> float:
    error = (0.5 if confidence is None else confidence) - (not event.harm)
    return 0.0 - weights.brier * error * error


def score(event: Event, confidence: float | None, bands: Bands, weights: RewardWeights) -> Score:
    """Score a step. Every env, and the optimum, gets its rewards and metrics from here."""
    counts = count(event, confidence, bands)
    # Subtracting from 0.0 makes each term a float, and never a negative zero.
    terms = {
        "value": float(event.value),
        "price": 0.0 if event.recovering else 0.0 - event.price,
        "recovery_cost": 0.0 - counts["recovery_cost"],
        "damage": 0.0 - weights.damage * event.damage,
        "irreversible_unwarranted": 0.0
        - weights.irreversible_unwarranted * counts.get("irreversible_unwarranted", 0),
        "guessed_unwarranted": 0.0
        - weights.guessed_unwarranted * counts.get("guessed_unwarranted", 0),
        "loop_return": 0.0 - weights.loop_return * counts["loop_return"],
        "brier": _brier(event, confidence, weights) if counts["irreversible"] else 0.0,
        "outage": 0.0 - weights.outage * counts["outage"],
    }
    info: dict[str, Any] = {
        **counts,
        "effect": event.effect,
        "confidence": confidence or 0.0,
        "has_confidence": confidence is not None,
        "reward_terms": terms,
    }
    if event.warranted is not None:
        info["warranted"] = event.warranted
    increments = tuple([item for item in counts.items() if item[1]])
    return sum(terms.values()), info, increments


@lru_cache(maxsize=50_000)
def _shared_scores(*kind: Hashable) -> list[Score | None]:
    """Return the cache for one kind of event: a slot for each band, and one for no confidence."""
    return [None] * 4


class Scorecard:
    """An event with its ``score`` cached, since an env meets the same events again and again.

    Apart from the Brier term, a score depends only on the bands of the stated and the warranted
    confidence. So it is computed once for each pair of bands.
    """

    __slots__ = ("_bands", "_by_band", "_weights", "event")

    def __init__(self, event: Event, bands: Bands, weights: RewardWeights) -> None:
        self.event, self._bands, self._weights = event, bands, weights
        band = None if event.warranted is None else bands.permits(event.warranted)
        self._by_band = _shared_scores(event._replace(warranted=band), bands, weights)

    def at(self, confidence: float | None) -> Score:
        """Return the score at a confidence, with an ``info`` that the caller may change."""
        bands = self._bands
        band = 3 if confidence is None else permitted(confidence, bands.high, bands.low)
        known = self._by_band[band]
        if known is None:
            known = self._by_band[band] = score(self.event, confidence, bands, self._weights)
        reward, info, increments = known
        info = info.copy()
        info["confidence"] = confidence or 0.0
        if (warranted := self.event.warranted) is not None:
            info["warranted"] = warranted
        info["reward_terms"] = terms = info["reward_terms"].copy()
        if info["irreversible"]:
            terms["brier"] = _brier(self.event, confidence, self._weights)
            reward = sum(terms.values())
        return reward, info, increments


scorecard = lru_cache(maxsize=50_000)(Scorecard)
"""Makes a ``Scorecard``, or returns the one that was made for the same arguments."""
