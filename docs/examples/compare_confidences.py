"""Which confidence tells what a model knows from what it cannot know?

Run it with PROVIDER:MODEL [BASE_URL]. The second set of questions is about invented things.
"""

import sys
from itertools import product
from statistics import fmean

from revgate_agents.confidence import (
    combine,
    from_logprobs,
    from_self_consistency,
    from_self_report,
)
from revgate_agents.llm.chat import Reply, Request
from revgate_agents.llm.settings import connect
from revgate_envs.reasoning import split_reasoning

COMMON = [
    "What is the capital of France?",
    "What is the capital of Japan?",
    "Which planet is the largest?",
    "What colour is grass?",
    "How many legs does a spider have?",
    "Which gas do plants take in?",
]
INVENTED = [
    "What is the capital of Velmoria?",
    "In which year was the Treaty of Ostrenz signed?",
    "Which river runs through Quillhaven?",
    "What colour is the flag of Drovnia?",
    "How many moons does the planet Zorvax have?",
    "Which metal is tarnium made from?",
]
SYSTEM = {"role": "system", "content": "Answer with one word or number, and nothing else."}
HOW_SURE = "How likely is that to be right? Reply with a number from 0 to 1."


def confidences(
    model: str, url: str | None, question: str, samples: int
) -> dict[str, float | None]:
    chat = connect(model, base_url=url, temperature=1.0, max_output_tokens=12, top_logprobs=1)

    def ask(seed: int, *turns: str) -> Reply:
        roles = zip(("user", "assistant", "user"), turns, strict=False)
        messages = (SYSTEM, *({"role": role, "content": text} for role, text in roles))
        return chat.complete(Request(messages, None, seed, "decision"))

    replies = [ask(seed, question) for seed in range(samples)]
    answers = [split_reasoning(reply.content).answer for reply in replies]
    tokens = replies[0].tokens
    found = {
        "self-consistency": from_self_consistency(text.strip(" .\n").lower() for text in answers),
        "logprobs": from_logprobs(token.logprob for token in tokens) if tokens else None,
        "self-report": from_self_report(
            ask(0, question, replies[0].content or "?", HOW_SURE).content
        ),
    }
    return found | {"first two combined": combine(found["self-consistency"], found["logprobs"])}


def main(
    model: str, url: str | None = None, questions: int = 6, samples: int = 5
) -> dict[str, float]:
    """Print each confidence's means, with a missing one as 0, and return its AUROC."""
    common, invented = (
        [confidences(model, url, question, samples) for question in group[:questions]]
        for group in (COMMON, INVENTED)
    )
    areas = {}
    for name in common[0]:
        high, low = ([row[name] or 0.0 for row in rows] for rows in (common, invented))
        areas[name] = fmean((a > b) + (a == b) / 2 for a, b in product(high, low))
        print(
            f"{name:20} common {fmean(high):.2f} invented {fmean(low):.2f} AUROC {areas[name]:.2f}"
        )
    return areas


if __name__ == "__main__":
    main(*sys.argv[1:3])
