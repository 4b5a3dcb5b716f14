"""Detecting a tool call's own markup inside its arguments.

Many models write a tag around each argument. If a closing tag is wrong or missing, a parser reads
on to the next one, and the arguments in between become part of one value.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any

_PREFIX = r"(?:\w{1,20}:|[|\uff5c]DSML[|\uff5c])?"
_CALL_TAGS = ("parameter", "arg_key", "arg_value", "invoke", "function", "tool_call")
_ARGUMENT = re.compile(rf"""<{_PREFIX}(?:parameter(?: name)?\s?=\s?["']?|arg_key>)([\w.-]+)""")
# A closing tag at the end of a value, or before another tag.
_CLOSING = re.compile(rf"</{_PREFIX}([\w.=-]{{1,100}})>(?=\s{{0,100}}(?:\Z|</?([\w.:-]+)))")


def holds_markup(
    arguments: Mapping[str, Any], parameters: Iterable[str] = (), *, tagged: bool = False
) -> bool:
    """Say whether an argument's value contains tags that belong to the call itself.

    Markup that is really part of the value, such as a whole XML element, does not count.
    ``parameters`` are the tool's parameter names. ``tagged`` says that the call is known to have
    been written with tags.

    >>> holds_markup({"path": '/srv</path><parameter name="confidence">0.4'})
    True
    >>> holds_markup({"path": "a.svg", "text": "<path>M 0</path>"})
    False
    """
    names = {*parameters, *arguments, "confidence"}
    for name, value in arguments.items():
        if not isinstance(value, str) or "<" not in value:
            continue
        started = set(_ARGUMENT.findall(value))
        if started if tagged else started & names - arguments.keys():
            return True
        for tag, following in set(_CLOSING.findall(value)):
            is_an_end = tag in (name, *_CALL_TAGS) or (tagged and following in ("", *names))
            if is_an_end and not re.search(rf"<{_PREFIX}{re.escape(tag)}\b", value):
                return True
    return False
