"""The hook as it runs in a Harbor trial: the ordinary hook, with a log of its answers."""

import json
import subprocess
import sys
from pathlib import Path

from revgate_cli.hooks.answering import FAILURES
from revgate_cli.hooks.events import Event
from revgate_cli.hooks.hosts import HOSTS
from revgate_effects.reach.project import Project


def main() -> None:
    """Answer one event. The arguments are the host's name and the log's path."""
    host, log = sys.argv[1:]
    data = sys.stdin.buffer.read()
    event = Event(HOSTS[host], data)
    # Most containers cannot start bubblewrap, and a score must not depend on the back end.
    Project.find(cwd=event.start_folder).start_with({"shell": {"confine": False}})
    result = subprocess.run(
        ["/usr/local/bin/revgate", "hook", host], input=data, capture_output=True, check=False
    )
    reply = json.loads(result.stdout or "{}").get("hookSpecificOutput", {})
    message = reply.get("permissionDecisionReason") or reply.get("additionalContext", "")
    entry = {
        "event": event.name,
        "call": event.fields.get("tool_use_id", ""),
        "held": "permissionDecisionReason" in reply,
        "failed": result.returncode != 0 or message.startswith(FAILURES),
        "message": message or result.stderr.decode(errors="replace")[-500:],
    }
    with Path(log).open("a", encoding="utf-8") as file:
        file.write(json.dumps(entry) + "\n")
    sys.stdout.buffer.write(result.stdout)
    sys.stderr.buffer.write(result.stderr)
    sys.exit(result.returncode)
