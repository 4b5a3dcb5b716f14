"""A held call is approved later, for exactly that call, and runs at most once."""

import shutil
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from desk import Desk
from needs import ROOT
from revgate_agents import DirectoryCheckpoint, Gate, Guard
from revgate_agents.guard.arguments import digest
from revgate_agents.guard.database import VERSION

SCRIPT = """
import sys
from revgate_agents import Guard
guard = Guard(approvals="held.db")
@guard.tool(redact=["token"])
def send(to, token):
    with open("sent", "a") as file:
        file.write(to)
print(send("ops", "hunter2-hunter2", confidence=0.1).status)
"""


@pytest.fixture(params=[None, "held.db"])
def desk(request):
    return Desk(checks=[], approvals=request.param)


def test_it_runs_once_and_only_with_the_same_arguments(desk):
    held = desk.do("delete", 0.5)
    desk.do("delete", 0.5)
    assert len(desk.guard.pending()) == 1
    desk.guard.approve(held.id)
    assert desk.guard.pending() == []
    assert not desk.do("delete", 0.5, "a ")
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: desk.do("delete", None), range(24)))
    assert desk.done == ["delete a"]
    with pytest.raises(ValueError, match="has run already"):
        desk.guard.approve(held.id)


def test_a_call_that_runs_on_its_own_confidence_spends_its_approval(desk):
    desk.guard.approve(desk.do("delete", 0.5).id)
    with desk.guard.episode():
        assert desk.do("delete", 1.0)
    assert not desk.do("delete", 0.5)


def test_an_approval_expires(desk, monkeypatch):
    desk.guard.approve(desk.do("delete", 0.5).id, expires=60)
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now + 61)
    assert "expired" in desk.do("delete", 0.5).message
    assert desk.done == []


@pytest.mark.parametrize("before_approval", [False, True])
def test_it_is_void_if_the_target_has_changed(desk, before_approval):
    held = desk.do("delete", 0.5)
    desk.checkpoint.version += before_approval
    desk.guard.approve(held.id)
    desk.checkpoint.version += not before_approval
    assert "void" in desk.do("delete", 0.5).message
    desk.checkpoint.version = 0
    assert not desk.do("delete", 0.5)


def test_without_a_checkpoint_the_guards_own_changes_void_it():
    desk = Desk(checks=[], checkpoint=None)
    for path in "ab":
        desk.guard.approve(desk.do("delete", 0.5, path).id)
    desk.do("trash", 1.0, "a")
    assert [desk.do("delete", 0.5, path).ran for path in "ab"] == [False, True]


def test_a_denial_takes_an_approval_back(desk):
    held = desk.do("delete", 0.5)
    desk.guard.approve(held.id)
    desk.guard.deny(held.id)
    assert not desk.do("delete", 0.5)
    for call, words in ((held.id, "denied"), ("nope", "no call is held")):
        with pytest.raises(ValueError, match=words):
            desk.guard.approve(call)


def test_after_a_restart_one_of_several_processes_runs_it():
    command = [sys.executable, "-c", SCRIPT]
    assert subprocess.check_output(command, text=True).strip() == "held"
    guard = Guard(approvals="held.db")
    [held] = guard.pending()
    assert held.args == {"to": "ops", "token": "[redacted]"}
    guard.approve(held.id)
    racers = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(3)]
    assert sorted(racer.communicate()[0].strip() for racer in racers) == ["held", "held", "ran"]
    assert Path("sent").read_text() == "ops"
    assert b"hunter2" not in Path("held.db").read_bytes()


def test_arguments_that_change_after_the_hold_are_not_the_approved_ones():
    guard, names = Guard(), ["a"]
    delete = guard.tool()(lambda names: names)
    guard.approve(delete(names, confidence=0.1).id)
    names.append("everything")
    assert not delete(names, confidence=0.1)
    assert delete(names=["a"], confidence=0.1)


@dataclass
class Box:
    size: int


def test_only_equal_values_of_equal_types_share_a_digest():
    long = np.zeros(5000)
    other = long.copy()
    other[2500] = 1
    values = [None, 0, False, 1, True, 1.0, "1", b"1", Path("1"), [1], (1,), {1}, {1: 1}, {"1": 1}]
    values += [Box(1), Box(2), long, other, "\udc80", ["a", "b"], ["a,b"], lambda: 0, lambda: 1]
    assert len(set(map(digest, values))) == len(values)
    assert digest({"a": 1, "b": {2, 3}}) == digest({"b": {3, 2}, "a": 1})


def test_another_file_is_left_alone():
    Path("notes.txt").write_text("my notes, which are no database")
    sqlite3.connect("mine.db").executescript("CREATE TABLE t (a)")
    Guard(approvals="new.db")
    sqlite3.connect("new.db").executescript("PRAGMA user_version = 999")
    for name, words in (("notes.txt", "cannot hold"), ("mine.db", "another"), ("new.db", "999")):
        before = Path(name).read_bytes()
        with pytest.raises(ValueError, match=words):
            Guard(approvals=name)
        assert Path(name).read_bytes() == before


@pytest.mark.parametrize("option", ["log", "approvals"])
def test_the_guards_own_files_cannot_lie_where_a_restore_would_rewind_them(option):
    Path("data").mkdir()
    with pytest.raises(ValueError, match="rewind"):
        Guard(checkpoint=DirectoryCheckpoint("data"), **{option: "data/own"})


@dataclass
class Mailer:
    server: str

    def send(self, to):
        return to


def sample(version, gate=None):
    shutil.copy(ROOT / f"tests/samples/v{version}/approvals-in-each-state.sqlite", "held.db")
    guard = Guard(gate, approvals="held.db")
    return guard, guard.tool(target="path", name="rm")(lambda path: 0)


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_a_file_of_each_version_keeps_every_hold_and_answer(version):
    guard, rm = sample(version)
    [waiting] = guard.pending()
    assert (waiting.args, waiting.confidence) == ({"path": "waiting"}, 0.3)
    assert sqlite3.connect("held.db").execute("PRAGMA user_version").fetchone() == (VERSION,)
    assert "held before" in rm("waiting", confidence=0.95).message
    assert "said no" in rm("denied", confidence=0.95).message
    assert [rm(path).ran for path in ("spent", "approved", "approved")] == [False, True, False]
    assert guard.tool()(Mailer.send)(Mailer("live"), "ops")
    guard.approve(waiting.id)
    assert rm("waiting")


def test_a_hold_from_version_1_is_lifted_by_evidence_too():
    guard, rm = sample(1)
    assert not rm("waiting", confidence=0.95)
    guard.tool("read", target="path")(lambda path: 0)("waiting")
    assert rm("waiting", confidence=0.95)


def test_version_2_keeps_a_call_that_is_yet_to_be_recorded():
    guard, rm = sample(2, Gate(signal="evidence"))
    guard.record("t1")
    with guard.episode("job"):
        assert [rm(path).ran for path in ("unseen", "seen")] == [False, True]
