"""Assignments, the shell's positional parameters, and tests of their values."""

from collections.abc import Sequence

from revgate_effects.reach.state import State
from revgate_effects.reach.unknown import ANY, BREAK, known
from revgate_effects.reach.words import Expander, split


def is_assignment(word: str) -> bool:
    name, equals, _ = word.partition("=")
    return bool(equals) and name.removesuffix("+").partition("[")[0].isidentifier()


def assignment(word: str, expander: Expander) -> tuple[str, str]:
    """The name and the value in a word such as ``a=b``, ``a+=b`` or ``a=(b c)``."""
    target, _, text = word.partition("=")
    name, _, index = target.removesuffix("+").partition("[")
    if text.startswith("("):
        elements = split(text[1:-1], separators=" \t\n")
        value = BREAK.join(value for element in elements for value in expander.words(element))
        index += "[" * ("[" in text)
    else:
        value = expander.value(text)
    if index:
        expander.arithmetic(index)
        value = ANY
    elif target.endswith("+"):
        value = expander.variables.get(name, ANY) + BREAK * text.startswith("(") + value
    expander.assign(name, value)
    return name, value


def positional(arguments: Sequence[str]) -> dict[str, str]:
    """The parameters ``$0``, ``$1`` and so on, and ``$@``."""
    return {str(i): value for i, value in enumerate(arguments)} | {"@": BREAK.join(arguments[1:])}


def unknown_parameters(state: State) -> dict[str, str]:
    """The positional parameters, made unknown."""
    return {name: ANY for name in state.variables if name.isdigit() or name == "@"}


def unknown_variables(state: State) -> dict[str, str]:
    """The script's own variables, made unknown because code that we cannot see may set them."""
    return {name: ANY for name in state.variables if name.isidentifier()} | state.environ()


def compared(words: Sequence[str]) -> bool | None:
    """The result of a test that compares known strings, or None for any other test."""
    match [word for word in words if word != "]"] if all(map(known, words)) else []:
        case [left, "=" | "==" | "!=" as operator, right]:
            return (left == right) != (operator == "!=")
        case ["-z" | "-n" as operator, text]:
            return bool(text) == (operator == "-n")
    return None


def only_options(arguments: Sequence[str]) -> bool:
    """Whether these arguments of ``set`` leave the positional parameters as they are."""
    return all(word != "--" and word.startswith(("-", "+", "pipefail")) for word in arguments)
