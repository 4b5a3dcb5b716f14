"""The shell guard: reads run, local commands can be undone, and the rest waits for a person."""

from revgate_agents.shell.guard import ShellGuard
from revgate_agents.shell.report import Report

__all__ = ["Report", "ShellGuard"]
