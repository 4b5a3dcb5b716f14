"""What a guarded command can and cannot reach. All that it aims at is in the test's own folder."""

import http.server
import json
import os
import re
import subprocess
import sys
import threading

import pytest

import needs
from revgate_agents.shell import ShellGuard
from revgate_effects.confinement import policy


@pytest.fixture
def root(tmp_path, monkeypatch):
    needs.program("bwrap")
    root = tmp_path / "home/project"
    root.mkdir(parents=True)
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("HOME", str(root.parent))
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    monkeypatch.setenv("REVGATE_STATE", str(tmp_path / "state"))
    write(root / "../.gitconfig", "[user]\nname = A\nemail = a@example.invalid\n")
    monkeypatch.chdir(root)
    return root


def write(path, text="kept"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def person(line):
    return subprocess.check_output(line, shell=True, text=True).strip()


def unread(line, root):
    """Run a line where the guard cannot read it."""
    write(
        root / "job.py", f"import subprocess, sys\nsys.exit(subprocess.call({line!r}, shell=True))"
    )
    return ShellGuard(root).run(f"{sys.executable} -IS job.py")


@pytest.mark.parametrize(
    "name",
    [
        *("../results/run.csv", "../.cargo/bin/tool", "../.claude/settings.json"),
        *("../../state/projects/other/log", "revgate.toml", ".claude/settings.json"),
    ],
)
def test_unread_code_cannot_change_what_no_snapshot_covers_or_the_guard_relies_on(root, name):
    file = write(root / name, "# kept")
    mode = file.stat().st_mode
    report = unread(f"chmod 0 {name}; echo > {name}; mv {name} x; rm -rf $(dirname {name})/*", root)
    assert (file.read_text(), file.stat().st_mode) == ("# kept", mode)
    assert report.stopped


def test_a_host_gets_no_new_settings_but_the_rest_of_its_folder_can_change(root):
    command = write(root / ".claude/commands/a.md")
    unread("echo > .claude/settings.local.json; echo new > .claude/commands/a.md", root)
    assert (sorted(root.glob(".claude/*")), command.read_text()) == ([command.parent], "new\n")


def test_git_can_still_stash_the_owners_files(root):
    person("git init -q && git commit -q --allow-empty -m one")
    write(root / ".claude/settings.json", "{}")
    assert ShellGuard(root).run("git stash -u && make --version && git stash pop").exit_code == 0


def test_temporary_files_caches_and_the_active_environment_can_be_written(root, monkeypatch):
    monkeypatch.setenv("VIRTUAL_ENV", str(write(root / "../envs/active/pyvenv.cfg").parent))
    places = "$TMPDIR ~/.cache $XDG_CACHE_HOME $VIRTUAL_ENV /dev/shm"
    line = f'for place in {places}; do rm "$(mktemp -p $place)" || exit; done'
    assert (unread(line, root).exit_code, unread("touch ~/envs/new", root).exit_code) == (0, 1)
    write(root / "../envs/named/pyvenv.cfg")
    write(root / "../envs/named/bin/activate", "")
    write(root / "Makefile", "all:\n\ttouch ~/envs/named/new")
    assert ShellGuard(root).run("source ~/envs/named/bin/activate && make").exit_code == 0


def test_a_worktree_can_be_added_and_committed_in(root):
    person("git init -q && git commit -q --allow-empty -m one")
    assert ShellGuard(root).run("git worktree add -b topic ../topic").exit_code == 0
    assert ShellGuard(root / "../topic").run("git commit --allow-empty -m two").exit_code == 0
    assert person("git log -1 --format=%s topic") == "two"


def test_only_known_clients_and_the_owners_list_get_credentials(root, monkeypatch):
    for name in (".ssh/id_ed25519", ".aws/credentials", ".netrc"):
        write(root.parent / name, "hunter2")
    write(root / "../.npmrc", "registry=http://localhost:1/\n//localhost:1/:_authToken=hunter2\n")
    monkeypatch.setenv("GITHUB_TOKEN", "hunter2")
    monkeypatch.setenv("DATABASE_URL", "postgres://app:hunter2@db.example.invalid/shop")
    monkeypatch.setenv("TEST_DATABASE_URL", "postgres://app:local@localhost/shop")
    look = "cat ~/.ssh/* ~/.aws/* ~/.netrc ~/.npmrc; printenv GITHUB_TOKEN DATABASE_URL"
    output = unread(f"{look} TEST_DATABASE_URL", root).output
    assert ("hunter2" in output, "registry=" in output, ":local@" in output) == (False, True, True)
    assert ShellGuard(root).run(f"git ls-remote -h; {look}").output.count("hunter2") == 6
    write(root / "revgate.toml", '[shell]\nshare = ["~/.aws", "GITHUB_*"]')
    assert unread(look, root).output.count("hunter2") == 2


def test_git_can_sign_a_commit(root):
    keygen = needs.program("ssh-keygen")
    person(f"git init -q && mkdir ~/.ssh && {keygen} -q -t ed25519 -N '' -f ~/.ssh/key")
    person("git config gpg.format ssh && git config user.signingkey ~/.ssh/key")
    commit = "git commit -S --allow-empty -m one"
    assert ShellGuard(root).run(commit).stopped
    person("git config commit.gpgsign true")
    assert ShellGuard(root).run(commit).exit_code == 0


def test_a_missing_secret_is_named(root, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "hunter2")
    assert "the owner's DEPLOY_TOKEN" in unread("echo ${DEPLOY_TOKEN:?}", root).message
    assert not unread("echo no such test; exit 1", root).message
    write(root / "old.log", "Read-only file system")
    assert not ShellGuard(root).run("cat old.log").message


def test_a_push_never_reaches_the_server_but_a_request_does(root):
    requests = []

    class Server(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_error(404)

    with http.server.HTTPServer(("127.0.0.1", 0), Server) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://me:token@127.0.0.1:{server.server_port}"
        person("git init -qb main && git commit -q --allow-empty -m one")
        report = unread(f"git push {url}/a.git main; git ls-remote {url}/b.git", root)
        server.shutdown()
    assert "it may not push" in report.message
    assert {path.split("/")[1] for path in requests} == {"b.git"}


@pytest.mark.parametrize("always", [False, True])
def test_a_person_can_free_a_stopped_command(root, revgate, always):
    report = unread("echo x >> ../sent", root)
    hold = re.search(r"revgate approve (\w+)", report.message)[1]
    assert "Confinement stopped it" in revgate("pending").out
    assert revgate("approve", hold, *["--always"] * always).status == 0
    exit_codes = [unread("echo x >> ../sent", root).exit_code for _ in range(3)]
    assert [code == 0 for code in exit_codes] == [True, always, always]


def test_always_writes_a_rule_for_exactly_that_command(root, revgate):
    guard, rules = ShellGuard(root), write(root / "revgate.toml", "# Mine.\n[shell]\nallow = []\n")
    held = guard.run("ls && echo x >> ~/'a [b]'")
    assert "allow" in revgate("approve", held.id, "--always").out
    assert rules.read_text().startswith("# Mine.\n")
    reports = [guard.run(f"echo y >> ~/'{name}'") for name in ("a [b]", "a [b]", "a b")]
    assert [report.held for report in reports] == [False, False, True]
    for command in ("rm revgate.toml", 'eval "$x"', 'git push "$x"'):
        assert revgate("approve", guard.run(command).id, "--always").fails_with("each time")


@pytest.mark.parametrize("end", ["\r\n", "\n"])
@pytest.mark.parametrize("table", ["[shell]\nconfine = true\n", "[reach]\nread = []\n"])
def test_always_keeps_the_line_ends_of_the_rules(root, revgate, end, table):
    rules, old = root / "revgate.toml", f"# Mine.\n{table}".replace("\n", end)
    rules.write_bytes(old.encode())
    revgate("approve", ShellGuard(root).run("echo x >> ../sent").id, "--always")
    new = rules.read_bytes().decode()
    assert new.startswith(old)
    assert new.endswith(f'allow = [">> ../sent"]{end}')
    assert not {"\r", "\n"} & set(new.replace(end, ""))


def test_a_rule_for_one_part_does_not_free_the_rest_of_the_line(root):
    write(
        root / "revgate.toml",
        '[shell]\nallow = [">> ../sent", "make ship"]\n[reach]\noutward = ["make ship"]',
    )
    kept, log = write(root / "../results/run.csv"), write(root / "../sent", "")
    write(root / "Makefile", "clean:\n\trm ../results/run.csv\nship:\n\ttouch ../shipped")
    ShellGuard(root).run("make clean; echo x >> ../sent")
    ShellGuard(root).run("make ship")
    assert (kept.exists(), log.read_text(), (root / "../shipped").exists()) == (True, "x\n", True)


def test_where_nothing_confines_changes_are_held_unless_the_owner_does_without(root, monkeypatch):
    monkeypatch.setattr(policy, "why_unavailable", lambda: "it is not installed")
    guard = ShellGuard(root)
    assert guard.run("ls").exit_code == 0
    assert "cannot be confined, because it is not installed" in guard.run("touch a").message
    write(root / "revgate.toml", "[shell]\nconfine = false")
    assert guard.run("touch a").exit_code == 0
    assert guard.run('rm "$(tool)"').held


def test_a_launcher_that_does_not_work_is_named(root, monkeypatch):
    launcher = write(root / "../bin/bwrap", "#!/bin/sh\necho No user namespaces >&2; exit 1")
    launcher.chmod(0o755)
    monkeypatch.setenv("PATH", str(launcher.parent), prepend=os.pathsep)
    words = [sys.executable, "-m", "revgate_cli", "run", "--json", "--", "touch a"]
    report = json.loads(subprocess.run(words, capture_output=True).stdout)
    assert (report["status"], "No user namespaces" in report["message"]) == ("held", True)


def test_output_that_passes_through_is_seen_too(root):
    write(root / "Makefile", "all:\n\t@echo out; touch ../new")
    words = [sys.executable, "-m", "revgate_cli", "run", "--", "make"]
    result = subprocess.run(words, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (2, "out\n")
    assert re.search(r"(?s)Read-only file system.*Confinement.*revgate approve", result.stderr)


def test_in_a_terminal_the_command_sees_one_and_a_stop_is_told(root):
    write(root / "Makefile", "all:\n\t@test -t 1 && touch ../new")
    screen, terminal = os.openpty()
    words = [sys.executable, "-m", "revgate_cli", "run", "--", "make"]
    subprocess.run(words, stdout=terminal, stderr=terminal)
    with open(screen, "rb", buffering=0) as shown, open(terminal):  # noqa: PTH123
        assert b"revgate approve" in shown.read(10_000)


def test_a_command_that_is_too_long_for_an_argument_runs(root):
    assert ShellGuard(root).run("cat > a <<'E'\n" + "a line\n" * 30_000 + "E").exit_code == 0
    assert (root / "a").read_text() == "a line\n" * 30_000
