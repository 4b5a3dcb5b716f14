"""What is known of the shell at one point of a script."""

from collections.abc import Mapping
from typing import NamedTuple

from revgate_effects.reach.unknown import ANY, one_of

_MAX_FOLDERS = 6


class State(NamedTuple):
    cwds: frozenset[str]
    """Every folder that the shell may be in, since a ``cd`` can fail or be skipped."""
    variables: Mapping[str, str]
    """A missing variable has an unknown value. The body of a function ``f`` is under ``f()``."""
    exported: frozenset[str]

    def assign(self, values: Mapping[str, str]) -> "State":
        return self._replace(variables={**self.variables, **values})

    def environ(self) -> dict[str, str]:
        return {name: value for name, value in self.variables.items() if name in self.exported}


class Outcome(NamedTuple):
    """The states after a command succeeds and after it fails. None means that it cannot."""

    succeeded: State | None
    failed: State | None
    output: str = ""

    @property
    def state(self) -> State | None:
        return merge(self.succeeded, self.failed)


def merge(first: State | None, second: State | None) -> State | None:
    """Return a state that covers both, of which None is one that cannot occur."""
    return first or second if first is None or second is None else either(first, second)


def either(first: State, second: State) -> State:
    """Return a state that covers both. What differs between them becomes unknown."""
    if first == second:
        return first
    cwds = first.cwds | second.cwds
    variables = {
        name: one_of([first.variables.get(name, ANY), second.variables.get(name, ANY)])
        for name in {*first.variables, *second.variables}
    }
    return State(
        cwds if len(cwds) <= _MAX_FOLDERS else frozenset([ANY]),
        variables,
        first.exported | second.exported,
    )


def joined(first: str, second: str) -> str:
    """What is printed by two commands, either of which may not run."""
    return ANY if first and second else first or second
