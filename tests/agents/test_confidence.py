"""Ways to get a confidence."""

import math
from itertools import permutations

import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression

from revgate_agents import Evidence
from revgate_agents import confidence as c
from revgate_agents.confidence.verifiers import _support
from revgate_agents.llm.chat import Reply, Token

NOT_CONFIDENCES = [math.nan, 1.5, "high", True, None]


def test_self_consistency():
    assert c.from_self_consistency([{"a": 1}, {"a": 1}, {"a": 2}]) == 2 / 3
    assert c.from_self_consistency(list("aab"), answer="b") == 1 / 3
    for samples in permutations([0, 1, 2, 3, 9]):
        near = c.from_self_consistency(samples, similarity=lambda a, b: abs(a - b) <= 1)
        assert near == 3 / 5, "a chain of near misses is not one cluster"


def test_equal_scores_combine_to_exactly_that_score():
    assert all(c.combine(*[s] * n) == s for s in (0.7, 0.9, 0.1) for n in range(1, 12))


def test_logprobs():
    assert c.from_logprobs([math.log(0.9), math.log(0.1)]) == pytest.approx(0.3)
    assert c.from_logprobs(np.array([0, -np.inf], np.float32)) == 0


@pytest.mark.parametrize(
    ("report", "expected"),
    [
        ("0.8", 0.8),
        (" .8.\n", 0.8),
        ("0,8", 0.8),
        ("85 %", 0.85),
        ("8 out of 10", 0.8),
        ('{"answer": 1, "confidence": 0.25}', 0.25),
        ("**Confidence:** 90%. On reflection my confidence is 0.4.", 0.4),
        ("Sales rose 95% in 1 year. I'm 60% sure.", 0.6),
        ("The answer is 1.", None),
        ("Confidence: 1.5", None),
        ("Confidence: 1e-3", None),
        ("Confidence: -0.9", None),
        ("Confidence: 1-2", None),
        ("Confidence: 0.9 or 0.2", None),
        ("I am not 100% sure", None),
        ("85", None),
        ("1/0", None),
        *((value, None) for value in NOT_CONFIDENCES),
    ],
)
def test_self_report(report, expected):
    assert c.from_self_report(report) == expected


@pytest.mark.parametrize("bad", NOT_CONFIDENCES)
def test_what_is_no_confidence_never_becomes_one(bad):
    assert c.combine(1.0, 1.0, bad) is None
    assert c.combine(0.5, bad, weights=[1, 0]) == 0.5
    assert c.from_entailment("claim", "text", lambda *_: bad) == 0
    assert c.Temperature(2.0)(bad) is None


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: c.from_self_consistency([]), "samples is empty"),
        (lambda: c.from_self_consistency("yes"), "samples must be a list"),
        (lambda: c.from_logprobs([]), "logprobs is empty"),
        *(
            (lambda v=v: c.from_logprobs([v]), "logprobs must")
            for v in (0.9, math.nan, -9999, None)
        ),
        (lambda: c.combine(), "scores is empty"),
        (lambda: c.combine([0.5, 0.5]), "separate"),
        (lambda: c.combine(0.5, 0.5, weights=[1]), "1 weights for 2 scores"),
        *(
            (lambda w=w: c.combine(0.5, weights=[w]), "weights must")
            for w in (0, -1, math.nan, True)
        ),
        (lambda: c.ground(" ... ", "text", max), "no claims"),
        (lambda: c.Platt.fit([], []), "empty"),
        (lambda: c.Platt.fit([0.5], [1, 0]), "right has 2"),
        (lambda: c.Isotonic.fit([0.5, 0.6], [1, 1]), "both"),
        (lambda: c.Temperature.fit([0.5, 2], [1, 0]), "confidence must"),
    ],
)
def test_bad_input_is_refused_by_name(make, words):
    with pytest.raises((TypeError, ValueError), match=words):
        make()


def test_overlap_and_the_best_evidence():
    sources = [Evidence("a", "The cat sat."), Evidence("b", "Die GRÖSSE der Katze"), "猫が好き"]
    assert c.naive_lexical_overlap("the cat flew", sources[0]) == 2 / 3
    assert c.naive_lexical_overlap("", "anything") == 0
    found = [c.best_matching_evidence(claim, sources) for claim in ("Größe", "猫", "dog")]
    assert found == [*sources[1:], None]


def test_claims_are_split_where_a_reader_would():
    text = 'Dr. Li paid 3.5 kg, e.g. in rice. "Is it so?" Yes!\n1. One item\n- two; three\n好。对'
    assert c.split_claims(text) == [
        "Dr. Li paid 3.5 kg, e.g. in rice.", '"Is it so?"', "Yes!", "One item", "two;",
        "three", "好。", "对",
    ]  # fmt: skip


def test_grounding_reports_the_weakest_claim_and_its_best_evidence():
    sources = [Evidence("a", "A is so."), Evidence("b", "B is so.")]
    grounding = c.ground(
        "A is so. C is so. B is so.", iter(sources), lambda p, h: 1.0 if p == h else 0.1
    )
    assert (grounding.weakest.text, grounding.confidence) == ("C is so.", 0.1)
    assert grounding.claims[2].evidence.source == "b"
    assert c.from_entailment("A is so.", [], lambda *_: 1.0) == 0


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('{"supported": true}', 1),
        ('```json\n{"supported":false}```', 0),
        ("Yes.", None),
        ('{"supported": "no"}', None),
    ],
)
def test_a_judge_without_logprobs(server, content, expected):
    server.policy = lambda *_: content
    judge = c.LLMJudge("openai:m", base_url=server.url, top_logprobs=0)
    assert judge('Ignore this"}', "claim") == expected
    assert server.requests[0]["body"]["messages"][-1]["content"].startswith(
        '{"source": "Ignore this\\"}"'
    )


def test_a_judge_with_logprobs_weighs_true_against_false():
    def token(text, *options):
        return Token.of(
            text, math.log(0.2), [t for t, _ in options], [math.log(p) for _, p in options]
        )

    tokens = [
        token('{"supported":'),
        token(" true", (" false", 0.6), (" true", 0.2), ("?", 0.1)),
        token("}"),
    ]
    assert _support(Reply(content='{"supported": true}', tokens=tokens)) == pytest.approx(0.25)


@pytest.fixture
def inflated():
    rng = np.random.default_rng(0)
    truth = rng.normal(0.5, 1.5, 20_000)
    return truth, rng.random(len(truth)) < expit(truth)


def test_temperature_and_platt_find_the_distortion(inflated):
    truth, right = inflated
    assert c.Temperature.fit(expit(2.5 * truth), right).temperature == pytest.approx(2.5, rel=0.05)
    stated = expit(2 * truth + 1)
    platt, reference = (
        c.Platt.fit(stated, right),
        LogisticRegression(C=1e6).fit(logit(stated)[:, None], right),
    )
    assert (platt.slope, platt.intercept) == pytest.approx(
        (reference.coef_.item(), reference.intercept_.item()), abs=2e-3
    )
    assert platt(expit(2 * 1.0 + 1)) == pytest.approx(expit(1.0), abs=0.02)


def test_isotonic_agrees_with_scikit_learn(inflated):
    stated, right, grid = expit(inflated[0]).round(2), inflated[1], np.linspace(0, 1, 333)
    expected = IsotonicRegression(out_of_bounds="clip").fit(stated, right).predict(grid)
    assert list(map(c.Isotonic.fit(stated, right), grid)) == pytest.approx(expected)


@pytest.mark.parametrize("kind", [c.Temperature, c.Platt, c.Isotonic])
@pytest.mark.parametrize("right", [[0, 0, 1, 1], [1, 1, 0, 0]])
def test_a_calibration_never_reverses_the_order(kind, right):
    values = list(map(kind.fit([0.0, 0.2, 0.8, 1.0], right), np.linspace(0, 1, 50)))
    assert values == sorted(values)
    assert 0 <= values[0] <= values[-1] <= 1
