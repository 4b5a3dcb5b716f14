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


def test_the_real_nli_model_catches_the_invented_claim():
    try:
        model = NLIModel()
    except OSError as error:
        needs.lacking(f"needs facebook/bart-large-mnli: {error}")
    grounding = retrieval.main(model)
    assert (grounding.weakest.text, grounding.confidence < 0.1) == (retrieval.INVENTED, True)
    assert sorted(claim.confidence for claim in grounding.claims)[1] > 0.9
    assert (
        naive_lexical_overlap(retrieval.ANSWER, " ".join(e.excerpt for e in retrieval.RETRIEVED))
        > 0.9
    )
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
def test_a_real_judge_ranks_the_invented_claim_last(live):
    judge = LLMJudge(f"openai:{live[0]}", base_url=live[1], temperature=0, timeout=600)
    assert retrieval.main(judge).weakest.text == retrieval.INVENTED


@pytest.mark.live
def test_a_real_model_is_surer_of_what_it_can_know(live):
    areas = compare_confidences.main(f"openai:{live[0]}", live[1], questions=3, samples=3)
    assert areas["first two combined"] > 0.5
