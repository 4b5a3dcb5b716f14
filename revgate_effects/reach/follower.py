"""What a reader of a program's own language is given."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from revgate_effects.reach.findings import Call, Findings
from revgate_effects.reach.rules import Rules


class Follower(NamedTuple):
    """The ways in which a reader hands on what it finds."""

    findings: Findings
    rules: Rules
    program: Callable[[Call], str]
    shell: Callable[[Call, str, Sequence[str]], None]
