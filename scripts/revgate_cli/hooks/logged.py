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
    answer = subprocess.check_output(["/usr/local/bin/revgate", "hook", host], input=data)
    reply = json.loads(answer or "{}").get("hookSpecificOutput", {})
    message = reply.get("permissionDecisionReason") or reply.get("additionalContext", "")
    entry = {
        "call": event.fields.get("tool_use_id", ""),
        "held": "permissionDecisionReason" in reply,
        "failed": message.startswith(FAILURES),
        "message": message,
    }
    with Path(log).open("a", encoding="utf-8") as file:
        file.write(json.dumps(entry) + "\n")
    sys.stdout.buffer.write(answer)
