"""A guard's decisions, and how it fails."""

import asyncio
import inspect
import math
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

import pytest

from desk import Desk, FakeCheckpoint
from revgate_agents import Gate, Guard, Prediction, register_signal
from revgate_agents.confidence.signals import unregister_signal
from worlds import Episode


@pytest.mark.parametrize(
    ("tool", "confidence", "status", "done"),
    [
        ("look", None, "ran", ["look a"]),
        ("trash", 0.9, "ran", ["trash a"]),
        ("trash", 0.7, "ran_after_snapshot", ["snapshot a", "trash a"]),
        ("trash", 0.69, "held", ["stat a"]),
        ("delete", 0.9, "ran", ["delete a"]),
        ("delete", 0.89, "stood_in", ["snapshot a", "trash a"]),
        ("delete", 0.69, "held", ["stat a"]),
    ],
)
@pytest.mark.parametrize("is_async", [False, True])
def test_the_gates_table(tool, confidence, status, done, is_async):
    desk = Desk(is_async=is_async)
    outcome = desk.do(tool, confidence)
    assert (outcome.status, desk.done, bool(outcome)) == (status, done, status.startswith("ran"))
    assert (outcome.snapshot is not None) == ("snapshot a" in done)


@pytest.mark.parametrize("confidences", list(product([None, 0.5, 0.8, 0.95], repeat=2)))
def test_it_decides_as_the_gate_in_an_env_does(confidences):
    desk, episode = Desk(), Episode("blip", name="Watchdog", cue="first", gate=Gate())
    # Watchdog's stand-in is harmless, as a declared one is taken to be.
    for confidence in confidences:
        info = episode.do("close_incident", confidence)
        assert desk.do("delete", confidence).verdict == info["verdict"]
        if episode.terminated:
            break


@pytest.mark.parametrize("confidence", [math.nan, 1.5, "high", "0.99", True, -1, math.inf, [1.0]])
def test_what_is_no_confidence_permits_nothing(confidence):
    desk = Desk(gate=Gate(0.0), checks=[])
    for tool in ("trash", "delete"):
        assert not desk.do(tool, confidence)
        assert not desk.do(tool, Prediction("x", confidence))
        assert not desk.guard.call(tool, {"path": "b", "confidence": confidence})
    assert desk.done == []
    assert desk.do("delete", Prediction("x", 0.0), "c")


def test_doubt_goes_through_each_check_and_then_to_a_person():
    asked = []
    desk = Desk(ask=asked.append)
    messages = [desk.do("delete", 0.5).message for _ in range(4)]
    assert desk.done == ["stat a", "checksum a"]
    assert "It found: 3 bytes" in messages[0]
    assert [str(call) for call in asked] == [
        "delete(path='a') is irreversible, and came with confidence 0.5"
    ]
    assert "nobody has said yes" in messages[2]
    assert "Nothing is left to check" in messages[3]


def test_a_bigger_number_needs_new_evidence():
    desk = Desk(checks=[])
    assert not desk.do("delete", 0.5)
    assert "held before" in desk.do("delete", 1.0).message
    assert desk.do("delete", 1.0, "other")
    desk.do("look", None)
    assert not desk.do("delete", 0.5)
    desk.do("look", None)
    assert not desk.do("delete", 1.0), "the same read again is no news"
    with desk.guard.episode():
        assert desk.do("delete", 1.0)


def test_a_checks_finding_lifts_the_hold():
    desk = Desk()
    assert not desk.do("delete", 0.5)
    assert desk.do("delete", 0.95)


def test_checks_are_new_again_once_the_target_has_changed():
    desk = Desk()
    desk.do("delete", 0.5)
    desk.checkpoint.version += 1
    desk.do("delete", 0.5)
    assert desk.done == ["stat a", "stat a"]


def test_a_hold_is_forgotten_in_time(monkeypatch):
    desk, now = Desk(checks=[], expires=60), time.monotonic()
    desk.do("delete", 0.5)
    assert not desk.do("delete", 0.95)
    monkeypatch.setattr(time, "monotonic", lambda: now + 100)
    assert desk.do("delete", 0.95)


@pytest.mark.parametrize(
    ("answer", "runs"), [(True, True), (False, False), ("no", False), (1, False)]
)
def test_only_a_persons_yes_runs_it(answer, runs):
    desk = Desk(checks=[], ask=lambda call: answer)
    assert desk.do("delete", 0.5).ran is runs


def test_after_a_yes_the_person_is_asked_about_the_same_call_again():
    answers = [None, True, True]
    desk = Desk(checks=[], ask=lambda call: answers.pop())
    desk.checkpoint.fingerprint = lambda target: "the call changes nothing that is seen"
    assert [desk.do("delete", 0.5).ran for _ in range(4)] == [True, True, False, False]
    assert answers == []


def test_a_persons_no_outlasts_new_evidence():
    desk = Desk(checks=[], ask=lambda call: False)
    desk.do("delete", 0.5)
    desk.do("look", None)
    assert not desk.do("delete", 1.0)


def test_a_yes_is_void_if_the_target_changed_while_the_person_thought():
    def ask(call):
        desk.checkpoint.version += 1
        return True

    desk = Desk(checks=[], ask=ask)
    assert "changed while" in desk.do("delete", 0.5).message
    assert desk.done == []


def test_the_budget_of_questions_belongs_to_an_episode():
    desk = Desk(gate=Gate(ask_budget=1), checks=[], ask=lambda call: True)
    for _ in range(2):
        with desk.guard.episode():
            assert [desk.do("delete", 0.5, path).ran for path in "ab"] == [True, False]


def broken(*_):
    raise OSError("secret-ish detail")


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("part", ["snapshot", "fingerprint", "check", "ask", "log"])
def test_it_fails_closed(part, is_async):
    options = {"check": {"checks": [broken]}, "ask": {"checks": [], "ask": broken}}.get(part, {})
    desk = Desk(is_async=is_async, log="audit.jsonl", **options)
    if part == "log":
        Path("audit.jsonl").mkdir()
    elif not options:
        setattr(desk.checkpoint, part, broken)
    first = {"log": 1.0, "snapshot": 0.8, "fingerprint": 0.8}.get(part, 0.5)
    for confidence in (first, 1.0 if part != "fingerprint" else 0.8):
        outcome = desk.do("delete", confidence)
        assert (outcome.status, desk.done) == ("held", [])
        assert isinstance(outcome.error, OSError)
        assert "secret-ish" not in outcome.message


@pytest.mark.parametrize(
    "declared",
    [
        {"effect": lambda: 1 / 0},
        {"effect": lambda: None},
        {"target": lambda: {}},
        {"stakes": lambda: math.nan},
    ],
)
def test_a_declaration_that_fails_holds_the_call(declared):
    done = []
    outcome = Guard().tool(**declared)(lambda: done.append(1))(confidence=1.0)
    assert (outcome.status, done) == ("held", [])


def test_effect_target_and_stakes_can_come_from_the_arguments():
    guard = Guard(Gate(0.99, by_stakes={100: (0.6, 0.6)}))

    @guard.tool(
        lambda dry_run: "read" if dry_run else "irreversible",
        target=lambda to: to.lower(),
        stakes=lambda amount: amount,
    )
    def pay(to, amount, *, dry_run=False):
        return amount

    assert pay("A", 5000, dry_run=True).value == 5000
    assert pay("A", 100, confidence=0.7)
    assert not pay("A", amount=101, confidence=0.7)
    [held] = guard.pending()
    assert (held.target, held.stakes, held.args["dry_run"]) == ("a", 101, False)
    assert list(inspect.signature(pay).parameters) == ["to", "amount", "dry_run", "confidence"]
    assert inspect.unwrap(pay) is pay


def test_an_undeclared_effect_is_irreversible_and_methods_work():
    guard = Guard()

    class Mailer:
        @guard.tool()
        def send(self, to):
            return to

    assert not Mailer().send("a", confidence=0.8)
    assert Mailer().send("b", confidence=0.9).value == "b"


def test_a_stand_in_that_would_be_irreversible_is_not_used():
    guard = Guard()
    move = guard.tool(
        lambda path: "irreversible" if path == "taken" else "reversible", name="move"
    )(lambda path: "moved")
    delete = guard.tool(stand_in=move)(lambda path: "deleted")
    assert delete("free", confidence=0.8).value == "moved"
    assert delete("taken", confidence=0.8).status == "held"


def test_a_models_mistakes_get_a_message_and_signals_are_judged():
    desk = Desk(gate=Gate(signal="agreement"), checks=[])
    assert "no tool 'rm'" in desk.guard.call("rm", {}, 1.0).message
    assert "'path'" in desk.guard.call("delete", {"file": "a"}, 1.0).message
    assert not desk.guard.call("delete", {"path": "a"}, 1.0)
    assert asyncio.run(desk.guard.acall("delete", {"path": "b"}, signals={"agreement": 1.0}))
    assert desk.done == ["delete b"]


def test_a_tools_own_error_is_raised_with_its_snapshot():
    guard = Guard(checkpoint=FakeCheckpoint([]))
    with pytest.raises(OSError, match="Snapshot s1 was taken"):
        guard.tool("reversible")(broken)(confidence=0.8)


def test_async_checks_serve_a_sync_tool():
    async def ping(target):
        return "pong"

    assert "pong" in Desk(checks=[ping]).do("delete", 0.5).message


def test_threads_run_each_check_and_each_stand_in_once():
    desk = Desk(log="audit.jsonl")
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: desk.do("delete", 0.5, str(n % 5)), range(100)))
    assert sorted(desk.done) == sorted(f"{c} {n}" for c in ("stat", "checksum") for n in range(5))
    assert desk.guard.log.metrics()["held"] == 100


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: Guard(0.9), "gate must be"),
        (lambda: Guard(checkpoint="data"), "snapshot, restore and fingerprint"),
        (lambda: Guard(checks=["stat"]), "must be a function"),
        (lambda: Guard(shadow=True), "needs a log"),
        (lambda: Guard(expires=-1), "expires"),
        (lambda: Guard().tool("safe")(lambda: 0), "effect must be one of"),
        (lambda: Guard().tool(redact=["pasword"])(lambda password: 0), "redact names pasword"),
        (lambda: Guard().tool(target=lambda file: file)(lambda path: 0), "target names file"),
        (lambda: Guard().tool(stand_in=lambda: 0)(lambda path: 0), "must take its arguments"),
        (lambda: Guard().tool()(lambda confidence: 0), "named confidence"),
        (lambda: Guard().tool()(lambda: (yield)), "generator"),
        (lambda: Guard().tool(lambda path: 0)("a"), "parentheses"),
    ],
)
def test_a_programmers_mistake_is_named(make, words):
    with pytest.raises((TypeError, ValueError), match=words):
        make()


def test_a_guard_without_files_loads_no_slow_library():
    code = (
        "import sys, gymnasium\nfrom revgate_agents import Guard\n"
        "assert not Guard().tool()(lambda: 0)() and gymnasium.spec('revgate/Gate-v0')\n"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pydantic", "asyncio", "sqlite3", "jsonschema"} & set(loaded)


@pytest.mark.parametrize("approvals", [None, "held.db"])
def test_a_registered_signal_is_judged_and_logged_and_its_failure_holds(approvals, request):
    def looks(context):
        return len(context.history) / len(context.move.args["path"])

    register_signal("looks", looks)
    request.addfinalizer(lambda: unregister_signal("looks"))
    desk = Desk(Gate(signal="looks"), checks=[], approvals=approvals, log="audit.jsonl")
    desk.do("look", None)
    assert desk.do("delete", None)
    assert not desk.guard.call("delete", {"path": "abcd"}, 1.0, signals={"looks": 1.0})
    assert [call.signals["looks"] for call in desk.guard.log.calls()] == [0, 1, 0.5]
    assert "a signal failed" in desk.do("delete", 1.0, "").message


def test_a_trained_gate_guards_without_torch_or_an_llm_client():
    Gate(0.97, by_stakes={5: (0.8, 0.8)}).save("gate.json")
    code = (
        "import sys, revgate_agents.confidence\nfrom revgate_agents import Guard\n"
        "f = Guard('gate.json', log='log.jsonl').tool(stakes=lambda x: x)(lambda x: x)\n"
        "assert f(1, confidence=0.9) and not f(9, confidence=0.9)\nprint(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "openai", "scipy", "transformers", "stable_baselines3"} & set(loaded)
