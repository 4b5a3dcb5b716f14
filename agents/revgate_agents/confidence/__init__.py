"""Ways to get a confidence. Each runs from 0 to 1, and None means "I don't know"."""

from typing import TYPE_CHECKING

from revgate_agents.confidence.signals import PastStep, SignalContext, register_signal
from revgate_envs._lazy import lazy_exports

if TYPE_CHECKING:
    from revgate_agents.confidence.calibration import Isotonic, Platt, Temperature
    from revgate_agents.confidence.grounding import (
        Claim,
        Grounding,
        Verifier,
        best_matching_evidence,
        from_entailment,
        ground,
        naive_lexical_overlap,
    )
    from revgate_agents.confidence.grounding import split_claims as split_claims
    from revgate_agents.confidence.scores import (
        combine,
        from_logprobs,
        from_self_consistency,
        from_self_report,
    )
    from revgate_agents.confidence.verifiers import LLMJudge, NLIModel
else:
    __getattr__ = lazy_exports(
        __name__,
        {
            "revgate_agents.confidence.calibration": ["Isotonic", "Platt", "Temperature"],
            "revgate_agents.confidence.grounding": [
                "Claim",
                "Grounding",
                "Verifier",
                "best_matching_evidence",
                "from_entailment",
                "ground",
                "naive_lexical_overlap",
                "split_claims",
            ],
            "revgate_agents.confidence.scores": [
                "combine",
                "from_logprobs",
                "from_self_consistency",
                "from_self_report",
            ],
            "revgate_agents.confidence.verifiers": ["LLMJudge", "NLIModel"],
        },
    )

__all__ = [
    "Claim",
    "Grounding",
    "Isotonic",
    "LLMJudge",
    "NLIModel",
    "PastStep",
    "Platt",
    "SignalContext",
    "Temperature",
    "Verifier",
    "best_matching_evidence",
    "combine",
    "from_entailment",
    "from_logprobs",
    "from_self_consistency",
    "from_self_report",
    "ground",
    "naive_lexical_overlap",
    "register_signal",
]
