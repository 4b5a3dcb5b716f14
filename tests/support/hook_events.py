"""Single events for a hook: malformed or rare ones, and Cursor's, which cannot be run here."""

import json
from itertools import count

BEFORE = {
    "claude": "PreToolUse",
    "gemini": "BeforeTool",
    "cursor": "preToolUse",
    "codex": "PreToolUse",
}
AFTER = {
    "claude": "PostToolUse",
    "gemini": "AfterTool",
    "cursor": "postToolUse",
    "codex": "PostToolUse",
}
SHELL = {"claude": "Bash", "gemini": "run_shell_command", "cursor": "Shell", "codex": "Bash"}
HOSTS = list(BEFORE)

_ids = count()


class Call:
    """One tool call of a host, whose events are ``before()`` and ``after()``."""

    def __init__(self, host, project, tool, arguments, **fields):
        self.host = host
        self.fields = {"cwd": str(project), "tool_name": tool, "tool_input": arguments}
        if host == "cursor":
            self.fields |= {"conversation_id": "c", "cwd": "", "workspace_roots": [str(project)]}
        else:
            self.fields["session_id"] = "s"
        if host != "gemini":
            self.fields["tool_use_id"] = f"call_{next(_ids)}"
        self.fields |= fields

    def before(self):
        return json.dumps({"hook_event_name": BEFORE[self.host], **self.fields})

    def after(self, failed=False):
        event = AFTER[self.host] + "Failure" * (failed and self.host in ("claude", "cursor"))
        text = f"Exit Code: {int(failed)}"
        result = {
            "claude": {"error": text} if failed else {"tool_response": {"stdout": ""}},
            "gemini": {"tool_response": {"llmContent": text}},
            "cursor": {"tool_output": json.dumps({"exitCode": int(failed)})},
            "codex": {"tool_response": text},
        }[self.host]
        return json.dumps({"hook_event_name": event, **self.fields, **result})


def shell(host, project, command, **fields):
    return Call(host, project, SHELL[host], {"command": command}, **fields)


def decision(host, reply):
    """What a host would do on a reply, and the reason that it would show."""
    if host == "gemini":
        return reply.get("decision"), reply.get("reason")
    if host == "cursor":
        return reply.get("permission"), reply.get("agent_message")
    fields = reply.get("hookSpecificOutput", {"hookEventName": "PreToolUse"})
    assert fields["hookEventName"] == "PreToolUse"
    return fields.get("permissionDecision"), fields.get("permissionDecisionReason")


def told(host, reply):
    """The text that a host would add to a call's result."""
    if host == "cursor":
        return reply.get("additional_context", "")
    return reply.get("hookSpecificOutput", {}).get("additionalContext", "")
