"""Checkpoints of a real directory and a real database."""

import os
import random
import shutil
import sqlite3
import stat
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress
from pathlib import Path

import pytest

from revgate_agents import DirectoryCheckpoint, SQLiteCheckpoint
from revgate_effects.checkpoints.named import NamedSnapshots
from revgate_effects.snapshots import rebuilding, scanning, store

ODD = ["-rf", "new\nline", "größe 語", os.fsdecode(b"\xff\xfe"), "x" * 255, " ", "a\\b"]


def state(root):
    """Return all that a snapshot should hold, by another route than the checkpoint's."""
    found = {}
    for folder, folders, files in os.walk(root):
        for path in (Path(folder), *(Path(folder, name) for name in folders + files)):
            own = path.lstat()
            content = path.readlink() if path.is_symlink() else path.is_file() and path.read_bytes()
            found[path] = own.st_mode, own.st_mtime_ns, content
    return found


@pytest.fixture
def data():
    root = Path("data").absolute()
    (root / "deep/er").mkdir(parents=True)
    (root / "empty").mkdir(mode=0o750)
    for name in [*ODD, "deep/er/file", "run.sh"]:
        (root / name).write_text(ascii(name))
    (root / "run.sh").chmod(0o751)
    Path("outside").mkdir()
    Path("outside/precious").write_text("not ours")
    for name, target in (("out", "../outside"), ("dangling", "nowhere"), ("loop", "loop")):
        (root / name).symlink_to(target)
    return root


def vandalise(root, rng):
    for _ in range(6):
        path = rng.choice(sorted(state(root))[1:])
        is_folder = path.is_dir() and not path.is_symlink()
        kind = rng.choice(["remove", "file", "folder", "link", "mode"])
        if kind == "mode":
            if not path.is_symlink():
                path.chmod(0o700)
            continue
        shutil.rmtree(path) if is_folder else path.unlink()
        if kind == "file":
            path.write_text(str(rng.random()))
        elif kind == "folder":
            (path / "inner").mkdir(parents=True)
        elif kind == "link":
            path.symlink_to(root.parent / "outside")


@pytest.mark.parametrize("seed", range(12))
def test_a_restore_goes_back_and_keeps_what_it_replaced(data, seed):
    checkpoint, before, outside = DirectoryCheckpoint(data, "store"), state(data), state("outside")
    snapshot = checkpoint.snapshot()
    vandalise(data, random.Random(seed))
    later = state(data)
    replaced = DirectoryCheckpoint(data, "store").restore(snapshot)
    assert state(data) == before
    checkpoint.restore(replaced)
    assert state(data) == later
    assert state("outside") == outside
    assert not any(b"not ours" in p.read_bytes() for p in Path("store").rglob("objects/*"))


@pytest.mark.parametrize("settled", [False, True])
def test_a_rewrite_of_the_same_size_with_its_time_put_back(data, settled):
    def rewrite(text):
        with path.open("r+") as file:
            file.write(text)
        os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))

    checkpoint, path = DirectoryCheckpoint(data), data / "run.sh"
    times, original = path.stat(), path.read_text()
    time.sleep(0.1 * settled)
    first, fingerprint = checkpoint.snapshot(), checkpoint.fingerprint("run.sh")
    rewrite("X" * len(original))
    assert checkpoint.fingerprint("run.sh") != fingerprint
    second = checkpoint.snapshot()
    rewrite("Y" * len(original))
    for snapshot, text in ((first, original), (second, "X" * len(original))):
        checkpoint.restore(snapshot)
        assert path.read_text() == text


def test_an_unchanged_file_is_not_read_again_even_after_a_restart(data, monkeypatch):
    time.sleep(0.1)
    DirectoryCheckpoint(data).snapshot()
    monkeypatch.setattr(store.Store, "add", None)
    assert DirectoryCheckpoint(data).snapshot()


def test_the_whole_directory_comes_back_after_it_was_removed(data):
    before, snapshot = state(data), DirectoryCheckpoint(data).snapshot()
    shutil.rmtree(data)
    DirectoryCheckpoint(data).restore(snapshot)
    assert state(data) == before


KILLED = """
import os, sys
from revgate_agents import DirectoryCheckpoint
replace, left = os.replace, int(sys.argv[2])
def dying(*paths):
    global left
    if (left := left - ("/data/" in str(paths[1]))) < 0:
        os._exit(9)
    replace(*paths)
os.replace = dying
DirectoryCheckpoint("data", keep=1).restore(sys.argv[1])
"""


@pytest.mark.parametrize("after", [0, 3])
def test_a_restore_that_was_killed_can_be_run_again(data, after):
    checkpoint, before = DirectoryCheckpoint(data, keep=1), state(data)
    snapshot = checkpoint.snapshot()
    for name in [*ODD, "later work"]:
        (data / name).write_text("another writer's")
    later = state(data)
    assert subprocess.run([sys.executable, "-c", KILLED, snapshot, str(after)]).returncode == 9
    for _ in range(2):
        checkpoint.snapshot()  # Pruning must spare both ends of the restore.
    replaced = checkpoint.restore(snapshot)
    assert state(data) == before
    checkpoint.restore(replaced)
    assert state(data) == later


def test_a_write_in_the_middle_of_a_restore_is_not_lost(data, monkeypatch):
    checkpoint, rebuild = DirectoryCheckpoint(data), rebuilding.rebuild
    snapshot = checkpoint.snapshot()
    (data / "run.sh").write_text("changed")

    def racing(*arguments):
        (data / "run.sh").write_text("changed once more")
        rebuild(*arguments)

    monkeypatch.setattr(rebuilding, "rebuild", racing)
    with pytest.raises(OSError, match="run it again"):
        checkpoint.restore(snapshot)
    assert (data / "run.sh").read_text() == "changed once more"


def test_old_snapshots_are_pruned_but_not_what_a_restore_replaced(data):
    checkpoint = DirectoryCheckpoint(data, "store", keep=2)
    first = checkpoint.snapshot()
    (data / "theirs").write_text("later work")
    replaced = checkpoint.restore(first)
    for number in range(5):
        (data / "run.sh").write_text(f"version {number}")
        checkpoint.snapshot()
    assert len(checkpoint.snapshots()) == 3
    kept = {path.read_bytes() for path in Path("store").rglob("objects/*")}
    assert {text for text in kept if text.startswith(b"version")} == {b"version 3", b"version 4"}
    with pytest.raises(ValueError, match="pruned"):
        checkpoint.restore(first)
    checkpoint.restore(replaced)
    assert (data / "theirs").read_text() == "later work"
    assert all(stat.S_IMODE(own.stat().st_mode) == 0o700 for own in Path("store").iterdir())


def test_a_damaged_snapshot_changes_nothing(data):
    checkpoint = DirectoryCheckpoint(data, "store")
    snapshot = checkpoint.snapshot()
    next(p for p in Path("store").rglob("objects/*") if p.read_text() == "'run.sh'").write_text("?")
    (data / "run.sh").write_text("new")
    (data / "extra").write_text("new")
    later = state(data)
    with pytest.raises(ValueError, match="damaged"):
        checkpoint.restore(snapshot)
    assert state(data) == later


def test_a_pipe_is_left_alone(data):
    os.mkfifo(data / "pipe")
    checkpoint = DirectoryCheckpoint(data)
    checkpoint.restore(checkpoint.snapshot())
    assert (data / "pipe").is_fifo()


def test_what_cannot_be_saved_is_refused(data):
    for target in ("../outside/precious", "out/precious", str(data.parent), ("run.sh", "/")):
        with pytest.raises(ValueError, match="outside"):
            DirectoryCheckpoint(data).snapshot(target)
    with pytest.raises(ValueError, match="inside"):
        DirectoryCheckpoint(data, data / "store")
    with pytest.raises(ValueError, match="not a directory"):
        DirectoryCheckpoint("nowhere")
    with pytest.raises(ValueError, match="no snapshot"):
        DirectoryCheckpoint(data).restore("../../x")


def test_a_fingerprint_reads_nothing_outside(data, monkeypatch):
    checkpoint = DirectoryCheckpoint(data)
    monkeypatch.setattr(scanning, "walk", None)
    assert len({checkpoint.fingerprint(target) for target in ("/", "out", "out/precious")}) == 3


def test_a_fingerprint_covers_its_target_or_else_everything(data):
    checkpoint = DirectoryCheckpoint(data)
    targets = ["deep", str(data / "deep"), "run.sh", "no such name", None]
    before = list(map(checkpoint.fingerprint, targets))
    (data / "deep/er/file").write_text("changed")
    same = [
        checkpoint.fingerprint(target) == old for target, old in zip(targets, before, strict=True)
    ]
    assert same == [False, False, True, False, False]


@pytest.fixture(params=["delete", "wal"])
def database(request):
    with closing(sqlite3.connect("my db?.db", isolation_level=None, timeout=0.05)) as db:
        db.executescript(
            f'PRAGMA journal_mode = {request.param}; CREATE TABLE "a ""b" (x); CREATE TABLE t (x);'
            "INSERT INTO t VALUES (1), (x'ff')"
        )
        yield db


def rows(db):
    return [x for (x,) in db.execute("SELECT x FROM t")]


def test_a_database_goes_back_under_an_open_connection(database):
    checkpoint, mode = (
        SQLiteCheckpoint("my db?.db"),
        database.execute("PRAGMA journal_mode").fetchall(),
    )
    database.executescript("BEGIN; INSERT INTO t VALUES ('uncommitted')")
    snapshot = checkpoint.snapshot()
    before = [checkpoint.fingerprint(target) for target in ("t", 'a "b', None)]
    database.executescript("INSERT INTO t VALUES ('later')")  # This commits first.
    after = [checkpoint.fingerprint(target) for target in ("t", 'a "b', None)]
    assert [a == b for a, b in zip(before, after, strict=True)] == [False, True, False]
    replaced = checkpoint.restore(snapshot)
    assert rows(database) == [1, b"\xff"]
    checkpoint.restore(replaced)
    assert rows(database) == [1, b"\xff", "uncommitted", "later"]
    assert database.execute("PRAGMA journal_mode").fetchall() == mode
    assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_no_commit_can_fall_between_keeping_and_replacing(database, monkeypatch):
    checkpoint, save, committed = SQLiteCheckpoint("my db?.db"), SQLiteCheckpoint._save, []
    snapshot = checkpoint.snapshot()

    def racing(*arguments):
        name = save(*arguments)
        with suppress(sqlite3.OperationalError):
            database.execute("INSERT INTO t VALUES ('would be lost')")
            committed.append(True)
        return name

    monkeypatch.setattr(SQLiteCheckpoint, "_save", racing)
    checkpoint.restore(snapshot)
    assert not committed


def test_a_locked_database_times_out_and_an_interrupted_restore_runs_again(database, monkeypatch):
    checkpoint = SQLiteCheckpoint("my db?.db", timeout=0.05)
    snapshot = checkpoint.snapshot()
    database.executescript("BEGIN IMMEDIATE; INSERT INTO t VALUES (3)")
    with pytest.raises((TimeoutError, sqlite3.OperationalError), match="locked"):
        checkpoint.restore(snapshot)
    database.execute("COMMIT")
    with monkeypatch.context() as patch:
        patch.setattr(
            NamedSnapshots, "commit", lambda *_, **__: (_ for _ in ()).throw(KeyboardInterrupt)
        )
        with pytest.raises(KeyboardInterrupt):
            checkpoint.restore(snapshot)
    assert rows(database) == [1, b"\xff", 3]
    checkpoint.restore(snapshot)
    assert rows(database) == [1, b"\xff"]


@pytest.mark.parametrize("wreck", [None, b"no database at all, " * 100])
def test_a_database_that_was_removed_or_overwritten_comes_back(database, wreck):
    snapshot, path = SQLiteCheckpoint("my db?.db").snapshot(), Path("my db?.db")
    database.close()
    path.write_bytes(wreck) if wreck else path.unlink()
    SQLiteCheckpoint(path).restore(snapshot)
    with closing(sqlite3.connect(path)) as db:
        assert rows(db) == [1, b"\xff"]


def test_threads_share_a_checkpoint(data):
    checkpoint, names = DirectoryCheckpoint(data), []
    threads = [
        threading.Thread(target=lambda: names.append(checkpoint.snapshot())) for _ in range(6)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(names) == checkpoint.snapshots()
    assert len({name[:8] for name in names}) == 6
