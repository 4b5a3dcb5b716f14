"""Deciding and recording as separate steps, tickets, and what a tool can declare about them."""

import asyncio
import subprocess
import sys
from pathlib import Path

import pytest

from desk import Desk, FakeCheckpoint
from revgate_agents import Gate, Guard, ToolFailure
from revgate_agents.guard.call import Call


@pytest.fixture(params=[None, "held.db"])
def desk(request):
    return Desk(checks=[], approvals=request.param, log="audit.jsonl")


@pytest.mark.parametrize(
    ("tool", "confidence", "status", "stand_in", "done"),
    [
        ("delete", 0.95, "ran", None, []),
        ("trash", 0.8, "ran_after_snapshot", None, ["snapshot a"]),
        ("delete", 0.8, "stood_in", "trash", ["snapshot a"]),
        ("delete", 0.5, "held", None, []),
    ],
)
def test_decide_runs_no_tool_and_preview_nothing(desk, tool, confidence, status, stand_in, done):
    assert desk.guard.preview(tool, {"path": "a"}, confidence).status == status
    assert (desk.done, desk.guard.pending(), Path("audit.jsonl").exists()) == ([], [], False)
    decision = asyncio.run(desk.guard.adecide(tool, {"path": "a"}, confidence))
    assert (decision.status, decision.stand_in, desk.done) == (status, stand_in, done)
    assert bool(decision) == status.startswith("ran")
    outcome = desk.guard.record(decision, "result")
    [logged] = desk.guard.log.calls()
    assert (outcome.status, outcome.snapshot) == (status, decision.snapshot)
    assert (logged.id, logged.status, logged.snapshot) == (decision.id, status, decision.snapshot)


def test_a_read_is_evidence_once_it_is_recorded_as_a_success(desk):
    guard = desk.guard
    assert not guard.decide("delete", {"path": "a"}, 0.5)
    first, second = (guard.decide("look", {"path": "a"}) for _ in range(2))
    assert not guard.record(first, "no such file", failed=True)
    assert not guard.decide("delete", {"path": "a"}, 0.95)
    assert guard.record(second.id, "3 bytes").value == "3 bytes"
    assert guard.decide("delete", {"path": "a"}, 0.95)
    with pytest.raises(ValueError, match="left to record"):
        guard.record(second)


def test_another_process_records_by_the_ticket_and_declares_nothing():
    desk = Desk(checks=[], approvals="held.db", log="audit.jsonl")
    assert not desk.do("delete", 0.5)
    desk.guard.decide("look", {"path": "a"}, ticket="t1")
    code = (
        "from revgate_agents import Guard\n"
        "assert Guard(approvals='held.db', log='audit.jsonl').record('t1', 's3cr3t')"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
    assert desk.do("delete", 0.95)
    assert [call.status for call in desk.guard.log.calls()] == ["held", "ran", "ran"]
    assert b"s3cr3t" not in Path("held.db").read_bytes()


def test_a_models_mistake_is_a_decision_and_a_programmers_is_raised(desk):
    assert "no tool 'rm'" in desk.guard.record(desk.guard.decide("rm", {})).message
    with pytest.raises(TypeError, match="tikcet"):
        desk.guard.decide("look", {"path": "a"}, tikcet="t")


@pytest.mark.parametrize("answers", [(True, True), (True, False), (False, True), (False, False)])
@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_identical_calls_of_one_message_each_get_their_own_answer(desk, answers, order):
    def handling(number):
        tool = desk.guard.tools["delete"]
        return desk.guard.handling(Call(tool, ("a",), {}, 0.5, ticket=str(number), batch="m"))

    held = [handling(number).hold_for_person() for number in (0, 1, 0)]
    assert held[0] == held[2] != held[1]
    assert desk.guard.pending() == held[:2]
    for number in order:
        desk.guard.answer(held[number].id, answers[number])
        assert handling(number).run().ran == answers[number]
        again = handling(number).run()
        assert ("has run already" if answers[number] else "was denied") in again.message
    assert len(desk.done) == sum(answers)
    with desk.guard.episode():
        assert desk.do("delete", 1.0).ran == all(answers)


def test_context_reaches_the_tool_and_neither_the_identity_nor_the_log(desk):
    guard = desk.guard
    guard.tool(name="send")(lambda to, user: user)
    guard.approve(guard.call("send", {"to": "ops"}, context={"user": "s3cr3t"}).id)
    assert guard.call("send", {"to": "ops", "user": "x"}, context={"user": "b"}).value == "b"
    guard.approve(guard.call("send", {"to": "all"}, context={"user": "a"}, ticket="1").id)
    ran = [guard.call("send", {"to": "all"}, context={"user": "a"}, ticket=t).ran for t in "21"]
    assert ran == [False, True]
    assert "s3cr3t" not in Path("audit.jsonl").read_text()


def test_a_declaration_can_overrule_the_gate_but_not_a_person(desk):
    guard, rules = desk.guard, {"ls": True, "push": False}
    declare = guard.tool(
        allow=lambda line: rules.get(line.strip()),
        reason="it reaches outside",
        identity=lambda line: line.split(),
    )
    run = declare(lambda line: line)
    assert run("ls")
    assert [run(line, confidence=0.95).ran for line in ("make", "push")] == [True, False]
    [held] = guard.pending()
    assert str(held).endswith(": it reaches outside")
    guard.approve(held.id)
    assert run(" push ")
    guard.deny(run("push").id)
    rules["push"] = True
    assert "said no" in run("push").message


def test_a_declared_snapshot_is_always_taken_and_only_a_person_can_waive_it(desk):
    def save(line, call_id):
        if line == "big":
            raise ToolFailure("the disk is full")
        return f"before-{call_id}"

    run = desk.guard.tool(allow=True, snapshot=save)(lambda line: line)
    outcome = run("small")
    assert (outcome.status, outcome.snapshot) == ("ran_after_snapshot", f"before-{outcome.id}")
    held = run("big", confidence=1.0)
    assert "no snapshot could be made (the disk is full)" in held.message
    desk.guard.approve(held.id)
    assert [run("big").status for _ in range(2)] == ["ran", "held"]

    done = []
    Guard(checkpoint=FakeCheckpoint(done)).tool(snapshot=True)(lambda: 0)(confidence=1.0)
    assert done == ["snapshot None"]
    with pytest.raises(ValueError, match="needs a guard that has a checkpoint"):
        Guard().tool(snapshot=True)


def test_a_reported_failure_is_no_success_and_no_evidence():
    def broken(path):
        raise ToolFailure("no such file")

    desk = Desk(checks=[broken], log="audit.jsonl")
    assert "It failed: no such file" in desk.do("delete", 0.5).message
    outcome = desk.guard.tool("read", target="path")(broken)("a")
    assert (outcome.ran, bool(outcome), str(outcome)) == (True, False, "no such file")
    assert not desk.do("delete", 0.95)
    assert list(desk.guard.log.calls())[1].error == "ToolFailure"


def test_a_gate_that_was_fitted_on_an_env_gives_a_warning():
    fitted = {"source": {"env": "revgate/FileOps-v0", "agent": "simulated"}}
    with pytest.warns(UserWarning, match="FileOps-v0, so it may not suit real tools"):
        Guard(Gate(provenance=fitted))
