"""A folder's history: snapshots around commands, and undo."""

import os
import random
import shutil
import sqlite3
import stat
import subprocess
import sys
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from folders import contents, run_in
from revgate_effects.history import History, Rules, SnapshotError, retention
from revgate_effects.snapshots import helper
from revgate_effects.snapshots.objects import Objects
from sqlite_process import SQLiteProcess

ROOT = Path("root")
PROJECT = """mkdir -p src/deep data; echo 'written by hand' > notes; echo 'x = 1' > src/deep/a.py
seq 100 > data/numbers; ln -s notes link; chmod 750 data
sqlite3 data/app 'CREATE TABLE t (x); INSERT INTO t VALUES (1), (2)'"""
REPO = "git init -q -b main; git add .; git commit -qm first"


def history(**rules):
    """Return a new object each time, as each hook is a new process."""
    return History(ROOT, "store", Rules(**rules))


def guarded(command, **rules):
    id = history(**rules).before(command)
    run_in(ROOT, command)
    return history(**rules).after(id)


@pytest.fixture(autouse=True)
def project(_isolated):
    run_in(ROOT, PROJECT)


@pytest.mark.parametrize(
    "command",
    [
        "rm -rf ./* .git",
        "mv src lib; echo new > lib/new; chmod 700 data; ln -sf data link",
        "rm -r src notes; echo file > src; mkdir -p notes/inner",
        "rm -r src; ln -s /etc src",
        "sqlite3 data/app 'PRAGMA journal_mode = WAL; DROP TABLE t'",
        "echo junk > data/app; touch $'odd\\n\\xff'",
        "git rm -qr data; git commit -qm gone; git gc -q --prune=now",
    ],
)
def test_an_undo_goes_back_and_can_itself_be_undone(command):
    run_in(ROOT, REPO)
    before = contents(ROOT)
    ran = guarded(command)
    after = contents(ROOT)
    undone = history().undo(ran.id)
    assert (contents(ROOT), undone.loss if "commit" not in command else []) == (before, [])
    history().undo(undone.id)
    assert contents(ROOT) == after


def test_the_root_itself_comes_back():
    before, id = contents(ROOT), history().before("rm -r .")
    shutil.rmtree(ROOT)
    assert history().after(id).loss
    history().undo()
    assert contents(ROOT) == before


def test_by_default_undo_walks_back_through_the_commands_that_lost_something():
    first, second = guarded("rm notes"), guarded("rm -r src")
    assert first.message.splitlines() == [
        "Lost: link: the link is broken, since notes is gone",
        "Lost: notes: deleted (1 line, 16 bytes)",
    ]
    assert (guarded("echo later > later").message, history().after(first.id)) == ("", first)
    undone = history().undo()
    assert undone.message == f"Undid {second.id}: rm -r src\nRestored 1 path: src/deep/a.py"
    history().undo(undone.id)
    assert [history().undo().undid for _ in range(2)] == [second.id, first.id]
    assert {"later", "notes", "src/deep/a.py"} <= contents(ROOT).keys()
    with pytest.raises(LookupError, match="left to undo"):
        history().undo()
    with pytest.raises(LookupError, match="no command 'nothing'"):
        history().undo("nothing")


def test_a_persons_later_work_stays_in_place_with_what_was_lost_beside_it():
    ran = guarded("echo agent > notes; mkdir out; echo a > out/a; echo b > out/b; rm -r src")
    run_in(ROOT, "echo mine >> notes; echo mine >> out/b; echo c > out/c; echo 1 > data/numbers")
    run_in(ROOT, "echo in the way > src")
    later, undone = contents(ROOT), history().undo(ran.id)
    assert contents(ROOT).items() >= {n: c for n, c in later.items() if n != "out/a"}.items()
    assert run_in(ROOT, "cat notes.before-* src.before-*/deep/a.py") == "written by hand\nx = 1\n"
    assert undone.kept == dict.fromkeys(["notes", "src", "out/b"], "changed since")
    assert (undone.removed, undone.loss) == (["out/a"], [])
    history().undo(undone.id)
    assert contents(ROOT) == later


def test_what_later_commands_wrote_makes_way_and_is_kept_too():
    ran = guarded("rm notes data/numbers")
    guarded("echo 'a fresh start' | rev > notes; touch data/numbers")
    history().undo(ran.id)
    assert run_in(ROOT, "cat notes notes.after-*; ls data").split("\n") == [
        *("written by hand", "trats hserf a", "app", "numbers", "")
    ]


def test_only_one_path_goes_back():
    guarded("rm -r src data")
    guarded("rm notes")
    assert history().undo(only=ROOT.absolute() / "data/numbers").restored == ["data/numbers"]
    assert contents(ROOT).keys() == {"link", "data", "data/numbers"}
    assert stat.S_IMODE((ROOT / "data").stat().st_mode) == 0o750
    for path in ("../store", "never"):
        with pytest.raises(LookupError, match=path):
            history().undo(only=path)


def test_an_undo_never_writes_through_a_link():
    run_in("outside", "mkdir deep; echo theirs > deep/a.py; echo theirs > notes")
    outside, ran = contents("outside"), guarded("rm src/deep/a.py notes")
    run_in(ROOT, "rm -r src; ln -s ../outside src; ln -s ../outside/notes notes")
    for only in ("src/deep/a.py", None):
        assert "src/deep/a.py" in history().undo(ran.id, only=only).kept
    history().restore("notes")
    assert (contents("outside"), (ROOT / "notes").read_text()) == (outside, "written by hand\n")


@pytest.mark.parametrize("command", [REPO, "echo more > more; git add more", "git status; rm link"])
def test_an_undo_does_not_break_later_commits(command):
    run_in(ROOT, "" if command == REPO else f"{REPO}; touch -d yesterday notes")
    ran = guarded(command)
    run_in(ROOT, "echo later > later; git add later; git commit -qm later")
    history().undo(ran.id)
    assert run_in(ROOT, "git fsck --no-progress >/dev/null; git show HEAD:later") == "later\n"
    if "status" in command:
        assert run_in(ROOT, "git status --short") == ""


@pytest.mark.parametrize(
    "command", ["sqlite3 data/app 'DELETE FROM t'", "rm data/app", "rm -r data"]
)
def test_a_database_is_saved_and_restored_while_a_server_has_it_open(command):
    with SQLiteProcess(ROOT / "data/app") as server:
        server.execute("PRAGMA journal_mode = WAL", "INSERT INTO t VALUES ('only in the WAL')")
        assert [item[:3] for item in guarded(command).loss if item.kind == "rows"] == [
            ("data/app", "rows", 3)
        ]
        history().undo()
        assert server.execute("SELECT count(*) FROM t") == [[3]]
    with closing(sqlite3.connect(ROOT / "data/app")) as db:
        assert db.execute("SELECT count(*) FROM t").fetchall() == [(3,)]


def test_rows_that_a_server_wrote_meanwhile_are_not_undone():
    with SQLiteProcess(ROOT / "data/app") as server:
        id = history().before("rm notes")
        (ROOT / "notes").unlink()
        server.execute("INSERT INTO t VALUES (3)")
        history().after(id)
        server.execute("INSERT INTO t VALUES (4)")
        undone = history().undo()
        assert (undone.restored, list(undone.kept)) == (["notes"], ["data/app"])
        assert server.execute("SELECT count(*) FROM t") == [[4]]


def test_what_the_agent_has_just_made_or_spelled_out_is_no_news():
    guarded("echo scratch > scratch")
    assert guarded("rm scratch").loss == []
    id = history().before("Edit notes", "call 1", written="written by hand\nsomething else")
    (ROOT / "notes").write_text("something else\n")
    assert history().after(id).loss == []
    assert history().before("ls", "call 1") == "call 1"
    assert len({command.id for command in history().commands()}) == 4


def test_what_is_left_out_is_named_and_never_touched():
    run_in(ROOT, "mkdir -p src/node_modules/a env/lib; touch env/pyvenv.cfg src/pyvenv.cfg")
    run_in(ROOT, "echo fetched > src/node_modules/a/b; seq 9999 > data/big; seq 8888 > huge")
    small = history(max_file_mb=0.02)
    found = {p: small.left_out(p) for p in ("src/node_modules/a/b", "env", "data", "src", "/")}
    assert {path: each and (each.path, each.fetchable) for path, each in found.items()} == {
        "src/node_modules/a/b": ("src/node_modules", True),
        "env": ("env", True),
        "data": ("data/big", False),
        "src": None,
        "/": None,
    }
    assert [each.path for each in small.all_left_out() if not each.fetchable] == [
        "data/big",
        "huge",
    ]

    ran = guarded("mv data d; rm -r huge env; seq 7777 > new; seq 6666 >> notes", max_file_mb=0.02)
    assert ran.message == "Lost: huge: deleted (43.3 kB)"
    assert not any(b"fetched\n" in path.read_bytes() for path in Path("store").rglob("objects/*"))
    undone = small.undo()
    assert undone.kept.keys() == {"env", "new"}
    assert run_in(ROOT, "ls . data; cat notes").split() == [
        *(".:", "data", "huge", "link", "new", "notes", "src", "data:", "app", "big", "numbers"),
        *("written", "by", "hand"),
    ]
    small.undo(undone.id)
    assert run_in(ROOT, "ls d; tail -1 notes").split() == ["app", "big", "numbers", "6666"]


def test_the_store_is_private_and_stays_within_its_size():
    lossy = guarded("rm notes", max_store_mb=0.2)
    for number in range(8):
        guarded(
            f"rm -f out{number - 1}; head -c 60000 /dev/urandom > out{number}", max_store_mb=0.2
        )
        assert sum(Objects(history().folder).sizes().values()) <= 200_000
    assert len(history().commands()) < 9
    guarded("head -c 300000 /dev/urandom > data/dump", max_store_mb=0.2)
    assert sum(Objects(history().folder).sizes().values()) <= 200_000
    with pytest.raises(SnapshotError, match=r"over max_store_mb = 0.2.*largest are data \(30"):
        history(max_store_mb=0.2).before("ls")
    assert history().undo().undid == lossy.id
    assert [path.stat().st_mode & 0o077 for path in (Path("store"), history().folder)] == [0, 0]


def test_a_loss_outlives_any_number_of_commands_and_the_rest_does_not(monkeypatch):
    monkeypatch.setattr(retention, "MOST_COMMANDS", 5)
    run_in(ROOT, "for i in $(seq 60); do echo number $i > src/$i; done")
    for number in range(1, 13):
        for command, lost in (("rm", True), ("echo draft > scratch", False)):
            id = history().before(command)
            (ROOT / f"src/{number}").unlink() if lost else (ROOT / "scratch").write_text(
                f"{number}!"
            )
            assert bool(history().after(id).loss) is lost
    assert len(history().commands()) <= 12 + 3
    assert b"1!" not in {path.read_bytes() for path in Path("store").rglob("objects/*")}
    for _ in range(12):
        history().undo()
    assert len(list((ROOT / "src").iterdir())) == 61


def test_an_unchanged_file_is_read_once(monkeypatch):
    time.sleep(0.1)
    guarded("true")
    added, add = [], Objects.add
    monkeypatch.setattr(Objects, "add", lambda *arguments: added.append(1) or add(*arguments))
    assert (guarded("true").changed, len(added)) == (0, 1)  # The one is the command's text.


def test_a_snapshot_that_cannot_be_made_says_why():
    Path("file").touch()
    for root, place, cause in (
        (ROOT, ROOT / "store", "is inside"),
        (ROOT, "file/store", "file"),
        ("nowhere", "store", "not a directory"),
    ):
        with pytest.raises(SnapshotError, match=f"No snapshot can be made: .*{cause}"):
            History(root, place).before("ls")
    guarded("true")
    index = history().folder / "history.json"
    index.write_text(index.read_text().replace('"version": 2', '"version": 3'))
    with pytest.raises(SnapshotError, match="upgrade revgate"):
        history().before("ls")


def test_a_damaged_snapshot_changes_nothing_and_does_not_stop_new_ones():
    guarded("rm notes data/numbers")
    later = contents(ROOT)
    for path in Path("store").rglob("objects/*"):
        if path.read_bytes().startswith((b"written", b"{")):
            path.write_text("?")
    with pytest.raises(SnapshotError, match="damaged"):
        history().undo()
    assert contents(ROOT) == later
    guarded("rm -r src")
    history().undo()
    assert contents(ROOT) == later


def killed_at(step, action):
    """Run an action in a child that gets SIGKILL at its n-th change to a file. Say if it did."""
    if not (child := os.fork()):
        steps = iter(range(step))

        def count(event, arguments):
            is_write = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
            is_change = is_write or event in ("os.rename", "os.remove", "os.mkdir", "os.rmdir")
            if is_change and next(steps, None) is None:
                os.kill(os.getpid(), 9)

        try:
            os.fsync = lambda descriptor: None  # A kill is no power cut.
            sys.addaudithook(count)
            action()
            os._exit(0)
        finally:
            traceback.print_exc()
            os._exit(1)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, -9)
    return status == -9


@pytest.mark.filterwarnings("ignore:.*fork")
def test_permissions_that_stop_an_ordinary_user_come_back(monkeypatch):
    def as_a_user():
        if os.getuid() == 0:
            os.chroot(".")  # The folders above the test's are root's alone.
            os.setuid(65534)
        before, own = contents(ROOT), History(ROOT, "their-store")
        id = own.before("chmod")
        with closing(sqlite3.connect(ROOT / "data/app", isolation_level=None)) as db:
            db.execute("DELETE FROM t")
        for name, mode in (("src/deep", 0), ("src", 0), ("notes", 0), ("data", 0o500)):
            (ROOT / name).chmod(mode)
        assert [item.path for item in own.after(id).loss] == ["data/app"]
        assert [each.path for each in own.all_left_out()] == ["notes", "src"]
        assert own.undo().restored == ["notes", "src", "src/deep", "data/app"]
        assert contents(ROOT) == before

    guarded("echo other > link")  # This imports all that the child will need.
    monkeypatch.setattr(helper, "_could_hold_locks", lambda paths: False)
    for path in (Path(), ROOT, *ROOT.rglob("*")) if os.getuid() == 0 else ():
        os.lchown(path, 65534, -1)
    assert not killed_at(10**6, as_a_user)


def damage():
    shutil.rmtree(ROOT / "src")
    (ROOT / "src").write_text("now a file")
    (ROOT / "notes").write_text("overwritten")
    with closing(sqlite3.connect(ROOT / "data/app", isolation_level=None)) as db:
        db.execute("DELETE FROM t")


def state():
    """Of a command that was never measured, an undo keeps what it wrote beside the files."""
    found = {name: each for name, each in contents(ROOT).items() if ".after-" not in name}
    with closing(sqlite3.connect(ROOT / "data/app")) as db:
        return found | {"data/app": db.execute("SELECT x FROM t").fetchall()}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("phase", ["before", "after", "undo"])
def test_killed_at_any_moment_nothing_is_lost(phase, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    before, step, was_killed = state(), 0, True
    while was_killed:
        shutil.rmtree("store", ignore_errors=True)
        if phase == "before":
            was_killed = killed_at(step, lambda: history().before("first try"))
        history().before("damage", "id")
        damage()
        after = state()
        if phase == "after":
            was_killed = killed_at(step, lambda: history().after("id"))
        else:
            history().after("id")
        if phase == "undo":
            was_killed = killed_at(step, history().undo)
        finished = [each for each in history().commands() if each.undoes and each.ended]
        undone = finished[0] if finished else history().undo()
        assert state() == before, step
        redone = history().undo(undone.id)
        assert state() == after, step
        history().undo(redone.id)
        for path in ROOT.glob("*.after-*"):
            path.unlink()
        step += 1
    assert step > 10


COMMAND = """
import pathlib, sys, time
from revgate_effects.history import History
number, history = sys.argv[1], History("root", "store")
history.before(f"rm old{number}; echo > new{number}", number)
time.sleep(float(sys.argv[2]))
pathlib.Path(f"root/old{number}").unlink()
pathlib.Path(f"root/new{number}").write_text(f"new {number}")
assert history.after(number).loss
"""


def test_eight_commands_at_once_can_each_be_undone():
    run_in(ROOT, "for i in $(seq 0 7); do echo old $i > old$i; done")
    before, rng = contents(ROOT), random.Random(0)
    commands = [[sys.executable, "-c", COMMAND, str(n), str(rng.random())] for n in range(8)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(subprocess.check_call, commands))
    undone = history().undo("3")
    assert (undone.restored, undone.removed) == (["old3"], ["new3"])
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda id: history().undo(id), "0124567"))
    assert contents(ROOT) == before


@pytest.mark.parametrize(
    ("setup", "command", "summary"),
    [
        ("", "mv notes moved", "link: the link is broken, since notes is gone"),
        (
            "ln -s ../src/deep data/now",
            "mv src lib",
            "data/now: the link is broken, since src/deep",
        ),
        ("", "mv data d", "n: the link is broken, since data/numbers"),
        ("ln -s link data/../again", "mv notes moved", ".: 2 links are broken (again, link)"),
        ("", "mv notes moved; ln -sf moved link", None),
        ("", "rm link", None),
        ("ln -s nowhere dangling; ln -s loop loop", "touch new", None),
        ("mkdir e; ln -s e empty; cp notes e", "rm e/notes", None),
        ("mkdir -p node_modules/a; ln -s node_modules/a a; ln -s ../x out", "touch new", None),
    ],
)
def test_a_link_that_a_command_breaks_is_told_though_the_content_survives(setup, command, summary):
    run_in(ROOT, setup or "true")
    (ROOT / "n").symlink_to((ROOT / "data/numbers").resolve())
    loss = guarded(command).loss
    assert [item.kind for item in loss] == ["links"] * bool(summary)
    if summary:
        assert loss[0].summary.startswith(summary)
        history().undo()
        assert all(path.exists() for path in ROOT.rglob("*"))
