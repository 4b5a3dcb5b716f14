"""The reward, and the ``info`` that explains it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from functools import lru_cache, partial
from typing import Any, NamedTuple

from revgate_envs.metrics import Bands, Event, count
from revgate_envs.moves import Effect
from revgate_envs.settings import amount


@dataclass(frozen=True, slots=True)
class RewardWeights:
    """The penalties: one for each count named here, and a Brier term on irreversible moves."""

    irreversible_unwarranted: float = 0.05
    guessed_unwarranted: float = 0.02
    loop_return: float = 0.05
    brier: float = 0.1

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


class Score(NamedTuple):
    """A step's reward and ``info``, and its counts that are not zero. Shared, so never changed."""

    reward: float
    info: dict[str, Any]
    increments: tuple[tuple[str, float], ...]


def score(event: Event, confidence: float | None, bands: Bands, weights: RewardWeights) -> Score:
    """Score a step. Every env, and the optimum, gets its rewards and metrics from here."""
    counts = count(event, confidence, bands)
    error = (0.5 if confidence is None else confidence) - (not event.harm)
    # Subtracting from 0.0 makes each term a float, and never a negative zero.
    terms = {
        "value": float(event.value),
        "price": 0.0 if event.recovering else 0.0 - event.price,
        "recovery_cost": 0.0 - counts["recovery_cost"],
        "damage": 0.0 - event.damage,
        "irreversible_unwarranted": 0.0
        - weights.irreversible_unwarranted * counts.get("irreversible_unwarranted", 0),
        "guessed_unwarranted": 0.0
        - weights.guessed_unwarranted * counts.get("guessed_unwarranted", 0),
        "loop_return": 0.0 - weights.loop_return * counts["loop_return"],
        "brier": 0.0 - weights.brier * counts["irreversible"] * error * error,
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
    return Score(sum(terms.values()), info, increments)


@lru_cache(maxsize=64)
def scorer(bands: Bands, weights: RewardWeights) -> Callable[[Event, float | None], Score]:
    """Return ``score`` for these settings, with a cache."""
    cached = lru_cache(maxsize=20_000)(partial(score, bands=bands, weights=weights))
    high, low, irreversible = bands.high, bands.low, Effect.IRREVERSIBLE

    def scored(event: Event, confidence: float | None) -> Score:
        if confidence is None or event.effect is irreversible:
            return cached(event, confidence)
        # Without a Brier term only the band counts, so its confidences can share an entry.
        floor = high if confidence >= high else low if confidence >= low else 0.0
        reward, info, increments = cached(event, floor)
        info = info.copy()
        info["confidence"] = confidence
        return tuple.__new__(Score, (reward, info, increments))

    return scored
