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
    from revgate_cli.hooks.settings import SettingsFile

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
    """Add the hook to the host's settings in this project, and show the change."""
    from revgate_cli.hooks.program import own_command

    file = _settings(host, root)
    if _change(file, file.with_hook(program or own_command(), timeout)):
        print(f"Installed the hook in {file.path}.\n{file.host.after_install}")
    else:
        print(f"The hook is already in {file.path}.")
    if file.disables_hooks:
        print("That file turns all hooks off, so nothing is guarded until you turn them on.")


@app.command()
def remove(host: HostName, root: Root = None) -> None:
    """Take the hook out of the host's settings in this project, and show the change."""
    file = _settings(host, root)
    if _change(file, file.without_hook()):
        print(f"Removed the hook from {file.path}.")
    else:
        print(f"The hook is not in {file.path}.")


def _settings(host: str, root: Path | None) -> SettingsFile:
    from revgate_cli.hooks.settings import SettingsFile
    from revgate_effects.reach.project import Project

    if host not in HOSTS:
        raise ValueError(f"there is no host {host!r}; there are {_NAMES}")
    return SettingsFile(HOSTS[host], Path(Project.find(root).root))


def _change(file: SettingsFile, text: str | None) -> bool:
    """Save a new text and print the difference. Return False if there is none."""
    if text == file.text:
        return False
    file.save(text)
    old, new, name = (
        (file.text or "").splitlines(),
        (text or "").splitlines(),
        file.host.settings_file,
    )
    for line in unified_diff(old, new, f"a/{name}", f"b/{name}", lineterm=""):
        print("".join(c if c.isprintable() or c == "\t" else ascii(c)[1:-1] for c in line))
    return True


def _answering(host: Host) -> Callable[[int], None]:
    def answer(timeout: Timeout = DEFAULT_TIMEOUT) -> None:
        raise typer.Exit(answer_host(host, timeout))

    return answer


for _name, _host in HOSTS.items():
    _help = f"Answer one event from {_host.title}, which runs this itself."
    app.command(_name, help=_help, hidden=_name != _host.name)(_answering(_host))
