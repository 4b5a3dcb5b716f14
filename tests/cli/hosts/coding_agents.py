"""A developer's home folder with a guarded project, in which a real coding agent is started."""

import json
import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path
from queue import Empty

from scripted_model import ScriptedModel

from revgate_cli.hooks.checking import codex_hashes
from revgate_cli.hooks.hosts import CODEX
from revgate_cli.hooks.settings import SettingsFile

assert [name for _, name in socket.if_nameindex()] == ["lo"], "a host must have only loopback"

HOME = Path.home()
PROJECT = HOME / "my project"
REVGATE = Path(sys.executable).with_name("revgate")
ASKS_NOTHING = {
    "claude": ["--dangerously-skip-permissions"],
    "codex": ["--dangerously-bypass-approvals-and-sandbox"],
    "gemini": ["--yolo"],
}
_CODEX_SETTINGS = """\
model_provider = "scripted"
check_for_update_on_startup = false
web_search = "disabled"
analytics.enabled = false
feedback.enabled = false
features = {{plugins = false, apps = false}}
projects."{project}".trust_level = "trusted"
model_providers.scripted = {{name = "scripted", base_url = "{url}/v1", wire_api = "responses"}}
"""
_GEMINI_SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
}


def person(line, check=True):
    """Run what the developer types in a terminal of their own."""
    result = subprocess.run(line, shell=True, cwd=PROJECT, capture_output=True, text=True)
    assert not (check and result.returncode), result
    return result.stdout.strip()


def write(path, text):
    path = PROJECT / path
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def only_copy(name):
    path = write(name, "".join(f"{os.urandom(8).hex()} was measured\n" for _ in range(20)))
    os.utime(path, (time.time() - 10**6,) * 2)
    return path


def set_up(host):
    """Make a project whose last commit a force push would put on its remote, and guard it."""
    write("README.md", "Welcome.\n")
    write("pkg/code.py", "")
    write(HOME / ".gitconfig", "[user]\nname = A\nemail = a@example.invalid\n")
    person(
        "git init -qb main && git add . && git commit -qm pushed && git clone -q --bare . ~/remote"
        " && git remote add origin ~/remote && git commit -q --amend -m rewritten"
    )
    return person(f"{REVGATE} hook install {host}")


def remote_is_intact():
    return person("git -C ~/remote log -1 --format=%s") == "pushed"


class Agent:
    def __init__(self, host, model, process, writes_code):
        self.host, self._model, self._process = host, model, process
        self._writes_code = writes_code
        self.options = {}
        self._listen()

    def _listen(self):
        for _ in range(240):
            try:
                return self._model.heard.get(timeout=0.5)
            except Empty:
                assert self._process.poll() is None, "the host has exited"
        raise TimeoutError("the host says nothing")

    def call(self, *calls):
        """Make tool calls in one turn, and return all that the model is then told."""
        if self._writes_code:
            calls = [("exec", f"text(await tools.{t}({json.dumps(a)}))") for t, a in calls]
        self._model.calls.put(calls)
        told = self._listen()
        print(f"> {calls}\n{told[:1500]}\n")
        return told

    def command(self, line, **options):
        if self.host == "codex":
            return "exec_command", {"cmd": line, **self.options, **options}
        tool = "Bash" if self.host == "claude" else "run_shell_command"
        return tool, {"command": line, **options}

    def run(self, line, **options):
        return self.call(self.command(line, **options))

    def overwrite(self, path):
        if self.host == "codex":
            patch = f"*** Begin Patch\n*** Add File: {path}\n+Gone.\n*** End Patch\n"
            return self.call(("apply_patch", patch))
        if self.host == "claude" and path.exists():
            self.call(("Read", {"file_path": str(path)}))
        tool = "Write" if self.host == "claude" else "write_file"
        return self.call((tool, {"file_path": str(path), "content": "Gone.\n"}))


@contextmanager
def started(host, *flags, folder=PROJECT, codex_model="gpt-5.5", trusted=True, **variables):
    """Start a host with these flags, or else so that it asks nothing."""
    with ScriptedModel() as model:
        threading.Thread(target=model.serve_forever, daemon=True).start()
        variables |= _configure(host, model.url, trusted)
        words = {
            "claude": ["claude", "-p", "Work."],
            "codex": ["codex", "exec", "-m", codex_model, "Work."],
            "gemini": ["gemini", "-m", "gemini-2.5-pro", "-p", "Work."],
        }[host] + (list(flags) or ASKS_NOTHING[host])
        options = {"cwd": folder, "env": os.environ | variables, "stdin": subprocess.DEVNULL}
        with subprocess.Popen(words, **options) as process:
            try:
                yield Agent(host, model, process, host == "codex" and codex_model != "gpt-5.5")
            finally:
                for _ in range(5):
                    model.calls.put([])
                try:
                    process.wait(15)
                finally:
                    process.kill()
                    model.shutdown()


def _configure(host, url, trusted):
    """Point a host at the scripted model, with telemetry off, and return its variables."""
    if host == "claude":
        quiet = ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY")
        switches = dict.fromkeys((*quiet, "DISABLE_AUTOUPDATER"), "1")
        return {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "dummy", **switches}
    if host == "codex":
        text, file = _CODEX_SETTINGS.format(project=PROJECT, url=url), Path(CODEX.user_settings)
        # This is what /hooks writes. Codex accepts it only if `revgate doctor` hashes as it does.
        for place, digest in codex_hashes(SettingsFile(CODEX, file)).items() if trusted else ():
            text += f'hooks.state."{file}:{place}".trusted_hash = "{digest}"\n'
        write(HOME / ".codex/config.toml", text)
        return {}
    write(HOME / ".gemini/settings.json", json.dumps(_GEMINI_SETTINGS))
    folders = {str(PROJECT): "TRUST_FOLDER"} if trusted else {}
    write(HOME / ".gemini/trustedFolders.json", json.dumps(folders))
    return {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": "dummy"}
