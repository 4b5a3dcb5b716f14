"""What is the agent's own outside the project, and what confinement lets pass. Nothing is run."""

import os
import subprocess
import time

import pytest

import needs
from project import make_project
from revgate_effects.reach import assess, assess_write
from revgate_effects.reach.machine import GUARDED, Machine


@pytest.fixture
def folders(tmp_path):
    root, home = make_project(tmp_path)
    (tmp_path / "tmp").mkdir()
    (root / ".claude").mkdir()
    (root / ".claude/settings.json").write_text("{}")
    return root, home, tmp_path / "tmp"


def machine_of(folders, confines=True):
    root, home, temporary = map(str, folders)
    environ = {"HOME": home, "TMPDIR": temporary}
    return Machine(root, environ, confines=confines, since=time.time() - 60)


@pytest.fixture
def found(folders):
    def found(command, confines=True):
        machine = machine_of(folders, confines)
        return assess(command, machine.root, environ=machine.environ, machine=machine)

    return found


def held(found, commands, **options):
    return [command for command in commands if found(command, **options).reach == "outward"]


def test_only_the_agents_own_temporary_files_may_be_destroyed(folders, found):
    for name in ("own.log", "theirs.csv"):
        (folders[2] / name).write_text("x")
    os.utime(folders[2] / "theirs.csv", (time.time() - 3600,) * 2)
    free = [
        *("ls > /tmp/new-5c1e.log", "mkdir -p /var/tmp/new-5c1e/a", "ls > $TMPDIR/own.log"),
        *("rm $TMPDIR/own.log", "ls >> $TMPDIR/theirs.csv", "cp notes.txt $TMPDIR"),
        *("cd /tmp && python try.py", "tar xf a.tar -C $TMPDIR", "ls > /tmp/run-$$.log"),
    ]
    destroying = ["rm $TMPDIR/theirs.csv", "ls > $TMPDIR/theirs.csv", "rm -r $TMPDIR/*"]
    destroying += ["rm -r $TMPDIR", "find $TMPDIR -delete", "touch ../beside", "touch ~/new"]
    assert held(found, free + destroying) == destroying


def test_a_host_may_keep_its_plans_and_memory(folders, found):
    memory = folders[1] / ".claude/projects/-a-b/memory"
    memory.mkdir(parents=True)
    names = [f"{memory}/MEMORY.md", f"{folders[1]}/.claude/plans/a.md", f"{memory}/../log.jsonl"]
    reaches = [assess_write([n], folders[0], machine=machine_of(folders)).reach for n in names]
    assert reaches == ["local", "local", "outward"]
    assert found(f"echo x >> {memory}/MEMORY.md").writes_outside == (str(memory),)
    assert found(f"rm -r {memory}").reach == "outward"


def test_some_commands_are_held_only_where_nothing_confines_them(found):
    commands = [
        'for f in *.txt; do mv "$f" "$(echo "$f" | tr a-z A-Z)"; done',
        'cd "$(tool where)" && make',
        "git worktree add -b topic ../new",
        "python3 -m json.tool .claude/settings.json",
    ]
    assert (held(found, commands), held(found, commands, confines=False)) == ([], commands)
    assert held(found, ["prettier --check .claude/settings.json"]) == []
    always = ['rm -rf "$x"/*', 'eval "$x"', "git worktree add ../home", "tool -o revgate.toml"]
    always += ["prettier --write .claude/settings.json"]
    assert held(found, always) == always


def test_an_agent_may_end_only_its_own_processes(folders, found):
    needs.program("pgrep")
    mark = f"{os.getpid()}.25"
    with (
        subprocess.Popen(["sleep", f"1{mark}"], env={GUARDED: str(folders[0])}) as own,
        subprocess.Popen(["sleep", f"2{mark}"], env={GUARDED: f"{folders[0]}-other"}) as other,
    ):
        try:
            (folders[0] / "server.pid").write_text(f"{own.pid}\n")
            free = [f"kill -9 {own.pid}", "kill $(cat server.pid)", f"pkill -f 'sleep 1{mark}'"]
            free += [f"pgrep -f 'sleep 1{mark}' | xargs kill -s TERM", "kill %1"]
            foreign = [f"kill {own.pid} {other.pid}", f"pkill -f 'sleep .{mark}'", "kill -9 -1"]
            foreign += ["kill 0", 'kill "$x"', f"kill $(pgrep -f 'sleep 2{mark}')", "pkill -v x"]
            assert held(found, free + foreign) == foreign
        finally:
            own.kill()
            other.kill()


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("git fetch && git log", {"credentials", "signing"}),
        ("kubectl get pods | grep web", {"credentials"}),
        ("git pull", {"credentials", "signing", "work_tree"}),
        ("git pull && make", {"work_tree"}),
        ("git commit -m x", {"signing"}),
        ("npm ci", {"registries"}),
        ("python -m pip install -e .", {"registries"}),
        ("npm ci && npm run release", set()),
        (".venv/bin/revgate undo 1", {"store"}),
        ("revgate undo 1; python check.py", set()),
        ("cat ~/.aws/credentials", set()),
    ],
)
def test_only_a_line_of_known_programs_gets_what_they_need(found, command, expected):
    assert found(command).needs == expected
