"""Finds the obvious file changes, commands and requests in ``python -c``, ``node -e`` and the like.

It sees only calls of well-known functions with literal arguments. They can make a command outward.
The rest of the code is not analysed, so the command is never a read.
"""

import ast
import posixpath
import re
import warnings
from collections.abc import Iterator
from typing import NamedTuple

from revgate_effects.reach.unknown import ANY, NAME

_UNKNOWN_WORD = "_"
_LONGEST_PATH = 4096
_STRING = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_CALL_OR_STRING = rf"""(?<![\w.])([\w.]+)\s*\(\s*(?:'([^'\\]*)'|"([^"\\$#]*)")\s*[,)]|{_STRING}"""
_METHOD_OPTION = r"""\bmethod['"]?\s*:\s*['"](\w+)"""


class FunctionCall(NamedTuple):
    name: str
    """As it is written, such as ``os.remove``. A method of a path is ``Path.unlink``."""
    value: str | None
    """Its first argument, or the path whose method it is, if that is spelled out."""
    words: tuple[str, ...] = ()
    """The items of its first argument, if that is a list."""


def calls_in(code: str, is_python: bool, home: str) -> Iterator[FunctionCall]:
    code = code.replace(ANY, _UNKNOWN_WORD).replace(NAME, _UNKNOWN_WORD)
    if is_python:
        return _python_calls(code, home)
    found = (match for match in re.finditer(_CALL_OR_STRING, code) if match[1])
    method = re.search(_METHOD_OPTION, code)
    fetch = f"requests.{method[1].lower()}" if method else "fetch"
    return (FunctionCall(fetch if m[1] == "fetch" else m[1], m[2] or m[3]) for m in found)


def _python_calls(code: str, home: str) -> Iterator[FunctionCall]:
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = list(ast.walk(ast.parse(code)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return
    values = _Values(nodes, home)
    for node in nodes:
        if not isinstance(node, ast.Call):
            continue
        name, arguments = _name(node.func), node.args
        if isinstance(node.func, ast.Attribute) and values.text(node.func.value):
            name, arguments = f"Path.{node.func.attr}", [node.func.value, *arguments]
        if name in ("open", "Path.open"):
            modes = [*arguments[1:2], *(each.value for each in node.keywords if each.arg == "mode")]
            if not any(set(values.text(mode) or "") & set("wax+") for mode in modes):
                continue
        if name.endswith(("request", "Request")):  # The method is an argument, as is the address.
            methods = [each.value for each in node.keywords if each.arg == "method"]
            if not methods and name.endswith("request"):
                methods, arguments = arguments[:1], arguments[1:]
            name = "".join(f"requests.{(values.text(each) or '').lower()}" for each in methods)
        match arguments:
            case [ast.List(items) | ast.Tuple(items), *_]:
                words = tuple(values.text(item) or _UNKNOWN_WORD for item in items)
                yield FunctionCall(name, None, words)
            case _:
                yield FunctionCall(name, values.text(arguments[0]) if arguments else None)


def _name(function: ast.expr) -> str:
    match function:
        case ast.Name(name):
            return name
        case ast.Attribute(ast.Name(owner) | ast.Attribute(attr=owner), name):
            return f"{owner}.{name}"
    return ""


class _Values:
    """The strings and paths that Python code spells out, also in variables that are set once."""

    def __init__(self, nodes: list[ast.AST], home: str) -> None:
        self._home = home
        self._variables: dict[str, str | None] = {}
        stores: dict[str, int] = {}
        for node in nodes:
            match node:
                case ast.Name(name, ast.Store()) | ast.arg(name):
                    stores[name] = stores.get(name, 0) + 1
        for node in nodes:
            match node:
                case ast.Assign([ast.Name(name)], value) if stores[name] == 1:
                    self._variables[name] = self.text(value)

    def text(self, node: ast.expr) -> str | None:
        match node:
            case ast.Constant(str(text)):
                return text
            case ast.Name(name):
                return self._variables.get(name)
            case ast.BinOp(left, ast.Div(), right):
                return self._joined([left, right])
            case ast.Call(func, parts) if _name(func) in ("Path", "pathlib.Path", "path.join"):
                return self._joined(parts)
            case ast.Call(func) if _name(func) == "Path.home":
                return self._home
            case ast.Call(ast.Attribute(owner, "expanduser"), parts):
                path = self._joined(parts or [owner])
                return path and re.sub(r"^~(?=/|$)", lambda _: self._home, path)
        return None

    def _joined(self, parts: list[ast.expr]) -> str | None:
        texts = [text for part in parts if (text := self.text(part)) is not None]
        path = posixpath.join(*texts) if texts and len(texts) == len(parts) else None
        return path if path and len(path) <= _LONGEST_PATH else None
