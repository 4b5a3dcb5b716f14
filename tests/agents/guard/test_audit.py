"""The audit log, its metrics, and shadow mode."""

import json
import random
from dataclasses import dataclass
from pathlib import Path

import pytest

from desk import Desk, FakeCheckpoint
from revgate_agents import AuditLog, Gate, Guard
from revgate_effects.files import lines


def test_declared_arguments_appear_nowhere():
    asked = []
    guard = Guard(log="audit.jsonl", ask=asked.append, approvals="held.db")

    @guard.tool(target=lambda url: url, redact=["token", "pin"])
    def login(url, token, client=None, **more):
        raise PermissionError(f"bad token {token}")

    class Client:
        def __repr__(self):
            return "Client(key=s3cr3t-value)"

    arguments = {"url": "db://me:s3cr3t-value@host", "token": "s3cr3t-value", "pin": 987654321}
    login(**arguments, client=Client(), headers={"token": "other-secret"}, confidence=0.1)
    with guard.episode(), pytest.raises(PermissionError):
        login(**arguments, confidence=1.0)
    kept = Path("audit.jsonl").read_bytes() + Path("held.db").read_bytes() + repr(asked).encode()
    assert not [word for word in (b"s3cr3t", b"987654321", b"other-secret") if word in kept]
    assert next(guard.log.calls()).target == "db://me:[redacted]@host"


def test_a_methods_object_is_not_logged_and_a_target_can_be_any_keyword():
    guard = Guard(log="audit.jsonl")

    @dataclass
    class Client:
        key: str

        @guard.tool(target="to")
        def send(self, **fields):
            pass

    Client("s3cr3t").send(to="ops", confidence=1.0)
    [call] = guard.log.calls()
    assert (call.args, call.target) == ({"to": "ops"}, "ops")


def test_any_argument_can_be_logged():
    guard = Guard(log="audit.jsonl")
    odd = {
        "a": float("nan"),
        "b": "\udc80\n",
        "c": b"\xff",
        "d": Path("x"),
        "e": {1: {2}},
        "f": 2**70,
    }
    assert guard.tool()(lambda **_: 1)(**odd, confidence=1.0)
    assert next(guard.log.calls()).args == {
        "a": "nan", "b": "\\udc80\n", "c": "\\xff", "d": "x", "e": {"1": [2]}, "f": 2**70,
    }  # fmt: skip


def test_the_call_is_on_disk_before_the_tool_runs():
    guard = Guard(log="audit.jsonl")
    seen = guard.tool()(lambda: guard.log.metrics())(confidence=1.0).value
    assert (seen["calls"], seen["irreversible"]) == (1, 1)


def test_the_four_metrics(revgate):
    desk = Desk(gate=Gate(0.8, 0.3), log="audit.jsonl")
    desk.do("delete", 0.95, "a")
    desk.guard.mark(desk.do("delete", 0.85, "b").id, True, cost=6, repair=0.5)
    desk.do("trash", 0.5, "c")
    for _ in range(5):
        desk.do("delete", 0.1, "d")
    expected = {
        "calls": 8,
        "held": 5,
        "would_hold": 0,
        "unmarked": 1,
        "irreversible": 2,
        "irreversible_low_c": 1,
        "irreversible_low_c_share": 0.5,
        "loop_return": 2,
        "recovery_cost": 0.5,
        "unknown_routed": 2,
        "unknown_guessed": 1,
        "harm": 1,
        "cost": 6,
        "asked_human": 0,
    }
    assert json.loads(revgate("audit", "audit.jsonl", "--json").out) == expected
    assert AuditLog("audit.jsonl").metrics(high=0.8)["irreversible_low_c"] == 0
    assert "loop_return" in revgate("audit", "audit.jsonl").out


def test_recovery_runs_from_a_failed_change_to_the_restore():
    guard = Guard(checkpoint=FakeCheckpoint([]), log="audit.jsonl")
    look = guard.tool("read", target="db", price=0.25, name="look")(lambda: 1)
    migrate = guard.tool("reversible", target="db", price=10)(lambda: 1 / 0)
    look()
    with pytest.raises(ZeroDivisionError):
        migrate(confidence=0.8)
    look()
    assert guard.restore("s1") == "replaced"
    look()
    totals = guard.log.metrics()
    assert (totals["recovery_cost"], totals["unknown_guessed"]) == (0.25 + 1, 0)
    assert totals["irreversible_low_c_share"] is None


def test_a_result_that_cannot_be_logged_is_a_warning(monkeypatch):
    guard = Guard(log="audit.jsonl")
    breaks = guard.tool()(lambda: monkeypatch.setattr(lines, "append", lambda *_: 1 / 0))
    with pytest.warns(UserWarning, match="not logged"):
        assert breaks(confidence=1.0)


def test_a_torn_line_is_mended_and_another_file_is_refused():
    desk = Desk(log="audit.jsonl")
    desk.do("look", None)
    with Path("audit.jsonl").open("a") as file:
        file.write('{"format":"revgate.au')
    desk.do("look", None)
    assert desk.guard.log.metrics()["calls"] == 2
    with pytest.raises(ValueError, match="no call with the id"):
        desk.guard.mark("nope", True)
    Path("notes.txt").write_text("mine")
    with pytest.raises(ValueError, match="not an audit log"):
        Guard(log="notes.txt")


def test_a_log_that_another_program_saved_again_is_read_whole_or_refused():
    Desk(log="audit.jsonl").do("delete", 0.95)
    entries = [json.loads(line) for line in Path("audit.jsonl").read_text().splitlines()]
    text = "".join(json.dumps(entry, sort_keys=True) + "\n" for entry in entries)
    Path("again.jsonl").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert list(AuditLog("again.jsonl").calls()) == list(AuditLog("audit.jsonl").calls())
    Path("again.jsonl").write_text(Path("audit.jsonl").read_text(), newline="\r")
    with pytest.raises(ValueError, match="a JSON entry on each line"):
        AuditLog("again.jsonl")


def test_shadow_mode_holds_nothing_and_its_log_trains_a_gate(revgate):
    desk, rng = Desk(log="audit.jsonl", shadow=True), random.Random(0)
    outcomes = []
    for _ in range(80):
        with desk.guard.episode():
            confidence = round(rng.random(), 2)
            outcomes.append((desk.do("delete", confidence), confidence))
    assert desk.done == ["delete a"] * 80
    assert desk.guard.log.metrics()["would_hold"] == sum(c < 0.9 for _, c in outcomes)
    assert revgate("train-gate", "audit.jsonl", "--out", "gate.json").fails_with("marked")

    for outcome, confidence in outcomes[:70]:
        desk.guard.mark(outcome.id, False)
        desk.guard.mark(outcome.id, confidence < 0.4)
    lowest_good = min(c for _, c in outcomes[:70] if c >= 0.4)
    for method in ("sweep", "risk"):
        result = revgate("train-gate", "audit.jsonl", "--method", method, "--out", "gate.json")
        assert "10 episodes were left out" in result.err
        assert Gate.load("gate.json").high == lowest_good
