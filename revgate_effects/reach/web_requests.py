"""Requests that send data. They are outward, unless they go to a dev server on this machine."""

import re
from collections.abc import Sequence
from itertools import pairwise

from revgate_effects.reach.arguments import Arguments
from revgate_effects.reach.findings import Call, Findings
from revgate_effects.reach.unknown import ANY

_LOOPBACK = (
    r"(?:https?://)?(?:(?:[\w-]+\.)*localhost|127(?:\.\d+){3}|0\.0\.0\.0|\[::1\])"
    r"(?::(\d+))?(?:[/?#].*)?"
)
# Databases, search engines, Docker, kubectl's proxy and the like, whose data no snapshot covers.
_SERVICE_PORTS = frozenset(
    {2375, 2376, 2379, 4566, 4646, 5984, 6333, 6443, 7474, 7700, 8086, 8108, 8123, 8200, 8500}
    | {8983, 9200, 11434, 15672, 19530}
)
_READING_METHODS = ("GET", "HEAD", "OPTIONS")


def is_dev_server(address: str) -> bool:
    match = re.fullmatch(_LOOPBACK, address, re.S)
    return match is not None and int((match[1] or "0")[:6]) not in _SERVICE_PORTS


def sends(findings: Findings, call: Call, addresses: Sequence[str]) -> None:
    """Note a request that may change something at each of these addresses."""
    # An unquoted variable at the end of an address is split in two, in case it holds a space.
    addresses = [b for a, b in pairwise(["", *addresses]) if (a[-1:], b[:1]) != (ANY, ANY)]
    if addresses and all(map(is_dev_server, addresses)):
        findings.changes_own(call, "sends a request to a server on this machine")
    else:
        findings.outward(call, "sends data to a server, or asks it for a change")


def follow_httpie(findings: Findings, call: Call, given: Arguments) -> None:
    """HTTPie and its kin take a method first, and post as soon as they are given data."""
    operands = list(given.operands)
    method = operands.pop(0).upper() if operands[1:] and operands[0].isalpha() else "GET"
    # The value of a flag that the rule does not list may come before the method.
    names_change = {"DELETE", "PUT", "POST", "PATCH"} & {word.upper() for word in operands}
    items = [item for item in operands[1:] if "==" not in item]
    has_data = any("=" in item or "@" in item or ":" not in item for item in items)
    overrides = any(item.lower().startswith("x-http-method") for item in items)
    has_body = has_data or call.stdin != ANY or given.value("--raw") is not None
    if method not in _READING_METHODS or names_change or has_body or overrides:
        sends(findings, call, [f"localhost{a}" if a[:1] == ":" else a for a in operands[:1]])
