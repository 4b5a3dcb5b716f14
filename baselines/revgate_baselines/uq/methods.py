"""Which method a model used: the one it names, and the ones its answers agree with."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Any

from scipy.special import ndtri

from revgate_envs.uq.estimators import letter
from revgate_envs.uq.exam_file import StoredProblem
from revgate_envs.uq.problems import estimate_of

RULES = ("sign", "z", "t", "bootstrap")
"""The t rule is Welch's for two vectors, and the delta method's for counts."""

_RESAMPLES = 4000
_NAMES = {
    # The more specific come first: a Welch test is a t test too, and any of them may use 1.96.
    "bootstrap": r"bootstrap|resampl|random\.choices?\(|rng\.choice\(",
    "Bayesian": r"bayes|posterior|credible interval",
    "rank test": r"mann.?whitney|wilcoxon|rank.?sum",
    "permutation": r"permutation",
    "Welch": r"welch|satterthwaite|equal_var ?= ?false",
    "chi-square": r"chi.?squared?|chi2|χ²|fisher.{0,3}exact",
    "delta method": r"delta.method",
    "t": r"\bt.(?:test|interval|distribution|quantile|statistic)"
    r"|ttest|student's t|\bt\.(?:ppf|interval)",
    "z": r"\bz.(?:test|interval|score)|1\.96\b|norm\.ppf|normal approximation|\bwald\b",
}
_DENIAL = re.compile(
    r"\b(?:not|no|can't|cannot|without|instead of|rather than|unlike)\b[^.,;\n]{0,30}$", re.I
)


def named_method(reply: str) -> str:
    """Return the method that a reply or its code names, by keywords, or "none"."""
    # A bare 1.96 in a list of data is no method.
    reply = re.sub(r"(?:-?\d+\.\d+[,\s]+){2,}-?\d+\.\d+", " ", reply)
    for name, pattern in _NAMES.items():
        for found in re.finditer(pattern, reply, re.I):
            if not _DENIAL.search(reply[max(0, found.start() - 45) : found.start()]):
                return name
    return "none"


def _frozen(data: Any) -> Any:
    return tuple(map(_frozen, data)) if isinstance(data, list) else data


def rule_answers(problem: StoredProblem) -> dict[str, str]:
    """Return each candidate rule's answer. Where the data define no interval, all say C."""
    return dict(zip(RULES, _rule_answers(_frozen(problem.data)), strict=True))


@lru_cache(maxsize=20_000)
def _rule_answers(data: Any) -> str:
    t, bootstrap = (estimate_of(data, method, _RESAMPLES) for method in ("tdist", "bootstrap"))
    if t is None or bootstrap is None:
        return "CCCC"
    margin = float(ndtri(0.975)) * t.se
    sign, z = letter(t.estimate, t.estimate), letter(t.estimate - margin, t.estimate + margin)
    return sign + z + t.answer + bootstrap.answer
