"""Readers for programs such as sed and find, whose arguments are a language of their own.

A rule names one in its ``reader`` field. A reader returns what the call prints, or None to have the
rest of the rule applied as usual.
"""

import re
from collections.abc import Callable

from revgate_effects.reach import scripts
from revgate_effects.reach.arguments import Arguments
from revgate_effects.reach.findings import Call
from revgate_effects.reach.follower import Follower
from revgate_effects.reach.processes import follow_kill
from revgate_effects.reach.rules import Rule
from revgate_effects.reach.text_programs import follow_awk, follow_sed
from revgate_effects.reach.unknown import ANY, NAME, known
from revgate_effects.reach.web_requests import follow_httpie, sends


def _shell(follow: Follower, call: Call, rule: Rule, given: Arguments, _: list[str]) -> str | None:
    rest = given.rest[2:] if given.rest[:1] in (["+o"], ["+O"]) else given.rest
    rest = rest[1:] if rest[:1] and rest[0].startswith("+") else rest
    if given.value("-c") is not None and rest:
        follow.shell(call, rest[0], rest[1:])
    elif not rest or rest[0] in ("-", "/dev/stdin") or given.value("-s") is not None:
        follow.shell(call._replace(stdin=ANY), call.stdin, [ANY, *rest])
    elif rest[0].startswith("/dev/fd/") or ANY in rest[0]:
        follow.shell(call, ANY, ())
    else:
        if not _script_with_rule(follow, call, rest):
            scripts.follow_script(follow, call, rest)
        return None
    return None if rule.get("other_syntax") else ANY


def _kill(follow: Follower, call: Call, _: Rule, given: Arguments, words: list[str]) -> str | None:
    if call.words[0].endswith("fuser") and given.value("-k", "--kill") is None:
        return None
    follow_kill(follow.findings, call, words)
    return ""


def _script_with_rule(follow: Follower, call: Call, words: list[str]) -> bool:
    """Apply a script's own rule, if it has one, where an interpreter is asked to run it."""
    package = re.search(r"node_modules/(?:\.bin/|@[^/]+/)?([^/]+)", words[0])
    name = package[1] if package else words[0].rpartition("/")[2]
    rule = follow.rules.program(name) or {}
    if rule.get("from_owner") or rule.get("in_project") or (rule and package):
        follow.program(call._replace(words=(name if package else words[0], *words[1:])))
        return True
    return False


def _joined(follow: Follower, call: Call, _: Rule, given: Arguments, __: list[str]) -> str:
    """A program such as ``watch``, which joins its operands into a script."""
    follow.shell(call, " ".join(given.rest), ())
    return ANY


def _trap(follow: Follower, call: Call, _: Rule, given: Arguments, __: list[str]) -> str:
    if len(given.operands) > 1 and given.operands[0] not in ("", "-"):
        follow.findings.local(call, "runs a command later")
        follow.shell(call, given.operands[0], ())
    return ""


def _interpreter(
    follow: Follower, call: Call, rule: Rule, given: Arguments, words: list[str]
) -> str | None:
    """Follow Python, Perl and the like. Inline code is searched, but a script is not read."""
    if module := next((value for flag, value in given.flags if flag == "-m"), None):
        at = next(i for i, word in enumerate(words) if word.endswith(module))
        if (known_as := follow.rules.program(name := module.partition(".")[0])) and name != "http":
            follow.program(call._replace(words=(name, *words[at + 1 :])))
            if "subcommands" in known_as:  # Such as pip, whose rule says all that there is to say.
                follow.findings.local(call, "may change files")
                return ANY
    elif given.rest:
        _script_with_rule(follow, call, given.rest)
    inline = given.values("script_flags")
    if not inline and not module and given.rest[:1] in ([], ["-"]):
        inline = [call.stdin]
    for code in inline:
        _inline_code(follow, call._replace(stdin=ANY), code)
    if given.value("-i") is not None and "-i" in rule.get("attached_flags", ()):
        for path in given.rest:
            follow.findings.change(call, path, "edits")
    if known(call.stdin):
        follow.findings.name(call, call.stdin)
    return None


def _inline_code(follow: Follower, call: Call, code: str) -> None:
    from revgate_effects.reach.inline_code import calls_in

    is_python = call.words[0].rpartition("/")[2].startswith(("python", "pypy"))
    for name, value, words in calls_in(code, is_python, call.environ.get("HOME", ANY)):
        role = follow.rules.function(name)
        if role == "sends":
            sends(follow.findings, call, [value] if value else [])
        elif role == "runs" and words:
            follow.program(call._replace(words=words))
        elif role == "runs" and value:
            follow.shell(call, value, ())
        elif role and value:
            follow.findings.change(call, value, "removes" if role == "removes" else "overwrites")


def _xargs(follow: Follower, call: Call, _: Rule, given: Arguments, __: list[str]) -> str:
    source = given.value("-a", "--arg-file")
    text = call.stdin if source is None else follow.findings.content(call, source)
    if given.value("-d", "--delimiter") not in (None, "\\n", "\n") or set(text) & set("'\"\\"):
        text = ANY
    words = given.rest or ["echo"]
    inner = call._replace(stdin=ANY, vague=call.vague or not known(text))
    placeholder = given.value("-I", "-i", "--replace", "-J")
    if placeholder is None:
        items = text.split()
        follow.findings.expands(len(text) + len(items) * sum(map(len, words)))
        # Each item may end a batch, and so be the operand that a program writes to.
        batched = given.value("-n", "-L", "-l", "--max-args", "--max-lines") is not None
        for batch in [items, *([item] for item in items if batched)]:
            follow.program(inner._replace(words=(*words, *batch)))
    else:
        for line in text.splitlines() or [NAME]:
            follow.findings.expands(
                sum(len(w) + len(line) * w.count(placeholder or "{}") for w in words)
            )
            filled = (word.replace(placeholder or "{}", line.strip()) for word in words)
            follow.program(inner._replace(words=tuple(filled)))
    return ANY


def _find(follow: Follower, call: Call, rule: Rule, _: Arguments, words: list[str]) -> str:
    while words and words[0].startswith(("-H", "-L", "-P", "-O", "-E", "--")):
        words = words[1:]
    count = next((i for i, w in enumerate(words) if w[:1] == "-" or w in ("(", "!")), len(words))
    starts, expression = words[:count] or ["."], words[count:]
    for start in starts:
        follow.findings.look(call, start)
    if {"-L", "-follow", "-files0-from"} & set(call.words):
        starts = [ANY]  # A link anywhere below may lead out of the root.
    names = [expression[i + 1] for i, word in enumerate(expression[:-1]) if word == "-name"]
    if len(names) != expression.count("-o") + 1 or {"!", "-not", "-prune", ","} & set(expression):
        names = [""]
    endings = [re.sub(r"\[.*\]|[*?]", NAME, name.replace(ANY, NAME)) for name in names]
    folder = follow.findings.folder
    files = [
        s for s in starts if folder.exists(call.path(s)) and not folder.is_folder(call.path(s))
    ]
    follow.findings.expands(sum(map(len, starts)) * len(names) + len(starts) * len("".join(names)))
    found = files + [f"{s}/{NAME}{ending}" for s in starts if s not in files for ending in endings]
    pending = expression[::-1]
    while pending:
        word = pending.pop()
        if word == "-delete":
            for path in found:
                follow.findings.change(call, path, "removes")
        elif word in ("-fprint", "-fprint0", "-fprintf", "-fls") and pending:
            follow.findings.change(call, pending.pop(), "overwrites")
        elif word in ("-exec", "-execdir", "-ok", "-okdir"):
            command: list[str] = []
            while pending and pending[-1] != ";" and [*command[-1:], pending[-1]] != ["{}", "+"]:
                command.append(pending.pop())
            many = pending[-1:] == ["+"]
            for path in found if command else ():
                inner = call._replace(stdin=ANY)
                if word.endswith("dir"):
                    inner, path = inner._replace(cwd=call.path(path)), f"./{NAME}"
                follow.findings.expands(sum(len(w) + len(path) * w.count("{}") for w in command))
                filled = [part.replace("{}", path) for part in command] + [path] * many
                follow.program(inner._replace(words=tuple(filled)))
        elif word in rule.get("value_flags", ()) and pending:
            pending.pop()
    plain = not {"-printf", "-exec", "-execdir", "-ls"} & set(expression)
    return "\n".join(found) if plain else ANY


def _fd(follow: Follower, call: Call, _: Rule, given: Arguments, words: list[str]) -> str:
    """fd takes a pattern and then folders, and all that follows ``-x`` is a command."""
    if given.value("-x", "-X", "--exec", "--exec-batch") is None:
        return "\n".join(f"{start}/{NAME}" for start in given.operands[1:] or ["."])
    flags = ("-x", "-X", "--exec", "--exec-batch")
    at = next((i for i, word in enumerate(words[:-1]) if word in flags), None)
    if at is None:
        follow.shell(call, ANY, ())
        return ANY
    folders = [word for word in words[:at] if follow.findings.folder.is_folder(call.path(word))]
    for start in folders or ["."]:
        found = f"{start}/{NAME}"
        follow.findings.expands(sum(len(w) + len(found) * w.count("{") for w in words))
        command = [re.sub(r"\{[/.]*\}", found, word) for word in words[at + 1 :]]
        follow.program(call._replace(words=(*command, found), vague=True))
    return ANY


def _git_config(follow: Follower, call: Call, _: Rule, given: Arguments, __: list[str]) -> None:
    if any(flag.startswith(("--gl", "--sy")) for flag, _value in given.flags):
        follow.findings.outward(call, "changes git's settings outside the guarded folder")
    if path := given.value("-f", "--file"):
        follow.findings.change(call, path, "edits")


def _script_and_files(given: Arguments) -> tuple[str | None, list[str]]:
    """The script of sed or awk, which is None if it is in a file, and the files to read."""
    scripts, files = given.values("script_flags"), list(given.operands)
    if given.value("-f", "--file") is not None:
        return None, files
    return "\n".join(scripts) if scripts or not files else files.pop(0), files


def _sed(follow: Follower, call: Call, _: Rule, given: Arguments, __: list[str]) -> str:
    in_place = given.raising("attached_flags")
    if in_place and given.operands[:1] == [""]:  # The empty suffix that BSD's sed needs.
        given.operands.pop(0)
    script, files = _script_and_files(given)
    follow_sed(follow.findings, call, script)
    for path in files if in_place else ():
        follow.findings.change(call, path, "edits")
    return ANY


def _awk(follow: Follower, call: Call, _: Rule, given: Arguments, __: list[str]) -> str:
    script, files = _script_and_files(given)
    for command in follow_awk(follow.findings, call, script):
        follow.shell(call._replace(stdin=ANY), command, ())
    for path in files if given.value("-i", "--include") else ():
        follow.findings.change(call, path, "edits")
    return ANY


def _tar(follow: Follower, call: Call, rule: Rule, given: Arguments, words: list[str]) -> str:
    if words and not words[0].startswith("-"):  # The old style, as in `tar czf a.tgz src`.
        letters, rest = words[0], words[1:]
        dashed: list[str] = []
        for letter in letters:
            takes_value = f"-{letter}" in [*rule.get("value_flags", ()), "-I", "-F", "-g"]
            dashed += [f"-{letter}", *([rest.pop(0)] if takes_value and rest else [])]
        return follow.program(call._replace(words=("tar", *dashed, *rest)))
    archive = given.value("-f", "--file") or "-"
    folder = given.value("-C", "--directory") or "."
    if ":" in archive.partition("/")[0]:
        follow.findings.outward(call, "uses an archive on another machine")
    if given.value("-c", "--create", "-r", "--append", "-u", "--update", "-A") is not None:
        if archive != "-":
            follow.findings.change(call, archive, "overwrites")
    elif given.value("-t", "--list", "-d", "--diff") is None:
        follow.findings.change(call, f"{folder}/{NAME}", "overwrites")
        follow.findings.local(call, "unpacks files")
    for path in given.operands if given.value("--remove-files") is not None else ():
        follow.findings.change(call._replace(cwd=call.path(folder)), path, "removes")
    follow.findings.look(call, archive)
    return ANY


def _dd(follow: Follower, call: Call, _: Rule, given: Arguments, __: list[str]) -> str:
    for operand in given.operands:
        name, _equals, path = operand.partition("=")
        if name == "of" or not known(name):
            follow.findings.change(call, path or ANY, "overwrites")
        elif name == "if":
            follow.findings.look(call, path)
    return ANY


def _remote_copy(
    follow: Follower, call: Call, _: Rule, given: Arguments, __: list[str]
) -> str | None:
    """rsync, scp and the like, where ``host:path`` and ``s3://...`` are on other machines."""
    if len(given.operands) < 2:
        return None
    sources, targets = given.operands[:-1], given.destinations()
    moves = given.value("--remove-source-files", "--remove-sent-files") is not None
    for path in [*targets, *(sources if moves else ())]:
        if ":" in path.partition("/")[0]:
            follow.findings.outward(call, f"changes {path}, on another machine")
        elif path not in targets:
            follow.findings.change(call, path, "removes")
        elif any(flag.startswith("--del") for flag, _value in given.flags):
            follow.findings.change(call, f"{path}/{NAME}", "removes")
        else:
            into = follow.findings.folder.is_folder(call.path(path))
            follow.findings.change(call, f"{path}/{NAME}" if into else path, "overwrites")
    return ANY


def _httpie(follow: Follower, call: Call, _: Rule, given: Arguments, __: list[str]) -> None:
    follow_httpie(follow.findings, call, given)


def _database(follow: Follower, call: Call, rule: Rule, given: Arguments, _: list[str]) -> str:
    from revgate_effects.reach.sql import follow_client

    for command in follow_client(follow.findings, call, rule, given):
        follow.shell(call, command, ())
    return ANY


READERS: dict[str, Callable[[Follower, Call, Rule, Arguments, list[str]], str | None]] = {
    "awk": _awk,
    "database": _database,
    "dd": _dd,
    "fd": _fd,
    "find": _find,
    "git_config": _git_config,
    "httpie": _httpie,
    "interpreter": _interpreter,
    "joined": _joined,
    "kill": _kill,
    "package_script": scripts.read_package_script,
    "several_scripts": scripts.read_several_scripts,
    "source": scripts.read_source,
    "remote_copy": _remote_copy,
    "sed": _sed,
    "shell": _shell,
    "tar": _tar,
    "trap": _trap,
    "xargs": _xargs,
}
