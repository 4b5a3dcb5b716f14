"""Follows one simple command: its assignments and redirections, and the shell's own builtins."""

import posixpath
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

from revgate_effects.reach.findings import Call, Findings
from revgate_effects.reach.programs import Programs
from revgate_effects.reach.rules import Rules
from revgate_effects.reach.state import Outcome, State, either, merge
from revgate_effects.reach.unknown import ANY, BREAK, NAME, UnreadableError, known, one_of
from revgate_effects.reach.variables import (
    assignment,
    compared,
    is_assignment,
    only_options,
    positional,
    unknown_parameters,
    unknown_variables,
)
from revgate_effects.reach.words import Expander

_DECLARATIONS = {"export", "local", "declare", "typeset", "readonly"}
_NUMERIC_TESTS = {"-eq", "-ne", "-lt", "-le", "-gt", "-ge", "-v"}
_MAX_DEPTH = 24

Redirection = tuple[str, str, list[str]]


class Streams(NamedTuple):
    """A command's input, as far as it is known, and whether the line uses its output."""

    stdin: str = ANY
    captured: bool = False


def _decided(holds: bool | None, state: State) -> Outcome:
    return Outcome(None if holds is False else state, None if holds else state)


class Commands:
    """Follows simple commands. ``follow`` is called for a nested script, such as a substitution."""

    def __init__(
        self, findings: Findings, rules: Rules, follow: Callable[[str, State, Streams], Outcome]
    ) -> None:
        self.findings = findings
        self._rules = rules
        self._follow = follow
        self._programs = Programs(findings, rules, self._child_shell)
        self._depth = 0
        self._as_root = False
        self._exits: list[list[State]] = []

    @contextmanager
    def loop(self) -> Iterator[list[State]]:
        """Collect the states in which a loop's body or a function is left early."""
        self._exits.append([])
        try:
            yield self._exits[-1]
        finally:
            self._exits.pop()

    def _nested(self, text: str, state: State, streams: Streams) -> Outcome:
        if self._depth >= _MAX_DEPTH:
            raise UnreadableError("it calls itself, or is nested too deeply")
        self._depth += 1
        try:
            return self._follow(text, state, streams)
        finally:
            self._depth -= 1

    def _readable(self, call: Call, script: str) -> bool:
        if ANY in script:
            self.findings.unknown(call, "runs commands that are not known until it runs")
        elif NAME in script:
            self.findings.local(call, "runs commands that are known only in part")
        return ANY not in script

    def _child_shell(self, call: Call, script: str, arguments: Sequence[str]) -> None:
        if self._readable(call, script):
            absent = dict.fromkeys("123456789", "") if self.findings.in_script else {}
            variables = {**call.environ, **absent, **positional(arguments)}
            state = State(frozenset([call.cwd]), variables, frozenset(call.environ))
            before, self._as_root = self._as_root, call.as_root
            try:
                self._nested(script, state, Streams(call.stdin))
            finally:
                self._as_root = before

    def _expander(self, cwd: str, state: State, stdin: str = ANY) -> Expander:
        def substitute(script: str) -> str:
            here = State(frozenset([cwd]), expander.variables, state.exported)
            script = f"cat {script}" if script.lstrip().startswith("<") else script
            return self._nested(script, here, Streams(stdin, captured=True)).output

        expander = Expander(self.findings, cwd, state.variables, substitute)
        return expander

    def values(self, words: Sequence[str], state: State) -> list[str]:
        expanders = [self._expander(cwd, state) for cwd in sorted(state.cwds)]
        return [value for each in expanders for word in words for value in each.words(word)]

    def expression(self, text: str, state: State) -> State:
        """Follow a ``((...))`` or a ``[[...]]``."""
        for cwd in sorted(state.cwds):
            expander = self._expander(cwd, state)
            if "<(" in text or ">(" in text:
                raise UnreadableError("it has a process substitution inside a test")
            if text.startswith("(("):
                expander.arithmetic(text[2:-2])
            else:
                value = expander.quoted(text[2:-2])
                if _NUMERIC_TESTS.intersection(text.split()) and (ANY in value or "[" in value):
                    self.findings.local(Call((text,), cwd, {}), "may evaluate text as code")
            state = state.assign(expander.variables)
        return state

    def condition(self, text: str, state: State) -> Outcome:
        """The outcome of a ``((...))`` or a ``[[...]]``."""
        after, words = self.expression(text, state), text.split()[1:-1]
        is_plain = text.startswith("[[") and not set(text[2:-2]) & set("*?[(<>&|")
        if self.findings.in_script and is_plain:
            expander = self._expander(min(state.cwds), state)
            with suppress(UnreadableError):  # A quoted word held a space.
                return _decided(compared([expander.value(word) for word in words]), after)
        return Outcome(after, after)

    def redirect(self, opened: Sequence[Redirection], state: State, streams: Streams) -> Streams:
        """Follow the redirections of a compound command, and give its streams."""
        if any(more for _, _, more in opened):
            raise UnreadableError("it has words after a compound command")
        inputs = [
            self._open(opened, self._expander(cwd, state), cwd, streams.stdin)
            for cwd in sorted(state.cwds)
        ]
        return streams._replace(stdin=inputs[0] if len(set(inputs)) == 1 else ANY)

    def _open(self, opened: Sequence[Redirection], expander: Expander, cwd: str, stdin: str) -> str:
        for operator, target, more in opened:
            sign = operator.lstrip("0123456789")
            descriptor = operator.removesuffix(sign)
            text = ANY
            if sign == "<<<":
                text = expander.value(target) + "\n"
            elif sign.startswith("<<"):
                text = target if sign == "<<'" else expander.quoted(target, escapable="$`\\")
            else:
                targets = [target]
                if sign[0] != "<" and target.startswith("!"):  # zsh reads `>! file` as `>| file`.
                    targets += [target[1:]] if target[1:] else more[:1]
                for path in (path for each in targets for path in expander.words(each)):
                    call = Call((operator, path), cwd, {})
                    if sign[-1] == "&" and (path.rstrip("-").isdigit() or path == "-"):
                        continue
                    if path.startswith(("/dev/tcp/", "/dev/udp/")):
                        self.findings.outward(call, "opens a network connection")
                    elif sign == "<" and descriptor not in ("1", "2"):
                        self.findings.look(call, path)
                        text = self.findings.content(call, path)
                    else:
                        self.findings.change(
                            call, path, "adds to" if ">>" in sign else "overwrites"
                        )
            if sign[0] == "<" and descriptor in ("", "0"):
                stdin = text
        return stdin

    def run(
        self, words: list[str], opened: Sequence[Redirection], state: State, streams: Streams
    ) -> Outcome:
        total: Outcome | None = None
        for cwd in sorted(state.cwds):
            here = state._replace(cwds=frozenset([cwd]))
            one = self._run_in(cwd, words, opened, here, streams)
            total = Outcome(
                merge(one.succeeded, total and total.succeeded),
                merge(one.failed, total and total.failed),
                one.output if total is None or total.output == one.output else ANY,
            )
        assert total is not None
        if any(">" in operator and operator != "2>" for operator, _, _ in opened):
            return total._replace(output=ANY)
        return total

    def _run_in(
        self,
        cwd: str,
        words: list[str],
        opened: Sequence[Redirection],
        state: State,
        streams: Streams,
    ) -> Outcome:
        expander = self._expander(cwd, state, streams.stdin)
        # The keyword `time` comes before a whole command, which may call a function.
        while words[:1] == ["time"] and words[1:] and words[1][0] != "-":
            words = words[1:]
        words = words[2:] if words[:2] == ["time", "-p"] else words
        count = next((i for i, word in enumerate(words) if not is_assignment(word)), len(words))
        prefix, words = words[:count], words[count:]
        declaring = bool(words) and words[0] in _DECLARATIONS
        assigned = [word for word in words if declaring and is_assignment(word)]
        expanded = [value for w in words if w not in assigned for value in expander.words(w)]
        stdin = self._open(opened, expander, cwd, streams.stdin)
        state = state.assign(expander.variables)
        values = dict(assignment(word, expander) for word in prefix + assigned)
        files = [(sign, word) for sign, word, _ in opened if sign in (">", ">>", ">|")]
        call = Call(
            tuple(expanded or prefix),
            cwd,
            {**state.environ(), **values},
            stdin,
            expander.vague,
            self._as_root,
            streams.captured or bool(files),
        )
        if declaring or not expanded:
            state = self._declare(call, values, state) if declaring else state
            state = self.assign(call, values, state)
            return Outcome(state, state)
        if expanded[0] != "read":
            self._programs.environment(call, values)
        with self.findings.simple_command():
            outcome = self._call(call, state, values)
        for sign, word in files[-1:]:
            self.findings.wrote(call.path(expander.value(word)), outcome.output, sign == ">>")
        return outcome

    def assign(self, call: Call, values: Mapping[str, str], state: State) -> State:
        """Assign shell variables, and check those that change what programs or the shell do."""
        obeyed = {
            name: value
            for name, value in values.items()
            if name in state.exported or self._rules.variable(name) in ("steers", "command")
        }
        self._programs.environment(call, obeyed)
        if any("[" in value and set(value) & set("$`") for value in values.values()):
            self.findings.local(call, "stores text that arithmetic would run as a command")
        return state.assign(values)

    def _declare(self, call: Call, values: dict[str, str], state: State) -> State:
        flags = "".join(word for word in call.words[1:] if word.startswith("-"))
        names = [word for word in call.words[1:] if not word.startswith("-")]
        if set(flags) - set("-xrpaAg") or not all(name.isidentifier() for name in names):
            self.findings.local(call, "sets variables in a way that cannot be followed")
            values.update(dict.fromkeys(values, ANY))
            return state.assign(unknown_variables(state))
        values.update({name: state.variables.get(name, ANY) for name in names})
        if call.words[0] == "export" or "x" in flags:
            return state._replace(exported=state.exported.union(values))
        values.update(dict.fromkeys(names, ANY))
        return state

    def _call(self, call: Call, state: State, prefix: Mapping[str, str]) -> Outcome:
        name, *arguments = call.words
        streams = Streams(call.stdin, call.captured)
        if (body := state.variables.get(f"{name}()")) is not None:
            if not known(body):
                raise UnreadableError(f"the function {name} may or may not be defined")
            inside = state.assign(
                {**unknown_parameters(state), **prefix, **positional([ANY, *arguments])}
            )
            with self.loop() as exits:
                outcome = self._nested(body, inside, streams)
            for end in [outcome.state or state, *exits]:
                state = either(state, end)
            return Outcome(state, state, outcome.output)
        while name in ("builtin", "command") and arguments[:1] and arguments[0][:1] != "-":
            name, *arguments = arguments
            call = call._replace(words=(name, *arguments))
        if name in ("cd", "pushd", "popd"):
            return self._change_folder(call, state)
        if name == "eval" and self._readable(call, " ".join(arguments)):
            return self._nested(" ".join(arguments), state.assign(prefix), streams)
        if name in ("break", "continue", "return"):
            for exits in self._exits:
                exits.append(state)
        if name in ("read", "mapfile", "readarray", "getopts", "unset") or (
            name == "printf" and arguments[:1] and arguments[0].startswith("-v")
        ):
            state = self.assign(call, self._variables_set(call), state)
        elif name == "shift" or (name == "set" and not only_options(arguments)):
            state = state.assign(unknown_parameters(state))
        elif name == "let":
            state = self.expression(f"(({' '.join(arguments)}))", state)
        output = self._programs.run(call)
        if name in ("source", "."):
            state = state.assign(unknown_variables(state))
        if name in ("[", "test") and self.findings.in_script:
            return _decided(compared(arguments), state)
        return Outcome(None, None) if name == "exit" else Outcome(state, state, output)

    def _variables_set(self, call: Call) -> dict[str, str]:
        if any("[" in word or not known(word) for word in call.words[1:]):
            self.findings.local(call, "sets a variable whose name could hold a command")
        names = [word.removeprefix("-v") for word in call.words[1:]]
        names = [name for name in names if name.isidentifier()] or ["REPLY"]
        lines = call.stdin.splitlines()
        whole_line = call.words[0] == "read" and len(names) == 1 and lines
        value = one_of(line.removesuffix(NAME) + NAME for line in lines) if whole_line else ANY
        if call.words[0] == "unset":
            return dict.fromkeys(names, ANY) | {f"{n}()": ANY for n in names if "-f" in call.words}
        return dict.fromkeys(names, value)

    def _change_folder(self, call: Call, state: State) -> Outcome:
        name, *arguments = call.words
        operands = [word for word in arguments if word == "-" or not word.startswith("-")]
        target = operands[0] if operands else state.variables.get("HOME", ANY)
        pushed = state.variables.get("pushd stack", ANY)
        if name == "popd":
            pushed, _, target = pushed.rpartition(BREAK)
        elif name == "pushd":
            pushed += BREAK + call.cwd
            target = target if operands and target[:1] != "+" else ANY
        if target == "-":
            target = state.variables.get("OLDPWD", ANY)
        if "CDPATH" in state.variables and not target.startswith(("/", ".")):
            target = ANY
        path = call.path(target)
        path = self.findings.folder.resolve(path) if "-P" in arguments else posixpath.normpath(path)
        path = ANY if ANY in call.path(target) else path
        moved = state._replace(cwds=frozenset([path]))
        moved = moved.assign({"OLDPWD": call.cwd, "pushd stack": pushed})
        certain = len(operands) <= 1 and self.findings.will_be_folder(path)
        return Outcome(moved, None if certain else state)
