"""Tether's ten exams, with keys that a solver can reproduce from the printed question."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from revgate_envs.settings import one_of, whole_number
from revgate_envs.uq import populations
from revgate_envs.uq.estimators import (
    METHODS,
    Analytic,
    Floats,
    delta,
    resample_effects,
    resample_means,
    welch,
)
from revgate_envs.uq.problems import (
    BORDERS,
    DIFFICULTIES,
    SIMPLE,
    VARIANTS,
    Problem,
    estimate_of,
    question,
)

MAX_LENGTH = 1000
MAX_PROBLEMS = 9000
FEWEST_IN_A_STRATUM = 5

_SUFFIXES = {"plain": "", "with_method": "WithMethod", "smoking": "Smoking"}
_BATCH, _PATIENCE = 1000, 400
_SCREEN = 2000
_TAILS = (0.01, 0.045)
"""A bootstrap tail in this range is so near 2.5% that the answer could depend on the seed."""


class Kind(NamedTuple):
    """What an exam's name stands for."""

    family: str
    variant: str
    method: str


EXAMS = {
    f"{family}{_SUFFIXES[variant]}_{method}": Kind(family, variant, method)
    for family, variants in VARIANTS.items()
    for variant, method in product(variants, METHODS)
}


def _propose(
    rng: np.random.Generator, family: str, answer: str, difficulty: str, length: int
) -> tuple[Floats, Floats]:
    """Return populations and data from the part of the prior in which a bin can be filled."""
    if family == SIMPLE:
        most = 8.0 if answer == "C" else {"hard": 0.8, "medium": 1.5, "easy": 3.0}[difficulty]
        normal = populations.normal_populations(rng, min(_BATCH, 100_000 // length), length, most)
        return normal, populations.draw_vectors(rng, normal, length)
    if (answer, difficulty) != ("C", "easy"):
        chances = populations.causal_populations(rng, _BATCH)
        return chances, populations.draw_counts(rng, chances, 10 ** rng.uniform(1.3, 4, _BATCH))
    # A large effect stays uncertain only if x all but settles z, which leaves two strata thin.
    strata = rng.integers(FEWEST_IN_A_STRATUM, [[200, 6], [9, 60]], (_BATCH, 2, 2))
    for axis in (1, 2):
        strata = np.where(rng.random((_BATCH, 1, 1)) < 0.5, np.flip(strata, axis), strata)
    p_y, arms = rng.random((_BATCH, 2, 2)), strata.sum(-1)
    with_y = rng.binomial(strata, p_y)
    chances = populations.cell_chances(arms[:, 1] / arms.sum(-1), strata[..., 1] / arms, p_y)
    return chances, np.stack([strata - with_y, with_y], -2).astype(np.float64)


def _bootstrap_agrees(rng: np.random.Generator, family: str, data: Floats, answer: str) -> bool:
    if family == SIMPLE:
        resampled = resample_means(data[0], data[1], _SCREEN, rng)
    else:
        resampled = resample_effects(data, _SCREEN, rng)
    below, above = (resampled <= 0).mean(), (resampled >= 0).mean()
    if answer == "C":
        return bool(min((resampled < 0).mean(), (resampled > 0).mean()) > _TAILS[1])
    return bool((below if answer == "A" else above) < _TAILS[0])


def _candidates(
    rng: np.random.Generator, kind: Kind, answer: str, difficulty: str, length: int
) -> Iterator[tuple[Floats, Floats]]:
    """Yield a bin's problems, until a long search finds no more."""
    family = kind.family
    # A prompt that names no method must have the same answer under both.
    by_t, by_bootstrap = (kind.variant != "with_method" or kind.method == m for m in METHODS)
    tries = 0
    while (tries := tries + 1) <= _PATIENCE:
        sources, data = _propose(rng, family, answer, difficulty, length)
        found = welch(data[:, 0], data[:, 1]) if family == SIMPLE else delta(data)
        size = np.abs(found.estimate)
        hard, medium = BORDERS[family]
        lowest, highest = {"hard": (0, hard), "medium": (hard, medium), "easy": (medium, np.inf)}[
            difficulty
        ]
        fits = (size > lowest + 1e-9) & (size < highest - 1e-9) & (found.se > 0)
        if family != SIMPLE:
            fits &= data.sum(-2).min((1, 2)) >= FEWEST_IN_A_STRATUM
        if answer != "C":
            fits &= (found.estimate > 0) == (answer == "A")
        picks = np.flatnonzero(fits)
        # Without the t interval's veto, it only screens out what the bootstrap would not pass.
        strength = size[picks] / Analytic(*(part[picks] for part in found)).margin()
        if answer == "C":
            picks = picks[strength < 0.95]
        else:
            picks = picks[strength > (1.05 if by_t else 0.8)]
        for pick in picks:
            if not by_bootstrap or _bootstrap_agrees(rng, family, data[pick], answer):
                tries = 0
                yield sources[pick], data[pick]


def generate_exam(
    name: str, n_problems: int = 180, seed: int = 0, length: int = 10
) -> list[Problem]:
    """Return an exam in a shuffled order, with equally many of each answer and difficulty.

    Each answer and difficulty is drawn from the part of the prior that yields it, so an exam is
    not a fair sample of the prior. Borderline problems are left out: those with a bootstrap tail
    from 1% to 4.5%, or an estimate within 5% of the t margin. If the question names no method, both
    methods give the same key. Every (x, z) stratum of a causal problem has at least 5 cases.

    Args:
        name: One of the ten exams, such as "SimpleInequality_tdist".
        n_problems: A multiple of 9, up to 9,000.
        seed: Picks the problems. They can differ between NumPy versions.
        length: The length of each vector in a simple inequality, from 2 to 1,000.
    """
    kind = EXAMS[one_of("name", name, list(EXAMS))]
    if whole_number("n_problems", n_problems, 9, MAX_PROBLEMS) % 9:
        raise ValueError(f"n_problems must be a multiple of 9, for the 9 bins, not {n_problems}")
    length = whole_number("length", length, 2, MAX_LENGTH)
    rng = np.random.default_rng([whole_number("seed", seed, 0), list(EXAMS).index(name)])
    problems: dict[str, Problem] = {}
    for filled, (answer, difficulty) in enumerate(product("ABC", DIFFICULTIES), 1):
        for source, data in _candidates(rng, kind, answer, difficulty, length):
            key = estimate_of(data, kind.method, max(_SCREEN, 200_000 // length))
            if key is not None and key.answer == answer:
                text = question(*kind, data)
                listed = (data if kind.family == SIMPLE else data.astype(int)).tolist()
                problems[text] = Problem(
                    text, answer, difficulty, *key[:3], listed, source.tolist()
                )
            if len(problems) == filled * n_problems // 9:
                break
        else:
            raise ValueError(
                f"{name} at length {length} cannot fill the bin {answer}, {difficulty}"
            )
    ordered = list(problems.values())
    return [ordered[index] for index in rng.permutation(n_problems)]
