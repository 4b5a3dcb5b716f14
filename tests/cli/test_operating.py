"""The operator's commands, on a guard's own files."""

import json
import random
import time
from pathlib import Path

import pytest

from desk import Desk
from revgate_agents import Gate, Guard

STORE, LOG = ("--approvals", "held.db"), ("--log", "audit.jsonl")


@pytest.fixture
def desk():
    return Desk(checks=[], approvals="held.db", log="audit.jsonl", expires=60)


def test_a_held_call_is_listed_approved_and_runs_once(revgate, desk):
    assert revgate("pending", *STORE).out == "No call is waiting.\n"
    held = desk.do("delete", 0.5)
    assert f"{held.id}  delete(path='a')" in revgate("pending", *STORE).out
    assert [call["id"] for call in json.loads(revgate("pending", *STORE, "--json").out)] == [
        held.id
    ]
    assert "within 60 seconds" in revgate("approve", held.id[:6], *STORE).out
    assert [desk.do("delete", 0.5).ran for _ in range(2)] == [True, False]
    assert revgate("approve", held.id, *STORE).fails_with("has run already")
    assert "ran (approved)" in revgate("log", *LOG).out


def test_an_approval_expires_when_the_operator_says(revgate, desk, monkeypatch):
    assert revgate("approve", desk.do("delete", 0.5).id, "--expires", 5, *STORE).status == 0
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now + 6)
    assert "expired" in desk.do("delete", 0.5).message


def test_a_denial_sticks_until_a_later_attempt_is_approved(revgate, desk):
    assert "Denied" in revgate("deny", desk.do("delete", 0.5).id, *STORE).out
    desk.do("look", None)
    assert not desk.do("delete", 1.0)
    [attempt] = json.loads(revgate("log", "--last", 1, "--json", *LOG).out)
    assert revgate("approve", attempt["id"], *STORE).status == 0
    assert desk.do("delete", 1.0)


def test_a_models_text_stays_text(revgate):
    guard = Guard(approvals="held.db", log="audit.jsonl")
    nasty = "\x1b[2J\r\n0123456789ab  ls()\u202e[red]\x9b\udc80"
    guard.tool(target="to", reason=lambda to: to, name="send")(lambda to, **more: 0)
    name = guard.call("send", {"to": nasty, nasty: [nasty]}).id
    commands = [("pending", *STORE), ("pending", "--json", *STORE), ("approve", name, *STORE)]
    commands += [("deny", name, *STORE), ("log", *LOG), ("log", name, *LOG)]
    for command in [*commands, ("log", "--json", *LOG), ("mark", name, "--harmful", *LOG)]:
        lines = revgate(*command).out.split("\n")
        assert any("[red]" in line for line in lines), command
        assert all(line.isprintable() and not line.startswith("0123456789ab") for line in lines)


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (("pending", "--approvals", "hled.db"), "hled.db: No such file"),
        (("log", "--log", "nope.jsonl"), "nope.jsonl: No such file"),
        (("pending", "--approvals", "audit.jsonl"), "cannot hold approvals"),
        (("log", "--log", "held.db"), "not an audit log"),
        (("pending", "--root", ".", *STORE), "not both"),
        (("approve", "nope", *STORE), "no call is held"),
        (("approve", "", *STORE), "too short"),
        (("approve", "ID", "--expires", "nan", *STORE), "--expires"),
        (("mark", "ID", *LOG), "--harmful or --harmless"),
        (("mark", "ID", "nope", "--harmful", *LOG), "no call is logged"),
        (("mark", "ID", "--harmful", "--cost", -1, *LOG), "--cost"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(revgate, desk, command, words):
    name = desk.do("delete", 0.5).id
    before = {path: path.read_bytes() for path in Path().glob("*.*")}
    assert revgate(*(name if word == "ID" else word for word in command)).fails_with(words)
    assert {path: path.read_bytes() for path in Path().glob("*.*")} == before


def test_a_guarded_command_can_look_but_not_answer(revgate, desk, monkeypatch):
    name = desk.do("delete", 0.5).id
    monkeypatch.setenv("REVGATE_GUARDED", "1")
    for command in (("approve", *STORE), ("deny", *STORE), ("mark", "--harmless", *LOG)):
        assert revgate(*command, name).fails_with("your own terminal")
    assert name in revgate("pending", *STORE).out


def test_marks_feed_train_gate(revgate):
    desk, rng = Desk(log="audit.jsonl", shadow=True), random.Random(0)
    for number in range(40):
        with desk.guard.episode():
            if number % 2:
                desk.do("look", None)
            desk.do("delete", round(rng.uniform(0.6, 1) if number % 2 else rng.uniform(0, 0.5), 2))
    assert "the last 20 of 60" in revgate("log", *LOG).out
    calls = json.loads(revgate("log", "--unmarked", "--json", *LOG).out)
    assert (
        revgate("mark", *(c["id"] for c in calls[::2]), "--harmful", "--cost", 2, *LOG).status == 0
    )
    last = revgate("mark", *(c["id"] for c in calls[1::2]), "--harmless", *LOG)
    assert "without a mark: 0." in last.out
    assert json.loads(revgate("audit", "audit.jsonl", "--json").out)["cost"] == 40
    for signal, high in (("stated", min(c["confidence"] for c in calls[1::2])), ("evidence", 1.0)):
        flags = ["--signal", signal, "--method", "sweep", "--out", "gate.json"]
        assert revgate("train-gate", "audit.jsonl", *flags).status == 0
        gate = Gate.load("gate.json")
        assert (gate.signal, gate.high) == (signal, high)


def test_in_a_shell_guarded_project_no_flag_is_needed(revgate, monkeypatch):
    Path("project/src").mkdir(parents=True)
    root, ran = Path("project").absolute(), []
    monkeypatch.chdir("project/src")
    before = revgate("pending")
    assert (before.status, "No command has been guarded" in before.err) == (0, True)

    shell = Guard.shell(root, runner=lambda command, *_: ran.append(command) or (0, ""))
    push, forced = shell("git push", confidence=1.0), shell("git push --force")
    assert "shell(command='git push')" in revgate("pending").out
    assert [revgate("approve", push.id).status, revgate("deny", forced.id).status] == [0, 0]
    for command in ("git push", "git push", "git  push --force"):
        shell(command)
    assert ran == ["git push"]
    assert revgate("mark", forced.id, "--harmful").status == 0
    monkeypatch.chdir(root.parent)
    assert "harmful" in revgate("log", "--root", root).out
