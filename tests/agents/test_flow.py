"""Confidence as control flow."""

import json
import math
from concurrent.futures import ThreadPoolExecutor
from itertools import permutations

import pytest

from revgate_agents import (
    Agent,
    Evidence,
    EvidenceRequired,
    Policy,
    Prediction,
    StepLimitExceeded,
    on_confidence,
    tool,
)

SEEN = Evidence("log", "it said so")


class Echo(Agent):
    def goal(self, prediction):
        return prediction


def with_handlers(**handlers):
    """Each handler is a threshold and what it returns."""
    methods = {
        name: on_confidence(below=below)(lambda self, prediction, result=result: result)
        for name, (below, result) in handlers.items()
    }
    return type("Made", (Echo,), methods)


@pytest.mark.parametrize("order", list(permutations([("z", 0.3), ("a", 0.6), ("m", 0.9)])))
def test_the_lowest_matching_threshold_wins_in_any_order(order):
    agent = with_handlers(**{name: (below, None) for name, below in order})()
    found = [agent.run(Prediction("x", c)).escalated_by for c in (0.1, 0.3, 0.89, 0.9)]
    assert found == ["z", "a", "m", None]


@pytest.mark.parametrize("confidence", [None, math.nan, 1.5, "high", True])
def test_what_is_no_confidence_matches_every_rule(confidence):
    result = with_handlers(stop=(0.0, None))().run(Prediction("x", confidence))
    assert (result.escalated, result.value, result.confidence) == (True, "x", None)


def test_a_handlers_prediction_is_judged_again():
    made = with_handlers(
        retry=(0.3, Prediction("second", 0.5)), verify=(0.6, Prediction("third", 0.7))
    )
    assert made().run(Prediction("first", 0.1)) == Prediction("third", 0.7, origin="Made")
    with pytest.raises(StepLimitExceeded, match="verify"):
        made(Policy(max_steps=1)).run(Prediction("first", 0.1))
    with pytest.raises(StepLimitExceeded, match="20 steps"):
        with_handlers(again=(0.5, Prediction("same", 0.1)))().run(Prediction("x", 0.1))


def test_evidence_is_required_of_what_is_accepted_and_not_of_what_is_escalated():
    agent = with_handlers(stop=(0.5, None))(Policy(require_evidence=True))
    assert agent.run(Prediction("x", 0.1)).escalated
    assert agent.run(Prediction("x", 0.9, [SEEN])).evidence == (SEEN,)
    with pytest.raises(EvidenceRequired, match="'x'"):
        agent.run(Prediction("x", 0.9))


def test_tools_count_for_each_run_alone_and_a_step_too_many_is_not_taken():
    done = []

    class Worker(Agent):
        policy = Policy(max_steps=3)

        @tool
        def work(self):
            done.append(1)

        def goal(self, steps):
            for _ in range(steps):
                self.work()
            return Prediction(steps, 1.0)

    class Boss(Agent):
        def goal(self):
            return Worker().run(3)

    worker = Worker()
    with ThreadPoolExecutor(4) as pool:
        assert {result.value for result in pool.map(worker.run, [3] * 8)} == {3}
    done.clear()
    with pytest.raises(StepLimitExceeded):
        worker.run(4)
    assert len(done) == 3
    with pytest.raises(StepLimitExceeded, match="Boss"):
        Boss(Policy(max_steps=2)).run()


def test_an_escalated_step_ends_the_run_even_past_a_broad_except():
    class Long(with_handlers(stop=(0.5, None))):
        def goal(self):
            try:
                self.resolve(Prediction("fine", 0.9))
                self.resolve(Prediction("shaky", 0.2))
            except Exception:
                pass
            raise AssertionError("the job went on")

    assert (Long().run().value, Long().resolve(Prediction("alone", 0.2)).escalated) == (
        "shaky",
        True,
    )


def test_a_prediction_keeps_its_confidence_and_origin_down_a_chain():
    class Scout(Agent):
        def goal(self):
            return Prediction(True, 0.6, SEEN)

    message = json.dumps(Echo().run(Scout().run()).to_dict())
    heard = Prediction.from_dict(json.loads(message))
    decided = with_handlers(stop=(0.9, None))().run(heard.then("drop the table", 0.99))
    assert (decided.confidence, decided.origin, decided.evidence) == (0.6, "Scout", (SEEN,))
    assert Echo().run(decided).escalated_by == "stop"
    assert Echo().run(heard.then("doubtful", 0.2)).origin == "Echo"
    assert heard.then("x", None).confidence is Prediction(1).then("x", 1.0).confidence is None


def test_an_override_keeps_its_threshold():
    class Child(with_handlers(stop=(0.5, None))):
        def stop(self, prediction):
            return Prediction("mended", 1.0)

    assert Child().run(Prediction("x", 0.1)).value == "mended"


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: with_handlers(a=(0.5, None), b=(0.5, None)), "same threshold"),
        (lambda: on_confidence(below=70), "below"),
        (lambda: Policy(max_steps=-1), "max_steps"),
        (lambda: Echo().run("bare"), "needs a Prediction"),
        (lambda: Prediction("x", 1.0, "a source"), "Evidence"),
    ],
)
def test_a_programmers_mistake_is_named(make, words):
    with pytest.raises((TypeError, ValueError), match=words):
        make()
