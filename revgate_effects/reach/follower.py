"""What a reader of a program's own language is given."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from revgate_effects.reach.findings import Call, Findings
from revgate_effects.reach.rules import Rules


class Follower(NamedTuple):
    """What a reader needs: the findings, the rules, and ways to follow a program or a script."""

    findings: Findings
    rules: Rules
    program: Callable[[Call], str]
    shell: Callable[[Call, str, Sequence[str]], None]
