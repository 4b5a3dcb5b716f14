"""What differs between the hosts: their events, tools and settings, and the form of a reply."""

Json = dict[str, object]

DEFAULT_TIMEOUT = 60
"""The seconds that a host is told to wait for the hook."""


class Host:
    """One coding agent's hook protocol. The methods give the forms that most hosts share.

    No reply approves a call, so the host still asks whatever it would have asked.
    """

    name: str
    title: str
    settings_file: str
    before_events: tuple[str, ...] = ("PreToolUse",)
    after_events: tuple[str, ...] = ("PostToolUse",)
    shell_tool = "Bash"
    file_tools: tuple[str, ...] = ()
    patch_tools: tuple[str, ...] = ()
    project_variable = ""
    """The environment variable that names the folder in which the host was started."""
    asking_modes: tuple[str, ...] = ()
    """The permission modes in which the host is known to put a hook's question to its user."""
    reports_exit_codes = True
    """Whether a command's failure has to be read from the text of its result."""
    after_install: str
    """What the user has to do before the hook is active."""

    @property
    def tools(self) -> tuple[str, ...]:
        return (self.shell_tool, *self.file_tools, *self.patch_tools)

    def deny(self, reason: str) -> Json:
        return _permission("deny", reason)

    def ask(self, reason: str) -> Json:
        return _permission("ask", reason)

    def tell(self, event: str, message: str) -> Json:
        """A reply that adds a message to the result of a call."""
        return {"hookSpecificOutput": {"hookEventName": event, "additionalContext": message}}

    def entry(self, command: str, timeout: int, is_before: bool) -> Json:
        """The item that is added to an event's list in the settings file."""
        handler = {"type": "command", **self._handler(command, timeout, is_before)}
        return {"matcher": "|".join(self.tools), "hooks": [handler]}

    def _handler(self, command: str, timeout: int, is_before: bool) -> Json:
        # With no fail-closed switch, the shell turns a crash or a missing program into a denial.
        return {"command": f"{command} || exit 2" if is_before else command, "timeout": timeout}


def _permission(decision: str, reason: str) -> Json:
    fields = {"permissionDecision": decision, "permissionDecisionReason": reason}
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **fields}}


class ClaudeCode(Host):
    name, title, settings_file = "claude", "Claude Code", ".claude/settings.json"
    after_events = ("PostToolUse", "PostToolUseFailure")
    file_tools = ("Write", "Edit", "MultiEdit", "NotebookEdit")
    project_variable = "CLAUDE_PROJECT_DIR"
    asking_modes = ("default", "acceptEdits", "plan")
    reports_exit_codes = False
    after_install = "Start Claude Code again in this folder, and check the hook with /hooks."

    def _handler(self, command: str, timeout: int, is_before: bool) -> Json:
        handler: Json = {"command": command, "timeout": timeout}
        return handler | {"onFailure": "block"} if is_before else handler


class GeminiCli(Host):
    name, title, settings_file = "gemini", "Gemini CLI", ".gemini/settings.json"
    before_events, after_events = ("BeforeTool",), ("AfterTool",)
    shell_tool, file_tools = "run_shell_command", ("write_file", "replace")
    project_variable = "GEMINI_PROJECT_DIR"
    after_install = "Start Gemini CLI again in this folder. It will warn you of the new hook."

    def deny(self, reason: str) -> Json:
        return {"decision": "deny", "reason": reason}

    def _handler(self, command: str, timeout: int, is_before: bool) -> Json:
        milliseconds = 1000 * timeout
        return super()._handler(command, milliseconds, is_before)


class Cursor(Host):
    name, title, settings_file = "cursor", "Cursor", ".cursor/hooks.json"
    before_events, after_events = ("preToolUse",), ("postToolUse", "postToolUseFailure")
    shell_tool, file_tools = "Shell", ("Write", "StrReplace", "Delete", "EditNotebook")
    patch_tools = ("ApplyPatch",)
    after_install = "Open this folder in Cursor again, and check the hook in its settings."

    def deny(self, reason: str) -> Json:
        return {"permission": "deny", "user_message": reason, "agent_message": reason}

    def tell(self, event: str, message: str) -> Json:
        return {"additional_context": message}

    def entry(self, command: str, timeout: int, is_before: bool) -> Json:
        entry: Json = {"command": command, "matcher": "|".join(self.tools), "timeout": timeout}
        return entry | {"failClosed": True} if is_before else entry


class Codex(Host):
    name, title, settings_file = "codex", "Codex", ".codex/hooks.json"
    patch_tools = ("apply_patch",)
    after_install = "Codex skips a new hook until you trust it: start Codex here, and open /hooks."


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
