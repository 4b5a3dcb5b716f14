"""Expands words as bash would: quotes, braces, ``~``, variables, substitutions and globs.

tree-sitter gives a script's structure, but not its words' values. It also misses some backticks
and splits a few words wrongly, so a simple command's words are taken from its text.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from fnmatch import fnmatchcase
from itertools import pairwise
from typing import Literal

from revgate_effects.reach.findings import Call, Findings
from revgate_effects.reach.syntax import end_of_bracket
from revgate_effects.reach.unknown import ANY, BREAK, NAME, UnreadableError, known, one_of

_MAX_BRACE_WORDS = 2_000
_LONGEST_TRIMMED = 4_096
_SPECIAL = frozenset("\\'\"`$<>(){}[]*?~;&|\n")

Piece = tuple[str, Literal["quoted", "bare", "expanded"]]


def _end_of_token(text: str, at: int, quoted: bool = False) -> int:
    """The offset after the character, escape, quotation or substitution that starts at ``at``."""
    pair = text[at : at + 2]
    if pair[0] == "\\":
        return at + len(pair)
    if pair in ("$(", "${") or (not quoted and pair in ("<(", ">(", "=(")):
        return end_of_bracket(text, at)
    if pair == "$$":
        return at + 2
    opener = pair if pair in ("$'", '$"') else pair[0]
    if opener != "`" and (quoted or opener[-1] not in "'\""):
        name = re.match(r"\$(?:[A-Za-z_]\w*|[-0-9@*#?!])", text[at:], re.A) if "$" in pair else None
        return at + (name.end() if name else 1)
    end = at + len(opener)
    while end < len(text) and text[end] != opener[-1]:
        if opener[-1] == '"':
            end = _end_of_token(text, end, quoted=True)
        else:
            end += 2 if text[end] == "\\" and opener != "'" else 1
    if end >= len(text):
        raise UnreadableError(f"a {opener} is not closed")
    return end + 1


def _tokens(text: str, quoted: bool = False) -> Iterator[str]:
    at = 0
    while at < len(text):
        end = _end_of_token(text, at, quoted)
        if text[at:end] != "\\\n":
            yield text[at:end]
        elif text[at - 1 : at] == "$":
            raise UnreadableError("a line is continued in the middle of an expansion")
        at = end


def split(text: str, separators: str = " \t") -> list[str]:
    """The unexpanded words of a simple command."""
    words: list[list[str]] = [[]]
    for token in _tokens(text):
        if len(token) == 1 and token in separators:
            words.append([])
        elif len(token) == 1 and token in ";&|<>()\n":
            raise UnreadableError(f"bash may take its {token!r} differently from the parser")
        else:
            words[-1].append(token)
    return ["".join(word) for word in words if word]


def _braces(tokens: list[str], findings: Findings) -> list[list[str]]:
    opened: list[list[int]] = []
    for at, token in enumerate(tokens):
        if token == "{":
            opened.append([at])
        elif token == "," and opened:
            opened[-1].append(at)
        elif token == "}" and opened:
            cuts = [*opened.pop(), at]
            choices = [tokens[a + 1 : b] for a, b in pairwise(cuts)]
            if len(choices) == 1:
                if not re.fullmatch(r"-?\w+\.\.-?\w+(\.\.-?\d+)?", "".join(choices[0])):
                    continue
                choices = [[NAME]]
            words: list[list[str]] = []
            for choice in choices:
                findings.expands(sum(map(len, tokens)))
                words += _braces(tokens[: cuts[0]] + choice + tokens[at + 1 :], findings)
                if len(words) > _MAX_BRACE_WORDS:
                    raise UnreadableError(f"braces give more than {_MAX_BRACE_WORDS:,} words")
            return words
    return [tokens]


class Expander:
    """Expands the words of one simple command.

    ``substitute`` follows a script and returns its output. An expansion that assigns a variable
    changes it in ``variables``.
    """

    def __init__(
        self,
        findings: Findings,
        cwd: str,
        variables: Mapping[str, str],
        substitute: Callable[[str], str],
    ) -> None:
        self._findings = findings
        self._cwd = cwd
        self._substitute = substitute
        self.variables = {**variables, "PWD": cwd}
        self.vague = False

    def words(self, word: str) -> list[str]:
        """The arguments that one word becomes."""
        if not _SPECIAL.intersection(word):
            return [word]
        return [
            path
            for tokens in _braces(list(_tokens(word)), self._findings)
            for field in self._fields(self._pieces(tokens))
            for path in self._glob(field)
        ]

    def assign(self, name: str, value: str) -> None:
        self._findings.expands(len(value))
        self.variables[name] = value

    def value(self, word: str) -> str:
        """A word's value where it is neither split nor globbed, as in an assignment."""
        return "".join(text for text, _ in self._pieces(list(_tokens(word))))

    def quoted(self, text: str, escapable: str = '$`\\"') -> str:
        """The value of text between double quotes, or in a here-document."""
        if not set(text) & set("$`\\"):
            return text
        return "".join(
            token[1]
            if token[0] == "\\" and token[1:] and token[1] in escapable
            else self._of(token)
            for token in _tokens(text, quoted=True)
        )

    def arithmetic(self, text: str) -> str:
        """Follow an arithmetic expression. Bash evaluates the variables in it as code."""
        expression = self.quoted(text)
        for name, is_set in re.findall(r"([A-Za-z_]\w*)(\s*=\s*\d)?", expression):
            if is_set:
                self.variables[name] = NAME
            if not self.variables.get(name, ANY).replace(NAME, "0").isdigit():
                expression += ANY
            if re.search(r"(?<![=!<>])=(?!=)|<<=|>>=|\+\+|--", expression):
                self.variables[name] = NAME
                expression += ANY if name.isupper() else ""
        if ANY in expression or "[" in expression:
            self._doubt(text, "is arithmetic on text that could hold a command")
        return NAME

    def _doubt(self, text: str, what: str) -> None:
        self._findings.local(Call((text,), self._cwd, {}), what)

    def _pieces(self, tokens: list[str]) -> list[Piece]:
        pieces: list[Piece] = []
        if "=" in tokens and "".join(tokens[: (cut := tokens.index("=") + 1)])[:-1].isidentifier():
            pieces, tokens = [("".join(tokens[:cut]), "bare")], tokens[cut:]
        if tokens[:1] == ["~"]:
            end = tokens.index("/") if "/" in tokens else len(tokens)
            name = {"~": "HOME", "~+": "PWD", "~-": "OLDPWD"}.get("".join(tokens[:end]), "")
            if all(len(token) == 1 for token in tokens[:end]):
                pieces.append((self._of(f"${name}") if name else ANY, "quoted"))
                tokens = tokens[end:]
        for at, token in enumerate(tokens):
            if len(token) == 1:
                if token == "$" and tokens[at + 1 : at + 2] == ["["]:
                    raise UnreadableError("it uses the old $[...] arithmetic")
                pieces.append((token, "bare"))
            elif token[0] == "\\":
                pieces.append((token[1], "quoted"))
            elif token[0] == "'":
                pieces.append((token[1:-1], "quoted"))
            elif token[-1] == '"':
                pieces.append((self.quoted(token.partition('"')[2][:-1]), "quoted"))
            elif token[:2] == "$'":
                text = token[2:-1].replace("\\n", "\n").replace("\\t", "\t")
                pieces.append((ANY if "\\" in text else text, "quoted"))
            elif token[:2] in ("<(", ">("):
                self._substitute(token[2:-1])
                pieces.append(("/dev/fd/63" if token[0] == "<" else "/dev/stdout", "quoted"))
            elif token[:2] == "=(":
                raise UnreadableError("it has an array where none is expected")
            else:
                pieces.append((self._of(token), "expanded"))
        return pieces

    def _of(self, token: str) -> str:
        """The value of a variable or a substitution. Any other token is its own value."""
        if len(token) == 1 or token[0] == "\\":
            return token
        value = self._expansion(token)
        self._findings.expands(len(value))
        return value

    def _expansion(self, token: str) -> str:
        if token[0] == "`":
            return self._substitute(re.sub(r"\\([$`\\])", r"\1", token[1:-1])).rstrip("\n")
        if token.startswith("$((") and token.endswith("))") and not set(token) & set(";|&\n"):
            return self.arithmetic(token[3:-2])
        if token[1] == "(":
            return self._substitute(token[2:-1]).rstrip("\n")
        return self._parameter(token[2:-1] if token[1] == "{" else token[1:])

    def _parameter(self, text: str) -> str:
        form = r"(#?)(\w+|[-@*#?$!])(\[[@*\d]+\])?(:?[-=+?]|##?|%%?|//?|\^\^?|,,?|:|$)(.*)"
        if not (match := re.fullmatch(form, text, re.S)):
            self.quoted(text)
            self._doubt(f"${{{text}}}", "is an expansion that could hold a command")
            return ANY
        length, name, index, operator, operand = match.groups()
        if "'" in operand:  # Whether these quotes protect anything depends on the quotes outside.
            self.quoted(operand)
        operand = self.value(operand)
        if length or name in "#?$" or name in ("RANDOM", "SECONDS", "UID"):
            return NAME
        value = "%job" if name == "!" else self.variables.get("@" if name == "*" else name, ANY)
        if index not in ("[@]", "[*]") and name not in "@*":
            value = ANY if index and BREAK not in value else one_of(value.split(BREAK))
        if operator in ("", "?", ":?"):
            return value
        if operator[-1] in "#%" and len(value) + len(operand) > _LONGEST_TRIMMED:
            return ANY
        if operator[-1] in "-=":
            value = value or (operand if operator[0] == ":" else "")
            if operator[-1] == "=":
                self.variables[name] = value
                self._doubt(f"${{{text}}}", "assigns a variable")
            return value
        if operator == ":":
            self.arithmetic(operand)
        elif operator[0] in "#%" and known(value + operand) and not set(text) & set("\\'\""):
            return _trimmed(value, operator, operand)
        elif operator[0] in "%^," and ANY not in value:
            folder, slash, _ = value.rpartition("/")
            return one_of([value, NAME]) if "/" in operand else folder + slash + NAME
        elif operator[0] in "/#" and not operand.partition("/")[2].startswith(("/", "..")):
            return one_of([value, NAME]) if ANY not in operand else ANY
        return ANY

    def _fields(self, pieces: list[Piece]) -> list[list[Piece]]:
        fields: list[list[Piece]] = [[]]
        for text, kind in pieces:
            if kind == "expanded":
                text = ANY if "IFS" in self.variables else text
                self.vague |= not known(text)
                parts = re.split(f"[ \t\n{BREAK}]", text.replace(ANY, f"{ANY} {ANY}"))
            else:
                parts = text.split(BREAK)
            for index, part in enumerate(parts):
                if index:
                    fields.append([])
                if part or kind == "quoted":
                    fields[-1].append((part, kind))
        return [field for field in fields if field]

    def _glob(self, field: list[Piece]) -> list[str]:
        word = "".join(text for text, _ in field)
        self.vague |= (NAME, "bare") in field
        if not any(kind != "quoted" and set(text) & set("*?[") for text, kind in field):
            return [word]
        if "[:" in word or not known(self._cwd):
            self.vague = True
            return [re.sub(r"\[.*\]|[*?]", NAME, word)]
        pattern = "".join(
            re.sub(r"[*?[]", r"[\g<0>]", text) if kind == "quoted" else text for text, kind in field
        )
        paths = self._findings.folder.glob(pattern, self._cwd) or [word]
        self._findings.expands(sum(map(len, paths)))
        if "**/" in pattern:  # In zsh, and with bash's globstar, it stands for any depth.
            paths.append(re.sub(r"\*\*/\*?|\[.*\]|[*?]", NAME, word))
        return paths


def _trimmed(value: str, operator: str, pattern: str) -> str:
    """The value of ``${value#pattern}``, or of the same with ``##``, ``%`` or ``%%``."""
    cuts = range(len(value) + 1)
    for cut in cuts if operator in ("#", "%%") else reversed(cuts):
        head, tail = value[:cut], value[cut:]
        if fnmatchcase(head if operator[0] == "#" else tail, pattern):
            return tail if operator[0] == "#" else head
    return value
