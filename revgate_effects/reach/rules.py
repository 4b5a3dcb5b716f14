"""What is known of each program: the TOML files in ``data``, and an owner's additions."""

import marshal
import os
from collections.abc import Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cache
from itertools import product
from typing import Any

RULES_FILE = "revgate.toml"

Rule = Mapping[str, Any]
"""The fields of one program or subcommand. Its subcommands' rules are under ``"subcommands"``."""

VALUE_FIELDS = (
    "value_flags",
    "output_flags",
    "folder_flags",
    "command_flags",
    "script_flags",
    "target_flags",
    "workspace_flags",
)
"""The fields that list flags which take a value."""

LIST_FIELDS = frozenset(
    {
        *VALUE_FIELDS,
        "attached_flags",
        "read_flags",
        "append_flags",
        "local_flags",
        "outward_flags",
        "sending_flags",
        "check_flags",
        "harmless",
        "read_words",
        "local_words",
        "outward_words",
        "folder_variables",
    }
)
_DATA = os.path.join(os.path.dirname(__file__), "data")


def add_programs(tree: dict[str, Any], document: Mapping[str, Any], **extra: object) -> None:
    """Add the ``[reach]`` lists and the ``[programs]`` tables of a document to a tree of rules.

    A name is a program and its subcommands, with ``|`` between alternatives. The fields of a rule
    that is there already are replaced, except that lists are extended.
    """
    listed = [
        (name, {"reach": reach})
        for reach, names in document.get("reach", {}).items()
        for name in names
    ]
    for name, fields in [*listed, *document.get("programs", {}).items()]:
        for words in product(*(word.split("|") for word in name.split())):
            rule = tree
            for word in (os.path.basename(words[0]), *words[1:]):
                subcommands = rule["subcommands"] = dict(rule.get("subcommands", {}))
                rule = subcommands[word] = dict(subcommands.get(word, extra))
            for field, value in fields.items():
                if field in LIST_FIELDS:
                    more = value.split() if isinstance(value, str) else value
                    value = [*rule.get(field, ()), *more]
                rule[field] = value


@cache
def _built_in() -> dict[str, Any]:
    """The built-in rules. Parsing them takes longer than a hook may, so the result is kept in
    ``__pycache__``, as Python keeps compiled modules."""
    files = sorted(os.path.join(_DATA, n) for n in os.listdir(_DATA) if n.endswith(".toml"))
    stamp = [(status.st_mtime_ns, status.st_size) for status in map(os.stat, [__file__, *files])]
    compiled = os.path.join(os.path.dirname(_DATA), "__pycache__", "rules.marshal")
    with suppress(OSError, EOFError, ValueError, TypeError), open(compiled, "rb") as file:
        saved_stamp, saved = marshal.loads(file.read())
        if saved_stamp == stamp:
            return dict(saved)
    import tomllib

    tree: dict[str, Any] = {}
    for path in files:
        with open(path, "rb") as file:
            document = tomllib.load(file)
        add_programs(tree, document)
        for table in {"unknown", "variables", "functions", "sql"} & set(document):
            tree[table] = {key: names.split() for key, names in document[table].items()}
    with suppress(OSError):
        os.makedirs(os.path.dirname(compiled), exist_ok=True)
        with open(f"{compiled}.{os.getpid()}", "wb") as output:
            marshal.dump((stamp, tree), output)
        os.replace(output.name, compiled)
    return tree


class Rules:
    """The built-in rules, extended by the content of an owner's ``revgate.toml``."""

    def __init__(self, document: Mapping[str, Any] | None = None) -> None:
        document = document or {}
        self._tree = dict(_built_in())
        add_programs(self._tree, document, from_owner=True)
        scratch = document.get("shell", {}).get("scratch", ())
        self.scratch: list[str] = [os.path.expanduser(path) for path in scratch]
        """Folders outside the root in which changes do not matter."""

    def program(self, name: str) -> Rule | None:
        """The rule for a program. ``python3.12`` and ``mkfs.ext4`` fall under their stems."""
        programs: dict[str, Rule] = self._tree["subcommands"]
        stem = "mkfs" if name.startswith("mkfs.") else name.rstrip("0123456789.")
        if name in programs or stem not in programs:
            return programs.get(name)
        return None if programs[stem].get("reach") == "read" else programs[stem]

    def variable(self, name: str) -> str | None:
        """Return a variable's role in ``data/shell.toml``, such as "harmless", or None."""
        return self._role("variables", name)

    def function(self, name: str) -> str | None:
        """What a function in inline code does: ``removes``, ``writes``, ``runs`` or ``sends``."""
        return self._role("functions", name)

    def is_outward_verb(self, word: str) -> bool:
        """Say whether a subcommand, such as ``drop`` or ``send-invoices``, sounds outward."""
        return word.partition("-")[0] in self._tree["unknown"]["outward_words"]

    def _role(self, table: str, name: str) -> str | None:
        for role, patterns in self._tree[table].items():
            if any(matches(name, pattern) for pattern in patterns):
                return str(role)
        return None

    def sql(self, field: str) -> list[str]:
        """One of the lists of functions, pragmas and client commands that only read."""
        return list(self._tree["sql"][field])


def matches(text: str, pattern: str) -> bool:
    """Match a glob pattern. The usual forms avoid compiling a regular expression."""
    if "*" not in pattern[:-1] and "?" not in pattern and "[" not in pattern:
        return text.startswith(pattern[:-1]) if pattern.endswith("*") else text == pattern
    return fnmatchcase(text, pattern)


def without_version(package: str) -> str:
    """Return the program's name in ``prisma@latest``, ``@scope/prisma`` or ``twine==6``."""
    name = package.removeprefix("npm:")
    name = name.partition("/")[2] if name.startswith("@") else name
    return name if "/" in name else name.partition("@")[0].partition("==")[0] or package


def subcommand(rule: Rule, word: str) -> Rule | None:
    subcommands: dict[str, Rule] = rule.get("subcommands", {})
    found = subcommands.get(word)
    if found is None:
        return next((sub for name, sub in subcommands.items() if matches(word, name)), None)
    return found
