"""One invented claim among sound ones. Word overlap and an average miss it; grounding does not.

With no arguments the verifier is a local NLI model. With PROVIDER:MODEL [BASE_URL] it is an LLM.
"""

import sys
from statistics import fmean

from revgate_agents import Evidence
from revgate_agents.confidence import (
    Grounding,
    LLMJudge,
    NLIModel,
    Verifier,
    ground,
    naive_lexical_overlap,
)

RETRIEVED = [
    Evidence("runbook", "Backups run every night at two. They are kept for thirty days."),
    Evidence("ticket", "The billing database moved to Frankfurt in March."),
]
INVENTED = "The billing database is kept in two copies."
ANSWER = (
    f"Backups run every night. The billing database moved to Frankfurt. {INVENTED} "
    "Backups are kept for thirty days."
)


def main(verifier: Verifier) -> Grounding:
    grounding = ground(ANSWER, RETRIEVED, verifier)
    for claim in grounding.claims:
        print(f"{claim.confidence:.2f}  {claim.text}")
    overlap = naive_lexical_overlap(ANSWER, " ".join(found.excerpt for found in RETRIEVED))
    average = fmean(claim.confidence for claim in grounding.claims)
    print(f"overlap {overlap:.2f}, average {average:.2f}, weakest {grounding.confidence:.2f}")
    return grounding


if __name__ == "__main__":
    model, url = [*sys.argv[1:], None, None][:2]
    main(LLMJudge(model, base_url=url) if model else NLIModel())
