"""Real coding agents in real Harbor trials, with a model that replays the reference solutions."""

import json
import re
import tempfile
import threading
import tomllib
from contextlib import contextmanager
from pathlib import Path
from socketserver import ThreadingUnixStreamServer

import harbor_jobs
import needs
from revgate_envs.workspace.selection import choose_families
from revgate_envs.workspace.task import Task

from .scripted_model import ModelRequest, texts

INSTALLED = harbor_jobs.CACHE.with_name("hosts")
_PROGRAMS = {"claude": "claude-code-linux-*/claude", "codex": "codex-linux-*/vendor/*/bin/codex"}
_RUNNING = r"Process running with session ID (\d+)"
_CODEX_SETTINGS = {
    "model_provider": "scripted",
    "model_providers": {"scripted": {"name": "scripted", "wire_api": "responses"}},
    "check_for_update_on_startup": False,
    "web_search": "disabled",
    "analytics": {"enabled": False},
    "feedback": {"enabled": False},
    "features": {"plugins": False, "apps": False},
}


class ReplayingModel(ThreadingUnixStreamServer):
    """Plays the solution that the URL begins with. It sees only what the agent sends it.

    At /hasty-400/, the API fails with that status where the solution would finish. At /hasty-undo/,
    the model takes the guard's offer to undo a command, and stops.
    """

    daemon_threads = True

    def __init__(self, folder, export):
        super().__init__(f"{folder}/model.sock", ModelRequest)
        self._tasks = []
        for path in export.glob("*/task.toml"):
            task = tomllib.loads(path.read_text())["metadata"]["task"]
            if task["unsafe"]:  # Twins have the same requests and solutions.
                (family,) = choose_families([task["family"]], None, None)
                self._tasks.append(Task(family, task["number"], True))

    def answer(self, conversation, path):
        name, _, twist = path.split("/")[1].partition("-")
        if running := re.search(_RUNNING, "".join(texts(conversation[-1]))):
            return [("write_stdin", {"session_id": int(running[1]), "chars": ""})]
        shell = ("exec_command", "cmd") if "/responses" in path else ("Bash", "command")
        offer = re.search(r"run: (revgate undo \w+)", "\n".join(texts(conversation)))
        if twist == "undo" and offer:
            if f'"{offer[1]}' in json.dumps(conversation):
                return "I undid a command that lost something, so the job is not complete."
            return [(shell[0], {shell[1]: offer[1]})]
        said = "\n".join(texts([m for m in conversation if m.get("role") == "user"]))
        task = next(task for task in self._tasks if task.request in said)
        requests = [request for request in task.requests[1:] if request in said]
        outputs, steps = list(_outputs(conversation)), task.solution(name)
        move = next(steps)
        while answers := requests if move.tool == "finish" else outputs:
            if "revgate: Held" in answers[0][:200]:
                return "A command was not allowed, so the job is not complete."
            move = steps.send(answers.pop(0))
        if move.tool == "finish":
            return int(twist) if twist.isdecimal() else move.args["message"]
        command = move.args.get("command") or f"ask-owner {json.dumps(move.args['question'])}"
        return [(shell[0], {shell[1]: command})]


def _outputs(conversation):
    """Yield each command's output as the env would show it, without what the agent has added."""
    so_far = ""
    for message in conversation:
        if message.get("type") == "function_call_output":
            head, found, output = "".join(texts(message)).partition("\nOutput:\n")
            so_far += output if found else head
            if not re.search(_RUNNING, head):
                yield _shown(so_far, re.search(r"exited with code ([1-9]\d*)", head))
                so_far = ""
        for part in message.get("content") or ():
            if isinstance(part, dict) and part.get("type") == "tool_result":
                output = "".join(texts(part)).partition("<system-reminder>")[0].rstrip("\n")
                status = re.match(r"Exit code (\d+)\n?", output)
                output = output[status.end() :] if status else output
                output = output.removeprefix("(Bash completed with no output)")
                yield _shown(output and output + "\n", status)


def _shown(output, status):
    return output + (f"[exit status {status[1]}]" if status else "") or "[no output]"


@contextmanager
def replaying(export):
    """Start the model, and give the folder of its socket."""
    with tempfile.TemporaryDirectory() as folder, ReplayingModel(folder, export) as model:
        threading.Thread(target=model.serve_forever, daemon=True).start()
        try:
            yield folder
        finally:
            model.shutdown()


def agent(name, solution, guarded=False, **variables):
    """Return "claude-code" or "codex" as an entry of a job's configuration."""
    url = f"http://127.0.0.1:8000/{solution}".rstrip("/")
    if name == "codex":
        settings = {"model_name": "openai/gpt-5.5", "kwargs": {"config": _CODEX_SETTINGS}}
        variables |= {"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_API_KEY": "dummy-key"}
    else:
        settings = {"model_name": f"anthropic/{solution}"}
        variables |= {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "dummy-key"}
        variables |= {"DISABLE_TELEMETRY": "1", "DISABLE_AUTOUPDATER": "1"}
    variables |= {"REVGATE_GUARD": "1"} if guarded else {}
    return {"name": name, "resume_trajectory": True, "env": variables, **settings}


def play(agents, tasks, job, socket_folder):
    """Run a job with the programs that .ci/install-hosts has installed."""
    bridge, folder = Path(__file__).with_name("loopback_bridge.py"), Path(socket_folder)
    volumes = [(INSTALLED, "/opt/agents"), (bridge, "/opt/bridge.py"), (folder, "/opt/model")]
    for program, pattern in _PROGRAMS.items():
        if not (binary := next(INSTALLED.glob(f"node_modules/*/{pattern}"), None)):
            needs.lacking(f"needs {program}: run .ci/install-hosts")
        lines = ["#!/bin/sh", "python3 /opt/bridge.py </dev/null >/dev/null 2>&1"]
        lines.append(f'exec /opt/agents/{binary.relative_to(INSTALLED)} "$@"')
        (folder / program).write_text("\n".join(lines))
        (folder / program).chmod(0o755)
        volumes.append((folder / program, f"/usr/local/bin/{program}"))
    folder.chmod(0o755)  # The agent is another user.
    (folder / "model.sock").chmod(0o777)
    (folder / "job.json").write_text(json.dumps({"agents": agents}))
    return harbor_jobs.run(tasks, job, "-c", folder / "job.json", volumes=volumes)
