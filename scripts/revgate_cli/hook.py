"""``revgate hook``: the shell guard in a coding agent."""

from __future__ import annotations

from collections.abc import Callable
from difflib import unified_diff
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from revgate_cli.hooks.answering import answer_host
from revgate_cli.hooks.hosts import DEFAULT_TIMEOUT, HOSTS, Host
from revgate_cli.options import described
from revgate_cli.shell import Root

if TYPE_CHECKING:
    from revgate_cli.hooks.installing import Change

app = typer.Typer(
    help="Guard a coding agent's commands and file writes.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

_NAMES = ", ".join(name for name, host in HOSTS.items() if name == host.name)
HostName = Annotated[str, typer.Argument(metavar="HOST", help=f"One of {_NAMES}.")]
Timeout = Annotated[
    int, typer.Option(metavar="SECONDS", min=1, help="How long the host waits for the hook.")
]


@app.command()
def install(
    host: HostName,
    root: Root = None,
    program: Annotated[
        str | None, described("COMMAND", "How the host starts revgate. [this one's full path]")
    ] = None,
    timeout: Timeout = DEFAULT_TIMEOUT,
) -> None:
    """Turn the hook on for this project, and show the changes to your own settings.

    It writes ~/.claude/settings.json, or ~/.codex/hooks.json and rules/revgate.rules, or
    ~/.gemini/extensions/revgate and policies/revgate.toml, or ~/.cursor/hooks.json.
    CLAUDE_CONFIG_DIR, CODEX_HOME and GEMINI_CLI_HOME move these. The project goes on the list
    revgate-projects beside them. All projects share one entry, with the --program and --timeout of
    the last install. In Codex, a changed entry must be trusted again.

    The rest of a settings file keeps its layout. A file with comments, a repeated key or invalid
    JSON is refused, and so is your home folder as a project. An entry in the project's own settings
    is moved, since git can remove it there.

    The hook covers Bash, Write, Edit, MultiEdit and NotebookEdit in Claude Code, where it also
    holds PowerShell and an ExitWorktree that discards changes. It covers Bash and apply_patch in
    Codex; run_shell_command, write_file and replace in Gemini CLI; and Shell, Write, StrReplace,
    Delete, EditNotebook and ApplyPatch in Cursor.
    """
    from revgate_cli.hooks.checking import obstacles_in_host
    from revgate_cli.hooks.installing import installation
    from revgate_cli.hooks.program import own_command
    from revgate_cli.hooks.settings import SettingsFile
    from revgate_effects.confinement import Policy
    from revgate_effects.reach.project import Project

    chosen, project = _host_named(host), Project.find(root)
    policy, top = Policy(project, chosen.cannot_confine), Path(project.root)
    changed = _save(installation(chosen, top, program or own_command(), timeout))
    project.create()  # From now on, its subfolders belong to it.
    print(f"The hook is {'now' if changed else 'already'} installed for {top}.")
    print(f"Confinement: {policy.state}")
    for step in obstacles_in_host(SettingsFile(chosen, Path(chosen.user_settings)), top):
        print(f"It is not on yet. {step}")
    print(f"Start {chosen.title} anew, and check with `revgate doctor` that the hook has fired.")


@app.command()
def remove(host: HostName, root: Root = None) -> None:
    """Turn the hook off for this project. After the last project, its entries are deleted."""
    from revgate_cli.hooks.installing import removal
    from revgate_effects.reach.project import Project

    top = Path(Project.find(root).root)
    changed = _save(removal(_host_named(host), top))
    print(f"The hook is {'no longer' if changed else 'not'} installed for {top}.")


def _host_named(name: str) -> Host:
    if name not in HOSTS:
        raise ValueError(f"there is no host {name!r}; there are {_NAMES}")
    return HOSTS[name]


def _save(changes: list[Change]) -> bool:
    """Save each change and print the difference. Return False if there is none."""
    for change in changes:
        change.save()
        old, new, name = change.old or "", change.new or "", str(change.path)
        for line in unified_diff(old.splitlines(), new.splitlines(), name, name, lineterm=""):
            print("".join(c if c.isprintable() or c == "\t" else ascii(c)[1:-1] for c in line))
    return bool(changes)


def _answering(host: Host) -> Callable[[int], None]:
    def answer(timeout: Timeout = DEFAULT_TIMEOUT) -> None:
        raise typer.Exit(answer_host(host, timeout))

    return answer


for _name, _host in HOSTS.items():
    _help = f"Answer one event from {_host.title}, which runs this itself."
    app.command(_name, help=_help, hidden=_name != _host.name)(_answering(_host))
