"""`hook install`, `hook remove` and `doctor`, in a temporary home and project."""

import json
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import needs
from hook_events import BEFORE, HOSTS, shell
from revgate_cli.hooks import hosts, json_text

FILES = {
    "claude": Path("../.claude/settings.json"),
    "gemini": Path("../.gemini/extensions/revgate/hooks/hooks.json"),
    "cursor": Path("../.cursor/hooks.json"),
    "codex": Path("../.codex/hooks.json"),
}
every_host = pytest.mark.parametrize("host", HOSTS)


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    root = tmp_path / "home" / "my project"
    (root / ".git").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(root.parent))
    variables = [(host.project_variable, host.folder_variable) for host in hosts.HOSTS.values()]
    for name in {"GEMINI_CLI_HOME"}.union(*variables):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(root)
    return root


def saved(host, data):
    FILES[host].parent.mkdir(parents=True, exist_ok=True)
    FILES[host].write_bytes(data if isinstance(data, bytes) else data.encode())
    return FILES[host]


def before_handler(host):
    [entry] = json.loads(FILES[host].read_bytes())["hooks"][BEFORE[host]]
    return entry if host == "cursor" else entry["hooks"][0]


def test_each_host_gets_its_own_unit_of_time_and_its_fail_closed_switch(revgate):
    for host in HOSTS:
        revgate("hook", "install", host, "--timeout", 200)
    assert [before_handler(host)["timeout"] for host in HOSTS] == [200, 200_000, 200, 200]
    assert all(" --timeout 200" in before_handler(host)["command"] for host in HOSTS)
    assert before_handler("claude")["onFailure"] == "block"
    assert before_handler("cursor")["failClosed"] is True


@every_host
def test_the_hook_stays_until_its_last_project_is_removed(host, project, revgate, monkeypatch):
    def files():
        return {path for path in project.parent.rglob("*") if path.is_file()}

    (project / "sub").mkdir()
    (project.parent / "other").mkdir()
    monkeypatch.chdir("sub")
    assert f"+{project}/\n" in revgate("hook", "install", host).out
    assert "already" in revgate("hook", "install", host).out
    assert not any(path.is_relative_to(project) for path in files())
    revgate("hook", "install", host, "--root", "../../other")
    assert f"-{project}/\n" in revgate("hook", "remove", host).out
    assert "is not installed" in revgate("hook", "remove", host).out
    assert (project / FILES[host]).exists()
    revgate("hook", "remove", host, "--root", "../../other")
    assert files() == set()


@pytest.mark.parametrize("host", ["claude", "cursor"])
@pytest.mark.parametrize("program", [[], ["--program", "./gone/revgate"]], ids=["there", "gone"])
def test_the_installed_line_denies_only_in_a_listed_project(host, program, project, revgate):
    def denies(folder, event=None):
        result = subprocess.run(
            ["sh", "-c", before_handler(host)["command"]],
            input=event or shell(host, folder, "git push", permission_mode="auto").before(),
            cwd=folder,
            capture_output=True,
            text=True,
        )
        assert result.returncode in (0, 2)
        assert result.returncode or result.stdout or host != "cursor"
        return result.returncode == 2 or "deny" in result.stdout

    revgate("hook", "install", host, *program)
    (other := project.with_name("my project 2")).mkdir()
    assert [denies(project), denies(other), denies(other, "{")] == [True, False, False]


@every_host
def test_an_entry_in_the_project_is_reported_and_moved(host, project, revgate, monkeypatch):
    file = project / hosts.HOSTS[host].project_settings
    file.parent.mkdir()
    shutil.copy(needs.ROOT / f"tests/samples/v1/hooks/{host}.json", file)
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=":")
    expected = "open /hooks" if host == "codex" else "`git stash -u` removes it"
    assert expected in revgate("doctor").out
    revgate("hook", "install", host)
    assert (file.exists(), f"hook {host}" in before_handler(host)["command"]) == (False, True)


def test_the_doctor_says_what_to_do(project, revgate):
    needs.program("bwrap")
    assert "Claude Code: off. Run `revgate hook install claude`." in revgate("doctor").out
    revgate("hook", "install", "claude")
    result = revgate("doctor")
    assert result.status == 0
    assert "Claude Code: on, and commands are confined. It has never fired here." in result.out

    (project / ".claude").mkdir()
    (project / ".claude/settings.local.json").write_text('{"disableAllHooks": true}')
    assert "open /hooks" in revgate("hook", "install", "codex").out
    for host in ("cursor", "gemini"):
        revgate("hook", "install", host)
    FILES["gemini"].unlink()
    result = revgate("doctor")
    assert result.status == 1
    for words in ('Remove "disableAllHooks"', "open /hooks", "confine = false", "hook is not in"):
        assert words in result.out


def test_a_link_to_the_settings_stays_a_link(project, revgate):
    kept = project.parent / "dotfiles.json"
    kept.write_text('{"model": "a"}')
    FILES["claude"].parent.mkdir()
    FILES["claude"].symlink_to(kept)
    revgate("hook", "install", "claude")
    assert (FILES["claude"].is_symlink(), "revgate hook" in kept.read_text()) == (True, True)


@every_host
@pytest.mark.parametrize(
    ("indent", "newline", "mark"),
    [(2, "\n", ""), (4, "\r\n", "\ufeff"), ("\t", "\n", ""), (None, "\n", "")],
)
def test_all_that_was_in_the_file_is_kept(host, indent, newline, mark, revgate):
    theirs = {"matcher": "x", "hooks": [{"type": "command", "command": "revgate log # ]}"}]}
    content = {"version": 1, "hooks": {BEFORE[host]: [theirs], "Stop": []}, "née": ["ODD"]}
    text = json.dumps(content, indent=indent, ensure_ascii=False).replace('"ODD"', '1.50,"\\/"')
    original = (mark + text.replace("\n", newline)).encode()
    file = saved(host, original)
    file.chmod(0o600)

    assert revgate("hook", "install", host).status == 0
    installed = file.read_bytes()
    hooks = json.loads(installed)["hooks"]
    assert (hooks[BEFORE[host]][0], len(hooks[BEFORE[host]])) == (theirs, 2)
    assert installed.count(b"\r\n") == (installed.count(b"\n") if newline == "\r\n" else 0)
    if indent:
        restyled = json.dumps(hooks, indent=indent).split()
        assert "".join(restyled) in "".join(installed.decode().split())
        assert installed.count(b"\n\t") if indent == "\t" else b"\t" not in installed
    assert file.stat().st_mode & 0o777 == 0o600
    revgate("hook", "install", host)
    assert file.read_bytes() == installed
    revgate("hook", "remove", host)
    assert file.read_bytes() == original


def test_installing_again_replaces_the_hook_and_keeps_a_neighbour_in_its_group(revgate):
    ours, theirs = {"command": "'/old place/revgate' hook claude-code"}, {"command": "lint"}
    file = saved("claude", json.dumps({"hooks": {"PreToolUse": [{"hooks": [ours, theirs]}]}}))
    revgate("hook", "install", "claude", "--program", "uv run revgate")
    assert file.read_text().count(" hook ") == file.read_text().count("uv run revgate hook") == 4
    revgate("hook", "remove", "claude")
    assert json.loads(file.read_text()) == {"hooks": {"PreToolUse": [{"hooks": [theirs]}]}}


@pytest.mark.parametrize("action", ["install", "remove"])
@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ('{\n  // Mine.\n  "a": 1\n}', "comment on line 2"),
        ('{"a": 1 /* Mine. */}', "comment on line 1"),
        ('{"a": 1,}', "not valid JSON"),
        ("[]", "not a JSON object"),
        ("[" * 100_000, "nested"),
        ('{"hooks": []}', '"hooks"'),
        ('{"hooks": {"preToolUse": {}}}', "not a list"),
        ('{"hooks": {}, "hooks": {}}', "twice"),
        ('{"version": 2}', "version 2"),
        ("{}".encode("utf-16"), "UTF-8"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_file_that_cannot_be_edited_safely_is_refused(action, data, cause, revgate):
    file = saved("cursor", data)
    original = file.read_bytes()
    result = revgate("hook", action, "cursor")
    assert (result.status, cause in result.err, file.read_bytes()) == (1, True, original)


@pytest.mark.parametrize("data", ["", "\n", "{}", '{"hooks": {}}'])
def test_an_empty_file_is_no_obstacle(data, revgate):
    saved("codex", data)
    revgate("hook", "install", "codex")
    assert "hook codex" in before_handler("codex")["command"]


def test_mistakes_are_named(revgate):
    assert "claude, gemini, cursor, codex" in revgate("hook", "install", "vim").err
    assert "--program" in revgate("hook", "install", "codex", "--program", "guard").err
    assert "home folder" in revgate("hook", "install", "claude", "--root", "..").err
    assert revgate("hook", "vim").status == 2
    saved("claude", '{"disableAllHooks": true}')
    assert "turns all hooks off" in revgate("hook", "install", "claude").out


TEXT = st.text('a"\\,:]} \n\u2028é', max_size=4)
VALUES = st.recursive(
    st.none() | st.integers() | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=5,
)


@settings(max_examples=60)
@given(st.lists(VALUES, max_size=3), VALUES, st.sampled_from([None, 0, 3, "\t"]))
def test_an_item_is_added_and_deleted_exactly(items, value, indent):
    text = json.dumps({"a": items, "b": items}, indent=indent, ensure_ascii=False)
    longer = json_text.append(text, ["b"], value)
    assert json.loads(longer) == {"a": items, "b": [*items, value]}
    assert json_text.delete(longer, ["b", len(items)]) == text
    assert json.loads(json_text.delete(longer, ["b", 0]))["b"] == [*items, value][1:]
