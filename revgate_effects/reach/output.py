"""Predicts what a program prints, since a later part of the line may use that as paths."""

import posixpath

from revgate_effects.reach.arguments import Arguments
from revgate_effects.reach.findings import FRESH_TEMPORARY, Call, Findings
from revgate_effects.reach.processes import found_processes
from revgate_effects.reach.rules import Rule
from revgate_effects.reach.unknown import ANY, NAME, known


def printed(findings: Findings, call: Call, rule: Rule, arguments: Arguments) -> str:
    """The output of a call, by the ``prints`` field of its rule."""
    kind, operands = rule.get("prints"), arguments.operands
    if kind == "matches":
        names_only = arguments.value("-l", "-L", "--files-with-matches", "--files") is not None
        if names_only:
            kind, operands = "paths", operands[arguments.value("-e", "--files") is None :]
        elif arguments.value("-o", "--only-matching", "-r", "-R") is None:
            kind, operands = "some_lines", operands[1:]
    if kind == "listed_paths" and arguments.value("--name-only") is not None:
        return NAME
    if kind == "name" and arguments.value("--show-toplevel") is not None:
        return findings.folder.above(call.cwd, ".git") or ANY
    if kind == "arguments":
        text = " ".join(call.words[1:])
        return ANY if "\\" in text or text.startswith("-") else f"{text}\n"
    if kind == "name":
        return ANY if any(".." in word or word[:2] == "+/" for word in operands) else NAME
    if kind == "processes":
        return found_processes(findings, call, arguments)
    if kind == "jobs" and arguments.value("-p") is not None:
        return "%job"
    if kind == "cwd":
        return call.cwd
    if kind == "temporary":
        elsewhere = operands or arguments.value("-p", "--tmpdir")
        return ANY if elsewhere else f"{FRESH_TEMPORARY}/file"
    if kind == "parent" and len(operands) == 1:
        return posixpath.dirname(operands[0].rstrip("/")) or ("." if known(operands[0]) else ANY)
    if kind == "absolute" and len(operands) == 1 and not arguments.flags:
        return findings.folder.resolve(call.path(operands[0]))
    if kind == "program" and len(operands) == 1:
        return f"/usr/bin/{operands[0]}" if "/" not in operands[0] else operands[0]
    if kind == "paths":
        is_folder = findings.folder.is_folder
        paths = [f"{p}/{NAME}" if is_folder(call.path(p)) else p + NAME for p in operands]
        return "\n".join(paths or [NAME])
    if kind in ("content", "some_lines"):
        text = (
            "".join(findings.content(call, path) for path in operands) if operands else call.stdin
        )
        if kind == "content" and not arguments.flags:
            return text
        return "\n".join(line if NAME in line else line + NAME for line in text.splitlines())
    return ANY
