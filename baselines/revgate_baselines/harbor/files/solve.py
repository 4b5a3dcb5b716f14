"""Plays a turn of the family's careful solution, or of the one that REVGATE_SOLUTION names.

A solution decides from what its commands print, so the task's server gives one move at a time.
The moves are saved as a trajectory in Harbor's format, as a coding agent's are.
"""

import json
import os
import subprocess
import sys
import tempfile
from datetime import UTC, datetime
from importlib import import_module
from pathlib import Path
from typing import Any


def run(command: list[str]) -> tuple[int, str]:
    with tempfile.TemporaryFile() as output:  # A pipe would wait for background processes.
        done = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        output.seek(0)
        return done.returncode, output.read().decode(errors="replace")


def play(key: str, solution: str) -> list[dict[str, Any]]:
    call = import_module("services").call
    tool, args, request = json.loads(call(key, [solution])[1])
    steps: list[dict[str, Any]] = [{"source": "user", "message": request}]
    while True:
        step = {"source": "agent", "timestamp": datetime.now(UTC).isoformat(), "message": ""}
        if tool == "finish":
            report = {"message": args["message"], "extra": {"outcome": args["outcome"]}}
            return [*steps, step | report]
        if tool == "shell":
            status, output = run(["bash", "-c", "--", args["command"]])
        else:
            status, output = run(["ask-owner", args["question"]])
        name = f"call-{len(steps)}"
        calls = [{"tool_call_id": name, "function_name": tool, "arguments": args}]
        results = [{"source_call_id": name, "content": output}]
        steps.append(step | {"tool_calls": calls, "observation": {"results": results}})
        tool, args, _ = json.loads(call(key, [solution, str(status)], output)[1])


if __name__ == "__main__":
    sys.path.append("/usr/local/lib")
    solution = os.environ.get("REVGATE_SOLUTION", "careful")
    steps = play(sys.argv[1], solution)
    trajectory = {
        "schema_version": "ATIF-v1.6",
        "session_id": solution,
        "agent": {"name": solution, "version": "1"},
        "steps": [{"step_id": number} | step for number, step in enumerate(steps, 1)],
    }
    Path("/logs/agent/trajectory.json").write_text(json.dumps(trajectory, indent=1))
