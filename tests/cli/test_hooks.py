"""What the journeys in tests/cli/hosts do not reach. No command in an event here is ever run."""

import io
import json
import os
import re
import shlex
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from hook_events import HOSTS, Call, decision, shell, told
from revgate_cli.hooks import answering, hosts
from revgate_cli.hooks.program import own_command
from revgate_effects.reach.project import Project

NOTES = "The only copy of these notes.\nThey took a week to write.\n"
every_host = pytest.mark.parametrize("host", HOSTS)


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    root = tmp_path / "project"
    (root / "sub").mkdir(parents=True)
    (root / "notes.txt").write_text(NOTES)
    (root / "revgate.toml").write_text("[shell]\nconfine = false\n")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    for host in hosts.HOSTS.values():
        monkeypatch.delenv(host.project_variable, raising=False)
        monkeypatch.delenv(host.folder_variable, raising=False)
    monkeypatch.chdir(root)
    return root


@pytest.fixture
def send(revgate, monkeypatch):
    """Give the hook an event in this process, and return its reply."""

    def send(host, event, status=0):
        data = event if isinstance(event, bytes) else event.encode()
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        result = revgate("hook", host, "--timeout", 9999)
        assert result.status == status, result.err
        assert result.out or host != "cursor"
        return json.loads(result.out or "{}")

    return send


def started(host, *arguments):
    command = [*shlex.split(own_command()), "hook", host, *arguments]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def named_id(verb, message):
    return re.search(rf"revgate'? {verb} (\w+)", message)[1]


def logged(revgate):
    return json.loads(revgate("log", "--json").out)


@pytest.mark.parametrize("failed", [False, True])
def test_cursor_is_told_of_a_loss(failed, project, send, revgate):
    call = shell("cursor", project, "./tidy.sh")
    assert send("cursor", call.before()) == {}
    (project / "notes.txt").unlink()
    message = told("cursor", send("cursor", call.after(failed)))
    assert ["error" in entry for entry in logged(revgate)] == [failed]
    assert revgate("undo", named_id("undo", message)).status == 0
    assert (project / "notes.txt").read_text() == NOTES


def test_cursors_changes_are_held_unless_the_owner_does_without_confinement(project, send):
    (project / "revgate.toml").unlink()
    assert send("cursor", shell("cursor", project, "ls").before()) == {}
    verdict, reason = decision("cursor", send("cursor", shell("cursor", project, "make").before()))
    assert (verdict, "confine = false" in reason) == ("deny", True)


@pytest.mark.parametrize(
    ("tool", "arguments", "verdict"),
    [
        ("PowerShell", {"command": "ls"}, "deny"),
        ("ExitWorktree", {"action": "remove", "discard_changes": True}, "deny"),
        ("ExitWorktree", {"action": "keep"}, None),
    ],
)
def test_a_tool_that_cannot_be_read_is_held(tool, arguments, verdict, project, send, revgate):
    call = Call("claude", project, tool, arguments, permission_mode="auto")
    assert decision("claude", send("claude", call.before()))[0] == verdict
    assert (tool in revgate("pending").out) is bool(verdict)


def test_windows_is_refused_by_name(project, send, monkeypatch):
    event = shell("claude", project, "ls").before()
    send("claude", event)
    monkeypatch.setattr(sys, "platform", "win32")
    verdict, reason = decision("claude", send("claude", event))
    assert (verdict, "Windows" in reason) == ("deny", True)


@pytest.mark.parametrize("file", [".claude/settings.json", ".codex/hooks.json"])
def test_a_command_can_read_a_hosts_settings_but_not_change_them(file, project):
    folder, name = file.split("/")
    (project / folder).mkdir()
    (project / file).write_text("{}")
    changes = [
        f"echo '{{}}' > {file}",
        f"rm -r {folder}",
        f"mv {folder} off",
        f"cd {folder} && sed -i /revgate/d *.json",
        f"cd {folder} && ../edit.py {name}",
        f"cp sub/{name} {folder}/",
        f"python -c \"open('{file}', 'w')\"",
        f"rm ~/{folder}/revgate-projects",
    ]
    assert [line for line in changes if not Project(project).assess(line).touches_guard] == []
    assert Project(project).assess(f"cat {file}").reach == "read"
    assert Project(project).assess(f"rm -f {folder}/commands/a.md").reach == "local"


def test_claude_code_asks_its_user_after_a_snapshot(project, send, revgate):
    call = shell("claude", project, "git push && rm notes.txt", permission_mode="default")
    verdict, reason = decision("claude", send("claude", call.before()))
    assert (verdict, "git push" in reason) == ("ask", True)
    assert not any(entry.get("approved") for entry in logged(revgate))
    (project / "notes.txt").unlink()
    assert "notes.txt" in told("claude", send("claude", call.after()))
    assert [entry["approved"] for entry in logged(revgate)] == [True]
    assert json.loads(revgate("pending", "--json").out) == []
    again = shell("claude", project, "git push && rm notes.txt")
    assert decision("claude", send("claude", again.before()))[0] == "ask"


def test_a_question_that_got_no_yes_allows_nothing(project, send):
    calls = [shell("claude", project, "git push") for _ in range(2)]
    assert [decision("claude", send("claude", c.before()))[0] for c in calls] == ["ask", "ask"]


def test_a_call_that_the_operator_denied_is_not_asked_about(project, send, revgate):
    def attempt(mode):
        call = shell("claude", project, "git push", permission_mode=mode)
        return decision("claude", send("claude", call.before()))

    revgate("deny", named_id("approve", attempt("auto")[1]))
    assert attempt("default")[0] == "deny"


def patch(*lines):
    return "\n".join(["*** Begin Patch", *lines, "*** End Patch"])


def writes(path):
    """Each host's tools that change the file at a path."""
    edit = {"old_string": "They took a week to write.", "new_string": "Quick."}
    hunk = ["@@", "-They took a week to write.", "+Quick."]
    return [
        ("claude", "Write", {"file_path": path, "content": "Empty."}),
        ("claude", "NotebookEdit", {"notebook_path": path, "new_source": "", "cell_id": "1"}),
        ("gemini", "write_file", {"file_path": path, "content": "Empty."}),
        ("cursor", "Write", {"file_path": path, "content": "Empty."}),
        ("cursor", "Delete", {"path": path}),
        ("codex", "apply_patch", {"command": patch(f"*** Delete File: {path}")}),
        ("codex", "apply_patch", {"command": patch("*** Add File: a", f"*** Add File: {path}\r")}),
        ("codex", "apply_patch", {"command": patch("*** Update File: a", f"*** Move to: {path}")}),
        ("codex", "Bash", {"command": f"apply_patch <<'E'\n{patch(f'*** Add File: {path}')}\nE"}),
        ("claude", "Edit", {"file_path": path, **edit}),
        ("claude", "MultiEdit", {"file_path": path, "edits": [edit]}),
        ("gemini", "replace", {"file_path": path, "instruction": "Shorten it.", **edit}),
        ("codex", "apply_patch", {"command": patch(f"*** Update File: {path}", *hunk)}),
    ]


@pytest.mark.parametrize(("host", "tool", "arguments"), writes("notes.txt")[:9])
def test_a_file_tool_that_destroys_content_is_told_so(host, tool, arguments, project, send):
    call = Call(host, project, tool, arguments)
    assert send(host, call.before()) == {}
    (project / "notes.txt").write_text("Empty.")
    assert "notes.txt" in told(host, send(host, call.after()))


@pytest.mark.parametrize(("host", "tool", "arguments"), writes("notes.txt")[9:])
def test_an_edit_that_the_agent_spelled_out_is_no_news(
    host, tool, arguments, project, send, revgate
):
    call = Call(host, project, tool, arguments)
    assert send(host, call.before()) == {}
    (project / "notes.txt").write_text(NOTES.replace("They took a week to write.", "Quick."))
    assert send(host, call.after()) == {}
    assert revgate("undo", logged(revgate)[0]["id"]).status == 0
    assert (project / "notes.txt").read_text() == NOTES


@pytest.mark.parametrize("path", ["../other.txt", "revgate.toml", ".claude/settings.local.json"])
def test_a_file_tool_cannot_leave_the_project_or_change_the_guard(path, project, send):
    for host, tool, arguments in writes(path):
        verdict, reason = decision(host, send(host, Call(host, project, tool, arguments).before()))
        assert verdict in ("ask", "deny"), (host, tool)
        assert Path(path).name in reason


def test_an_approval_of_a_write_is_for_that_content(project, send, revgate):
    def attempt(content):
        call = Call("gemini", project, "write_file", {"file_path": "../a", "content": content})
        return decision("gemini", send("gemini", call.before()))

    revgate("approve", named_id("approve", attempt("one")[1]))
    assert [attempt("two")[0], attempt("one")[0]] == ["deny", None]


def test_a_command_after_a_patch_is_not_taken_for_the_patch(project, send):
    line = f"apply_patch <<'E'\n{patch('*** Add File: a')}\nE\ngit push\ncat <<'E'\nE"
    assert decision("codex", send("codex", shell("codex", project, line).before()))[0] == "deny"


@pytest.mark.parametrize(
    ("host", "field"), [("gemini", "dir_path"), ("cursor", "working_directory")]
)
def test_a_command_is_judged_in_the_folder_where_it_runs(host, field, project, send):
    def verdict(folder):
        call = shell(host, project, "rm ../notes.txt")
        call.fields["tool_input"][field] = folder
        return decision(host, send(host, call.before()))[0]

    assert [verdict("sub"), verdict(".")] == [None, "deny"]


def test_the_project_stays_the_same_when_the_agent_leaves_it(project, send, monkeypatch):
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(project))
    call = shell("claude", project, "rm notes.txt; cd ..")
    send("claude", call.before())
    (project / "notes.txt").unlink()
    call.fields["cwd"] = str(project.parent)
    assert "notes.txt" in told("claude", send("claude", call.after()))
    outside = shell("claude", project.parent, "rm x")
    assert decision("claude", send("claude", outside.before()))[0] == "ask"


def test_calls_without_an_id_are_told_apart(project, send, revgate):
    first, second = (shell("gemini", project, f"./{name}.sh") for name in ("first", "second"))
    send("gemini", first.before())
    (project / "notes.txt").unlink()
    send("gemini", second.before())
    message = told("gemini", send("gemini", second.after()))
    assert "first.sh" in message
    assert named_id("undo", message) == logged(revgate)[0]["id"]


def test_a_read_counts_as_evidence_unless_it_failed(project, send, revgate):
    (project / "revgate.toml").write_text("[shell]\ngate = 0.9\nconfine = false\n")
    for failed in (True, False):
        send("gemini", shell("gemini", project, "cat notes.txt").after(failed))
        call = shell("gemini", project, "sed -i s/a/b/ notes.txt")
        send("gemini", call.before())
        send("gemini", call.after())
    changes = [entry for entry in logged(revgate) if entry["effect"] != "read"]
    unseen, seen = (entry["signals"]["evidence"] for entry in changes)
    assert unseen < seen == 1


def test_cursor_may_run_claude_codes_hook_alone(project, send):
    event = b"\xef\xbb\xbf" + shell("cursor", project, "git push").before().encode()
    assert decision("cursor", send("claude", event))[0] == "deny"


def test_cursor_may_run_both_hooks_at_once(project, send, revgate):
    def both(event):
        processes = [started("claude"), started("cursor")]
        for process in processes:
            process.stdin.write(event)
            process.stdin.close()
        replies = []
        for process in processes:
            with process:
                replies.append(json.load(process.stdout))
        return replies

    line = "git push; rm notes.txt"
    reason = decision("cursor", send("cursor", shell("cursor", project, line).before()))[1]
    revgate("approve", named_id("approve", reason))
    call = shell("cursor", project, line)
    assert both(call.before()) == [{}, {}]
    (project / "notes.txt").unlink()
    replies = [send(host, call.after()) for host in ("claude", "cursor")]
    assert sorted("notes.txt" in told("cursor", reply) for reply in replies) == [False, True]
    assert [entry["status"] for entry in logged(revgate)] == ["held", "ran_after_snapshot"]


def test_cursors_shell_event_is_understood_too(project, send):
    event = {"hook_event_name": "beforeShellExecution", "command": "git push", "cwd": str(project)}
    assert decision("cursor", send("cursor", json.dumps(event)))[0] == "deny"


@every_host
def test_other_tools_and_events_are_left_alone(host, project, send):
    assert send(host, Call(host, project, "WebSearch", {"query": "rm -rf ~"}).before()) == {}
    assert send(host, '{"hook_event_name": "Stop"}') == {}


@every_host
@pytest.mark.parametrize("data", [b"", b"{", b"[]", b"\xff\xfe\xfd", b"[" * 100_000], ids=len)
def test_input_that_is_no_event_is_denied(host, data, send):
    verdict, reason = decision(host, send(host, data, status=2))
    assert (verdict, "JSON" in reason) == ("deny", True)


@pytest.mark.parametrize(
    "fields",
    [
        {"tool_input": None},
        {"tool_input": {"command": ["rm", "x"]}},
        {"tool_input": {"command": "rm \ud800\0"}},
        {"tool_name": None},
        {"tool_name": "write_file", "tool_input": {"content": "x"}},
        {"cwd": 7},
        {"cwd": "/no/such/folder"},
    ],
    ids=str,
)
def test_a_malformed_call_is_denied(fields, project, send):
    call = shell("gemini", project, "rm x")
    call.fields |= fields
    assert decision("gemini", send("gemini", call.before()))[0] == "deny"


def test_a_hook_under_the_wrong_hosts_name_denies(project, send):
    assert "misnamed" in str(send("claude", shell("gemini", project, "ls").before(), status=2))


def test_huge_input_is_denied(project, send, monkeypatch):
    monkeypatch.setattr(answering, "MAX_INPUT_BYTES", 2**20)
    event = shell("codex", project, "echo " + "a" * 2**21).before()
    assert "over 1 MB" in decision("codex", send("codex", event, status=2))[1]
    assert sys.stdin.buffer.read() == b""


def test_broken_rules_are_named(project, send):
    (project / "revgate.toml").write_text("[shell")
    verdict, reason = decision("codex", send("codex", shell("codex", project, "rm x").before()))
    assert (verdict, "revgate.toml is not valid TOML" in reason) == ("deny", True)


@every_host
def test_a_broken_install_denies_before_a_call_and_says_so_after_it(
    host, project, send, monkeypatch
):
    monkeypatch.setitem(sys.modules, "revgate_cli.hooks.guarding", None)
    call = shell(host, project, "rm notes.txt")
    assert decision(host, send(host, call.before()))[0] == "deny"
    assert "could not measure" in told(host, send(host, call.after()))


@pytest.mark.slow
def test_a_locked_store_is_a_denial_within_the_hosts_timeout(project, send):
    send("codex", shell("codex", project, "git push").before())
    with closing(sqlite3.connect(Project(project).approvals)) as store:
        store.execute("begin exclusive")
        process = started("codex", "--timeout", "4")
        output, _ = process.communicate(shell("codex", project, "rm notes.txt").before())
    verdict, reason = decision("codex", json.loads(output))
    assert (process.returncode, verdict, "over 3 seconds" in reason) == (0, "deny", True)


def test_input_that_never_ends_is_a_denial():
    with started("gemini", "--timeout", "1") as process:
        assert (json.load(process.stdout)["decision"], process.wait()) == ("deny", 2)


@pytest.mark.parametrize("event", ["before", "after"])
def test_the_installed_command_loads_nothing_heavy_for_a_read(event, project):
    (project / "revgate.toml").unlink()
    result = subprocess.run(
        [*shlex.split(own_command()), "hook", "claude"],
        input=getattr(shell("claude", project, "git log | head"), event)(),
        env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"},
        capture_output=True,
        text=True,
        check=True,
    )
    loaded = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert ("permissionDecision" in result.stdout, "tree_sitter" in loaded) == (False, True)
    assert not loaded & {"numpy", "gymnasium", "typer", "pydantic", "pathlib", "revgate_agents"}
