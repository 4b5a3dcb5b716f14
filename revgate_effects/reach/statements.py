"""Follows a script's structure: lists, pipes, branches, loops and functions."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from tree_sitter import Node

from revgate_effects.reach.commands import Commands, Streams
from revgate_effects.reach.findings import Call
from revgate_effects.reach.state import Outcome, State, either, joined, merge
from revgate_effects.reach.syntax import parse
from revgate_effects.reach.unknown import ANY, NAME, UnreadableError, known, one_of
from revgate_effects.reach.words import split

_SIMPLE = {
    "command",
    "declaration_command",
    "unset_command",
    "variable_assignment",
    "variable_assignments",
}
_SEQUENCES = {"program", "compound_statement", "do_group", "else_clause"}
_MAX_ROUNDS_FOLLOWED = 300


class Script:
    """One script's text, followed from a state to its outcome."""

    def __init__(self, text: str, commands: Commands) -> None:
        self._source = text
        self._commands = commands

    def follow(self, state: State, streams: Streams) -> Outcome:
        return self._run(parse(self._source), state, streams)

    def _text(self, node: Node | None) -> str:
        return self._source[node.start_byte : node.end_byte] if node else ""

    def _run(
        self, node: Node, state: State, streams: Streams, redirects: Sequence[Node] = ()
    ) -> Outcome:
        """Follow one node of the syntax tree.

        ``redirects`` come after the node in the text. The parser attaches them to a whole list or
        pipeline, but they belong to its last command.
        """
        self._commands.findings.step()
        kind = node.type
        if kind == "redirected_statement":
            return self._redirected(node, state, streams, redirects)
        if kind in _SIMPLE or (node.children[:1] and node.children[0].type == "["):
            return self._simple(node, state, streams, redirects)
        parts = self._statements(node.children)
        if kind == "list":
            first = self._run(parts[0], state, streams)
            return self._chain(first, node.children[1].type, parts[1], state, streams, redirects)
        if kind == "pipeline":
            return self._pipe(parts, state, streams, redirects)
        if kind == "negated_command":
            succeeded, failed, output = self._run(parts[0], state, streams, redirects)
            return Outcome(failed, succeeded, output)
        if kind == "function_definition":
            body = self._source[parts[1].start_byte : (*parts, *redirects)[-1].end_byte]
            return Outcome(state.assign({f"{self._text(parts[0])}()": body}), None)
        if not redirects:
            return self._compound(node, state, streams)
        opened = [self._redirection(redirect) for redirect in redirects]
        streams = self._commands.redirect(opened, state, streams)
        outcome = self._compound(node, state, streams)
        return Outcome(outcome.succeeded, merge(outcome.failed, state), ANY)

    def _statements(self, nodes: Sequence[Node]) -> list[Node]:
        for node in nodes:
            before = self._source[max(node.start_byte - 2, 0) : node.start_byte]
            if node.type == "comment" and (before[-1:] not in " \t\n;" or before[:1] == "\\"):
                raise UnreadableError("bash may not take its # as a comment")
        return [node for node in nodes if node.is_named and node.type != "comment"]

    def _compound(self, node: Node, state: State, streams: Streams) -> Outcome:
        kind = node.type
        if node.children and node.children[0].type in ("((", "[["):
            return self._commands.condition(self._text(node), state)
        if kind in _SEQUENCES:
            return self._sequence(node.children, state, streams)
        if kind == "subshell":
            return Outcome(state, state, self._sequence(node.children, state, streams).output)
        if kind in ("if_statement", "elif_clause"):
            return self._if(node.children, state, streams)
        if kind == "case_statement":
            return self._case(node, state, streams)
        if kind == "for_statement":
            return self._for(node, state, streams)
        if kind == "while_statement":
            return self._repeat(node.children, state, streams)
        if kind == "c_style_for_statement":
            header = self._source[node.children[1].start_byte : node.children[-1].start_byte]
            state = self._commands.expression(header.rstrip("; \t\n"), state)
            return self._repeat(node.children[-1:], state, streams)
        raise UnreadableError(f"it has a {kind.replace('_', ' ')} where a command is expected")

    def _sequence(self, nodes: Sequence[Node], state: State, streams: Streams) -> Outcome:
        outcome, output = Outcome(state, None), ""
        for node in self._statements(nodes):
            state = outcome.state or state
            outcome = self._run(node, state, streams)
            output = joined(output, outcome.output)
            if node.next_sibling and node.next_sibling.type == "&":
                outcome = Outcome(state, None)
        return outcome._replace(output=output)

    def _chain(
        self,
        first: Outcome,
        operator: str,
        node: Node,
        state: State,
        streams: Streams,
        redirects: Sequence[Node] = (),
    ) -> Outcome:
        start = first.succeeded if operator == "&&" else first.failed
        if start is None and self._commands.findings.in_script:
            return first
        second = self._run(node, start or first.state or state, streams, redirects)
        output = joined(first.output, second.output)
        if operator == "&&":
            return Outcome(second.succeeded, merge(first.failed, second.failed), output)
        return Outcome(merge(first.succeeded, second.succeeded), second.failed, output)

    def _pipe(
        self, parts: list[Node], state: State, streams: Streams, redirects: Sequence[Node] = ()
    ) -> Outcome:
        stdin = streams.stdin
        for part in parts[:-1]:
            outcome = self._run(part, state, Streams(stdin, captured=True))
            stdin = outcome.output
            if part.type == "redirected_statement" and part.children[0].type == "list":
                # The parser makes `cd x && a 2>&1` the first stage of `cd x && a 2>&1 | b`.
                state = outcome.state or state
        last = self._run(parts[-1], state, streams._replace(stdin=stdin), redirects)
        return Outcome(state, state, last.output)

    def _if(self, nodes: list[Node], state: State, streams: Streams) -> Outcome:
        kinds = [node.type for node in nodes]
        then = kinds.index("then")
        rest = next((i for i, kind in enumerate(kinds) if kind.endswith("_clause")), len(nodes))
        test = self._sequence(nodes[:then], state, streams)
        # A script often serves several purposes, so a branch that is not taken is left out.
        in_script, after = self._commands.findings.in_script, None
        if test.succeeded or not in_script:
            after = self._sequence(nodes[then:rest], test.succeeded or state, streams).state
        if in_script and not test.failed:
            return Outcome(after, after, ANY)
        otherwise = test.failed or state
        for clause in self._statements(nodes[rest:]):
            after = merge(after, self._run(clause, otherwise, streams).state)
        if "else_clause" not in kinds:
            after = merge(after, otherwise)
        return Outcome(after, after, ANY)

    def _case(self, node: Node, state: State, streams: Streams) -> Outcome:
        subject, *items = self._statements(node.children)
        value = " ".join(self._commands.values([self._text(subject)], state))
        is_decided = self._commands.findings.in_script and known(value)
        for item in items:
            patterns = item.children_by_field_name("value")
            texts = [self._text(pattern) for pattern in patterns]
            self._commands.values(texts, state)
            matches = any(fnmatchcase(value, text.strip("'\"")) for text in texts)
            if matches or not is_decided:
                body = [child for child in item.children if child not in patterns]
                state = either(state, self._sequence(body, state, streams).state or state)
            if matches and is_decided:
                break
        return Outcome(state, state, ANY)

    def _for(self, node: Node, state: State, streams: Streams) -> Outcome:
        name = self._text(node.child_by_field_name("variable"))
        listed = node.children_by_field_name("value")
        text = self._source[listed[0].start_byte : listed[-1].end_byte] if listed else '"$@"'
        values = self._commands.values(split(text), state)
        if len(values) > _MAX_ROUNDS_FOLLOWED:
            values = [one_of(values)]
        for value in values or [NAME]:
            start = self._commands.assign(Call((name,), ANY, {}), {name: value}, state)
            after = self._repeat(node.children[-1:], start, streams).state
            state = either(state, after or state)
        return Outcome(state, state, ANY)

    def _repeat(self, nodes: Sequence[Node], state: State, streams: Streams) -> Outcome:
        """Follow a loop's body again and again, until another round would change nothing known."""
        while True:
            with self._commands.loop() as exits:
                exits.append(self._sequence(nodes, state, streams).state or state)
            before = state
            for end in exits:
                state = either(state, end)
            if ANY in state.cwds:
                state = state._replace(cwds=frozenset([ANY]))
            if state == before:
                return Outcome(state, state, ANY)

    def _redirected(
        self, node: Node, state: State, streams: Streams, outer: Sequence[Node]
    ) -> Outcome:
        body = node.child_by_field_name("body")
        redirects = [child for child in self._statements(node.children) if child != body]
        # The parser puts the rest of a here-document's first line inside the here-document.
        heredoc = next((r for r in redirects if r.type == "heredoc_redirect"), None)
        inside = heredoc.children if heredoc else []
        redirects += [*(child for child in inside if child.type.endswith("_redirect")), *outer]
        piped = next((child for child in inside if child.type == "pipeline"), None)
        right = heredoc.child_by_field_name("right") if heredoc else None
        first = streams._replace(captured=True) if piped else streams
        if body:
            outcome = self._run(body, state, first, redirects)
        else:
            outcome = self._simple(None, state, first, redirects)
        if heredoc and right:
            operator = self._text(heredoc.child_by_field_name("operator"))
            return self._chain(outcome, operator, right, state, streams)
        if piped:
            state = either(state, outcome.state or state)
            rest = self._sequence(piped.children, state, streams._replace(stdin=outcome.output))
            state = either(state, rest.state or state)
            return Outcome(state, state, rest.output)
        return outcome

    def _simple(
        self, node: Node | None, state: State, streams: Streams, redirects: Sequence[Node]
    ) -> Outcome:
        text, own = "", []
        if node:
            at = node.start_byte
            for child in node.children:
                if child.type == "subshell" and self._text(node.children[0]) == "time":
                    return self._run(child, state, streams, redirects)
                if child.type.endswith("_redirect"):
                    text += self._source[at : child.start_byte] + " "
                    at = child.end_byte
                    own.append(child)
            text += self._source[at : node.end_byte]
        opened = [self._redirection(redirect) for redirect in (*own, *redirects)]
        words = split(text) + [word for _, _, more in opened for word in more]
        return self._commands.run(words, opened, state, streams)

    def _redirection(self, node: Node) -> tuple[str, str, list[str]]:
        """A redirection's operator, its target, and the command's words that come after it."""
        sign = next(child for child in node.children if not child.is_named)
        operator = self._source[node.start_byte : sign.end_byte]
        if node.type == "heredoc_redirect":
            return self._heredoc(node, sign.type)
        words = split(self._source[sign.end_byte : node.end_byte])
        if operator.endswith("-"):
            return operator[:-1], "-", words
        if not words or (not operator.rstrip("<>&|").isdigit() and operator[0] not in "<>&"):
            raise UnreadableError("it has a redirection of an unusual form")
        return operator, words[0], words[1:]

    def _heredoc(self, node: Node, sign: str) -> tuple[str, str, list[str]]:
        """Parse a here-document. Its operator is ``<<'`` for literal text, and otherwise ``<<``."""
        parts = {child.type: child for child in node.children}
        opener, closer = self._text(parts["heredoc_start"]), parts["heredoc_end"]
        delimiter = "".join(c for c in opener if c not in "'\"\\")
        first = parts.get("heredoc_body", closer).start_byte
        start = self._source.rfind("\n", 0, first) + 1
        if "<<" in self._source[parts["heredoc_start"].end_byte : start].replace("<<<", ""):
            raise UnreadableError("it starts two here-documents on one line")
        text = self._source[start : closer.end_byte] + self._source[closer.end_byte :][:1]
        lines = text.removesuffix("\n").split("\n")
        lines = [line.lstrip("\t") for line in lines] if sign == "<<-" else lines
        continued = delimiter == opener and delimiter in "\n".join(lines[:-1]).replace(
            "\\\n", ""
        ).split("\n")
        if lines.pop() != delimiter or delimiter in lines or continued:
            raise UnreadableError("bash may end its here-document elsewhere than the parser does")
        more = [self._text(word) for word in node.children_by_field_name("argument")]
        body = "".join(f"{line}\n" for line in lines)
        return "<<" if delimiter == opener else "<<'", body, more
