"""Reads what a host sends: which event it is, and the command or file write that it is about."""

import json
import os
import re
from typing import Any

from revgate_cli.hooks.hosts import CLAUDE, CODEX, CURSOR, HOSTS, Host

_PATH_FIELDS = ("file_path", "notebook_path", "path", "target_file", "target_notebook")
_FOLDER_FIELDS = ("dir_path", "directory", "working_directory", "workdir", "cwd")
_COMMENT_FIELDS = ("description", "instruction", "explanation")
_CURSOR_SHELL_EVENTS = {"beforeShellExecution": "preToolUse", "afterShellExecution": "postToolUse"}

_PATCH_HEADER = r"(?m)^[ \t]*\*\*\* (?:(?:Add|Update|Delete) File|Move to):(.*)$"
_PATCH_IN_SHELL = (
    r"""(?s)\s*(?:cd +(?P<folder>[\w./-]+|'[^']*'|"[^"$`\\]*") *&& *)?apply_?patch *<< *"""
    r"""(?P<quote>['"]?)(?P<end>\w+)(?P=quote) *\n(?P<patch>.*?)\n(?P=end)(?P<rest>\n.*|)"""
)
_FAILURE = r"(?i)exit(?:ed with|_| )? ?code\W{1,4}[1-9]"
_COMPLAINT = r"(?i)error|fatal|denied|unable to|cannot"


class Event:
    """One message from a host.

    Attributes:
        host: The host that sent it. Cursor also runs the hooks in Claude Code's settings, and
            speaks its own protocol to them.
    """

    def __init__(self, host: Host, data: bytes) -> None:
        try:
            fields = json.loads(data)
        except (ValueError, RecursionError) as error:
            raise ValueError(f"the hook's input is not valid JSON ({error})") from None
        if not isinstance(fields, dict):
            raise ValueError("the hook's input is not a JSON object")
        is_from_cursor = host is CLAUDE and fields.keys() & {"cursor_version", "workspace_roots"}
        self.host = CURSOR if is_from_cursor else host
        self.name = _text(fields, "hook_event_name")
        if self.host is CURSOR and self.name in _CURSOR_SHELL_EVENTS:
            self.name = _CURSOR_SHELL_EVENTS[self.name]
            fields = fields | {"tool_name": CURSOR.shell_tool, "tool_input": fields}
        if not self.name:
            events = (
                self.host.after_events if "tool_response" in fields else self.host.before_events
            )
            self.name = events[0]
        self.fields: dict[str, Any] = fields
        self.is_before = self.name in self.host.before_events
        self.is_after = self.name in self.host.after_events

    def call(self) -> "ToolCall | None":
        """The call that the event is about, or None if the guard does not cover it."""
        if not (self.is_before or self.is_after):
            if any(self.name in other.before_events for other in HOSTS.values()):
                raise ValueError(f"{self.host.title} sends no {self.name}: the host is misnamed")
            return None
        if not (tool := _text(self.fields, "tool_name")):
            raise ValueError("the hook's input has no tool_name")
        if tool == "ExitWorktree" and not self.fields.get("tool_input", {}).get("discard_changes"):
            return None
        return ToolCall(self, tool) if tool in self.host.tools else None

    @property
    def session(self) -> str:
        return _text(self.fields, "session_id", "conversation_id")

    @property
    def can_ask(self) -> bool:
        """Whether the host would wait for its user's answer to a question."""
        return (_text(self.fields, "permission_mode") or "default") in self.host.asking_modes

    @property
    def start_folder(self) -> str:
        """Where the host was started. The project stays the same when the agent leaves it."""
        if self.host is CODEX:  # Its event has the command's own folder, and its hook starts here.
            return os.getcwd()
        cwd = _text(self.fields, "cwd")
        roots = [os.path.abspath(root) for root in self.fields.get("workspace_roots") or ()]
        around = [root for root in roots if f"{cwd}/".startswith(f"{root}/")]
        return os.environ.get(self.host.project_variable) or (around or roots or [cwd or "."])[0]

    @property
    def output(self) -> str:
        """All the text in the call's result."""
        names = ("tool_response", "tool_output", "error")
        return _spelled_out([self.fields[name] for name in names if name in self.fields])

    @property
    def may_have_failed(self) -> bool:
        """Whether it failed. Codex gives no exit code, so there the output is searched."""
        return self.failed or (self.host is CODEX and bool(re.search(_COMPLAINT, self.output)))

    @property
    def failed(self) -> bool:
        """Whether the call is reported to have failed."""
        result = self.fields.get("tool_response", self.fields.get("tool_output"))
        if self.name.endswith("Failure") or (isinstance(result, dict) and result.get("error")):
            return True
        is_command = self.fields["tool_name"] == self.host.shell_tool
        return bool(
            is_command and self.host.reports_exit_codes and re.search(_FAILURE, str(result))
        )


class ToolCall:
    """A shell command, or a change to files.

    Attributes:
        command: The command line, or None for a change to files.
        written: The text that the agent gave a file tool, such as an edit's old and new lines.
        unreadable: Why the call is held, if it is neither of those.
        subject: What the events before and after it have in common, where the host gives no id.
    """

    def __init__(self, event: Event, tool: str) -> None:
        arguments, host = event.fields.get("tool_input"), event.host
        if tool in host.patch_tools and isinstance(arguments, str):
            arguments = {"patch": arguments}
        if not isinstance(arguments, dict):
            raise ValueError(f"the tool_input of {tool} is not a JSON object")
        folder = os.path.expanduser(_text(arguments, *_FOLDER_FIELDS))
        start = _text(event.fields, "cwd") or event.start_folder
        self.cwd = os.path.abspath(os.path.join(start, folder))
        self.command: str | None = None
        self.paths: list[str] = []
        self.arguments, self.id = arguments, _text(event.fields, "tool_use_id")
        self.written = self.unreadable = ""
        if tool in host.unreadable_tools:
            self.unreadable = f"The guard cannot tell what {tool} would destroy."
        elif tool in host.file_tools:
            self.paths = [_text(arguments, name) for name in _PATH_FIELDS if name in arguments]
            self.written = _spelled_out(arguments)
        elif tool in host.patch_tools:
            self._read_patch(_spelled_out(arguments))
        elif not isinstance(command := arguments.get("command"), str):
            raise ValueError(f"the tool_input of {tool} has no command")
        elif host.patch_tools and (match := _only_patch(command)):
            self.cwd = os.path.normpath(
                os.path.join(self.cwd, (match["folder"] or "").strip("'\""))
            )
            self._read_patch(match["patch"])
        else:
            self.command = command
        # A user may alter what a file tool writes before it runs, so the content is left out.
        self.subject = " ".join(os.path.normpath(os.path.join(self.cwd, p)) for p in self.paths)
        if self.unreadable:
            self.subject = f"{tool}: {arguments.get('command') or json.dumps(arguments)}"

    def _read_patch(self, patch: str) -> None:
        self.paths = [path.strip() for path in re.findall(_PATCH_HEADER, patch)]
        self.written = re.sub(r"(?m)^[-+]", "", patch)


def _only_patch(command: str) -> re.Match[str] | None:
    """The patch in a command that does nothing but hand it to ``apply_patch``."""
    match = re.fullmatch(_PATCH_IN_SHELL, command) if "*** Begin Patch" in command else None
    if match is None or match["rest"].strip():
        return None
    return match if match["quote"] or not re.search(r"\$\(|`", match["patch"]) else None


def _spelled_out(value: object) -> str:
    """Return the text in a tool's arguments, one value a line, without paths and descriptions."""
    if isinstance(value, dict):
        value = [
            value[name] for name in sorted(value) if name not in _PATH_FIELDS + _COMMENT_FIELDS
        ]
    return "\n".join(map(_spelled_out, value)) if isinstance(value, list) else str(value)


def _text(fields: dict[str, Any], *names: str) -> str:
    """The first of these fields that is set, or an empty text."""
    for name in names:
        if value := fields.get(name):
            if not isinstance(value, str):
                raise ValueError(f"{name} in the hook's input is not text")
            return value
    return ""
