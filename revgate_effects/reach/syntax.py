"""Bash syntax trees from tree-sitter, and the canonical text of a command."""

import sys
from collections.abc import Iterator
from functools import cache
from importlib.machinery import PathFinder

from tree_sitter import Language, Node, Parser

from revgate_effects.reach.unknown import UnreadableError

_WORDS = {"word", "number", "string", "raw_string", "expansion", "simple_expansion", "heredoc_body"}
_MAX_CLOSERS_TRIED = 200


@cache
def _parser() -> Parser:
    # The grammar's package imports importlib.resources, which takes as long as starting Python.
    # Only its compiled module is needed, so that is loaded alone.
    package = PathFinder.find_spec("tree_sitter_bash", sys.path)
    folders = package.submodule_search_locations if package else None
    spec = PathFinder.find_spec("tree_sitter_bash._binding", folders or [])
    if spec is None or spec.loader is None or not (binding := spec.loader.create_module(spec)):
        raise ModuleNotFoundError("reading commands needs: pip install tree-sitter-bash")
    spec.loader.exec_module(binding)
    return Parser(Language(binding.language()))


def _tree(text: str) -> Node:
    # One byte for each character, so that the tree's offsets index the text.
    return _parser().parse(text.encode("ascii", "replace").replace(b"?", b"_")).root_node


def parse(text: str) -> Node:
    """The syntax tree of a script. Its byte offsets are offsets into ``text``."""
    tree = _tree(text)
    if tree.has_error:
        raise UnreadableError("it does not parse as a bash command")
    return tree


def end_of_bracket(text: str, start: int) -> int:
    """The offset just after the ``$(``, ``<(``, ``=(`` or ``${`` that opens at ``start``."""
    closer = "}" if text[start + 1] == "{" else ")"
    prefix = "a" if text[start] == "=" else ": "
    end = start
    for _ in range(_MAX_CLOSERS_TRIED):
        end = text.find(closer, end) + 1
        if not end:
            break
        if not _tree(prefix + text[start:end]).has_error:
            return end
    raise UnreadableError(f"a {text[start : start + 2]} is not closed")


def canonical(text: str, tree: Node) -> str:
    """The text without comments, with single spaces, and with uniform quotes."""
    pieces: list[str] = []
    end, after_word = 0, False
    for token in _tokens(tree):
        gap = text[end : token.start_byte].replace("\\\n", "")
        is_word = token.is_named
        if pieces and "\n" in gap and pieces[-1] not in (";", "&&", "||", "|"):
            pieces += [" ", ";"]
        if pieces and (gap or not _joins(pieces[-1], after_word, token)):
            pieces.append(" ")
        pieces.append(_requoted(text[token.start_byte : token.end_byte], token.type))
        end, after_word = token.end_byte, is_word
    return "".join(pieces).removesuffix(" ;")


def _joins(previous: str, after_word: bool, token: Node) -> bool:
    """Whether a token that touches the one before it would mean something else after a space."""
    if token.type in (";", "&", "&&", "||", "|") or previous in (";", "&", "&&", "||", "|"):
        return False
    if token.type in (">", ">>", "<"):
        return previous.isdigit()
    return after_word or previous not in (">", ">>", "<")


def _tokens(node: Node) -> Iterator[Node]:
    if node.type in _WORDS or not node.child_count:
        if node.type != "comment":
            yield node
    else:
        for child in node.children:
            yield from _tokens(child)


def _requoted(token: str, kind: str) -> str:
    inner = token[1:-1]
    if kind == "raw_string" or (kind == "string" and not set(inner) & set("$`\\'")):
        plain = inner and all(c.isalnum() or c in "_-./:@%+" for c in inner)
        return inner if plain else f"'{inner}'"
    return token
