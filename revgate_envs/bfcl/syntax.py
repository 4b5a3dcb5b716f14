"""Reading calls that are written as Python, without running any of it."""

from __future__ import annotations

import ast
import operator
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

from revgate_envs.moves import MAX_CALL_LENGTH

_ARITHMETIC: dict[type[ast.operator], Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}


class Written(NamedTuple):
    """A call as it was written."""

    tool: str
    positional: list[Any]
    named: dict[str, Any]


def _value(node: ast.expr) -> Any:
    """Return a literal's value. As in BFCL, a bare word is a string, and sums are worked out."""
    match node:
        case ast.Constant(value=str() | int() | float() | None as value):
            return value
        case ast.List(elts=items):
            return [_value(item) for item in items]
        case ast.Tuple(elts=items):
            return tuple(_value(item) for item in items)
        case ast.Dict(keys=keys, values=values):
            return {_value(k): _value(v) for k, v in zip(keys, values, strict=True) if k}
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return -_value(operand)
        case ast.BinOp(left=left, op=op, right=right) if type(op) in _ARITHMETIC:
            sides = _value(left), _value(right)
            numbers = all(isinstance(side, int | float) for side in sides)
            if numbers or (isinstance(op, ast.Add) and type(sides[0]) is type(sides[1])):
                return _ARITHMETIC[type(op)](*sides)
    return ast.unparse(node)


def parse_calls(text: str) -> list[Written]:
    """Read ``[f(a=1), g()]``, with or without the brackets. Other text holds no calls."""
    text = text.strip("`\n ")
    text = f"{'' if text.startswith('[') else '['}{text}{'' if text.endswith(']') else ']'}"
    if len(text) > MAX_CALL_LENGTH:
        return []
    try:
        with warnings.catch_warnings(action="ignore"):  # A model's "\d" is no concern of ours.
            tree = ast.parse(text, mode="eval").body
        calls = [n for n in getattr(tree, "elts", ()) if isinstance(n, ast.Call)]
        if len(calls) != len(getattr(tree, "elts", ())):
            return []
        return [
            Written(
                ast.unparse(call.func),
                [_value(argument) for argument in call.args],
                {str(keyword.arg): _value(keyword.value) for keyword in call.keywords},
            )
            for call in calls
        ]
    except (SyntaxError, ValueError, TypeError, ArithmeticError, RecursionError, MemoryError):
        return []
