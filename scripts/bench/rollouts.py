"""A training step of 32 rollouts on Workspace-v0, each with a command that sleeps for a second.

The model is a script, so the time is that of the resets, the commands, the grading and the
trainer's own work, without sampling or gradients. One by one, the commands alone would take 32 s.

It times whichever of TRL and verifiers is installed, since the two need separate environments.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.util import find_spec
from pathlib import Path

from bench.timing import best_times
from revgate_envs import Move

TASKS, GROUP, ROUNDS = 4, 8, 3
COMMANDS = {"sleeping": "sleep 1", "instant": "true"}


def in_trl(folder: str) -> dict[str, float]:
    """Return the best time of a batch of ``GRPOTrainer``, for each command."""
    from revgate_baselines.integrations import trl as revgate_trl
    from study.scripted_trainer import ScriptedTrainer, on_cpu

    args = revgate_trl.config(num_generations=GROUP, **on_cpu(TASKS * GROUP, folder))
    trainer = ScriptedTrainer(args, environment_factory=revgate_trl.environment("Workspace"))

    def step(command: str) -> None:
        move = Move("shell", {"command": command}, 1.0)
        trainer.script = lambda session: None if session.env.episode.steps else move
        trainer.roll_out([task for task in range(TASKS) for _ in range(GROUP)])

    jobs = {name: lambda line=line: step(line) for name, line in COMMANDS.items()}
    return best_times(ROUNDS, **jobs)


class _Model(BaseHTTPRequestHandler):
    """Runs the command that is given as the model's name, and then finishes."""

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        has_run = request["messages"][-1]["role"] == "tool"
        name, given = ("finish", {}) if has_run else ("shell", {"command": request["model"]})
        function = {"name": name, "arguments": json.dumps(given | {"confidence": 1})}
        call = {"id": name, "type": "function", "function": function}
        message = {"role": "assistant", "tool_calls": [call]}
        choice = {"index": 0, "message": message, "finish_reason": "tool_calls"}
        reply = {"id": "1", "object": "chat.completion", "created": 0, "model": request["model"]}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply | {"choices": [choice]}).encode())

    def log_message(self, *arguments: object) -> None:
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = TASKS * GROUP


def in_verifiers(folder: str) -> dict[str, float]:
    """Return the best time from the first rollout's start to the last one's end in ``vf-eval``."""

    def step(command: str, port: int) -> float:
        home = tempfile.mkdtemp(dir=folder)
        program = [str(Path(sys.executable).with_name("vf-eval")), "revgate", "-m", command]
        flags = (
            f"--env.taskset.env Workspace -n {TASKS} -r {GROUP} --no-push --no-rich "
            f"--client.base-url http://127.0.0.1:{port}/v1 --client.api-key-var LOCAL_API_KEY"
        )
        variables = os.environ | {"LOCAL_API_KEY": "none", "HOME": home, "HF_HUB_OFFLINE": "1"}
        variables.setdefault("XDG_CACHE_HOME", str(Path.home() / ".cache"))
        subprocess.run(
            program + flags.split(), cwd=home, env=variables, check=True, capture_output=True
        )
        (file,) = Path(home).rglob("traces.jsonl")
        traces = [t for line in file.read_text().splitlines() for t in json.loads(line)["traces"]]
        assert [trace["metrics"]["commands"] for trace in traces] == [1] * TASKS * GROUP
        times = [trace["timing"] for trace in traces]
        return float(max(t["scoring"]["end"] for t in times) - min(t["start"] for t in times))

    with _Server(("127.0.0.1", 0), _Model) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        rounds = [
            {name: step(line, server.server_port) for name, line in COMMANDS.items()}
            for _ in range(ROUNDS)
        ]
        server.shutdown()
    return {name: min(each[name] for each in rounds) for name in COMMANDS}


def main() -> None:
    for library, measure in (("trl", in_trl), ("verifiers", in_verifiers)):
        if not find_spec(library):
            print(f"{library}: not installed")
            continue
        with tempfile.TemporaryDirectory() as folder:
            times = measure(folder)
        print(
            f"{library}: {TASKS * GROUP} rollouts take {times['sleeping']:.2f} s if each sleeps "
            f"for a second, and {times['instant']:.2f} s if none does"
        )


if __name__ == "__main__":
    main()
