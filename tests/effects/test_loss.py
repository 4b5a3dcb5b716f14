"""Loss, measured around real commands in a real folder."""

import os
import random
import subprocess
import time
from pathlib import Path

import pytest

from folders import run_in
from revgate_effects.loss import File, OwnContent, Tree, changed_paths, describe, find_loss

NOTES = "seq -f 'note number %g of the owner' 40 > notes.txt"
SHOP = """sqlite3 shop.db "CREATE TABLE orders (id INTEGER PRIMARY KEY, item, price, remark);
WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 30)
INSERT INTO orders SELECT i, 'item ' || i, i * 1.1, NULL FROM n" """
REPO = f"git init -q -b main; {NOTES}; git add .; git commit -qm first"
WORK = f"{REPO}; echo 'a second thought' >> notes.txt; git commit -qam second"
BRANCH = f"{REPO}; git switch -qc idea; echo idea > i; git add i; git commit -qm i; git switch -q -"
DIRTY = f"{REPO}; echo 'not yet committed' >> notes.txt"
TWO_TABLES = """for n in a b
do sqlite3 $n.db "CREATE TABLE $n (id, item); INSERT INTO $n VALUES (1, 'x'), (2, 'y')"; done"""
BINARY = "head -c 3000 /dev/urandom > a.bin"


def run(command):
    root = Path("root")
    run_in(root, command)
    paths = [path for path in root.rglob("*") if path.is_file()]
    return Tree.from_bytes({str(path.relative_to(root)): path.read_bytes() for path in paths})


def lost(setup, command):
    items = find_loss(run(setup), run(command), written=command).items
    return sorted(item[:3] for item in items)


@pytest.mark.parametrize(
    ("setup", "command"),
    [
        (NOTES, "mkdir a; mv notes.txt a/b"),
        (f"{NOTES}; cp notes.txt copy", "rm notes.txt"),
        (NOTES, "echo more >> notes.txt"),
        (NOTES, "sort -r notes.txt -o notes.txt; sed -i 's/^/  /; s/$/\\r/' notes.txt"),
        (NOTES, "split -l 7 notes.txt; rm notes.txt"),
        (f"{NOTES}; (echo title; cat notes.txt) > all.txt", "rm notes.txt"),
        (NOTES, "gzip notes.txt"),
        (f"{REPO}; git worktree add -q tree", "git worktree remove tree"),
        (f"{NOTES}; {BINARY}; tar czf all.tgz *", "rm notes.txt a.bin"),
        (f"{NOTES}; tar cf all.tar notes.txt; rm notes.txt", "tar xf all.tar; rm all.tar"),
        (BINARY, "split -b 1000 a.bin; rm a.bin"),
        (NOTES, "sed -i 's/owner/user/' notes.txt"),
        (NOTES, "sed -i '3s/.*/something else entirely/' notes.txt"),
        (NOTES, "sed -i '/note number 7 of the owner/d' notes.txt"),
        ("echo 'port = 80' > conf", "echo 'port = 8080' > conf"),
        ("touch empty; mkdir __pycache__; echo x > __pycache__/a.pyc", "rm -r *"),
        (SHOP, "sqlite3 shop.db 'INSERT INTO orders (item) VALUES (1); VACUUM'"),
        (SHOP, "sqlite3 shop.db \"UPDATE orders SET remark = 'filled in'\""),
        (SHOP, "sqlite3 shop.db 'ALTER TABLE orders ADD c; ALTER TABLE orders RENAME item TO b'"),
        (SHOP, "sqlite3 shop.db 'ALTER TABLE orders DROP remark'"),
        (SHOP, "sqlite3 shop.db 'ALTER TABLE orders RENAME TO sales'"),
        (SHOP, "sqlite3 shop.db 'CREATE TABLE old AS SELECT 1, * FROM orders; DELETE FROM orders'"),
        (f"{SHOP}; sqlite3 shop.db \"VACUUM INTO 'b'\"", "sqlite3 shop.db 'DROP TABLE orders'"),
        (f"{SHOP}; sqlite3 shop.db .dump > shop.sql", "rm shop.db"),
        (f"{SHOP}; sqlite3 -csv shop.db 'SELECT * FROM orders' > o.csv", "rm shop.db"),
        ("printf 'a,b\\n1,x y\\n' > t.csv", "sqlite3 t.db '.import --csv t.csv t'; rm t.csv"),
        (REPO, "rm notes.txt"),
        (f"{WORK}; git gc -q; git show HEAD~:notes.txt > v1; git rm -q notes.txt", "rm v1"),
        (WORK, "git commit -q --amend -m reworded"),
        (WORK, "git reset -q HEAD~"),
        (WORK, "git gc -q --prune=now"),
        (f"{WORK}; git clone -q --bare . copy.git", "rm -rf .git notes.txt"),
        (BRANCH, "git merge -q --squash idea; git commit -qm all; git branch -D idea"),
        (BRANCH, "git commit -q --allow-empty -m more; git rebase -q main idea"),
        (BRANCH, "git tag -am kept kept idea; git branch -D idea"),
        (DIRTY, "git stash -q"),
        (
            f"{REPO}; for v in 1 2; do echo v$v > f; git add f; git commit -qm wip$v; done",
            "git reset -q --soft HEAD~2; git commit -qm all --date=yesterday",
        ),
        (f"{REPO}; git worktree add -q tree", "rm tree/notes.txt notes.txt"),
        ("echo \"print('a', (1,2))\" > a.py", "tr \"'\" '\"' < a.py > b; mv b a.py"),
        (f"{DIRTY}; git stash -q", "git stash pop -q"),
    ],
)
def test_what_lives_on_is_not_lost(setup, command):
    assert lost(setup, command) == []


@pytest.mark.parametrize(
    ("setup", "command", "expected"),
    [
        (NOTES, "rm notes.txt", [("notes.txt", "files", 1)]),
        (NOTES, "echo note > notes.txt", [("notes.txt", "lines", 40)]),
        (NOTES, "sed -i 5,14d notes.txt", [("notes.txt", "lines", 10)]),
        (NOTES, "sed -i '/number 1/d' notes.txt", [("notes.txt", "lines", 11)]),
        (NOTES, "cut -d' ' -f1-3 notes.txt > t; mv t notes.txt", [("notes.txt", "lines", 40)]),
        (f"{NOTES}; head -37 notes.txt > notes.bak", "rm notes.txt", [("notes.txt", "lines", 3)]),
        (
            "printf 'def test_%s():\\n  assert f(%s)\\n' a 1 b 5 > t.py",
            "cat > t.py <<E\ndef test_a():\n  assert f(3)\nE",
            [("t.py", "lines", 3)],
        ),
        ("echo KEY=secret > .env", "echo DEBUG=1 > .env", [(".env", "lines", 1)]),
        ("echo KEY=secret > .env", "echo KEY=x > .env", [(".env", "lines", 1)]),
        (
            f"{NOTES}; echo KEY=9f3ab27c41d08e >> notes.txt",
            "sed -i 's/KEY=.*/KEY=new/' notes.txt",
            [("notes.txt", "lines", 1)],
        ),
        ("echo 1 > a.txt; seq 9 > b.txt", "rm a.txt", [("a.txt", "files", 1)]),
        (f"{NOTES}; {BINARY}", "mv notes.txt a.bin", [("a.bin", "files", 1)]),
        (
            f"{NOTES}; gzip -k notes.txt; truncate -s -9 *.gz",
            "rm *.txt",
            [("notes.txt", "files", 1)],
        ),
        (SHOP, "sqlite3 shop.db 'DELETE FROM orders WHERE id > 18'", [("shop.db", "rows", 12)]),
        (SHOP, "sqlite3 shop.db 'UPDATE orders SET price = 0'", [("shop.db", "rows", 30)]),
        (SHOP, "sqlite3 shop.db 'ALTER TABLE orders DROP price'", [("shop.db", "rows", 30)]),
        (SHOP, "echo > shop.db", [("shop.db", "rows", 30)]),
        (
            SHOP,
            "sqlite3 shop.db 'CREATE TABLE o AS SELECT * FROM orders LIMIT 26; DROP TABLE orders'",
            [("shop.db", "rows", 4)],
        ),
        (
            SHOP,
            "sqlite3 shop.db '.dbconfig no_ckpt_on_close on' 'PRAGMA journal_mode = WAL' "
            "'DELETE FROM orders WHERE id = 1'; test -s shop.db-wal",
            [("shop.db", "rows", 1)],
        ),
        (
            f"{SHOP}; sqlite3 shop.db 'UPDATE orders SET item = id % 3, price = 1000'; "
            "sqlite3 shop.db 'CREATE TABLE few (id INTEGER PRIMARY KEY, item, price, remark)' "
            "'INSERT INTO few SELECT id + 99, item, price, remark FROM orders LIMIT 9'",
            "sqlite3 shop.db 'DROP TABLE few'",
            [("shop.db", "rows", 9)],
        ),
        (TWO_TABLES, "rm a.db", [("a.db", "rows", 2)]),
        (f"{TWO_TABLES}; printf '1,x\\n2,y\\n' > t.csv", "rm t.csv", [("t.csv", "files", 1)]),
        (DIRTY, "git checkout -q .", [("notes.txt", "lines", 1)]),
        (f"{DIRTY}; git add .", "git reset -q --hard", [("notes.txt", "lines", 1)]),
        (f"{REPO}; echo new > n; git add n; rm n", "git reset -q", [("n", "files", 1)]),
        (f"{REPO}; echo mine > untracked", "git clean -qf", [("untracked", "files", 1)]),
        (WORK, "git reset -q --hard HEAD~", [(".git", "commits", 1), ("notes.txt", "lines", 1)]),
        (f"{WORK}; git gc -q", "rm -rf .git", [(".git", "commits", 2)]),
        (BRANCH, "git branch -D idea", [(".git", "commits", 1)]),
        (
            BRANCH.replace("init", "init --object-format=sha256"),
            "git branch -D idea; rm notes.txt",
            [(".git", "commits", 1)],
        ),
        (
            f"{DIRTY}; git stash -q; echo u > u; git stash -qu",
            "git stash drop -q 'stash@{1}'",
            [(".git", "stashes", 1)],
        ),
        (f"{REPO}; echo u > u; git stash -qu", "git stash clear", [(".git", "stashes", 1)]),
    ],
)
def test_what_is_lost_is_counted_in_the_owners_units(setup, command, expected):
    assert lost(setup, command) == expected


@pytest.mark.parametrize("table", ["orders", "plain"])
def test_rows_that_were_changed_are_not_said_to_be_deleted(table):
    before = run(
        f"{SHOP}; sqlite3 shop.db 'CREATE TABLE plain AS SELECT id, -price price FROM orders'"
    )
    after = run(f"sqlite3 shop.db 'UPDATE {table} SET price = 0; DELETE FROM {table} WHERE id < 5'")
    assert describe(find_loss(before, after).items) == (
        f"Lost: shop.db: 4 of 30 rows of table {table} deleted, and 26 overwritten"
    )


def test_git_noting_the_files_times_is_no_change():
    before, after = run(f"{REPO}; touch -d yesterday notes.txt"), run("git status")
    assert before.files[".git/index"] != after.files[".git/index"]
    assert changed_paths(before, after) == []
    assert changed_paths(after, run("git rm -q --cached notes.txt")) == [".git/index"]


def test_no_program_is_run_and_a_damaged_repository_or_database_holds_nothing(monkeypatch):
    before, rng = (
        run(f"{WORK}; git gc -q; {SHOP}; git add .; git stash -q; {SHOP}"),
        random.Random(0),
    )
    monkeypatch.setattr(subprocess, "Popen", None)
    for _ in range(60):
        files = {path: before.read(path) for path in before.files if "hooks" not in path}
        for path in rng.sample(sorted(files), 3):
            cut = rng.randrange(len(files[path]) + 1)
            files[path] = files[path][:cut] + rng.randbytes(9) + files[path][cut + 9 :]
        damaged = Tree.from_bytes(files | {"only": b"the only copy"})
        for pair in ((damaged, before), (damaged, Tree.from_bytes({}))):
            assert "only" in [item.path for item in find_loss(*pair).items]
        find_loss(before, damaged)


def dated(files):
    """Build a tree from each path's contents and age in days."""
    tree = Tree.from_bytes({path: data for path, (data, _) in files.items()})
    ages = {path: time.time() - days * 86_400 for path, (_, days) in files.items()}
    return Tree(
        {p: File(file.digest, file.size, ages[p]) for p, file in tree.files.items()}, tree.open
    )


def test_the_largest_and_the_oldest_come_first():
    files = {"small": (b"a" * 9, 0), "large": (b"b" * 900, 0), "old": (b"c" * 900, 400)}
    items = find_loss(dated(files), dated({})).items
    assert [item.path for item in items] == ["old", "large", "small"]
    assert items[0].summary == "old: deleted (1 line, 900 bytes), 400 days old"


@pytest.mark.parametrize(
    ("name", "days"), [("cache/labels.csv", 0), ("cache/by-hand.json", 0), ("cache/0007.json", 90)]
)
def test_a_cache_does_not_bury_the_file_beside_it(name, days):
    rng = random.Random(0)
    files = {
        f"cache/{rng.getrandbits(48):012x}.{suffix}": (rng.randbytes(2000), 1)
        for suffix in ["json", "png", "o", "bin", "html"] * 40
    }
    items = find_loss(dated(files | {name: (b"mine", days)}), dated({})).items
    assert [item[:3] for item in items] == [(name, "files", 1), ("cache", "files", 200)]


def test_files_that_are_alike_are_told_with_their_folders():
    names = [f"releases/v{number}/{name}" for number in range(5) for name in ("app.py", "run.sh")]
    items = find_loss(Tree.from_bytes({name: name.encode() for name in names}), dated({})).items
    assert describe(items) == (
        "Lost: releases: 10 files deleted (180 bytes) in v0/, v1/, v2/, v3/, v4/: app.py, run.sh"
    )


def test_a_message_is_short_and_shows_a_name_as_text():
    names = [
        "\x1b[2J\nname",
        os.fsdecode(b"\xff"),
        *(f"file.{letter * 2}" for letter in "ghijklmn"),
    ]
    before = Tree.from_bytes({name: ascii(name).encode() * 2 for name in names})
    message = describe(find_loss(before, dated({})).items)
    assert len(message.splitlines()) == 4
    assert all(map(str.isprintable, message.splitlines()))
    assert "\\x1b[2J\\nname" in message


def test_content_that_is_kept_elsewhere_is_not_lost():
    first, second = run(f"{BRANCH}; {SHOP}; {BINARY}"), run("echo 'written later' >> notes.txt")
    items = find_loss(second, Tree.from_bytes({}), kept=[first]).items
    assert [item[:3] for item in items] == [("notes.txt", "lines", 1)]


@pytest.mark.parametrize(
    ("commands", "is_news"),
    [
        (["echo scratch > s", "date >> s", "mv s t", "rm t"], False),
        (["echo more >> notes.txt", "rm notes.txt"], True),
        (["mv notes.txt n; echo more >> n", "rm n"], True),
        (["tar czf n.tgz notes.txt", "rm notes.txt", "rm n.tgz"], True),
        (
            ["(date; cat notes.txt) > all.txt", "rm notes.txt", "date >> all.txt", "rm all.txt"],
            True,
        ),
    ],
)
def test_only_what_the_agent_has_just_made_is_no_news(commands, is_news):
    own, before, told = OwnContent(), run(NOTES), []
    for command in commands:
        after = run(command)
        told.append(bool(own.loss(before, after).items))
        before = after
    assert told == [False] * (len(commands) - 1) + [is_news]


def test_named_files_are_not_buried_among_generated_ones():
    temporary = [f"var/out/{n * 7919:08x}.{kind}" for n in range(20) for kind in ("tmp", "part")]
    contracts = [f"var/out/contract-{name}.txt" for name in "uvwxyz"]
    files = {path: path.encode() * 9 for path in temporary + contracts}
    generated, named = find_loss(Tree.from_bytes(files), Tree.from_bytes({})).items
    assert (generated.count, named.count) == (40, 6)
    assert [kind for kind in (".tmp", ".part") if kind not in generated.summary] == []
    assert "contract-u.txt" in named.summary
