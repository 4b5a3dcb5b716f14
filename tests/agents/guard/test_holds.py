"""A hold or a denial lasts through reads, restarts and other spellings of the same call."""

import gc
import sqlite3
import subprocess
import sys
import time
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

import numpy as np
import pytest

from desk import Desk
from revgate_agents import DirectoryCheckpoint, Gate, Guard, SQLiteCheckpoint


@pytest.fixture(params=[None, "held.db"])
def approvals(request):
    return request.param


def test_a_denial_outlasts_reads_checks_episodes_spellings_and_time(approvals, monkeypatch):
    asked = []
    desk = Desk(approvals=approvals, ask=lambda call: asked.append(call) or True)
    desk.guard.deny(desk.do("delete", 0.5).id)
    desk.do("look", None)
    attempts = [desk.do("delete", 0.95), desk.do("delete", 0.8), desk.do("delete", 1.0, "./a")]
    with desk.guard.episode():
        attempts.append(desk.do("delete", 1.0))
    for clock in ("time", "monotonic"):
        monkeypatch.setattr(time, clock, lambda now=getattr(time, clock)(): now + 1e8)  # noqa: B008
    attempts.append(desk.do("delete", 1.0))
    assert {attempt.message for attempt in attempts} == {"Held delete: a person said no. Leave it."}
    assert (desk.done, asked, desk.guard.pending()) == (["stat a", "look a"], [], [])
    assert desk.do("delete", 0.95, "b")


def test_a_hold_that_has_lapsed_can_still_be_denied(approvals):
    desk = Desk(approvals=approvals)
    held = desk.do("delete", 0.5)
    desk.do("trash", 1.0)
    desk.guard.deny(held.id)
    assert "said no" in desk.do("delete", 1.0).message


def test_approving_a_later_attempt_lifts_a_denial(approvals):
    desk = Desk(checks=[], approvals=approvals)
    desk.guard.deny(desk.do("delete", 0.5).id)
    desk.guard.approve(desk.do("delete", 0.95).id)
    assert desk.do("delete", None)
    with desk.guard.episode():
        assert desk.do("delete", 0.95)


def test_a_no_from_ask_holds_in_the_next_job_where_the_person_is_asked_again(approvals):
    answers = [True, False]
    desk = Desk(checks=[], approvals=approvals, ask=lambda call: answers.pop())
    assert not desk.do("delete", 0.5)
    assert not desk.do("delete", 1.0)
    with desk.guard.episode():
        assert desk.do("delete", 1.0)
    assert answers == []


SCRIPT = """
import sys
from revgate_agents import Guard
guard = Guard(approvals=sys.argv[1], checks=[lambda path: print("checked")] * int(sys.argv[2]))
rm = guard.tool(target="path", name="rm")(lambda path: 0)
print(*(rm(path, confidence=float(sys.argv[3])).status for path in sys.argv[4:]))
"""


def in_a_new_process(checks, confidence, *paths, cwd="."):
    arguments = map(str, [Path("held.db").absolute(), checks, confidence, *paths])
    return subprocess.check_output([sys.executable, "-c", SCRIPT, *arguments], cwd=cwd).split()


def test_holds_and_denials_survive_a_restart_in_another_folder():
    guard, whole = Guard(approvals="held.db"), str(Path("c").absolute())
    rm = guard.tool(target="path", name="rm")(lambda path: 0)
    guard.deny([rm(path, confidence=0.3) for path in ("a", whole, "b")][-1].id)
    Path("other").mkdir()
    statuses = in_a_new_process(0, 0.95, "a", "b", whole, "d", cwd="other")
    assert statuses == [b"held", b"held", b"held", b"ran"]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no fork")
def test_forked_workers_use_their_parents_guard_and_one_gets_each_approval():
    code = """
import multiprocessing
from revgate_agents import Guard
guard = Guard(approvals="held.db", log="audit.jsonl")
rm = guard.tool(target="path")(lambda path: 0)
def work(_):
    return "".join(path for path in "abcdef" if rm(path, confidence=0.99))
for path in "abcdef":
    guard.approve(rm(path).id)
with multiprocessing.get_context("fork").Pool(3) as pool:
    print(*sorted("".join(pool.map(work, range(3)))), sep="")
"""
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b"abcdef"


def test_what_has_been_tried_and_found_survives_a_restart():
    assert in_a_new_process(1, 0.3, "a", "b", "b") == [b"checked", b"checked", *[b"held"] * 3]
    assert in_a_new_process(1, 0.95, "a", "b") == [b"ran", b"held"]


def test_a_named_episode_shares_its_holds_and_its_budget():
    gate, asked = Gate(ask_budget=1), []
    for path in "ab":
        desk = Desk(gate, checks=[], ask=asked.append, approvals="held.db")
        with desk.guard.episode("job"):
            desk.do("delete", 0.5, path)
            assert not desk.do("delete", 0.95, "a")
    assert len(asked) == 1


@pytest.mark.parametrize("target", ["path", None, "files", lambda path: str(path)])
def test_a_hold_covers_every_spelling_of_a_path(approvals, target, monkeypatch):
    monkeypatch.setenv("HOME", str(Path.cwd()))
    Path("link").symlink_to(".")
    rm = Guard(approvals=approvals).tool(target=target)(lambda path, force=False: 0)
    assert not rm("café.txt", confidence=0.3)
    for prefix in ("./", " ", "x/../", ".//", "~/", "link/", f"{Path.cwd()}/"):
        assert not rm(f"{prefix}café.txt", confidence=0.99), prefix
    for path in (Path("café.txt"), "cafe\u0301.txt", "café.txt/"):
        assert not rm(path=path, force=False, confidence=0.99), path
    assert rm("x/café.txt", confidence=0.99)


@pytest.mark.parametrize(
    ("first", "again"),
    [
        ({"n": 5}, {"n": 5.0}),
        ({"n": 5}, {"n": "5"}),
        ({"paths": ["a", "b"]}, {"paths": ("./b", "a")}),
        ({"a": {"x": 1, "y": "p"}}, {"a": {"y": "./p", "x": 1}}),
        ({"n": 1}, {"n": 1, "note": None}),
        ({"n": 1}, {"n": 1, "force": False}),
        ({"to": "Ops"}, {"to": "OPS"}),
        ({"path": "1.00\u202fPM.png"}, {"path": "./1.00\u202fPM.png"}),
        ({"paths": "a"}, {"paths": ["./a"]}),
        ({"n": 5}, {"n": np.int64(5)}),
        ({"n": 1.5}, {"n": "1.5"}),
        ({"euros": Decimal("10.0")}, {"euros": Decimal("10.00")}),
        ({"force": True}, {"force": "true"}),
    ],
)
def test_a_hold_covers_other_types_orders_and_defaults(first, again):
    schema = {"properties": {"force": {"default": False}}}
    act = Guard().tool(target=lambda to="": to.lower(), schema=schema)(lambda **_: 0)
    assert not act(**first, confidence=0.3)
    assert not act(**again, confidence=0.99)
    assert act(n=6, confidence=0.99)


def test_a_schemas_defaults_count_for_a_declared_identity_too():
    schema = {"properties": {"force": {"default": False}}}
    rm = Guard().tool(schema=schema, identity=lambda **args: ("server", args))(lambda **_: 0)
    assert not rm(path="a", confidence=0.3)
    assert not rm(path="a", force=False, confidence=0.99)
    assert rm(path="a", force=True, confidence=0.99)


def test_paths_start_from_the_checkpoints_root():
    Path("data").mkdir()
    rm = Guard(checkpoint=DirectoryCheckpoint("data")).tool(target="path")(lambda path: 0)
    assert not rm("a", confidence=0.3)
    assert not any(rm(path, confidence=1.0) for path in ("data/a", Path("data/a").absolute()))


def test_a_tables_name_ignores_case():
    sqlite3.connect("x.db").executescript("CREATE TABLE users (a)")
    drop = Guard(checkpoint=SQLiteCheckpoint("x.db")).tool(target="table")(lambda table: 0)
    assert not drop("users", confidence=0.3)
    assert not drop("USERS", confidence=1.0)


@pytest.mark.parametrize("text", ["", "\0", "\udc80", "~nobody/x", "x" * 5000, "y" * 300, "loop/a"])
def test_any_text_can_be_held_and_approved(approvals, text):
    Path("loop").symlink_to("loop")
    guard = Guard(approvals=approvals, log="audit.jsonl")
    rm = guard.tool(target="path")(lambda path: 0)
    guard.approve(rm(text, confidence=0.3).id)
    assert rm(text)


def test_an_approval_is_for_one_spelling(approvals):
    desk = Desk(checks=[], approvals=approvals)
    desk.guard.approve(desk.do("delete", 0.5, "a").id)
    assert [desk.do("delete", 0.5, path).ran for path in ("x/../a", "a")] == [False, True]
    assert desk.guard.pending() == []


@pytest.mark.parametrize("read_target", [None, "topic"])
def test_a_new_read_lifts_the_hold_on_a_tool_without_a_target(approvals, read_target):
    guard = Guard(approvals=approvals)
    send = guard.tool(name="send")(lambda to: 0)
    look = guard.tool("read", target=read_target)(lambda topic: 1 / len(topic))
    assert not send("ops", confidence=0.3)
    with pytest.raises(ZeroDivisionError):
        look("")
    assert not send("ops", confidence=0.95)
    look("rota")
    assert send("ops", confidence=0.95)
    assert not send("all", confidence=0.3)
    look("rota")
    assert not send("all", confidence=0.95), "the same read again is no news"


def test_a_read_of_one_of_several_targets_lifts_a_hold(approvals):
    desk = Desk(checks=[], approvals=approvals)
    move = desk.guard.tool(target=lambda old, new: (old, new))(lambda old, new: 0)
    assert not move("a", "b", confidence=0.3)
    desk.do("look", None, "c")
    assert not move("a", "b", confidence=0.95)
    desk.do("look", None, "./b")
    assert move("a", "b", confidence=0.95)


def mailer(guard, **declared):
    @dataclass
    class Mailer:
        server: str
        count: int = 0

        @guard.tool(**declared)
        def send(self, to):
            return self.server

    return Mailer


def test_an_approval_outlasts_a_change_to_the_methods_object(approvals):
    guard = Guard(approvals=approvals)
    make = mailer(guard)
    live, other = make("live"), make("test")
    guard.approve(live.send("ops", confidence=0.3).id)
    live.count += 1
    assert not live.send("all", confidence=0.3)
    assert not other.send("ops", confidence=0.3), "it is not for another object"
    assert live.send("ops", confidence=0.3).value == "live"
    live.count += 1
    assert not live.send("all", confidence=0.99), "nor does a change clear a hold"


@pytest.mark.parametrize("slots", [False, True])
def test_an_approval_never_passes_from_a_dropped_object_to_another(approvals, slots):
    guard = Guard(approvals=approvals)

    @dataclass(slots=slots)
    class Database:
        host: str

        @guard.tool(target="table")
        def drop(self, table):
            return self.host

    guard.approve(Database("test").drop("users").id)
    assert not Database("live").drop("users")
    assert Database("test").drop("users").value == "test"


def test_after_a_restart_the_target_tells_objects_apart():
    before, after = Guard(approvals="held.db"), Guard(approvals="held.db")
    old, new = (mailer(guard, target=lambda self: self.server) for guard in (before, after))
    before.approve(old("live").send("ops").id)
    assert [new(server, 7).send("ops").ran for server in ("test", "live")] == [False, True]


def test_a_plain_functions_argument_named_cls_is_part_of_the_call():
    guard = Guard()
    drop = guard.tool()(lambda cls: 0)
    guard.approve(drop("spam").id)
    assert not drop("ham")


@pytest.mark.parametrize("target", [None, "path", "files"])
def test_the_work_of_a_lookup_does_not_grow_with_the_holds(approvals, target):
    guard = Guard(approvals=approvals)
    rm = guard.tool(target=target)(lambda path: 0)

    def calls_made_in_holding(path):
        count = []
        gc.disable()  # A collection would count the finalizers of other tests' objects.
        sys.setprofile(lambda frame, event, _: count.append(event == "call"))
        try:
            rm(path, confidence=0.3)
        finally:
            sys.setprofile(None)
            gc.enable()
        return sum(count)

    early = [calls_made_in_holding(f"first-{n}") for n in range(3)][-1]
    for number in range(60):
        rm(str(number), confidence=0.3)
    assert calls_made_in_holding("later-0") <= early + 10


def test_each_query_for_a_call_uses_an_index():
    desk, queries = Desk(approvals="held.db", log="audit.jsonl"), []
    database = desk.guard.store._db
    database.set_trace_callback(queries.append)
    desk.guard.approve(desk.do("delete", 0.5).id)
    assert desk.do("delete", 0.5)
    database.set_trace_callback(None)
    for query in {query.replace("Inf", "0") for query in queries if " WHERE " in query}:
        plan = database.execute(f"EXPLAIN QUERY PLAN {query}").fetchall()
        assert not [row for row in plan if row[-1].startswith("SCAN")], query


def test_an_episodes_looks_are_forgotten_only_once_it_has_been_idle(approvals, monkeypatch):
    desk, passed = Desk(Gate(signal="evidence"), checks=[], approvals=approvals, expires=100), []
    for clock in ("time", "monotonic"):
        monkeypatch.setattr(time, clock, lambda now=getattr(time, clock): now() + sum(passed))  # noqa: B008
    for path in "abc":
        desk.do("look", None, path)
        passed.append(80)
    assert desk.do("delete", None, "a")
    passed.append(101)
    assert not any(desk.do("delete", None, path) for path in "bc")


def test_expired_holds_are_freed():
    guard = Guard(expires=0)
    rm = guard.tool(target="path")(lambda path: 0)
    for number in range(400):
        rm(str(number), confidence=0.3)
    assert len(guard.store._tables.get("lowest", ())) < 400
