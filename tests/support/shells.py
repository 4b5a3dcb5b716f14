"""For tests that need a real isolated shell."""

from functools import cache

import needs
from revgate_effects.isolation.machine import IsolationError
from revgate_effects.isolation.shell import IsolatedShell


@cache
def _problem():
    try:
        with IsolatedShell() as shell:
            shell.run("true")
    except IsolationError as error:
        return str(error)
    return None


def require_shell():
    if problem := _problem():
        needs.lacking(problem)
