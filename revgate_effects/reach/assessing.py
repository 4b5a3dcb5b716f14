"""The entry points: assess a command line, a file write or a SQL statement."""

import os
from collections.abc import Iterable, Mapping

from revgate_effects.reach.assessment import Assessment
from revgate_effects.reach.commands import Commands, Streams
from revgate_effects.reach.findings import Call, Findings
from revgate_effects.reach.folder import Disk, Folder
from revgate_effects.reach.machine import Machine
from revgate_effects.reach.rules import Rules
from revgate_effects.reach.state import Outcome, State
from revgate_effects.reach.statements import Script
from revgate_effects.reach.syntax import canonical, parse
from revgate_effects.reach.unknown import ANY, BREAK, NAME, UnreadableError

MAX_COMMAND_CHARACTERS = 500_000


def assess(
    command: str,
    root: str | os.PathLike[str] = ".",
    *,
    disk: Disk | None = None,
    home: str | None = None,
    cwd: str | None = None,
    environ: Mapping[str, str] | None = None,
    rules: Rules | None = None,
    protected: Iterable[str] = (),
    machine: Machine | None = None,
) -> Assessment:
    """Work out how far a bash command line can reach, without running any of it.

    The line has the worst reach of its parts. This follows pipes, lists, branches, loops,
    functions, substitutions, here-documents, redirections, variables, globs, ``cd``, symbolic
    links, wrappers such as ``sudo``, ``xargs``, ``find -exec`` and ``sh -c``, and launchers such as
    ``npx`` and ``uv run``. When in doubt, the answer is never "read".

    - A line is outward if it runs a command that is not known beforehand, does not parse, has over
      500,000 characters, expands to over 5 million, or takes over 20,000 steps to follow. The
      parser lacks extended globs, ``<>``, and a ``;`` or a second here-document on a
      here-document's first line. zsh's ``**`` and ``>!`` are understood.
    - A change to a path that is not known beforehand is local if the command will be confined, and
      otherwise outward. ``rm -r "$x"/*`` is always outward.
    - Shell scripts of up to 50,000 characters and the scripts in ``package.json`` are read too.
      There, only what is known to reach outside counts, and a branch that the arguments rule out is
      skipped. Makefiles and other languages are not read.
    - In inline code, as in ``python -c``, only well-known functions are seen that remove or write a
      literal path, run a literal command, or send data.
    - A change outside the root is outward, and so is removing the root or changing a repository
      that starts above it. Exceptions are ``scratch`` folders, a coding agent's own plans and
      memory, the new folder of a confined ``git worktree add``, and temporary files that are new or
      were changed within a day and since the first guarded command.
    - ``kill``, ``pkill``, ``killall`` and ``fuser -k`` are local if this project's guarded commands
      started every process that they would end. That needs Linux.
    - A request to loopback is local, except on the usual ports of databases and similar services.
      An HTTP GET is a read. ``docker build`` and ``ssh`` are outward. Package managers are local,
      unless a flag or ``sudo`` says otherwise.
    - An unknown program on the ``PATH`` is outward if one of its first two operands is a verb such
      as ``drop`` or ``send``, and no operand is a path in the root. If it is no service's client,
      list it as ``local`` under ``[reach]``.
    - A program in the root that only shares a known one's name, such as ``./vault``, is unknown.
      One in ``node_modules/.bin`` or ``.venv/bin`` is the known one.
    - A read trusts programs to be set up as usual. ``git diff`` may refresh the file times that
      git's index caches.

    Args:
        command: The line. Text that cannot be followed is outward, and never an error.
        root: The folder that a snapshot would cover.
        disk: The file system of a sandbox that the command runs in. All paths are then that
            sandbox's, and this machine's disk is not looked at.
        home: What ``~`` stands for.
        cwd: Where the command starts. The default is the root.
        environ: The variables that it starts with. Any other has an unknown value.
        rules: What is known of programs. The default is the built-in rules alone.
        protected: The guard's own folders, which a command may not change.
        machine: Knows the agent's own temporary files and processes, and whether the command will
            be confined. Without it, every change outside the root is outward.
    """
    rules = rules or Rules()
    folder = Folder(os.fspath(root), disk)
    findings = Findings(folder, rules.scratch, protected, machine)
    variables = {name: value for name, value in (environ or {}).items() if name != "IFS"}
    default_home = ANY if disk else os.path.expanduser("~")
    variables["HOME"] = home or variables.get("HOME", default_home)
    start = os.path.normpath(os.path.join(folder.root, cwd or "."))

    def follow(text: str, state: State, streams: Streams) -> Outcome:
        return Script(text, commands).follow(state, streams)

    commands = Commands(findings, rules, follow)
    key = command
    try:
        if len(command) > MAX_COMMAND_CHARACTERS:
            raise UnreadableError(f"it has more than {MAX_COMMAND_CHARACTERS:,} characters")
        if not _is_text(command):
            raise UnreadableError("it holds characters that are not text")
        key = canonical(command, parse(command))
        follow(command, State(frozenset([start]), variables, frozenset(variables)), Streams())
    except UnreadableError as error:
        findings.unreadable(str(error))
    except RecursionError:
        findings.unreadable("it is nested too deeply")
    return findings.assessment(key)


def _is_text(text: str) -> bool:
    try:
        os.fsencode(text)
    except UnicodeEncodeError:
        return False
    return not any(mark in text for mark in ("\0", ANY, NAME, BREAK))


def assess_write(
    paths: Iterable[str],
    root: str | os.PathLike[str] = ".",
    *,
    cwd: str | None = None,
    rules: Rules | None = None,
    protected: Iterable[str] = (),
    machine: Machine | None = None,
) -> Assessment:
    """Work out the reach of a tool that writes, edits or deletes these files.

    For the owner's ``allow`` patterns, each file is the part ``write PATH``. The other arguments
    are those of `assess`.
    """
    folder = Folder(os.fspath(root))
    findings = Findings(folder, (rules or Rules()).scratch, protected, machine)
    start = os.path.join(folder.root, cwd or ".")
    paths = list(paths)
    for path in paths:
        if path and _is_text(path):
            path = os.path.expanduser(path)
            findings.change(Call(("write", path), start, {}), path, "overwrites")
        else:
            findings.unreadable(f"{path!r} is not a file name")
    return findings.assessment(" ".join(["write", *paths]))


def assess_sql(sql: str, dialect: str = "sqlite", *, in_root: bool = False) -> Assessment:
    """The reach of SQL statements in one of sqlglot's dialects.

    A change is outward, unless ``in_root`` says that the database is a file in the root folder.
    """
    from revgate_effects.reach.sql import follow_sql

    findings = Findings(Folder("/"), (), ())
    call = Call((sql,), ANY, {})
    follow_sql(findings, call, sql, dialect, "/the database" if in_root else None)
    return findings.assessment(sql.strip())._replace(
        changes=(), names=(), destroys=(), overwrites=()
    )
