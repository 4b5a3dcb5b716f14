"""Applies a program's rule to one call of it."""

import posixpath
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise

from revgate_effects.reach.arguments import Arguments
from revgate_effects.reach.assessment import Need
from revgate_effects.reach.findings import Call, Change, Findings
from revgate_effects.reach.follower import Follower
from revgate_effects.reach.output import printed
from revgate_effects.reach.readers import READERS
from revgate_effects.reach.rules import (
    LIST_FIELDS,
    Rule,
    Rules,
    matches,
    subcommand,
    without_version,
)
from revgate_effects.reach.scripts import follow_script
from revgate_effects.reach.unknown import ANY, NAME, UnreadableError, known
from revgate_effects.reach.web_requests import sends

_SYSTEM_FOLDERS = {"", "/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/local/bin"}
_KEYWORDS = {"{", "}", "!", "[[", "do", "done", "then", "else", "elif", "fi", "esac", "coproc"}
_OPERANDS = {
    "all": slice(None),
    "first": slice(1),
    "last": slice(-1, None),
    "after_first": slice(1, None),
    "none": slice(0),
}
_CHANGES: dict[str, Change] = {
    "removes": "removes",
    "overwrites": "overwrites",
    "edits": "edits",
    "creates": "adds to",
}
_FLAGS_THAT_MATTER = ("local_flags", "outward_flags", "output_flags", "command_flags", "reader")
_INHERITED = ("why", "repository", "folder_variables", "from_owner", "needs")


def _listed(word: str, rule: Rule, field: str) -> bool:
    return any(matches(word, pattern) for pattern in rule.get(field, ()))


class Programs:
    """Follows calls of programs. ``shell`` is called for a script that one hands to a new shell."""

    def __init__(
        self, findings: Findings, rules: Rules, shell: Callable[[Call, str, Sequence[str]], None]
    ) -> None:
        self._findings = findings
        self._rules = rules
        self._follower = Follower(findings, rules, self.run, shell)

    def environment(self, call: Call, values: Mapping[str, str]) -> None:
        """Note variables that programs will see. Any may change what a program does."""
        for name, value in values.items():
            role = self._rules.variable(name)
            if name.startswith("REVGATE_"):
                self._findings.touches_guard(call, f"sets {name}, which the guard itself obeys")
            elif role == "command":
                self._run_value(call, value)
            elif role != "harmless":
                self._findings.local(call, f"sets {name}, which can change what programs do")

    def _run_value(self, call: Call, command: str) -> None:
        """Follow a command that a program runs with arguments of its own choosing."""
        if command not in ("", "cat", "true", ":"):
            self._findings.local(call, "has another program run")
            self._follower.shell(call, command, ())

    def run(self, call: Call) -> str:
        """Note what a call does, and return what it prints."""
        self._findings.step()
        program = call.words[0]
        if program in _KEYWORDS:
            raise UnreadableError(f"the parser and bash may disagree about its {program!r}")
        folder, name = posixpath.split(program)
        if not known(name):
            self._findings.unknown(call, "runs a program that is not known until it runs")
            return ANY
        rule = self._rules.program(name)
        if rule and folder and not rule.get("in_project") and self._is_projects_own(call, rule):
            rule = None
        is_trusted = rule and (folder in _SYSTEM_FOLDERS or rule.get("from_owner"))
        if not is_trusted:
            unknown = "is not a program that is known to only read"
            like: Rule = {"overwrites": "none", "is_known": True} if rule else {}
            self._changes_its_folder(call, like, unknown)
        if folder and self._findings.folder.exists(call.path(f"{folder}/../pyvenv.cfg")):
            self._findings.may_write(self._findings.folder.resolve(call.path(f"{folder}/..")))
        if rule is None:
            if folder:
                follow_script(self._follower, call, list(call.words), needs_shebang=True)
            else:
                self._unknown_client(call)
            return ANY
        if rule.get("reach") != "read" or "outward_flags" in rule:
            self._findings.look_with(call)
        return self._descend(call, rule, list(call.words[1:]))

    def _is_projects_own(self, call: Call, rule: Rule) -> bool:
        """Whether a program in the root only shares a known one's name, as ``./vault`` may.

        One in a folder such as ``node_modules/.bin`` or ``.venv/bin`` has been installed.
        """
        folder = self._findings.folder
        inside = folder.relative(folder.resolve(call.path(posixpath.dirname(call.words[0]))))
        return bool(inside and not inside.endswith(("/.bin", "/bin")) and "from_owner" not in rule)

    def _unknown_client(self, call: Call) -> None:
        """Note a program that has no rule, if its subcommand says that it acts on a service."""
        operands = [word for word in call.words[1:] if not word.startswith("-")]
        verb = next(filter(self._rules.is_outward_verb, operands[:2]), None)
        if verb is None or {"--help", "--dry-run"} & set(call.words):
            return
        folder = self._findings.folder
        others = [word for word in operands if word != verb and known(word)]
        paths = [folder.resolve(call.path(word)) for word in others]
        if self._findings.in_script:  # It may as well be a function from another file.
            return
        if not any(folder.relative(path) and folder.exists(path) for path in paths):
            what = f"is not a known program, and its {verb!r} may change what no snapshot covers"
            self._findings.outward(call, what)

    def _descend(self, call: Call, rule: Rule, words: list[str]) -> str:
        """Find the rule of the subcommand, if there is one, and apply that."""
        asks_about_it = words in (["--version"], ["--help"]) and not rule.get("from_owner")
        if asks_about_it and not _listed(words[0], rule, "local_flags"):
            return ANY
        if "subcommands" not in rule:
            return self._apply(call, rule, words)
        if rule.get("targets"):
            named = [subcommand(rule, word) for word in Arguments(words, rule).operands]
            for target in named or [None]:
                self._apply(call, {**rule, **(target or {})}, words)
            return ANY
        leading = Arguments(words, rule, stop_after=0)
        if leading.rest[:1] and leading.rest[0].startswith("+"):  # As in `cargo +nightly test`.
            return self._descend(call, rule, [word for word in words if word != leading.rest[0]])
        if leading.rest and not known(leading.rest[0]) and "reader" not in rule:
            self._findings.unknown(call, "has a subcommand that is not known until it runs")
            return ANY
        found = subcommand(rule, leading.rest[0]) if leading.rest else None
        if leading.rest[1:] and leading.flags and leading.flags[-1][1] is None:
            # The word may be the value of a flag that the rule does not list.
            hidden = subcommand(rule, leading.rest[1]) or {}
            may_be_outward = hidden.get("reach") == "outward" or "subcommands" in hidden
            if may_be_outward and (found is None or "wraps" in found):
                self._descend(call, hidden, leading.rest[2:])
        if found is None:
            return self._apply(call, rule, words)
        inherited = {field: rule[field] for field in _INHERITED if field in rule}
        child = {"reach": rule.get("reach", "local"), **inherited, **found}
        if child["reach"] != rule.get("reach") and "why" not in found:
            child.pop("why", None)
        if rule.get("global_flags"):
            child |= {f: [*rule[f], *found.get(f, ())] for f in LIST_FIELDS if f in rule}
            child |= {f: True for f in ("global_flags", "single_dash", "exact_flags") if f in rule}
            return self._descend(call, child, words[: -len(leading.rest)] + leading.rest[1:])
        return self._descend(self._flags(call, rule, leading), child, leading.rest[1:])

    def _flags(self, call: Call, rule: Rule, arguments: Arguments) -> Call:
        """Note what the flags do. Return the call, in another folder if a flag like -C says so."""
        for folder in arguments.values("folder_flags"):
            self._findings.look(call, folder)
            call = call._replace(cwd=call.path(folder))
        if flag := arguments.raising("outward_flags"):
            self._findings.outward(call, f"with {flag} changes what no snapshot covers")
        if arguments.raising("sending_flags"):
            sends(
                self._findings,
                call,
                [*arguments.operands, *filter(None, [arguments.value("--url")])],
            )
        if flag := arguments.raising("local_flags"):
            self._changes_its_folder(call, {**rule, "only_adds": False}, f"has the flag {flag}")
        for path in arguments.values("output_flags"):
            into = self._findings.folder.is_folder(call.path(path))
            self._findings.change(call, f"{path}/{NAME}" if into else path, "overwrites")
        for command in arguments.values("command_flags"):
            self._run_value(call, command)
        return call

    def _apply(self, call: Call, rule: Rule, words: list[str]) -> str:
        stop_after = rule.get("wraps", 0 if rule.get("flags_first") else None)
        arguments = Arguments(words, rule, stop_after)
        call = self._flags(call, rule, arguments)
        if not arguments.operands and "default_operand" in rule:
            arguments.operands = [rule["default_operand"]]
        hidden = call.vague or arguments.may_hide_flags
        reach = self._reach(rule, arguments, words, hidden)
        if hidden and any(field in rule for field in (*_FLAGS_THAT_MATTER, "overwrites")):
            self._findings.local(call, "has arguments that are not known until it runs")
        if "needs" in rule:
            self._findings.needs.add(Need(rule["needs"]))
        elif rule.get("from_owner") and reach == "read":
            self._findings.needs.add(Need.CREDENTIALS)
        for operand in arguments.operands[:1] if rule.get("new_folder") else ():
            self._findings.may_create(call.path(operand))
        if rule.get("operates_guard") and (reach != "read" or arguments.raising("local_flags")):
            self._findings.touches_guard(call, "is for the guard's operator, not for an agent")
        elif reach == "outward":
            self._findings.outward(call, rule.get("why", "changes what no snapshot covers"))
        if rule.get("looks", True):
            for operand in arguments.operands:
                if reach == "read" or "copies" in rule:
                    self._findings.look(call, operand)
        if "wraps" in rule and arguments.rest and not arguments.only_reads():
            if arguments.rest[0] in ("-c", "--command"):  # As in `flock file -c script`.
                arguments.rest[:1] = ["sh", "-c"]
            if reach == "local" and "reach" in rule:
                self._changes_its_folder(call, rule, "may change files")
            as_root = call.as_root or bool(rule.get("as_root"))
            return self._wrapped(call._replace(as_root=as_root), arguments.rest)
        if "reader" in rule and (reach != "read" or rule.get("reach") == "read"):
            output = READERS[rule["reader"]](self._follower, call, rule, arguments, words)
            if output is not None:
                if rule.get("in_folder"):
                    self._changes_its_folder(call, rule, "may change files")
                return output
        if reach == "local" or rule.get("reach") == reach == "read":
            self._change_operands(call, rule, arguments, reach)
        return printed(self._findings, call, rule, arguments) if call.captured else ANY

    def _reach(self, rule: Rule, arguments: Arguments, words: list[str], hidden: bool) -> str:
        reach = str(rule.get("reach", "read" if "wraps" in rule else "local"))
        operands = arguments.operands + arguments.rest
        # A word after a flag that the rule does not list may be its value, and not a verb.
        values = {word for flag, word in pairwise(words) if flag[:1] == "-" and "=" not in flag}
        for operand in operands:
            if _listed(operand, rule, "outward_words"):
                return "outward"
            if _listed(operand, rule, "read_words") and operand not in values:
                return "read"
        if operands and all(_listed(word, rule, "local_words") for word in operands):
            return "local"
        counted = [word for word in operands if not _listed(word, rule, "harmless")]
        few = len(counted) <= rule.get("read_operands", -1)
        lowered = (few or arguments.only_reads()) and not hidden
        return "read" if lowered and not arguments.raising("local_flags") else reach

    def _wrapped(self, call: Call, words: list[str]) -> str:
        count = next(
            (i for i, word in enumerate(words) if "=" not in word or "==" in word), len(words)
        )
        values = dict(word.split("=", 1) for word in words[:count])
        self.environment(call, values)
        if count == len(words):
            return ANY
        program = (without_version(words[count]), *words[count + 1 :])
        inner = call._replace(words=program, environ={**call.environ, **values})
        return self.run(inner)

    def _change_operands(self, call: Call, rule: Rule, arguments: Arguments, reach: str) -> None:
        if "copies" in rule:
            self._copy(call, rule, arguments)
        elif fields := [field for field in _CHANGES if field in rule]:
            appends = arguments.raising("append_flags")
            for field in [] if arguments.raising("check_flags") else fields:
                for path in self._chosen(call, rule[field], arguments.operands):
                    self._findings.change(call, path, "adds to" if appends else _CHANGES[field])
            if rule.get("repository") or rule.get("in_folder"):
                self._changes_its_folder(call, rule, "may change files")
            elif reach == "local":
                self._findings.adds(call, "may write files")
        elif reach == "local":
            self._changes_its_folder(call, rule, rule.get("why", "may change files"))

    def _chosen(self, call: Call, which: str, operands: list[str]) -> list[str]:
        folder = self._findings.folder
        if which == "existing":
            return [word for word in operands if folder.exists(call.path(word))]
        if which == "inside":
            return [f"{w}/{NAME}" if folder.is_folder(call.path(w)) else w for w in operands]
        return operands[_OPERANDS[which]]

    def _copy(self, call: Call, rule: Rule, arguments: Arguments) -> None:
        """Follow a program that copies, moves or links its sources to a destination."""
        self._findings.adds(call, "may write files")
        sources, kind = list(arguments.operands), rule["copies"]
        targets = arguments.values("target_flags")
        if not targets and not sources:
            return
        alone = kind == "link" and len(sources) == 1
        target = targets[-1] if targets else "." if alone else sources.pop()
        for other in [] if targets else arguments.destinations()[1:]:
            self._findings.change(call, other, "edits")
        is_folder = self._findings.folder.is_folder(call.path(target))
        into = targets or len(sources) > 1 or target.endswith("/") or is_folder
        into = into and arguments.value("-T", "--no-target-directory") is None
        folder = self._findings.folder
        for source in sources or [NAME]:
            name = posixpath.basename(source.rstrip("/")).replace(ANY, NAME)
            path = posixpath.join(target, name) if into else target
            if kind == "move":
                self._findings.change(call, source, "removes")
            # Copying writes through a link at the destination. Moving and linking replace it.
            is_link = folder.resolve(call.path(path), False) != folder.resolve(call.path(path))
            replaces = kind != "copy" and (path.startswith("/dev/") or (is_link and not is_folder))
            self._findings.change(call, path, "removes" if replaces else "overwrites")
            if kind == "link":
                symbolic = arguments.value("-s", "--symbolic") is not None
                link = folder.resolve(call.path(path), follow=False)
                folder.links[link] = source if symbolic else call.path(source)

    def _changes_its_folder(self, call: Call, rule: Rule, what: str) -> None:
        """Note a program that may change anything in the folder where it runs."""
        findings, folder = self._findings, self._findings.folder
        if rule.get("repository"):
            findings.needs.add(Need.SIGNING)
        if rule.get("only_adds"):
            findings.adds(call, "only adds")
        else:
            findings.local(call, what)
            if rule.get("repository"):
                findings.needs.add(Need.WORK_TREE)
            elif "needs" not in rule and not rule.get("is_known"):
                findings.runs_unread_code = True
        if not rule.get("only_adds") and not any(field in rule for field in _CHANGES):
            for word in call.words[1:]:
                findings.name(call, word)
                findings.name(call, word.partition("=")[2])
        if call.as_root and "overwrites" not in rule:
            findings.outward(call, "runs as another user, who can change the whole machine")
        named = [call.environ[n] for n in rule.get("folder_variables", ()) if n in call.environ]
        for place in [folder.resolve(call.path(path)) for path in (".", *named)]:
            there = call._replace(words=("cd", place, "&&", *call.words))
            if ANY in call.cwd + place:
                findings.unknown_place(there, "may change files in a folder that is not known")
            elif not findings.may_run_in(place):
                findings.outward(there, f"may change files in {place}, outside the guarded folder")
            elif rule.get("repository") and not rule.get("only_adds"):
                top = folder.above(place, rule["repository"])
                if top and not findings.covered(top):
                    findings.outward(call, f"changes the repository {top}, above the root")
