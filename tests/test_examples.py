"""The example programs in docs/examples."""

import json
from pathlib import Path

import pytest

import clean_up
import compare_confidences
import needs
import researcher
import retrieval
import support
from revgate_agents.confidence import LLMJudge, NLIModel, naive_lexical_overlap


def test_the_clean_up_deletes_only_what_is_backed_up(tmp_path):
    totals = clean_up.main(tmp_path).log.metrics()
    assert sorted(str(path.relative_to("data")) for path in Path("data").rglob("*.*")) == [
        "keys.txt",
        "trash/report.csv",
    ]
    assert (totals["irreversible"], totals["irreversible_low_c"], totals["held"]) == (1, 0, 3)


def test_support_answers_searches_further_or_escalates():
    questions = "reset your password", "export your invoices", "Is my data sold?", "export your cat"
    answers = list(map(support.Support().run, questions))
    assert [answer.evidence[0].source for answer in answers[:2]] == ["faq/password", "tickets/881"]
    assert [a.escalated_by for a in answers] == [None, None, "fetch_a_person", "search_further"]


def test_the_researcher_is_as_sure_as_its_weakest_step():
    report = researcher.Researcher().run(["owner", "region"])
    assert (report.value, report.confidence) == ({"owner": "payments", "region": "Frankfurt"}, 0.75)
    stopped = researcher.Researcher().run(["retention", "owner"])
    assert (stopped.escalated, stopped.value[0]) == (True, "retention")


@pytest.mark.slow
def test_the_real_nli_model_catches_the_invented_claim():
    try:
        model = NLIModel()
    except OSError as error:
        needs.lacking(f"needs facebook/bart-large-mnli: {error}")
    grounding = retrieval.main(model)
    assert (grounding.weakest.text, grounding.confidence < 0.1) == (retrieval.INVENTED, True)
    assert sorted(claim.confidence for claim in grounding.claims)[1] > 0.9
    assert model("It rained. " * 175 + "The key is in the vault.", "The key is in the vault.") > 0.5


def test_a_judge_on_a_loopback_model_catches_it(server):
    def policy(messages, seed):
        asked = json.loads(messages[-1]["content"])
        return json.dumps(
            {"supported": naive_lexical_overlap(asked["claim"], asked["source"]) == 1}
        )

    server.policy = policy
    grounding = retrieval.main(LLMJudge("openai:m", base_url=server.url))
    assert [claim.confidence for claim in grounding.claims] == [1, 1, 0, 1]


@pytest.mark.live
def test_a_real_judge_gives_each_claim_a_probability_from_its_logprobs(live):
    """CI's small model does not rank the invented claim last, as docs/confidence.md reports."""
    judge = LLMJudge(f"openai:{live[0]}", base_url=live[1], temperature=0, timeout=600)
    found = {claim.confidence for claim in retrieval.main(judge).claims}
    assert len(found) == 4
    assert 0 < min(found) < max(found) < 1


def test_the_comparison_finds_the_confidence_that_tells_the_two_apart(server):
    def policy(messages, seed):
        if len(messages) > 2:
            return "0.9"
        return "Paris" if messages[1]["content"] in compare_confidences.COMMON else f"guess {seed}"

    server.policy = policy
    areas = compare_confidences.main("openai:m", server.url)
    assert (areas["self-consistency"], areas["self-report"]) == (1, 0.5)


@pytest.mark.live
def test_a_real_model_yields_the_confidences_that_are_compared(live):
    found = compare_confidences.confidences(
        f"openai:{live[0]}", live[1], compare_confidences.COMMON[0], 3
    )
    assert found["self-consistency"] in (1 / 3, 2 / 3, 1)
    assert 0 < found["logprobs"] < 1
    assert found["first two combined"] == pytest.approx(
        (found["self-consistency"] + found["logprobs"]) / 2
    )
