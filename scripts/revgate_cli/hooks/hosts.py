"""What differs between the hosts: their events, tools and settings, and the form of a reply."""

import os

Json = dict[str, object]

DEFAULT_TIMEOUT = 60
"""The seconds that a host is told to wait for the hook."""


class Host:
    """One coding agent's hook protocol. Subclasses override what differs from Claude Code's.

    No reply overrules the host's own permissions, so it still asks whatever it would have asked.
    """

    name: str
    title: str
    folder_variable = ""
    """The environment variable that moves the host's folder out of the home folder."""
    settings_name = "hooks.json"
    start_event = ""
    """The event in which the hook can give the host a script to run before every command."""
    before_events: tuple[str, ...] = ("PreToolUse",)
    after_events: tuple[str, ...] = ("PostToolUse",)
    shell_tool = "Bash"
    file_tools: tuple[str, ...] = ()
    patch_tools: tuple[str, ...] = ()
    unreadable_tools: tuple[str, ...] = ()
    project_variable = ""
    """The environment variable that names the folder in which the host was started."""
    asking_modes: tuple[str, ...] = ()
    """The permission modes in which the host is known to put a hook's question to its user."""
    reports_exit_codes = True
    """Whether a command's result text includes its exit code."""
    cannot_confine: str | None = None
    """Why its commands cannot be confined, if that is so."""

    @property
    def folder(self) -> str:
        """Where the host keeps the user's own settings."""
        return os.environ.get(self.folder_variable) or os.path.expanduser(f"~/.{self.name}")

    @property
    def user_settings(self) -> str:
        return os.path.join(self.folder, self.settings_name)

    @property
    def project_settings(self) -> str:
        return f".{self.name}/{self.settings_name}"

    @property
    def projects_file(self) -> str:
        return os.path.join(self.folder, "revgate-projects")

    @property
    def events(self) -> tuple[str, ...]:
        return (*filter(None, [self.start_event]), *self.before_events, *self.after_events)

    @property
    def tools(self) -> tuple[str, ...]:
        return (self.shell_tool, *self.file_tools, *self.patch_tools, *self.unreadable_tools)

    def deny(self, reason: str) -> Json:
        return _permission("deny", reason)

    def ask(self, reason: str) -> Json:
        return _permission("ask", reason)

    def tell(self, event: str, message: str) -> Json:
        """A reply that adds a message to the result of a call."""
        return {"hookSpecificOutput": {"hookEventName": event, "additionalContext": message}}

    def rewrite(self, arguments: Json) -> Json:
        """A reply that changes a call's arguments, which the host then judges as usual."""
        return {"hookSpecificOutput": {"hookEventName": "PreToolUse", "updatedInput": arguments}}

    def entry(self, event: str, line: str, timeout: int) -> Json:
        """The item that is added to an event's list in the settings file."""
        handler = {"type": "command", "command": line, **self._options(event, timeout)}
        matcher = {} if event == self.start_event else {"matcher": "|".join(self.tools)}
        return {**matcher, "hooks": [handler]}

    def _options(self, event: str, timeout: int) -> Json:
        return {"timeout": timeout}


def _permission(decision: str, reason: str) -> Json:
    fields = {"permissionDecision": decision, "permissionDecisionReason": reason}
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **fields}}


class ClaudeCode(Host):
    name, title = "claude", "Claude Code"
    folder_variable, settings_name = "CLAUDE_CONFIG_DIR", "settings.json"
    start_event = "SessionStart"
    after_events = ("PostToolUse", "PostToolUseFailure")
    file_tools = ("Write", "Edit", "MultiEdit", "NotebookEdit")
    project_variable = "CLAUDE_PROJECT_DIR"
    asking_modes = ("default", "acceptEdits", "plan")
    reports_exit_codes = False
    unreadable_tools = ("PowerShell", "ExitWorktree")

    def _options(self, event: str, timeout: int) -> Json:
        return {"timeout": timeout} | ({"onFailure": "block"} if event == "PreToolUse" else {})


class GeminiCli(Host):
    name, title, settings_name = "gemini", "Gemini CLI", "settings.json"
    before_events, after_events = ("BeforeTool",), ("AfterTool",)
    shell_tool, file_tools = "run_shell_command", ("write_file", "replace")
    project_variable = "GEMINI_PROJECT_DIR"

    @property
    def folder(self) -> str:
        return os.path.join(os.environ.get("GEMINI_CLI_HOME") or os.path.expanduser("~"), ".gemini")

    @property
    def user_settings(self) -> str:
        """An extension's hooks also run in a folder that is not trusted, unlike the user's own."""
        return os.path.join(self.folder, "extensions/revgate/hooks/hooks.json")

    def deny(self, reason: str) -> Json:
        return {"decision": "deny", "reason": reason}

    def rewrite(self, arguments: Json) -> Json:
        return {"hookSpecificOutput": {"hookEventName": "BeforeTool", "tool_input": arguments}}

    def _options(self, event: str, timeout: int) -> Json:
        return {"timeout": 1000 * timeout}


class Cursor(Host):
    name, title = "cursor", "Cursor"
    before_events, after_events = ("preToolUse",), ("postToolUse", "postToolUseFailure")
    shell_tool, file_tools = "Shell", ("Write", "StrReplace", "Delete", "EditNotebook")
    patch_tools = ("ApplyPatch",)
    project_variable = "CURSOR_PROJECT_DIR"
    cannot_confine = "no way to confine Cursor's commands has been tested"

    def deny(self, reason: str) -> Json:
        return {"permission": "deny", "user_message": reason, "agent_message": reason}

    def tell(self, event: str, message: str) -> Json:
        return {"additional_context": message}

    def entry(self, event: str, line: str, timeout: int) -> Json:
        entry: Json = {"command": line, "matcher": "|".join(self.tools), "timeout": timeout}
        return entry | {"failClosed": True} if event in self.before_events else entry


class Codex(Host):
    name, title, folder_variable = "codex", "Codex", "CODEX_HOME"
    patch_tools = ("apply_patch",)
    reports_exit_codes = False

    def rewrite(self, arguments: Json) -> Json:
        # Codex takes new arguments only with "allow". Its rules and its sandbox still apply.
        fields = {"permissionDecision": "allow", "updatedInput": arguments}
        return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **fields}}


CLAUDE, GEMINI, CURSOR, CODEX = ClaudeCode(), GeminiCli(), Cursor(), Codex()
HOSTS: dict[str, Host] = {
    "claude": CLAUDE,
    "gemini": GEMINI,
    "cursor": CURSOR,
    "codex": CODEX,
    "claude-code": CLAUDE,
    "gemini-cli": GEMINI,
}
"""Each host under the names that the commands take."""
