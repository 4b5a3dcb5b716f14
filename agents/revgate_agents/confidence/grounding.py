"""A confidence from evidence: does a source support what was said?"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeVar

from revgate_agents.flow.prediction import Evidence
from revgate_envs.moves import as_confidence
from revgate_envs.reasoning import split_reasoning

Verifier = Callable[[str, str], float | None]
"""Takes a premise and a claim, and returns the probability that the premise entails the claim."""

Source = TypeVar("Source", bound=Evidence | str)

# Chinese and Japanese have no spaces, so there each character stands for a word.
_WORD = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff]|[^\W\u3040-\u30ff\u4e00-\u9fff]+")
_SENTENCE_END = re.compile(r"""[.!?]+["'\u201d\u2019)\]]*\s+|[\u3002\uff01\uff1f]|;\s+""")
_ABBREVIATION = re.compile(r"\b([A-Z]|Mrs?|Ms|Dr|Prof|St|vs|approx|e\.g|i\.e)\.\s+$")
_BULLET = re.compile(r"^\s*([-*\u2022]|\d+[.)])\s+")


class Claim(NamedTuple):
    """One statement, with its best evidence and the probability that this supports it."""

    text: str
    confidence: float
    evidence: Evidence | str | None


class Grounding(NamedTuple):
    """The claims of an answer. Its confidence is the lowest, since a mean would hide a bad one."""

    claims: tuple[Claim, ...]

    @property
    def weakest(self) -> Claim:
        """The claim that is supported least."""
        return min(self.claims, key=lambda claim: claim.confidence)

    @property
    def confidence(self) -> float:
        return self.weakest.confidence


def _excerpt(evidence: Evidence | str) -> str:
    return evidence if isinstance(evidence, str) else evidence.excerpt


def _words(text: str) -> set[str]:
    return set(_WORD.findall(unicodedata.normalize("NFKC", text).casefold()))


def naive_lexical_overlap(claim: str, evidence: Evidence | str) -> float:
    """Return the share of a claim's words that the evidence has. It cannot see a "not"."""
    words = _words(claim)
    return len(words & _words(_excerpt(evidence))) / len(words) if words else 0.0


def best_matching_evidence(claim: str, evidence: Iterable[Source]) -> Source | None:
    """Return the evidence that has most of a claim's words, or None if none has any."""
    best = max(evidence, key=lambda item: naive_lexical_overlap(claim, item), default=None)
    return best if best is not None and naive_lexical_overlap(claim, best) else None


def _verify(
    claim: str, evidence: Evidence | str | Iterable[Evidence | str], verifier: Verifier
) -> Claim:
    sources = [evidence] if isinstance(evidence, Evidence | str) else evidence
    scored = (
        Claim(claim, as_confidence(verifier(_excerpt(source), claim)) or 0.0, source)
        for source in sources
        if _excerpt(source).strip()
    )
    return max(scored, key=lambda found: found.confidence, default=Claim(claim, 0.0, None))


def from_entailment(
    claim: str, evidence: Evidence | str | Iterable[Evidence | str], verifier: Verifier
) -> float:
    """Return the probability that the best piece of evidence supports a claim.

    No evidence, and a verifier's answer that is not a number from 0 to 1, count as 0.
    """
    return _verify(claim, evidence, verifier).confidence


def split_claims(text: str) -> list[str]:
    """Split a text into its sentences, lines and list items."""
    claims = []
    for line in text.splitlines():
        rest, start = _BULLET.sub("", line), 0
        for end in _SENTENCE_END.finditer(rest):
            if not _ABBREVIATION.search(rest[max(start, end.start() - 8) : end.end()]):
                claims.append(rest[start : end.end()])
                start = end.end()
        claims.append(rest[start:])
    return [claim.strip() for claim in claims if _WORD.search(claim)]


def ground(
    answer: str | Sequence[str],
    evidence: Evidence | str | Iterable[Evidence | str],
    verifier: Verifier,
) -> Grounding:
    """Verify each claim of an answer on its own, as `from_entailment` does.

    A text is split into sentences by simple rules, after any reasoning is taken out. A pronoun then
    loses what it refers to, so pass a list of claims where that matters.
    """
    claims = split_claims(split_reasoning(answer).answer) if isinstance(answer, str) else answer
    if not claims:
        raise ValueError("the answer has no claims")
    sources = [evidence] if isinstance(evidence, Evidence | str) else list(evidence)
    return Grounding(tuple(_verify(claim, sources, verifier) for claim in claims))
