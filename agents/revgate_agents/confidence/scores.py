"""A confidence from samples, from logprobs, from what a model says, or from other confidences."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from numbers import Real
from typing import Any, TypeVar

from revgate_envs.moves import as_confidence
from revgate_envs.reasoning import split_reasoning
from revgate_envs.settings import amount

T = TypeVar("T")

NO_MEASUREMENT = -9999.0
"""What providers give in place of a logprob that they did not compute."""

_ANY: Any = object()
_NUMBER = r"(\d+(?:[.,]\d+)?|\.\d+)(?![.,]?\d)(?:\s*(%|percent)|\s*(?:/|out of)\s*(\d+))?"
_WHOLE = r"(?!\w|\s*(?:[-\u2013/%]|to |or )\s*\.?\d)"
_REPORTS = re.compile(
    rf"^\s*{_NUMBER}[\s.]*\Z"
    rf"|\bconfidence(?: level| score)?(?:[\s\"'*:=]|is\b|of\b|about\b)+{_NUMBER}{_WHOLE}"
    rf"|(?:\bam|'m)(?: about)? {_NUMBER} (?:sure|confident|certain)\b",
    re.IGNORECASE,
)


def from_self_consistency(
    samples: Iterable[T],
    *,
    similarity: Callable[[T, T], float] | None = None,
    threshold: float = 0.8,
    answer: T = _ANY,
) -> float:
    """Return the share of samples in the largest cluster, or in that of ``answer``.

    A cluster is one sample, and all that equal it or reach ``threshold`` in ``similarity`` to it.
    So the order does not matter, and a chain of near misses is not one answer.

    >>> from_self_consistency(["Paris", "Paris", "Lyon", "Paris"])
    0.75
    """
    if isinstance(samples, str):
        raise TypeError("samples must be a list of answers, not one string")
    drawn = list(samples)
    if not drawn:
        raise ValueError("samples is empty")

    def alike(centre: T, sample: T) -> bool:
        return centre == sample or (
            similarity is not None and similarity(centre, sample) >= threshold
        )

    centres = drawn if answer is _ANY else [answer]
    return max(sum(alike(centre, s) for s in drawn) for centre in centres) / len(drawn)


def from_logprobs(logprobs: Iterable[float]) -> float:
    """Return the geometric mean of some tokens' probabilities, so that length does not lower it."""
    values = list(logprobs)
    if not values:
        raise ValueError("logprobs is empty")
    for value in values:
        is_number = isinstance(value, float | Real) and not isinstance(value, bool)
        if not is_number or not value <= 1e-6 or value == NO_MEASUREMENT:
            raise ValueError(f"logprobs must be measured numbers up to 0, not {value!r}")
    return math.exp(min(0.0, sum(values) / len(values)))


def from_self_report(report: object) -> float | None:
    """Return the last confidence that a text states, outside any reasoning. A number also works.

    A word, a range or a number above 1 with no scale gives None.

    >>> [from_self_report(r) for r in ("Confidence: 85%", "I am 0.6 sure", "7/10", "high", 85)]
    [0.85, 0.6, 0.7, None, None]
    """
    if not isinstance(report, str):
        return as_confidence(report)
    matches = list(_REPORTS.finditer(split_reasoning(report).answer))
    if not matches:
        return None
    groups = matches[-1].groups()
    number, percent, scale = next(groups[n : n + 3] for n in (0, 3, 6) if groups[n])
    divisor = 100.0 if percent else float(scale or 1)
    return as_confidence(float(number.replace(",", ".")) / divisor) if divisor else None


def combine(*scores: object, weights: Sequence[float] | None = None) -> float | None:
    """Return the weighted mean, or None if a score that has weight is not a number from 0 to 1.

    >>> combine(0.5, 1.0, weights=[3, 1]), combine(0.99, None)
    (0.625, None)
    """
    if not scores:
        raise ValueError("scores is empty")
    if any(isinstance(score, list | tuple) for score in scores):
        raise TypeError("scores are separate arguments, as in combine(*scores)")
    shares = [1.0] * len(scores) if weights is None else [amount("weights", w) for w in weights]
    if len(shares) != len(scores):
        raise ValueError(f"there are {len(shares)} weights for {len(scores)} scores")
    if not any(shares):
        raise ValueError("weights must not all be 0")
    weighted = [(share, as_confidence(s)) for share, s in zip(shares, scores, strict=True) if share]
    total = Fraction()  # Exact, so that equal scores do not come out just under a threshold.
    for share, number in weighted:
        if number is None:
            return None
        total += Fraction(share) * Fraction(number)
    return float(total / sum(map(Fraction, shares)))
