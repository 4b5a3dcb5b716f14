"""Undoing commands in git repositories in which work has gone on."""

import random
import shutil
from pathlib import Path

import pytest

from folders import run_in
from revgate_effects.history import History

START = """git init -qb main main; cd main; seq 30 > a; git add .; git commit -qm a
git switch -qc side; echo 'unmerged work' > s; git add s; git commit -qm s; git switch -q main
git tag -am tagged v0; echo 'second draft' > d; git add d; git commit -qm d
echo 'half a fix' >> a; git stash -q"""
COMMIT = "echo 'an afternoon' > mine; git add mine; git commit -qm later"
GC = "git reflog expire --expire=now HEAD main; git gc -q --prune=now"


class Checkout:
    def __init__(self, name="main"):
        self.name, self.history = name, History(f"top/{name}", "store")

    def sh(self, line):
        return run_in("top", f"cd {self.name}; {line}").strip()

    def guarded(self, line):
        id = self.history.before(line)
        self.sh(line)
        return self.history.after(id)

    def is_sound(self):
        return self.sh("git fsck --no-dangling 2>&1; git status > /dev/null") == ""


@pytest.fixture
def main(_isolated):
    run_in("top", START)
    return Checkout()


@pytest.mark.parametrize(
    "later",
    [pytest.param(f"{COMMIT}; git tag v1", marks=pytest.mark.slow), f"{COMMIT}; git tag v1; {GC}"],
)
@pytest.mark.parametrize(
    ("command", "look"),
    [
        ("git branch -D side", "git show side:s"),
        ("git pack-refs --all; git branch -m side side/old", "git show side:s"),
        ("git tag -d v0; git branch -f side main", "git cat-file tag v0; git show side:s"),
        ("git stash drop", "git stash show -p"),
        ("git branch new; git pack-refs --all", "git branch --list new"),
    ],
)
def test_a_ref_goes_back_among_later_commits_and_after_gc(main, command, look, later):
    before, ran = main.sh(look), main.guarded(command)
    main.sh(later)
    mine = main.sh("git rev-parse main v1")
    main.history.undo(ran.id)
    assert (main.sh(look), main.sh("git rev-parse main v1")) == (before, mine)
    assert main.is_sound()
    assert main.sh("git status --short") == ""


def test_a_branch_that_has_moved_on_stays_and_the_lost_commit_gets_one_too(main):
    main.sh("git stash drop -q")
    ran = main.guarded("git reset -q --hard HEAD~")
    main.sh(f"{COMMIT}; {GC}")
    message = main.history.undo().message
    assert f"is now on main-before-{ran.id}" in message
    assert main.sh(f"git show main:mine main-before-{ran.id}:d") == "an afternoon\nsecond draft"
    assert main.is_sound()


def test_a_dropped_stash_comes_back_below_a_later_one(main):
    main.guarded("git stash clear")
    main.sh(f"echo newer >> d; git stash -qm newer; {GC}")
    main.history.undo()
    assert main.sh("git stash show --name-only 0; git stash show --name-only 1") == "d\na"


def test_the_index_gets_back_what_was_unstaged_and_keeps_what_was_staged_since(main):
    main.sh("echo 'only staged' > n; git add n; rm n")
    assert main.guarded("git reset -q").loss
    main.sh(f"echo mine > m; git add m; {GC}")
    main.history.undo()
    assert main.sh("git show :n :m") == "only staged\nmine"
    assert main.is_sound()


def test_an_undo_names_the_refs_that_it_removes(main):
    ran = main.guarded("git branch new; git commit -q --allow-empty -m empty")
    message = main.history.undo(ran.id).message
    assert ("new is removed" in message, "main is back at" in message) == (True, True)


@pytest.mark.parametrize("place", ["tree", "main/lib"])
def test_a_repository_outside_the_root_is_covered(main, place):
    main.sh("git worktree add -qb agent ../tree; git clone -q . ../library")
    main.sh("git -c protocol.file.allow=always submodule add -q ../library lib; git commit -qm lib")
    here = Checkout(place)
    here.sh("git switch -qc idea; echo 'an idea' > i; git add i; git commit -qm i; git switch -q -")
    here.sh("echo 'half a patch' >> a; git stash -q")
    assert here.guarded("rm d").loss == []
    stashes, ran = here.sh("git stash list"), here.guarded("git stash clear; git branch -D idea")
    assert {item.kind for item in ran.loss} == {"stashes", "commits"}
    here.sh(GC)
    here.history.undo()
    assert (here.sh("git stash list"), here.sh("git show idea:i")) == (stashes, "an idea")
    assert here.is_sound()


def test_what_another_worktree_did_while_the_command_ran_is_not_undone(main):
    main.sh("git worktree add -qb agent ../tree")
    tree = Checkout("tree")
    id = tree.history.before("sh job.sh")
    tree.sh("git branch -D side")
    main.sh(f"{COMMIT}; git tag v1; echo more >> mine; git stash -q; echo new > n; git add n")
    look = "git rev-parse main v1; git stash list; git status --short"
    theirs = tree.history.after(id) and main.sh(look)
    tree.history.undo()
    assert (main.sh(look), main.sh("git show side:s")) == (theirs, "unmerged work")


def test_a_commit_made_while_a_script_ran_stays_and_what_the_script_dropped_comes_back(main):
    id = main.history.before("sh job.sh")
    main.sh(f"git branch -D side; {COMMIT}; git tag v1")
    mine = main.history.after(id) and main.sh("git rev-parse main v1")
    main.history.undo()
    assert (main.sh("git rev-parse main v1"), main.sh("git show side:s")) == (mine, "unmerged work")
    assert main.is_sound()


@pytest.mark.slow
def test_a_large_pack_takes_no_room_and_comes_back(main):
    Path("top/main/blob").write_bytes(random.Random(0).randbytes(10_500_000))
    main.sh("git -c core.compression=0 add blob; git commit -qm blob; git gc -q; rm blob")
    id = main.history.before("rm -rf .git")
    assert all(
        path.stat().st_nlink > 1
        for path in Path("store").rglob("objects/*")
        if path.stat().st_size > 10**6
    )
    shutil.rmtree("top/main/.git")
    main.history.after(id)
    main.history.undo()
    assert main.is_sound()


COMMANDS = [
    "git reset -q --hard HEAD~",
    "git reset -q --soft HEAD~",
    "git branch -D $(git branch --format='%(refname:short)' | tail -1)",
    "git tag -d $(git tag | head -1)",
    "git stash drop -q",
    "git stash -qu",
    "git stash pop -q",
    "git switch -qc agent{n}",
    "git switch -q --detach",
    "git switch -q main",
    "echo agent {n} > agent{n}; git add -A; git commit -qm agent{n}",
    "git commit -q --amend --allow-empty -m amended{n}",
    "git clean -fdq; git checkout -q .",
    "echo agent {n} > a",
    "git gc -q --prune=now",
]
WORK = [
    "echo commit {n} > c{n}; git add c{n}; git commit -qm c{n}",
    "git switch -qc person{n}; echo branch {n} > b{n}; git add b{n}; git commit -qm b{n}",
    "git tag t{n}",
    "echo stashed {n} > s{n}; git add s{n}; git stash -q",
    "echo staged {n} > i{n}; git add i{n}",
    "echo edited {n} >> a",
    "echo untracked {n} > u{n}",
    GC,
    "git pack-refs --all",
]
STATE = """git for-each-ref --format='%(refname) %(objectname)' refs/heads refs/tags
git rev-list --branches --tags HEAD; git stash list --format='stash %H'; git ls-files -s
grep -rH '' --exclude-dir=.git . || true"""


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 20))]
)
def test_no_undo_takes_away_what_a_person_did_after_the_command(main, seed):
    """The person's work is all that their steps added to the refs, the index and the files."""
    rng, ran, work, story = random.Random(seed), {}, [], []
    state = set(main.sh(STATE).splitlines())
    for n in range(24):
        kind = rng.choice(["command", "person", "person", "undo"] if ran else ["command"])
        line = rng.choice({"command": COMMANDS, "person": WORK, "undo": [*ran]}[kind]).format(n=n)
        story.append(f"{kind}: {line}")
        if kind == "command":
            ran[main.guarded(f"({line}) > /dev/null 2>&1 || true").id] = len(work)
            story[-1] += f" ({[*ran][-1]})"
        elif kind == "person":
            main.sh(f"({line}) > /dev/null 2>&1 || true")
        else:
            ran[main.history.undo(line).id] = len(work)
        before, state = state, set(main.sh(STATE).splitlines())
        if kind == "person":
            work.append(state - before)
        elif kind == "undo":
            later = set().union(*work[ran.pop(line) :])
            assert later & before <= state, "\n".join([*story, *(later & before - state)])
            assert main.is_sound(), "\n".join(story)
    assert main.is_sound()
