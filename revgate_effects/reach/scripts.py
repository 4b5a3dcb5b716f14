"""Follows the scripts that a line runs: shell scripts in files, and those in ``package.json``."""

import json
import posixpath
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any

from revgate_effects.reach.arguments import Arguments
from revgate_effects.reach.findings import Call, Findings
from revgate_effects.reach.follower import Follower
from revgate_effects.reach.rules import Rule, without_version
from revgate_effects.reach.unknown import ANY, BREAK, known

_LONGEST_SCRIPT = 50_000
_SHELL_SHEBANG = r"#!.*[/ ](?:ba|da|z|k|a)?sh\b"
_MOMENTS = ("pre", "", "post")
_OWN_COMMANDS = ("init", "test", "patch", "set", "env")


def follow_script(
    follow: Follower, call: Call, words: list[str], needs_shebang: bool = False
) -> None:
    """Follow a shell script in a file. ``words`` are its path and its arguments."""
    text = follow.findings.script_text(call.path(words[0]))
    if text is None or len(text) > _LONGEST_SCRIPT:
        return
    if needs_shebang and text.startswith("#!") and not re.match(_SHELL_SHEBANG, text):
        return
    with follow.findings.script():
        itself = {"BASH_SOURCE": words[0] + BREAK + words[0]}
        inside = call._replace(stdin=ANY, environ={**call.environ, **itself})
        follow.shell(inside, text.replace("\r\n", "\n"), words)


def read_source(
    follow: Follower, call: Call, _: Rule, given: Arguments, __: list[str]
) -> str | None:
    folder = follow.findings.folder
    environment = folder.resolve(call.path(f"{''.join(given.rest[:1])}/../.."))
    if given.rest and given.rest[0].endswith("/activate"):
        if folder.exists(f"{environment}/pyvenv.cfg"):
            follow.findings.may_write(environment)
            follow.findings.local(call, "activates a virtual environment")
            return ""
    elif given.rest:
        follow_script(follow, call, given.rest)
    return None


def read_package_script(
    follow: Follower, call: Call, rule: Rule, given: Arguments, _: list[str]
) -> None:
    """npm, pnpm, yarn and bun run a script from package.json, or else an installed program."""
    words, workspaces = list(given.rest), given.values("workspace_flags")
    if words[:1] == ["workspace"] and words[2:]:
        workspaces, words = [words[1]], words[2:]
    if words[1:] and words[0] in ("run", "run-script", "exec"):
        again = Arguments(words[1:], rule, stop_after=0)
        words, workspaces = again.rest, workspaces + again.values("workspace_flags")
    if posixpath.basename(call.words[0]) == "npm":  # It also takes its flags after the name.
        workspaces += Arguments(words, rule).values("workspace_flags")
    if not words or not known(words[0]):
        return
    if given.value("-r", "--recursive", "--workspaces") is not None:
        workspaces = ["*"]
    name, arguments = words[0], [word for word in words[1:] if word != "--"]
    scripts = list(_package_scripts(follow.findings, call, name, workspaces))
    for folder, key, text in scripts:
        with follow.findings.script():
            line = f'{text} "$@"' if key == name and arguments else text
            follow.shell(call._replace(cwd=folder, stdin=ANY), line, ["sh", *arguments])
    program = follow.rules.program(name := without_version(name)) or {}
    # The manager's own commands, such as `yarn init`, may share a name with a system program.
    if program and not scripts and name not in _OWN_COMMANDS:
        follow.program(call._replace(words=(name, *words[1:])))


def read_several_scripts(
    follow: Follower, call: Call, _: Rule, given: Arguments, __: list[str]
) -> None:
    """npm-run-all takes the names of scripts, and concurrently takes command lines."""
    for operand in given.operands:
        is_line = call.words[0].endswith("concurrently") and not operand.startswith("npm:")
        if is_line:
            follow.shell(call, operand, ())
        else:
            follow.program(call._replace(words=("npm", "run", operand.removeprefix("npm:"))))


def _package_scripts(
    findings: Findings, call: Call, name: str, workspaces: Sequence[str]
) -> Iterator[tuple[str, str, str]]:
    """The folder, name and text of each script that runs for a name, which may have wildcards.

    ``workspaces`` are patterns for the names or folders of the packages to look in. With none,
    it is the nearest package.
    """
    top = findings.folder.above(call.cwd, "package.json")
    if top is None:
        return
    folders = [top]
    if workspaces:
        globs = [f"{start}/package.json" for start in ("*", "packages/*", "apps/*", "services/*")]
        files = [file for pattern in globs for file in findings.folder.glob(pattern, top)]
        members = [file.removesuffix("/package.json") for file in files]
        folders = [
            f"{top}/{member}"
            for member in members
            if _is_chosen(member, _package(findings, f"{top}/{member}"), workspaces)
        ]
    for folder in folders:
        scripts = _package(findings, folder).get("scripts")
        for key, text in scripts.items() if isinstance(scripts, dict) else ():
            if isinstance(text, str) and any(fnmatchcase(key, p + name) for p in _MOMENTS):
                yield folder, key, text


def _is_chosen(member: str, package: dict[str, Any], workspaces: Sequence[str]) -> bool:
    name = str(package.get("name", ""))
    names = (member, f"./{member}", name, name.rpartition("/")[2])
    return any(fnmatchcase(each, pattern) for each in names for pattern in workspaces)


def _package(findings: Findings, folder: str) -> dict[str, Any]:
    try:
        package = json.loads(findings.script_text(f"{folder}/package.json") or "")
    except ValueError:
        return {}
    return package if isinstance(package, dict) else {}
