"""A value together with its confidence and the evidence for it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Generic, TypeVar

from revgate_envs.moves import as_confidence

T = TypeVar("T")
U = TypeVar("U")


@dataclass(frozen=True)
class Evidence:
    """A source, such as a file or a URL, and the excerpt from it that supports a prediction."""

    source: str
    excerpt: str


@dataclass(frozen=True)
class Prediction(Generic[T]):
    """A value, with the probability that it is right and the evidence for it.

    A confidence that is not a number from 0 to 1 becomes None: "I don't know".

    Attributes:
        origin: The name of the agent that gave the confidence. It stays when others pass it on.
        escalated_by: The handler that ended the run on this prediction, if one did.
    """

    value: T
    confidence: float | None = None
    evidence: Sequence[Evidence] = ()
    origin: str | None = field(default=None, kw_only=True)
    escalated_by: str | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        evidence = (self.evidence,) if isinstance(self.evidence, Evidence) else tuple(self.evidence)
        if strays := [item for item in evidence if not isinstance(item, Evidence)]:
            raise TypeError(f"evidence must be Evidence(source, excerpt), not {strays[0]!r}")
        object.__setattr__(self, "evidence", evidence)
        object.__setattr__(self, "confidence", as_confidence(self.confidence))

    @property
    def escalated(self) -> bool:
        """Whether a handler gave up on it. If so, it is not an accepted answer."""
        return self.escalated_by is not None

    def then(
        self, value: U, confidence: float | None = 1.0, evidence: Sequence[Evidence] = ()
    ) -> Prediction[U]:
        """Return a conclusion drawn from this one, with the lower of the two confidences.

        >>> report = Prediction(True, 0.6, origin="Scout").then("drop it", 0.99)
        >>> report.confidence, report.origin
        (0.6, 'Scout')
        """
        own, given = as_confidence(confidence), self.confidence
        inherited = given is None or (own is not None and given <= own)
        return Prediction(
            value,
            given if inherited else own,
            (*self.evidence, *evidence),
            origin=self.origin if inherited else None,
            escalated_by=self.escalated_by,
        )

    def to_dict(self) -> dict[str, Any]:
        """Return plain data, for handing to an agent in another process."""
        return vars(self) | {"evidence": [asdict(item) for item in self.evidence]}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Prediction[Any]:
        """Return the prediction that `to_dict` turned into this data."""
        evidence = [Evidence(**item) for item in data.get("evidence", ())]
        return cls(**{**data, "evidence": evidence})
