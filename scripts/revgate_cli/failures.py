"""A command's expected errors, each as one line and an exit status."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable

INTERRUPTED = 130


class UsageError(Exception):
    """The command's arguments could not be read."""


def explained(command: Callable[[], int]) -> int:
    """Run a command and return its exit status. REVGATE_TRACEBACK=1 shows errors in full."""
    try:
        return command()
    except KeyboardInterrupt:
        return _fail("interrupted; a run resumes when its command is given again", INTERRUPTED)
    except UsageError as error:
        return _fail(str(error), 2)
    except Exception as error:
        if os.environ.get("REVGATE_TRACEBACK") or not _is_expected(error):
            raise
        if isinstance(error, OSError) and error.filename:
            return _fail(f"{error.filename}: {error.strerror}")
        return _fail(str(error))


def _is_expected(error: Exception) -> bool:
    if isinstance(error, ValueError | OSError):
        return True
    from revgate_agents.extras import MissingExtraError
    from revgate_agents.llm.chat import FatalProviderError, ProviderError
    from revgate_baselines import RunStoppedError

    return isinstance(
        error, MissingExtraError | FatalProviderError | ProviderError | RunStoppedError
    )


def _fail(message: str, status: int = 1) -> int:
    line = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in " ".join(message.split()))
    print(f"revgate: {line}", file=sys.stderr)
    return status
