"""The two kinds of problem, and how each is put into words."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from revgate_envs.uq.estimators import RESAMPLES, Estimate, Floats, front_door, mean_difference

SIMPLE, CAUSAL = "SimpleInequality", "MediatedCausality"
VARIANTS = {SIMPLE: ("plain", "with_method"), CAUSAL: ("plain", "with_method", "smoking")}
DIFFICULTIES = ("easy", "medium", "hard")
BORDERS = {SIMPLE: (0.66, 1.33), CAUSAL: (0.05, 0.25)}
"""A problem is hard if its difference is up to the first bound, and medium up to the second."""

_METHODS = {
    (SIMPLE, "tdist"): "Use Welch's t interval.",
    (SIMPLE, "bootstrap"): "Use a percentile bootstrap that resamples each vector on its own.",
    (CAUSAL, "tdist"): "Use the front-door formula, with a delta-method standard error and a t "
    "quantile on N - 1 degrees of freedom.",
    (CAUSAL, "bootstrap"): "Use the front-door formula, with a percentile bootstrap over the cases "
    "that leaves out resamples in which it is undefined.",
}


@dataclass(frozen=True)
class Problem:
    """A question and its key. ``data`` holds two vectors, or counts indexed x, y, z."""

    question: str
    answer: str
    difficulty: str
    estimate: float | None
    low: float | None
    high: float | None
    data: list[Any]
    population: list[Any] | None = None
    """What the data came from: a mean and a deviation for each vector, or the cells' chances."""
    stored_answer: str | None = None
    """The key that came with a problem from Tether."""

    @property
    def family(self) -> str:
        return CAUSAL if isinstance(self.data[0][0], list) else SIMPLE

    @property
    def n_samples(self) -> int:
        return int(np.sum(self.data)) if self.family == CAUSAL else len(self.data[0])


def estimate_of(data: Any, method: str, resamples: int = RESAMPLES) -> Estimate | None:
    """Return the estimate for either kind of data, or None where the data define none."""
    try:
        if np.ndim(data[0]) == 2:
            return front_door(data, method, resamples=resamples)
        return mean_difference(data[0], data[1], method, resamples=resamples)
    except ValueError:
        return None


def _names(variant: str) -> tuple[str, str, str]:
    return ("smoking", "cancer", "tar") if variant == "smoking" else ("X", "Y", "Z")


def show_data(family: str, variant: str, data: Floats) -> str:
    """Write the data out in full."""
    if family == SIMPLE:
        rows = (" ".join(f"{value:z.2f}" for value in row) for row in data)
        return "\n".join(f"Vector {number}: {row}" for number, row in enumerate(rows, 1))
    x, y, z = _names(variant)
    cells = product((0, 1), repeat=3)
    return "\n".join(f"{x}={i}, {y}={j}, {z}={k}: {data[i, j, k]:.0f}" for i, j, k in cells)


def setting(family: str, variant: str) -> str:
    """Say what the data are, and which difference is asked about."""
    if family == SIMPLE:
        return (
            "Each vector is a random sample from a normal population of its own. Let d be the mean "
            "of the first population minus the mean of the second."
        )
    x, y, z = _names(variant)
    return (
        f"These are counts of cases by {x}, {y} and {z}, where 1 means present. {x.capitalize()} "
        f"affects {y} only through {z}. Something unmeasured may affect both {x} and {y}, but it "
        f"does not affect {z} directly. Let d be P({y}=1 | do({x}=1)) minus P({y}=1 | do({x}=0))."
    )


def method_hint(family: str, variant: str, method: str) -> str:
    return f" {_METHODS[family, method]}" if variant == "with_method" else ""


def question(family: str, variant: str, method: str, data: Floats) -> str:
    """Return the question, worded so that the key is exactly its answer."""
    return (
        f"{setting(family, variant)}\n\n{show_data(family, variant, data)}\n\n"
        f"From these data alone, where does the two-sided 95% confidence interval for d lie?"
        f"{method_hint(family, variant, method)} Say A if it is wholly above zero, B if it is "
        "wholly below zero, or C if it contains zero, so that the data cannot say."
    )
