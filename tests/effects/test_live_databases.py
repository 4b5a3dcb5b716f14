"""A checkpoint never harms a database, whoever has it open."""

import fcntl
import os
import random
import shutil
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path

import pytest

from revgate_effects.checkpoints.directory import DirectoryCheckpoint
from revgate_effects.checkpoints.named import NamedSnapshots
from revgate_effects.checkpoints.sqlite import SQLiteCheckpoint
from revgate_effects.snapshots.databases import copying
from revgate_effects.snapshots.store import Store
from sqlite_process import SQLiteProcess

PATH = "data/state"  # A database can have any name.
modes = pytest.mark.parametrize("mode", ["delete", "wal"])


@pytest.fixture(params=["directory", "sqlite"])
def make(request):
    Path("data").mkdir()
    if request.param == "sqlite":
        return lambda: SQLiteCheckpoint(PATH, "store", keep=500)
    return lambda: DirectoryCheckpoint("data", "store", keep=500)


@pytest.fixture
def connect():
    opened = []

    def connect(script="", path=PATH):
        Path(path).parent.mkdir(exist_ok=True)
        opened.append(sqlite3.connect(path, isolation_level=None, timeout=30))
        opened[-1].executescript("PRAGMA synchronous = OFF;" + script)
        return opened[-1]

    yield connect
    for connection in opened:
        connection.close()


def start(mode):
    return f"PRAGMA journal_mode = {mode}; CREATE TABLE t (x); INSERT INTO t VALUES (1), (2);"


def values(db, sql="SELECT x FROM t"):
    return [row[0] for row in db.execute(sql)]


def own_locks():
    lines = Path("/proc/locks").read_text().splitlines()
    return sorted(line.split()[3:] for line in lines if f" {os.getpid()} " in line)


@modes
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc/locks")
@pytest.mark.slow
def test_this_process_keeps_its_locks(make, connect, mode):
    app = connect(start(mode))
    for path in list(Path("data").iterdir()):
        os.link(path, f"data/link-to-{path.name}.bak")
    with Path("data/pid").open("w") as other_kind:
        fcntl.lockf(other_kind, fcntl.LOCK_EX)
        checkpoint, idle = make(), own_locks()
        app.executescript("BEGIN IMMEDIATE; INSERT INTO t VALUES (3)")
        writing = own_locks()
        assert len(writing) > len(idle) > 0
        snapshot = checkpoint.snapshot()
        for target in (None, "t", "state", "state-shm", "link-to-state.bak"):
            make().fingerprint(target)
        assert own_locks() == writing
        app.execute("COMMIT")
        replaced = checkpoint.restore(snapshot)
        assert (values(app), own_locks()) == ([1, 2], idle)
        checkpoint.restore(replaced)
        assert values(app) == [1, 2, 3]


def test_a_thread_that_connects_during_a_snapshot_keeps_its_lock(make, connect, monkeypatch):
    connect(start("delete")).close()
    asked, connected, done = (threading.Event() for _ in range(3))

    def thread():
        asked.wait()
        with closing(sqlite3.connect(PATH)) as db:
            db.execute("BEGIN IMMEDIATE")
            connected.set()
            done.wait()

    def connecting(real):
        def call(*arguments, **keywords):
            asked.set()
            connected.wait()
            return real(*arguments, **keywords)

        return call

    # Whichever process is about to read the file, the thread gets there first.
    monkeypatch.setattr(subprocess, "Popen", connecting(subprocess.Popen))
    monkeypatch.setattr(shutil, "copyfileobj", connecting(shutil.copyfileobj))
    worker = threading.Thread(target=thread)
    worker.start()
    try:
        make().snapshot()
        with SQLiteProcess(PATH) as other:
            assert "locked" in other.execute("PRAGMA busy_timeout = 0", "BEGIN IMMEDIATE")
    finally:
        asked.set()
        done.set()
        worker.join()


@pytest.mark.slow
@modes
@pytest.mark.parametrize("seed", range(2))
def test_any_order_of_writes_snapshots_and_restores(make, connect, mode, seed):
    rng, app, checkpoint = random.Random(seed), connect(start(mode)), make()
    expected, saved, seen = [1, 2], {checkpoint.snapshot(): [1, 2]}, {}
    with SQLiteProcess(PATH) as other:
        for number in range(3, 35):
            step = rng.choice(
                ["app", "other", "snapshot", "fingerprint", "restore", "reconnect", "checkpoint"]
            )
            if step in ("app", "other"):
                (app if step == "app" else other).execute(f"INSERT INTO t VALUES ({number})")
                expected = [*expected, number]
            elif step == "snapshot":
                saved[checkpoint.snapshot()] = expected
            elif step == "fingerprint":
                assert seen.setdefault(checkpoint.fingerprint(), expected) == expected
            elif step == "restore":
                name = rng.choice(list(saved))
                saved[checkpoint.restore(name)], expected = expected, saved[name]
            elif step == "reconnect":
                other.disconnect()
                app.close()
                app = connect()
            else:
                app.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            if rng.random() < 0.5:
                assert values(app) == [x for (x,) in other.execute("SELECT x FROM t")] == expected
        for name, rows in saved.items():
            checkpoint.restore(name)
            assert values(app) == [x for (x,) in other.execute("SELECT x FROM t")] == rows
    assert values(app, "PRAGMA integrity_check") == ["ok"]
    assert values(app, "PRAGMA journal_mode") == [mode]


@pytest.mark.slow
@modes
@pytest.mark.parametrize("app_stays_open", [False, True])
def test_no_commit_is_lost_while_another_process_never_stops_writing(
    make, connect, mode, app_stays_open
):
    app = connect(f"PRAGMA journal_mode = {mode}; CREATE TABLE t (x, y); CREATE TABLE u (x, y)")
    if not app_stays_open:
        app.close()
    rng, checkpoint = random.Random(0), make()
    names = [checkpoint.snapshot()]
    with SQLiteProcess(PATH) as other:
        other.keep_writing(
            "PRAGMA wal_autocheckpoint = 10; PRAGMA synchronous = OFF; BEGIN IMMEDIATE;"
            "INSERT INTO t VALUES (NUMBER, randomblob(5000));"
            "INSERT INTO u VALUES (NUMBER, randomblob(5000)); COMMIT"
        )
        replaced = []
        for _ in range(5):
            names.append(checkpoint.snapshot())
            checkpoint.fingerprint()
            replaced.append(checkpoint.restore(rng.choice(names)))
        committed = other.stop_writing()
    app = connect()
    found = set(values(app))
    for name in names + replaced:
        checkpoint.restore(name)
        assert values(app, "PRAGMA integrity_check") == ["ok"]
        assert values(app) == values(app, "SELECT x FROM u")
        found.update(values(app) if name in replaced else ())
    assert committed
    assert found == set(committed)


def test_a_journal_that_is_just_being_started_does_not_make_a_database_look_damaged(connect):
    connect("CREATE TABLE t (x)").close()
    with SQLiteProcess(PATH) as other, Path(PATH).open("rb", 0) as file:
        other.keep_writing("PRAGMA synchronous = OFF; INSERT INTO t VALUES (NUMBER)")
        verdicts = {copying.can_open(file, str(PATH)) for _ in range(10_000)}
        assert other.stop_writing()
    assert verdicts == {True}


SPILL = (
    "PRAGMA cache_size = 1",
    "BEGIN",
    "UPDATE t SET x = 0",
    "WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 99) "
    "INSERT INTO t SELECT randomblob(4000) FROM n",
)


@modes
@pytest.mark.parametrize("crashed", [False, True])
def test_only_what_was_committed_is_saved_and_no_file_is_touched(make, mode, crashed):
    def files():
        return {p: p.read_bytes() for p in Path("data").iterdir() if p.name != "state-shm"}

    with SQLiteProcess(PATH) as other:
        other.execute(*start(mode).split(";"), *SPILL)
        if crashed:
            other.crash()
        before, checkpoint = files(), make()
        snapshot = checkpoint.snapshot()
        assert files() == before
        assert len(before) == 2
    shutil.rmtree("data")
    checkpoint.restore(snapshot)
    with closing(sqlite3.connect(PATH)) as db:
        assert values(db) == [1, 2]


def test_a_writer_whose_journal_is_in_memory_is_waited_for(connect):
    connect(start("memory") + ";".join(SPILL))
    with pytest.raises(TimeoutError, match="state is locked"):
        SQLiteCheckpoint(PATH, timeout=0.05).snapshot()


@modes
def test_a_closed_database_comes_back_byte_for_byte(make, connect, mode):
    connect(start(mode)).close()
    before, checkpoint = Path(PATH).read_bytes(), make()
    snapshot = checkpoint.snapshot()
    connect("DROP TABLE t; VACUUM").close()
    checkpoint.restore(snapshot)
    assert (Path(PATH).read_bytes(), os.listdir("data")) == (before, ["state"])  # noqa: PTH208


@pytest.mark.parametrize("then", ["delete", "wal"])
@modes
@pytest.mark.parametrize("others", [False, True])
@pytest.mark.slow
def test_settings_that_changed_after_the_snapshot(make, connect, mode, then, others):
    app = connect(start(mode) + "DELETE FROM t WHERE x = 1; PRAGMA user_version = 7")
    checkpoint = make()
    snapshot = checkpoint.snapshot()
    app.executescript(
        "PRAGMA journal_mode = DELETE; PRAGMA page_size = 1024; PRAGMA auto_vacuum = FULL; VACUUM;"
        f"PRAGMA journal_mode = {then}; PRAGMA user_version = 8; INSERT INTO t VALUES (3)"
    )
    if not others:
        app.close()
    replaced = checkpoint.restore(snapshot)
    app = app if others else connect()
    assert app.execute("SELECT rowid, x FROM t").fetchall() == [(2, 2)]
    kept_mode = then if others or isinstance(checkpoint, SQLiteCheckpoint) else mode
    pragmas = ["journal_mode", "user_version", "auto_vacuum", "integrity_check"]
    assert [values(app, f"PRAGMA {name}")[0] for name in pragmas] == [kept_mode, 7, 0, "ok"]
    checkpoint.restore(replaced)
    assert (values(app), values(app, "PRAGMA user_version")) == ([2, 3], [8])


@pytest.mark.parametrize(
    "script",
    [
        "",
        "PRAGMA journal_mode = WAL",
        "PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL",
        "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL",
        "PRAGMA auto_vacuum = FULL",
    ],
)
@pytest.mark.slow
def test_a_snapshot_of_an_empty_database(make, connect, script):
    app, checkpoint = connect(script), make()
    empty, vacuum = checkpoint.snapshot(), values(app, "PRAGMA auto_vacuum")
    app.executescript(start("wal"))
    replaced = checkpoint.restore(empty)
    assert values(app, "SELECT name FROM sqlite_master") == []
    assert values(app, "PRAGMA integrity_check") == ["ok"]
    assert values(app, "PRAGMA auto_vacuum") == vacuum
    checkpoint.restore(replaced)
    assert values(app) == [1, 2]


@modes
@pytest.mark.slow
def test_a_schema_that_needs_the_application(make, connect, mode):
    app = connect(start(mode))
    app.create_function("twice", 1, lambda text: text * 2, deterministic=True)
    app.create_collation("backward", lambda a, b: (a < b) - (a > b))
    app.executescript(
        "CREATE TABLE made (a CHECK (twice(a) NOT NULL), b AS (twice(a)), c AS (twice(a)) STORED);"
        "CREATE INDEX by_call ON made (twice(a)); CREATE INDEX by_order ON t (x COLLATE backward);"
        "CREATE TABLE keyed (k PRIMARY KEY COLLATE backward) WITHOUT ROWID;"
        "CREATE TABLE shadowed (rowid); CREATE VIRTUAL TABLE search USING fts5 (text);"
        "INSERT INTO made VALUES ('a'); INSERT INTO keyed VALUES ('a'), ('b');"
        "INSERT INTO shadowed VALUES (CAST(x'ff' AS TEXT))"
    )
    checkpoint, by_rows = make(), SQLiteCheckpoint(PATH)
    snapshot, before, rows = checkpoint.snapshot(), checkpoint.fingerprint(), by_rows.fingerprint()
    app.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    assert checkpoint.fingerprint() == before
    changes = [
        "UPDATE t SET rowid = 9 WHERE x = 2",
        "UPDATE shadowed SET _rowid_ = 9",
        "UPDATE made SET a = CAST(a AS BLOB)",
        "INSERT INTO keyed VALUES ('c')",
        "INSERT INTO search VALUES ('new words')",
        "PRAGMA user_version = 1",
    ]
    for change in changes:
        app.execute(change)
        previous, before = before, checkpoint.fingerprint()
        assert before != previous, change
    checkpoint.restore(snapshot)
    assert by_rows.fingerprint() == rows
    assert values(app, "PRAGMA integrity_check") == ["ok"]


@modes
def test_a_database_made_after_the_snapshot_is_removed_only_once_it_is_closed(connect, mode):
    Path("data").mkdir()
    checkpoint = DirectoryCheckpoint("data")
    snapshot = checkpoint.snapshot()
    Path("data/notes").write_text("later")
    with SQLiteProcess(PATH) as other:
        other.execute(*start(mode).split(";"))
        with pytest.raises(OSError, match="state is open"):
            checkpoint.restore(snapshot)
        assert Path("data/notes").exists()
        other.execute("INSERT INTO t VALUES (3)")
    replaced = checkpoint.restore(snapshot)
    assert not list(Path("data").iterdir())
    checkpoint.restore(replaced)
    assert values(connect()) == [1, 2, 3]


@pytest.mark.parametrize("start_of_file", [b"\x9c" * 16, b"SQLite format 3\0"])
def test_a_damaged_or_encrypted_database_is_kept_by_its_bytes(make, connect, start_of_file):
    connect(start("delete")).close()
    checkpoint, wreck = make(), start_of_file + b"\x9c" * 5000
    snapshot, before = checkpoint.snapshot(), checkpoint.fingerprint()
    Path(PATH).write_bytes(wreck)
    assert checkpoint.fingerprint() != before
    replaced = checkpoint.restore(snapshot)
    with closing(sqlite3.connect(PATH)) as db:
        assert values(db) == [1, 2]
    checkpoint.restore(replaced)
    assert Path(PATH).read_bytes() == wreck


def test_an_unreadable_database_that_is_open_is_not_restored_and_its_log_is_kept(make):
    with SQLiteProcess(PATH) as other:
        other.execute(*start("wal").split(";"))
        checkpoint = make()
        snapshot, log = checkpoint.snapshot(), Path(PATH + "-wal").read_bytes()
        Path(PATH).write_bytes(b"\x9c" * 4096)
        with pytest.raises(OSError, match="state is open"):
            checkpoint.restore(snapshot)
    checkpoint.restore(snapshot)
    assert log in [path.read_bytes() for path in Path().rglob("*") if path.is_file()]
    with closing(sqlite3.connect(PATH)) as db:
        assert values(db) == [1, 2]


def test_a_file_that_is_only_named_like_a_journal_is_an_ordinary_file(connect):
    connect(start("delete")).close()
    Path(PATH + "-journal").write_text("Dear diary")
    checkpoint = DirectoryCheckpoint("data")
    snapshot = checkpoint.snapshot()
    shutil.rmtree("data")
    checkpoint.restore(snapshot)
    assert Path(PATH + "-journal").read_text() == "Dear diary"


def test_a_restore_does_not_write_through_a_new_hard_link(connect):
    connect(start("delete")).close()
    connect("CREATE TABLE theirs (x)", "outside.db").close()
    checkpoint, theirs = DirectoryCheckpoint("data"), Path("outside.db").read_bytes()
    snapshot = checkpoint.snapshot()
    Path(PATH).unlink()
    os.link("outside.db", PATH)
    checkpoint.restore(snapshot)
    assert (values(connect()), Path("outside.db").read_bytes()) == ([1, 2], theirs)


def test_a_restore_that_is_run_again_keeps_what_was_committed_between(connect, monkeypatch):
    app, checkpoint = connect(start("wal")), SQLiteCheckpoint(PATH)
    snapshot, commit = checkpoint.snapshot(), NamedSnapshots.commit
    app.execute("INSERT INTO t VALUES (3)")

    def interrupted(*arguments):
        commit(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(NamedSnapshots, "commit", interrupted)
        with pytest.raises(KeyboardInterrupt):
            checkpoint.restore(snapshot)
    app.execute("INSERT INTO t VALUES (4)")
    checkpoint.restore(checkpoint.restore(snapshot))
    assert values(app) == [1, 2, 3, 4]


def test_a_version_1_snapshot_of_a_database_and_its_wal_restores_under_a_connection(connect):
    shutil.copytree(
        Path(__file__).parents[1] / "samples/v1/directory-store-with-wal",
        Store.place(Path("data").resolve(), "store"),
    )
    app, checkpoint = connect(start("wal")), DirectoryCheckpoint("data", "store")
    checkpoint.restore(checkpoint.snapshots()[0])
    assert values(app) == ["only in the WAL"]
