"""Which losses a history tells of, and for how long it can bring them back."""

import os
import random
import shutil
import subprocess
import sys
import time
from datetime import timedelta
from pathlib import Path

import pytest

from folders import contents, run_in
from revgate_effects.files import locks
from revgate_effects.history import History, Rules, SnapshotError
from revgate_effects.history.records import Index
from revgate_effects.snapshots import changes
from revgate_effects.snapshots.folder import Folder
from revgate_effects.snapshots.listing import Listing, unequal_names

ROOT = Path("root")
TAG = "echo 'Signature: 8a477f597d28d172789f06886806bc55' > target/CACHEDIR.TAG"
BUILD = "mkdir -p out; date +%N | sha1sum > out/app"


def history(**rules):
    return History(ROOT, "store", Rules(**rules))


def guarded(command, **rules):
    id = history(**rules).before(command)
    run_in(ROOT, command)
    return history(**rules).after(id)


def grow_older(**by):
    index = Index.read(history().folder)
    for command in index.commands:
        command.time, command.ended = (t - timedelta(**by) for t in (command.time, command.ended))
    index.made = {path: origin._replace(time=0) for path, origin in index.made.items()}
    index.write(history().folder)


@pytest.fixture(autouse=True)
def project(_isolated):
    run_in(
        ROOT, "seq -f 'note %g of the owner' 30 > notes; printf 'out/\\n.env\\n*.o\\n' > .gitignore"
    )


@pytest.mark.parametrize(
    ("steps", "is_told"),
    [
        ([BUILD, "age", BUILD, "age", "rm -r out"], False),
        (
            ["mkdir out; cp notes out", "sed -i s/owner/user/ notes", "cp notes out", "rm -r out"],
            False,
        ),
        (["echo draft > plan", "echo more >> plan", "mv plan done", "rm done"], False),
        (["person: echo compiled > a.o", "rm *.o"], False),
        ([BUILD, "person: echo mine >> out/app", "rm -r out"], True),
        ([BUILD, "person: echo mine > out/labels", "rm -r out"], True),
        (["date +%N | sha1sum > result", "rm res*"], True),
        (["echo 'def f(): pass' > feature.py", "find . -name '*.py' -delete"], True),
        (["echo draft > plan", "age", "rm plan"], True),
        (["echo KEY=9f3ab27c41 > .env", "rm .e*"], True),
        (["mkdir out; mv notes out", "rm -r out"], True),
        (["mkdir out; cp notes out", "rm notes", "rm -r out"], True),
        (["mkdir out; tar czf out/all.tgz notes; rm notes", "rm -r out"], True),
    ],
)
def test_where_a_file_came_from_decides_whether_its_loss_is_news(steps, is_told):
    told = []
    for step in steps:
        if step == "age":
            grow_older(days=2)
        elif step.startswith("person: "):
            run_in(ROOT, step.removeprefix("person: "))
        else:
            told.append(bool(guarded(step).loss))
    assert told == [False] * (len(told) - 1) + [is_told]


def test_a_tagged_cache_is_neither_copied_nor_reported():
    run_in(ROOT, f"mkdir target; seq 99999 > target/lib; {TAG}")
    assert guarded("rm -r target", max_store_mb=0.1).loss == []
    guarded("mkdir target; seq 9 > target/lib")
    assert guarded(TAG).loss == []


def test_a_loss_is_kept_and_commands_are_held_until_it_is_thirty_days_old():
    run_in(ROOT, "head -c 120000 /dev/urandom > data")
    before, lost = contents(ROOT), guarded("rm data", max_store_mb=0.2)
    guarded("head -c 110000 /dev/urandom > built", max_store_mb=0.2)
    grow_older(days=29)
    with pytest.raises(SnapshotError, match=r"no room.*only copies.*revgate prune"):
        guarded("true", max_store_mb=0.2)
    assert history(max_store_mb=0.2).undo(dry_run=True).restored == ["data"]
    shutil.copytree("store", "earlier")
    grow_older(days=2)
    guarded("true", max_store_mb=0.2)
    assert lost.id not in [command.id for command in history().commands()]
    History(ROOT, "earlier", Rules(max_store_mb=0.2)).undo()
    assert contents(ROOT).items() >= before.items()


def test_a_loss_that_was_cut_down_to_make_room_still_has_its_commits():
    run_in(ROOT, "git init -q --template= -b main; git add .; git commit -qm a; git switch -qc b")
    run_in(ROOT, "echo idea > i; git add i; git commit -qm i; git switch -q main")
    guarded("mkdir out; head -c 120000 /dev/urandom > out/1", max_store_mb=0.2)
    guarded("git branch -D b", max_store_mb=0.2)
    guarded(
        "rm out/1; git reflog expire --expire=now --all; git gc -q --prune=now", max_store_mb=0.2
    )
    guarded("head -c 120000 /dev/urandom > out/2", max_store_mb=0.2)
    assert history().commands()[0].is_thin
    history().undo()
    assert run_in(ROOT, "git fsck --no-dangling 2>&1; git show b:i; ls out") == "idea\n2\n"


def test_an_undo_of_a_killed_command_leaves_what_a_person_has_done_since():
    guarded("rm .gitignore")
    run_in(ROOT, "echo kept > other")
    killed = history().before("sh job.sh")
    run_in(ROOT, "rm notes; echo mine > mine; echo mine >> other")
    assert guarded("true").loss == []
    assert [(c.id, c.loss[0].path) for c in history().untold()] == [(killed, "notes")]
    assert history().untold() == []
    assert history().undo().undid == killed
    assert run_in(ROOT, "ls; cat other").split() == ["mine", "notes", "other", "kept", "mine"]


def test_of_a_killed_command_an_overwrite_goes_back_and_what_may_be_an_edit_stays():
    history().before("sh job.sh", "job")
    run_in(ROOT, "echo junk > .gitignore; sed -i '3s/.*/rewritten by a person/' notes")
    history().undo()
    shown = run_in(
        ROOT, "head -1 .gitignore; cat .git*after-job; sed -sn 3p notes notes.before-job"
    )
    assert shown.splitlines() == ["out/", "junk", "rewritten by a person", "note 3 of the owner"]


def test_what_a_background_process_loses_is_the_next_to_be_undone():
    id = history().before("sh job.sh &")
    job = subprocess.Popen(["sh", "-c", "read go; sed -i 5,9d notes"], cwd=ROOT, stdin=-1)
    history().after(id)
    job.communicate(b"\n")
    assert history().undo().restored == ["notes"]


def test_a_persons_edit_is_not_told_and_their_deletion_is_not_undone_by_default():
    run_in(ROOT, "echo 'the only copy' > theirs")
    ran = guarded("rm .gitignore")
    run_in(ROOT, "sed -i 2,30d notes; rm theirs")
    guarded("true")
    [gap] = history().untold()
    assert ([item.path for item in gap.loss], gap.suspected) == (["theirs"], False)
    assert history().undo().undid == ran.id
    assert history().undo(gap.id).restored == ["theirs"]


@pytest.mark.parametrize(
    ("command", "told", "comes_back"),
    [
        ("rm big", "deleted (48.9 kB)", True),
        ("seq 2 9999 > new; mv new big", "overwritten (48.9 kB)", True),
        ("echo small > new; mv new big", "overwritten (48.9 kB)", True),
        ("mv big moved", "", True),
        ("seq 2 99999 > big", "rewritten (48.9 kB), and too large for any undo", False),
        ("printf x | dd of=big conv=notrunc seek=40", "rewritten", False),
        ("seq 9 >> big", "", False),
        ("chmod 600 big", "", True),
    ],
)
def test_a_file_too_large_to_copy(command, told, comes_back):
    run_in(ROOT, "seq 9999 > big; touch -d '1 hour ago' big")
    before, ran = (ROOT / "big").read_bytes(), guarded(command, max_file_mb=0.02)
    assert ran.message.startswith(f"Lost: big: {told}") if told else not ran.loss
    for _ in range(4 * bool(told)):
        guarded("true", max_file_mb=0.02)
    history(max_file_mb=0.02).undo(ran.id)
    assert ((ROOT / "big").read_bytes() == before) is comes_back


def test_a_large_file_can_be_compressed_and_unpacked():
    run_in(ROOT, "seq 99999 > big")
    assert [guarded(line, max_file_mb=0.02).loss for line in ("gzip big", "gunzip *.gz")] == [
        [],
        [],
    ]


def test_the_space_of_large_build_output_is_given_back():
    for command in ("mkdir out; seq 9999 > out/big", "rm -r out", "true", "true", "true"):
        assert guarded(command, max_file_mb=0.02).loss == []
    assert list(Path("store").glob("*/large/*")) == []


@pytest.mark.slow
@pytest.mark.parametrize(("part", "depth", "is_saved"), [("d", 1100, True), ("d" * 200, 25, False)])
def test_a_very_deep_folder_stops_nothing(part, depth, is_saved):
    make = f"import os\nfor _ in range({depth}): os.mkdir('{part}'); os.chdir('{part}')"
    try:
        subprocess.run([sys.executable, "-c", f"{make}\nopen('f', 'w').write('x')"], cwd=ROOT)
        assert guarded("rm notes").loss
        assert history().undo().restored == ["notes"]
        assert ("in no snapshot" in guarded("rm -r d*").message) is not is_saved
        history().undo()
        assert run_in(ROOT, "find . -name f | wc -l") == f"{is_saved:d}\n"
    finally:
        run_in(ROOT, "rm -rf d*")


def test_a_wait_for_the_store_ends_and_names_the_holder(monkeypatch):
    guarded("true")
    monkeypatch.setattr(locks, "LONGEST_WAIT", 0.05)
    with (
        history().source.locked(),
        pytest.raises(SnapshotError, match=rf"locked by process {os.getpid()} \("),
    ):
        history().before("make")


STEPS = [
    "mkdir -p {a}/{b}; echo {n} > {a}/{b}/f",
    "echo {n} > {a}",
    "rm -r {a}",
    "mv {a} {b}",
    "mv {a} {b}; ln -s {b} {a}",
    "mv {a} t; mv {b} {a}; mv t {b}",
    "echo 'Signature: 8a477f597d28d172789f06886806bc55' > {a}/CACHEDIR.TAG",
    "rm {a}/CACHEDIR.TAG",
    "sqlite3 {a} '.dbconfig no_ckpt_on_close on' 'PRAGMA journal_mode=WAL' 'CREATE TABLE t{n}(x)'",
    "seq {n}999 > {a}/big",
]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("seed", range(2))
def test_looking_only_at_what_changed_gives_the_listing_that_looking_at_all_gives(
    seed, monkeypatch
):
    monkeypatch.setattr(changes, "_WORTH_A_FORK", 10**6 * seed)
    run_in(ROOT, "mkdir many; cd many; touch $(seq 200)")
    rng, known, name = random.Random(seed), Listing(), None
    folder = Folder(ROOT.resolve(), Path("store").resolve(), Rules(max_file_mb=0.03))
    for n in range(30):
        a, b = rng.sample("xyz", 2)
        run_in(ROOT, f"({rng.choice(STEPS).format(a=a, b=b, n=n)}) > /dev/null 2>&1 || true")
        time.sleep(0.06)  # Or else all that was just written would be looked at again.
        with folder.locked():
            quick, full = folder.scan(known), folder.scan(Listing())
            assert (quick.entries, quick.left_out) == (full.entries, full.left_out)
            assert [*map(set, unequal_names(known, quick))] == [
                *map(set, unequal_names(known, full))
            ]
            name = folder.save(quick, name)
            known = Folder(ROOT, folder.folder).load(name)
            assert known.entries == full.entries
