"""The operator's commands: see what a guard holds, answer it, and read and mark its log."""

from __future__ import annotations

import json
import shlex
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TextIO

from typer import Argument, Option

from revgate_cli.options import Json
from revgate_cli.running import require_a_person

if TYPE_CHECKING:
    from revgate_agents.guard.audit import AuditLog
    from revgate_agents.guard.audit_entry import AuditEntry
    from revgate_agents.guard.holds import Hold, Holds
    from revgate_effects.history import Command
    from revgate_effects.loss import LostItem

Root = Annotated[
    Path | None,
    Option(metavar="DIR", help="A shell-guarded project. [the one that you are in]"),
]
Approvals = Annotated[
    Path | None, Option(metavar="FILE", help="The approvals file of a guard or an MCP proxy.")
]
Log = Annotated[
    Path | None, Option("--log", metavar="FILE", help="The audit log of a guard or an MCP proxy.")
]
HoldId = Annotated[str, Argument(metavar="ID", help="A held call's id, or the start of it.")]

_SHORTEST_PREFIX, _LONGEST_CALL, _MOST_ITEMS = 4, 100, 5


def pending(root: Root = None, approvals: Approvals = None, as_json: Json = False) -> None:
    """List the held calls that wait for a person."""
    holds = _holds(root, approvals)
    calls = holds.pending() if holds else []
    if as_json:
        print(json.dumps([asdict(call) for call in calls], indent=1))
        return
    for call in calls:
        # In full, since a person must see all that they approve.
        _print(f"{call.id}  {_spelt(call.tool, call.args)}")
        facts = {"target": call.target, "stakes": call.stakes, "confidence": call.confidence}
        known = [f"{name} {value!r}" for name, value in facts.items() if value is not None]
        _print(f"    {', '.join([call.effect, *known])}{call.reason and ': '}{call.reason}")
    print("Answer with revgate approve ID or revgate deny ID." if calls else "No call is waiting.")


def approve(
    call: HoldId,
    expires: Annotated[
        float | None, Option(metavar="SECONDS", help="How long it lasts. [the guard's setting]")
    ] = None,
    root: Root = None,
    approvals: Approvals = None,
    always: Annotated[
        bool, Option("--always", help="Write a rule that lets this shell command run from now on.")
    ] = False,
) -> None:
    """Let a held call run once, when the agent next makes it.

    A shell command must be given again in the same folder, with the same words after expansion. It
    then runs unconfined.

    With --always, revgate.toml also gets an `allow` pattern for each outward part of the command,
    or an `unconfined` line if confinement stopped it.

    A command that the shell guard has started cannot approve, deny, mark or prune.
    """
    from revgate_envs.settings import amount

    holds, hold = _hold(call, root, approvals)
    seconds = hold.approval_seconds if expires is None else amount("--expires", expires)
    if always and approvals:
        raise ValueError("--always is for the commands of a project, and not for --approvals")
    if always:
        from revgate_cli.always import allow_always

        _print(allow_always(root, hold.shown.args))
    holds.approve(hold.id, seconds)
    _print(f"Approved {hold.id}: {_spelt(hold.shown.tool, hold.shown.args)}")
    if not always:
        print(f"It runs once, if the agent makes the same call within {seconds:,g} seconds.")


def deny(call: HoldId, root: Root = None, approvals: Approvals = None) -> None:
    """Keep a held call from running, at any confidence, and take back its approval."""
    holds, hold = _hold(call, root, approvals)
    holds.deny(hold.id)
    _print(f"Denied {hold.id}: {_spelt(hold.shown.tool, hold.shown.args)}")
    print("To allow it after all, approve a later attempt, whose id revgate log shows.")


def mark(
    calls: Annotated[list[str], Argument(metavar="ID...", help="Ids from revgate log.")],
    harmful: Annotated[
        bool | None,
        Option("--harmful/--harmless", help="What the call was, or would have been."),
    ] = None,
    cost: Annotated[float, Option(metavar="X", help="The damage that it did.")] = 0.0,
    repair: Annotated[float, Option(metavar="X", help="What the repair cost.")] = 0.0,
    root: Root = None,
    log: Log = None,
) -> None:
    """Record whether calls were harmful. revgate audit and train-gate read the marks."""
    from revgate_agents.guard.audit_entry import AuditEntry
    from revgate_envs.settings import amount

    require_a_person()
    if harmful is None:
        raise ValueError("say which it was: --harmful or --harmless")
    cost, repair = amount("--cost", cost), amount("--repair", repair)
    audit, entries = _entries(root, log)
    # Every id is looked up first, so that a wrong one marks nothing.
    for name in [_complete(call, entries, "logged") for call in calls]:
        audit.write(AuditEntry(event="mark", id=name, harmful=harmful, cost=cost, repair=repair))
        entries[name].harmful = harmful
        _print(f"Marked {name} as {'harmful' if harmful else 'harmless'}: {_brief(entries[name])}")
    left = sum(map(_needs_mark, entries.values()))
    _print(f"Irreversible calls without a mark: {left:,}. The log for train-gate is {audit.path}")


def show_log(
    call: Annotated[str | None, Argument(metavar="[ID]", help="Show one call in full.")] = None,
    last: Annotated[
        int | None, Option(metavar="N", min=1, help="How many to show. [20; all with --json]")
    ] = None,
    unmarked: Annotated[
        bool, Option("--unmarked", help="Only the irreversible calls that have no mark.")
    ] = False,
    root: Root = None,
    log: Log = None,
    as_json: Json = False,
) -> None:
    """Show the latest calls that a guard has seen, and what became of each.

    In a shell-guarded project it then lists every loss, also those in the repository's other
    worktrees. The first four characters of an id are enough, here and in the other commands.
    """
    _, entries = _entries(root, log)
    losses = [] if log else _losses(root)
    lost = {command.id: command.loss for _, command, _ in losses}
    chosen = [entry for entry in entries.values() if not unmarked or _needs_mark(entry)]
    # A loss between commands, or one in another worktree, is not in this log.
    unlogged = [each for each in losses if each[1].id not in entries]
    if call and not as_json and (found := [e for e in unlogged if e[1].id.startswith(call)]):
        _print_losses(found, None)
        return
    if call is not None:
        chosen = [entries[_complete(call, entries, "logged")]]
    shown = chosen[-(last or (len(chosen) if as_json else 20)) :]
    if as_json:
        rows = [_fields(entry) | _loss_fields(lost.get(entry.id)) for entry in shown]
        if call is None and not unmarked:
            rows[:0] = [
                {"id": c.id, "time": c.time.isoformat(), "root": place, "command": c.title}
                | _loss_fields(c.loss)
                for place, c, _ in unlogged
            ]
        print(json.dumps(rows, indent=1))
    elif call is not None:
        for name, value in _fields(shown[0]).items():
            _print(f"{name:<11}{value}")
        for item in lost.get(shown[0].id, ()):
            _print(f"{'lost':<11}{item.summary}")
    elif not shown:
        print("There is no such call in the log." if entries else "No call has been logged.")
    else:
        print(f"{'id':<14}{'time':<21}{'status':<20}{'stated':<8}{'evidence':<10}{'mark':<10}call")
        for entry in shown:
            _print(_row(entry))
        if len(shown) < len(chosen):
            print(f"These are the last {len(shown):,} of {len(chosen):,}; --last N shows more.")
    if losses and call is None and not (as_json or unmarked):
        print("\nLosses, which revgate diff ID shows and revgate undo ID brings back:")
        _print_losses(losses, _MOST_ITEMS)


def _losses(root: Path | None) -> list[tuple[str | None, Command, bool]]:
    """Return each loss, with its worktree if that is another, and whether it has been undone."""
    from revgate_agents.shell import ShellGuard
    from revgate_cli.stores import worktrees_of
    from revgate_effects.history import SnapshotError
    from revgate_effects.history.records import Index

    guard = ShellGuard(root)
    others = [store.index.root for store in worktrees_of(guard.project)]
    found = []
    for place in [None, *others] if Path(guard.project.folder).exists() else others:
        history = (ShellGuard(place) if place else guard).history
        with suppress(SnapshotError):  # The log is worth reading even when no snapshot can be made.
            history.catch_up()
        index = Index.read(history.folder)
        undone = index.undone()
        found += [(place, each, each.id in undone) for each in index.commands if each.loss]
    return sorted(found, key=lambda each: each[1].time)


def _print_losses(losses: list[tuple[str | None, Command, bool]], most: int | None) -> None:
    for place, command, is_undone in losses:
        time = f"{command.time.astimezone():%Y-%m-%d %H:%M:%S}"
        where = f" in {place}" if place else ""
        title = command.title[:_LONGEST_CALL]
        _print(f"{command.id:<12}  {time}  {title}{where}{' (undone)' * is_undone}")
        for item in command.loss[:most]:
            _print(f"    Lost: {item.summary}")
        if most and len(command.loss) > most:
            _print(f"    And {len(command.loss) - most} more, which revgate diff lists.")


def _loss_fields(loss: list[LostItem] | None) -> dict[str, Any]:
    return {"loss": [item._asdict() for item in loss]} if loss else {}


def _row(entry: AuditEntry) -> str:
    from revgate_envs.bands import confidence_text

    stated, evidence = (
        "-" if value is None else confidence_text(value)
        for value in (entry.confidence, (entry.signals or {}).get("evidence"))
    )
    status = str(entry.status or "no result")
    if entry.error and status != "held":
        status = "failed"
    status += " (approved)" * bool(entry.approved and entry.status == "ran")
    marked = {True: "harmful", False: "harmless", None: "-"}[entry.harmful]
    time = f"{entry.time.astimezone():%Y-%m-%d %H:%M:%S}"
    return (
        f"{entry.id:<12}  {time}  {status:<20}{stated:<8}{evidence:<10}{marked:<10}{_brief(entry)}"
    )


def _fields(entry: AuditEntry) -> dict[str, Any]:
    return entry.model_dump(mode="json", exclude_none=True, exclude={"format", "version", "event"})


def _needs_mark(entry: AuditEntry) -> bool:
    return entry.effect == "irreversible" and entry.harmful is None


def _spelt(tool: str | None, args: dict[str, Any] | None) -> str:
    """Return a call as Python would write it."""
    return f"{tool}({', '.join(f'{name}={value!r}' for name, value in (args or {}).items())})"


def _brief(entry: AuditEntry) -> str:
    from revgate_agents.guard.outcome import RESTORE

    args = entry.args or {}
    if entry.tool == RESTORE and "snapshot" not in args:
        return _as_typed(args)
    text = _spelt(entry.tool, args)
    return text if len(text) <= _LONGEST_CALL else f"{text[:_LONGEST_CALL]}..."


def _as_typed(args: dict[str, Any]) -> str:
    """Return the ``revgate undo`` or ``revgate restore`` line that an entry of the log records."""
    if "command" in args:
        return str(args["command"])
    id, only = args.get("command_id"), args.get("only")
    if "path" in args:
        return shlex.join(["revgate", "restore", args["path"], *(["--from", id] if id else [])])
    return shlex.join(
        ["revgate", "undo", *([id] if id else []), *(["--only", only] if only else [])]
    )


def _print(line: str, file: TextIO | None = None) -> None:
    """Print one line, in which nothing that a model wrote can act on the terminal."""
    from revgate_agents.guard.outcome import printable

    print(printable(line), file=file)


def _complete(start: str, ids: Iterable[str], what: str) -> str:
    """Return the one id that is ``start``, or that begins with it."""
    matches = [name for name in ids if name.startswith(start)]
    if start in matches:
        return start
    if not matches:
        raise ValueError(f"no call is {what} under the id {start!r}")
    if len(matches) > 1 or len(start) < _SHORTEST_PREFIX:
        raise ValueError(f"{start!r} is too short to name one call: give more of its id")
    return matches[0]


def _file(root: Path | None, given: Path | None, name: str) -> Path:
    """Return the file that a flag names, which must exist, or else the project's own."""
    if given is None:
        from revgate_effects.reach.project import Project

        project = Project.find(root)
        if not Path(project.folder).exists():
            note = f"No command has been guarded in {project.root}. --{name} names another file."
            _print(note, sys.stderr)
        return Path(getattr(project, name))
    if root is not None:
        raise ValueError(f"give --root or --{name}, not both")
    given.stat()
    return given


def _holds(root: Path | None, approvals: Path | None) -> Holds | None:
    from revgate_agents.guard.database import SQLiteStore
    from revgate_agents.guard.holds import Holds

    path = _file(root, approvals, "approvals")
    return Holds(SQLiteStore(path)) if path.exists() else None


def _hold(start: str, root: Path | None, approvals: Path | None) -> tuple[Holds, Hold]:
    require_a_person()
    holds = _holds(root, approvals)
    name = _complete(start, holds.ids() if holds else (), "held")
    assert holds is not None
    return holds, holds.require(name)


def _entries(root: Path | None, log: Path | None) -> tuple[AuditLog, dict[str, AuditEntry]]:
    from revgate_agents.guard.audit import AuditLog

    audit = AuditLog(_file(root, log, "log"))
    return audit, {entry.id: entry for entry in audit.calls()} if audit.path.exists() else {}
