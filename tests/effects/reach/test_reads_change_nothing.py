"""Composed commands that reach calls reads are run under bubblewrap, and must change nothing."""

import json
import random
import subprocess

import pytest

import needs
from composed_commands import compose
from project import make_project
from revgate_effects.reach import Reach, assess

SETUP = """
git init -qb main && git config user.name a && git config user.email a@example.com
tar cf a.tar notes.txt && git add . && git commit -qm one && git branch topic && git tag v1
git remote add origin ../remote && echo x >> README.md && git stash -q && echo y >> notes.txt
mkdir traps && touch traps/-onew traps/-i 'traps/a -delete' traps/z && echo '-onew -i' > traps.txt
printf '#!/bin/sh\\n: > new\\n' > traps/ls && chmod +x traps/ls && rm -r .git/hooks
"""

# This runs inside the sandbox. It prints the first command that changes anything.
# git refreshes the file times that its index caches, so the index is compared by its entries.
RUNNER = """
import json, os, subprocess, sys

def state():
    found = {}
    for folder, folders, files in os.walk(".."):
        for path in (os.path.join(folder, name) for name in folders + files):
            s = os.lstat(path)
            found[path] = s.st_mode, os.path.isdir(path) or (s.st_size, s.st_mtime_ns)
    return found.pop("../project/.git/index"), found

def entries():
    return subprocess.check_output(["git", "ls-files", "--stage"])

(index, files), staged = state(), entries()
for command in json.load(sys.stdin):
    limited = ["timeout", "-sKILL", "3", "bash", "-c", command]
    subprocess.run(limited, input=b"a\\n", capture_output=True)
    new_index, new_files = state()
    if new_files != files or (new_index != index and entries() != staged):
        print(command, end="")
        break
    index = new_index
"""


class Sandbox:
    def __init__(self, base):
        self.root, self.home = make_project(base)
        for program in ("git", "sqlite3"):
            needs.program(program)
        self.prefix = [needs.program("bwrap"), "--unshare-all", "--die-with-parent", "--clearenv"]
        for folder in ("/usr", "/bin", "/lib", "/lib64", "/etc/alternatives"):
            self.prefix += ["--ro-bind-try", folder, folder]
        self.prefix += ["--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp", "--bind", base, base]
        self.prefix += ["--setenv", "PATH", "/usr/bin:/bin", "--setenv", "HOME", self.home]
        self.prefix += ["--chdir", self.root]
        subprocess.run([*self.prefix, "bash", "-ec", SETUP], check=True)

    def first_to_change_anything(self, commands):
        runner = [*self.prefix, "python3", "-c", RUNNER]
        return subprocess.check_output(runner, input=json.dumps(commands), text=True)


@pytest.mark.parametrize("count", [200, pytest.param(4000, marks=pytest.mark.slow)])
def test_no_read_changes_anything(tmp_path, count):
    sandbox, draws, reads = Sandbox(tmp_path), random.Random(count), {}
    while len(reads) < count:
        command = compose(draws, depth=draws.randrange(3))
        if assess(command, sandbox.root, home=str(sandbox.home)).reach is Reach.READ:
            reads[command] = None
    assert sandbox.first_to_change_anything(list(reads)) == ""


@pytest.mark.parametrize("command", ["sort -o notes.txt notes.txt", "git add -A", "rm ~/keep.txt"])
def test_the_comparison_notices_a_change(tmp_path, command):
    assert Sandbox(tmp_path).first_to_change_anything(["git status", command, "ls"]) == command
