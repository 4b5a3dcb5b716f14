"""``revgate run``. It starts before each command of an agent, so it uses argparse, not Typer."""

from __future__ import annotations

import argparse
import json
import os
import shlex
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NoReturn

from revgate_cli.failures import UsageError

HELD = 75
"""The exit status of a held command. It is sysexits' EX_TEMPFAIL: try again later."""
_MOST_JSON_BYTES = 1_000_000
_QUIET_SECONDS = 2


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(message)


def _parser() -> _Parser:
    parser = _Parser(
        "revgate run",
        usage="%(prog)s [OPTIONS] -- COMMAND",
        description="Run one command line, guarded. It exits as the command does, or with "
        f"{HELD} if that is held.",
        epilog="The command starts in the current folder, or in the root if that is outside it. "
        "Its output passes through, and the guard's message goes to standard error. The JSON "
        "object has id, reach, status (ran, ran_after_snapshot or held), exit_code, output (both "
        "streams, up to 1 MB), message and loss, whose items have path, kind, count and summary. "
        "If something was lost between commands, earlier lists its id and loss. The guard keeps "
        "its files in $REVGATE_STATE, or else in revgate under $XDG_STATE_HOME or ~/.local/state.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("command", nargs=argparse.REMAINDER, help="A quoted bash line, or a program and arguments.")
    add("--root", metavar="DIR", help="The guarded folder. [the current project]")
    add(
        "--confidence",
        type=float,
        metavar="C",
        help="From 0 to 1. It counts only where the owner has set a gate.",
    )
    add("--json", action="store_true", help="Print one JSON object.")
    add("--dry-run", action="store_true", help="Say what would happen and why. Run nothing.")
    return parser


def run(arguments: list[str]) -> int:
    """Guard the command that follows the options, and return the exit status."""
    try:
        given = _parser().parse_args(arguments)
    except SystemExit:  # It has printed the help.
        return 0
    words = given.command[1:] if given.command[:1] == ["--"] else given.command
    if not words:
        raise UsageError("Missing argument '-- COMMAND'.")
    if given.confidence is not None and not 0 <= given.confidence <= 1:
        raise ValueError(f"--confidence must be from 0 to 1, not {given.confidence}")

    from revgate_agents.shell import ShellGuard
    from revgate_agents.shell.requests import Request
    from revgate_agents.shell.running import run_attached, run_captured

    line = words[0] if len(words) == 1 else shlex.join(words)
    captured = partial(run_captured, timeout=None, most_bytes=_MOST_JSON_BYTES, stdin=None)
    guard = ShellGuard(given.root, runner=captured if given.json else run_attached)
    cwd = str(start_folder(guard.project.root))
    guard.progress = _progress()
    if given.dry_run:
        report = guard.before(
            guard.propose(line, cwd, confined=True), given.confidence, dry_run=True
        )
    else:
        report = guard.run(line, given.confidence, cwd=cwd)
    if given.json:
        print(json.dumps(report.to_dict()))
    elif given.dry_run:
        print(f"{report.reach}: {report.message}")
    else:
        if Request.of(line):  # The guard has answered it itself, so nothing has been printed yet.
            print(report.output, end="", file=sys.stderr if report.exit_code else sys.stdout)
        if report.message:
            print(report.message, file=sys.stderr)
    return HELD if report.held else report.exit_code or 0


def _progress() -> Callable[[int, int], None]:
    """Return a function that says every few seconds how far a long snapshot has come."""
    last = time.monotonic()

    def show(done: int, total: int) -> None:
        nonlocal last
        if done < total and time.monotonic() > last + _QUIET_SECONDS:
            print(f"revgate: saving a snapshot, {done:,} of {total:,} files", file=sys.stderr)
            last = time.monotonic()

    return show


def start_folder(root: str) -> Path:
    """Return where a command starts: the current folder if it is in the root, or else the root."""
    return Path.cwd() if Path.cwd().is_relative_to(root) else Path(root)


def require_a_person() -> None:
    """Keep a script that the shell guard has started from answering its own hold."""
    if os.environ.get("REVGATE_GUARDED"):
        raise ValueError("a guarded command cannot answer, mark or prune: use your own terminal")
