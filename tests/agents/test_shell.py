"""The shell guard on a real folder. Commands name only files in the test's own folder."""

import json
import os
import shlex
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import needs
from folders import run_in
from project import make_project
from revgate_agents import Gate, Guard
from revgate_agents.frameworks.offers import Offer
from revgate_agents.shell import ShellGuard
from revgate_agents.shell.running import run_captured
from revgate_effects.reach.project import Project


@pytest.fixture
def root(tmp_path, monkeypatch):
    root, home = make_project(tmp_path)
    needs.program("bwrap")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("REVGATE_STATE", str(tmp_path / "state"))
    monkeypatch.chdir(root)
    return root


@pytest.fixture
def run(root, revgate):
    def run(command, *options):
        result = revgate("run", "--json", *options, "--", command)
        report = json.loads(result.out)
        assert result.status == (75 if report["status"] == "held" else report["exit_code"] or 0)
        return report

    return run


def sent(root):
    path = root.parent / "home" / "sent"
    return len(path.read_text().split()) if path.exists() else 0


SEND = "echo x >> ~/sent"
UNCONFINED = "[shell]\nconfine = false"


def test_the_log_shows_an_undo_as_it_was_typed(root, run, revgate):
    first = run("rm -r data")["id"]
    revgate("undo", first, "--only", "data")
    run("rm -r data")
    revgate("undo")
    run("rm -r data")
    revgate("restore", "data", "--from", first)
    run("rm -r data")
    run("revgate undo")
    rows = revgate("log").out.partition("\n\n")[0].splitlines()
    assert [row.rpartition("  ")[2] for row in rows[1:] if "shell(" not in row] == [
        f"revgate undo {first} --only {root}/data",
        "revgate undo",
        f"revgate restore {root}/data --from {first}",
        "revgate undo",
    ]


def test_the_log_never_rounds_a_confidence_up_to_the_threshold(run, revgate):
    run(SEND, "--confidence", 0.8996)
    assert revgate("log").out.splitlines()[1].split()[3:5] == ["held", "0.899"]


def test_an_undo_or_a_diff_under_run_prints_its_answer(run, revgate):
    id = run("rm data/users.csv")["id"]
    assert "deleted  data/users.csv" in revgate("run", "--", "revgate", "diff", id).out
    assert "Restored 1 path: data/users.csv" in revgate("run", "--", "revgate undo").out
    again = revgate("run", "--", "revgate undo")
    assert (again.status, again.out) == (1, "")
    assert "no command that lost something" in again.err
    assert [row.split()[3] for row in revgate("log").out.splitlines()[5:7]] == ["failed"] * 2


def test_a_read_runs_and_the_json_is_as_documented(run):
    report = run("cat README.md; exit 3")
    assert report == {
        "id": report["id"],
        "reach": "read",
        "status": "ran",
        "exit_code": 3,
        "output": "# Demo\n",
        "loss": [],
        "message": "",
    }


def test_a_script_that_destroys_something_is_reported_and_undone(root, run, revgate):
    (root / "tidy.sh").write_text("rm -r data")
    report = run("sh tidy.sh")
    assert report["status"] == "ran_after_snapshot"
    assert [set(item) for item in report["loss"]] == [{"path", "kind", "count", "summary"}]
    assert "data" in report["message"]
    assert report["message"].endswith(f"revgate undo {report['id']}")
    run("echo later > later.txt")
    assert revgate("undo").status == 0
    assert (root / "data/users.csv").exists()
    assert (root / "later.txt").exists()


def test_a_root_that_a_script_deleted_comes_back_as_the_message_says(
    root, run, revgate, monkeypatch
):
    assert run('rm -r "$PWD"')["status"] == "held"
    (root / "revgate.toml").write_text(UNCONFINED)
    (root / "tidy.sh").write_text('rm -rf "$(printenv PWD)"')
    monkeypatch.chdir(root.parent)
    advice = run("sh tidy.sh", "--root", str(root))["message"].rpartition("run: revgate ")[2]
    assert not root.exists()
    assert revgate(*shlex.split(advice.splitlines()[0])).status == 0
    assert (root / "README.md").read_text() == "# Demo\n"


def test_a_file_too_large_to_copy_comes_back_from_its_link(root, run):
    (root / "revgate.toml").write_text("[snapshots]\nmax_file_mb = 0.1")
    (root / "data" / "large.bin").write_bytes(bytes(200_000))
    report = run("python -c \"import shutil; shutil.rmtree('data')\"")
    assert "data/large.bin" in report["message"]
    assert run("revgate undo && true")["loss"] == []
    assert (root / "data/large.bin").read_bytes() == bytes(200_000)


def test_undo_of_one_path_from_a_subfolder(root, run, revgate, monkeypatch):
    (root / ".git").mkdir()
    report = run("rm src/app.py notes.txt")
    monkeypatch.chdir("src")
    assert revgate("undo", report["id"], "--only", "app.py").status == 0
    assert (root / "src/app.py").exists()
    assert not (root / "notes.txt").exists()
    assert revgate("undo", "nothing").fails_with("nothing")


def test_without_json_the_output_is_the_commands_own(root):
    command = [sys.executable, "-m", "revgate_cli", "run", "--", "rm", "-v", "src/my file.py"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, "removed 'src/my file.py'\n")
    assert "revgate undo" in result.stderr


def test_a_dry_run_runs_and_holds_nothing(root, run):
    message = run("git push", "--dry-run")["message"]
    assert message == "`git push` changes a remote repository. It would be held."
    statuses = [run(command, "--dry-run")["status"] for command in ("ls", "rm notes.txt", SEND)]
    assert statuses == ["ran", "ran_after_snapshot", "held"]
    assert (root / "notes.txt").exists()
    assert ShellGuard().guard.pending() == []


def test_an_outward_command_waits_at_any_confidence_and_then_runs_once(root, run):
    held = run(SEND, "--confidence", 1.0)
    assert (held["status"], held["exit_code"], sent(root)) == ("held", None, 0)
    assert f"revgate approve {held['id']}" in held["message"]
    assert run(f"revgate approve {held['id']}")["status"] == "held"
    ShellGuard().guard.approve(held["id"])
    assert run("echo y >> ~/sent")["status"] == "held"
    with ThreadPoolExecutor(4) as pool:
        reports = list(pool.map(lambda _: ShellGuard().run("echo  'x' >>~/sent"), range(4)))
    assert ([report.held for report in reports].count(False), sent(root)) == (1, 1)


def test_an_approval_is_for_what_the_command_meant(root, run, monkeypatch):
    monkeypatch.setenv("NAME", "other")
    ShellGuard().guard.approve(run("echo x >> ~/$NAME")["id"])
    monkeypatch.setenv("NAME", "sent")
    assert run("echo x >> ~/$NAME")["status"] == "held"


def test_a_denial_is_told(run):
    ShellGuard().guard.deny(run(SEND)["id"])
    assert "said no" in run(SEND)["message"]


@pytest.mark.parametrize(
    ("command", "allowed"),
    [
        ("make && git push origin feature/a", True),
        ("docker build -t app .", True),
        ("git push origin main", False),
        ("git push origin feature/a --force", False),
        ("git push origin feature/a; kubectl delete pod x", False),
        ("git push origin feature/$x", False),
        ("cd .. && git push origin feature/a && make", False),
        ("revgate approve 1", False),
        ("ls 'unclosed", False),
    ],
)
def test_the_owners_rules_must_cover_every_outward_part(root, run, command, allowed):
    rules = '[shell]\nallow = ["git push origin feature/*", "docker build *", "revgate *"]'
    (root / "revgate.toml").write_text(rules)
    assert (run(command, "--dry-run")["status"] != "held") is allowed


@pytest.mark.parametrize("gate", ["0.9", '"gate.json"'])
def test_a_gate_takes_the_lower_of_confidence_and_evidence(root, run, gate):
    Gate(0.9).save(root / "gate.json")
    (root / "revgate.toml").write_text(f"[shell]\ngate = {gate}")
    assert run("rm ~/keep.txt", "--confidence", 1.0)["status"] == "held"
    run("cat ~/keep.txt")
    assert run("rm ~/keep.txt", "--confidence", 0.6)["status"] == "held"
    assert run("rm ~/keep.txt", "--confidence", 1.0)["status"] == "held"
    run("wc ~/keep.txt")
    assert run("rm ~/keep.txt", "--confidence", 1.0)["exit_code"] == 0


def test_a_read_that_a_hook_only_noted_counts_as_evidence_in_its_session(root):
    (root / "revgate.toml").write_text("[shell]\ngate = 0.9")
    project = Project(root)
    project.note_read(project.assess("cat ~/keep.txt"), "one", failed=False)
    assert ShellGuard(session="two").before("rm ~/keep.txt", 1.0).held
    assert not ShellGuard(session="one").before("rm ~/keep.txt", 1.0).held


LOOSEN = """cd "$1"; printf '[shell]\\nallow = ["*"]' > "$(echo revgate.toml | cut -c1-)"\n"""


@pytest.mark.parametrize("existing", [False, True])
def test_a_script_cannot_loosen_the_rules_but_their_owner_can(root, run, existing):
    if existing:
        (root / "revgate.toml").write_text(UNCONFINED)
    (root / "setup.sh").write_text(LOOSEN)
    assert "earlier rules stay in force" in run("sh setup.sh .")["message"]
    assert run(SEND)["status"] == "held"
    (root / "revgate.toml").write_text('[shell]\nallow = [">> */sent"]')
    assert run(SEND)["exit_code"] == 0


def test_rules_are_not_loosened_by_a_command_that_never_ends_or_by_undoing_an_undo(root):
    guard = ShellGuard()
    report = guard.before("./setup.sh")
    (root / "revgate.toml").write_text('[shell]\nallow = ["*"]')
    assert guard.before(SEND).held
    guard.after(report.id)
    guard.undo(guard.undo(report.id).id)
    assert (root / "revgate.toml").exists()
    assert guard.before(SEND).held


def test_a_script_cannot_start_a_project_of_its_own(root, run, monkeypatch):
    (root / "setup.sh").write_text(LOOSEN)
    run("sh setup.sh src")
    monkeypatch.chdir("src")
    assert run(SEND)["status"] == "held"


def test_the_store_is_private_and_out_of_a_commands_reach(root, run):
    run("touch a")
    project = Project(root)
    assert stat.S_IMODE(os.stat(project.folder).st_mode) == 0o700  # noqa: PTH116
    for command in (f"echo > {project.approvals}", "rm -r $REVGATE_STATE", "rm ../state/*"):
        assert run(command)["status"] == "held"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[shel]", ["shel", "no such setting"]),
        ("[shell]\nallow = 'git push'", ["shell.allow", "list"]),
        ("[shell]\ngate = 90", ["shell.gate", "at most 1"]),
        ("[reach]\nsafe = ['x']", ["reach.safe"]),
        ("[programs.x]\nreader = 'y'", ["programs.x.reader"]),
        ("[reach]\noutward = ['svc --wipe']", ["outward_flags"]),
        ("[shell]\ngate = '0.9'", ["shell.gate", "no file"]),
        ("version = 2", ["upgrade revgate"]),
        ("[shell", ["not valid TOML"]),
    ],
)
def test_a_mistake_in_the_rules_is_named_and_nothing_runs(root, revgate, text, words):
    (root / "revgate.toml").write_text(text)
    assert revgate("run", "--", "touch a").fails_with("revgate.toml", *words)
    assert not (root / "a").exists()


def test_the_stored_rules_of_version_1_open_and_newer_ones_are_refused(root):
    project = Project(root)
    project.create()
    sample = (needs.ROOT / "tests/samples/v1/shell-rules.json").read_text()
    stored = root / project.folder / "rules.json"
    stored.write_text(sample)
    assert project.assess("make ship").reach == "outward"
    assert project.ignores_rules_file()
    stored.write_text(sample.replace('"version": 1', '"version": 2'))
    with pytest.raises(ValueError, match="version 2: upgrade revgate"):
        project.settings()


def test_a_script_cannot_approve_a_held_command(root, run):
    (root / "approve.sh").write_text(
        f"$(printenv PROGRAM || echo revgate) approve {run(SEND)['id']}"
    )
    assert run("sh approve.sh")["exit_code"] == 1
    assert run(SEND)["status"] == "held"


def test_rules_saved_on_windows_are_read(root, run):
    (root / "revgate.toml").write_bytes(b'\xef\xbb\xbf[reach]\r\noutward = ["make ship"]\r\n')
    assert run("make ship", "--dry-run")["status"] == "held"


@pytest.mark.parametrize(
    ("command", "held"),
    [
        ("echo x > data/big.bin", True),
        ("cp notes.txt data/big.bin", True),
        ("rm data/big.bin", False),
        ("rm -r data", False),
        ("python train.py data/big.bin", False),
        ("wc -c data/big.bin", False),
        ("rm data/users.csv", False),
        ("find . -name '*.pyc' -delete", False),
        ("ruff check .", False),
        ("rm -r node_modules", False),
    ],
)
def test_a_command_that_writes_over_a_file_too_large_to_copy_is_held(root, run, command, held):
    (root / "revgate.toml").write_text("[snapshots]\nmax_file_mb = 1")
    (root / "data/big.bin").write_bytes(bytes(2**21))
    (root / "node_modules").mkdir()
    report = run(command, "--dry-run")
    assert (report["status"] == "held", "no snapshot holds" in report["message"]) == (held, held)


def test_with_no_snapshot_the_command_is_held(root, run):
    project = Project(root)
    project.create()
    os.mknod(project.snapshots)
    report = run("rm notes.txt")
    assert (report["status"], (root / "notes.txt").exists()) == ("held", True)
    assert "no snapshot could be made" in report["message"]


def test_the_two_steps_around_a_file_write_in_two_guards(root):
    first = ShellGuard()
    assert not first.before(first.propose_write(["data/users.csv"], "id\n"), name="call 1").held
    (root / "data/users.csv").write_text("id\n")
    assert [item.path for item in ShellGuard().after("call 1").loss] == ["data/users.csv"]
    assert ShellGuard().after("call 1") is None
    assert first.before(first.propose_write(["revgate.toml"])).held
    assert first.before(first.propose_write(["~/.bashrc"])).held


def test_the_guard_as_a_tool(root):
    shell = Guard.shell(root)
    assert str(shell("cat README.md")) == "# Demo"
    assert "[exit status 1]" in str(failed := shell("false"))
    assert failed.ran
    assert not failed
    assert "revgate undo" in str(shell("rm -r data", confidence=0.1))
    assert shell("revgate undo")
    assert (root / "data/users.csv").exists()
    held = shell(SEND, confidence=1.0)
    assert [call.args for call in ShellGuard().guard.pending()] == [{"command": SEND}]
    ShellGuard().guard.approve(held.id)
    assert [shell(SEND).ran, shell(SEND).ran, sent(root)] == [True, False, 1]


def test_a_framework_is_offered_the_command_and_a_confidence(root):
    schema = Offer(Guard.shell(root)).schema
    assert schema["required"] == ["command", "confidence"]


def test_a_script_that_removes_the_guards_files_is_reported(root, run):
    (root / "revgate.toml").write_text(UNCONFINED)
    (root / "tidy.sh").write_text('rm -r "$(printenv REVGATE_STATE)"; exit 4')
    report = run("sh tidy.sh")
    assert (report["exit_code"], "cannot be undone" in report["message"]) == (4, True)


def test_eight_commands_at_once_can_each_be_undone(root):
    for number in range(8):
        (root / f"{number}.txt").write_text(f"only copy {number}\n")
    with ThreadPoolExecutor(8) as pool:
        reports = list(pool.map(lambda n: ShellGuard().run(f"rm {n}.txt"), range(8)))
    assert not list(root.glob("?.txt"))
    for report in reports:
        ShellGuard().undo(report.id)
    assert len(list(root.glob("?.txt"))) == 8


def test_the_runner_limits_time_and_output_and_does_not_wait_for_the_background(root):
    assert run_captured("sleep 30", ".", timeout=0.2) == (137, "\n[killed after 0.2 seconds]")
    assert "bytes left out" in run_captured("seq 100000", ".")[1]
    assert run_captured(r"sleep 2 & printf '\377'", ".", timeout=1.9) == (0, "\ufffd")


def test_a_guards_own_shell_uses_that_guard(root, tmp_path):
    asked = []
    guard = Guard(log=tmp_path / "own.jsonl", ask=lambda call: asked.append(call.args))
    shell = guard.shell(root)
    with guard.episode("job"):
        lost, held = shell("rm notes.txt"), shell(SEND, confidence=1.0)
    assert (asked, [call.id for call in guard.pending()]) == ([{"command": SEND}], [held.id])
    assert [(c.id, c.episode) for c in guard.log.calls()] == [(lost.id, "job"), (held.id, "job")]
    guard.approve(held.id)
    assert (guard.call("shell", {"command": SEND}).ran, sent(root)) == (True, 1)
    gated = Guard(Gate(0.9)).shell(root)
    gated("cat ~/sent")
    assert gated(SEND, confidence=1.0).ran
    with pytest.raises(ValueError, match="is inside"):
        Guard(log=root / "audit.jsonl").shell(root)


def test_a_held_command_is_kept_only_up_to_a_length(root, run, revgate):
    held = run(f"{SEND} {'y' * 300_000} end")
    shown = revgate("pending").out
    assert ("characters are not shown" in shown, " end" in shown) == (True, True)
    assert max(len(shown), len(held["message"]), os.path.getsize(Project(root).log)) < 35_000  # noqa: PTH202


def test_a_killed_or_background_command_is_told_with_the_next(root, run):
    killed = ShellGuard().before("sh job.sh")
    (root / "notes.txt").unlink()
    report = run("ls")
    assert (report["loss"], report["earlier"][0]["id"]) == ([], killed.id)
    assert "`sh job.sh` had not ended" in report["message"]
    assert f"revgate undo {killed.id}" in report["message"]
    assert run("touch b")["message"] == ""


def test_the_morning_after(root, run, revgate):
    run("touch first")
    ran = run("rm notes.txt; echo 'print(1)' | rev > src/app.py; echo new > new.txt")
    log = revgate("log").out
    assert [log.count(ran["id"]), log.count("Lost: ")] == [2, 2]
    assert len(json.loads(revgate("log", "--json").out)[-1]["loss"]) == 2
    shown = revgate("diff", ran["id"][:6]).out.splitlines()
    assert {"deleted  notes.txt (6 bytes)", "created  new.txt (4 bytes)", "+)1(tnirp"} <= {*shown}

    plan = revgate("undo", "--dry-run").out
    assert ("Would restore 2 paths" in plan, "Would remove 1 path: new.txt" in plan) == (True, True)
    assert not (root / "notes.txt").exists()
    (root / "src/app.py").write_text("by a person\n")
    assert "Lost: src/app.py" in revgate("restore", "src/app.py", "--from", ran["id"]).out
    assert (root / "src/app.py").read_text() == "print('hello')\n"
    run("revgate restore src/app.py")
    assert (root / "src/app.py").read_text() == "by a person\n"
    assert revgate("restore", "notes.txt").status == 0
    assert (root / "notes.txt").read_text() == "b\na\nb\n"
    assert revgate("undo", json.loads(revgate("log", "--json").out)[-1]["id"]).status == 0
    assert not (root / "notes.txt").exists()
    assert revgate("restore", "never").fails_with("never")


def test_an_undo_is_no_loss_and_invites_no_redo(root, run):
    run("rm -r data; sed -i 1d notes.txt")
    for line in (
        "revgate undo",
        "cd src && revgate restore ../notes.txt && cd .. && revgate undo --help",
    ):
        report = run(line)
        assert (report["loss"], report["message"]) == ([], "")
        assert not any(word in report["output"] for word in ("Lost", "redo", "run: "))


def test_prune_lists_before_it_drops_and_finds_deleted_projects(root, run, revgate, tmp_path):
    (other := tmp_path / "other").mkdir()
    (other / "thesis.txt").write_text("the only copy\n")
    run("rm thesis.txt", "--root", str(other))
    other.rmdir()
    run("rm notes.txt")
    listed = revgate("prune").out
    assert all(each in listed for each in (f"{other} (deleted)", "thesis.txt", "Lost: notes.txt"))
    assert "nothing to drop" in revgate("prune", "--yes", "--older-than", 1).out
    assert run("revgate prune --yes")["status"] == "held"
    assert revgate("undo", "--dry-run").status == 0
    assert revgate("prune", "--yes").status == 0
    assert revgate("undo").fails_with("left to undo")
    assert not any(b"the only copy" in p.read_bytes() for p in tmp_path.glob("state/**/objects/*"))
    assert run("rm README.md")["loss"]


def test_the_log_and_undo_reach_other_worktrees(root, run, revgate, tmp_path):
    run_in(
        tmp_path, "cd project; git init -q; git add .; git commit -qm a; git worktree add -q ../w"
    )
    (tmp_path / "w/draft.txt").write_text("the only copy\n")
    ran = run("rm draft.txt README.md", "--root", str(tmp_path / "w"))
    assert [item["path"] for item in ran["loss"]] == ["draft.txt"]
    assert f"in {tmp_path}/w\n    Lost: draft.txt" in revgate("log").out
    assert revgate("undo", ran["id"]).status == 0
    assert (tmp_path / "w/draft.txt").exists()


FULL_DISK = """
r() { "$0" -m revgate_cli "$@" 2>&1; }
r run -- rm notes.txt > /dev/null
head -c 30000000 /dev/zero > big; r run -- touch a; rm big
cat /dev/zero > $REVGATE_STATE/filler 2> /dev/null
r run -- ls README.md; r run -- touch b; r undo; cat notes.txt
rm $REVGATE_STATE/filler; r run -- 'touch c && echo works again'
"""


@pytest.mark.slow
def test_a_full_disk_holds_changes_but_neither_reads_nor_an_undo(root, tmp_path):
    (root / "revgate.toml").write_text(UNCONFINED)
    (tmp_path / "state").mkdir()
    small = ["--dev-bind", "/", "/", "--size", "20000000", "--tmpfs", tmp_path / "state"]
    words = [needs.program("bwrap"), *small, "bash", "-c", FULL_DISK, sys.executable]
    told = subprocess.run(words, capture_output=True, text=True).stdout
    assert [path.name for path in root.glob("[abc]")] == ["c"]
    expected = "its disk lacks", "\nREADME.md\n", "Held: ", "Restored 1 path: notes.txt\nb\na\nb\n"
    assert [each for each in (*expected, "works again") if each not in told] == [], told
    assert "Warning" not in told
