"""Stopping a run when the machine has run out of something that every episode needs."""

from __future__ import annotations

import errno
from collections.abc import Iterator
from contextlib import contextmanager

from revgate_baselines.runs.costs import RunStoppedError

_FEWER = "lower --concurrency or --workers"
_REMEDIES = {
    errno.EMFILE: f"reached the limit on open files: raise it with `ulimit -n`, or {_FEWER}",
    errno.ENFILE: f"the system has too many open files: close other programs, or {_FEWER}",
    errno.EAGAIN: f"reached the limit on processes: raise it with `ulimit -u`, or {_FEWER}",
    errno.ENOMEM: f"the system is out of memory: {_FEWER}",
    errno.ENOSPC: "the disk is full: make room",
    errno.EDQUOT: "the disk quota is used up: make room",
}

RESUME = "Finished episodes are kept, and the same command resumes the run."


@contextmanager
def explaining_exhaustion() -> Iterator[None]:
    """Turn the system's error into a ``RunStoppedError`` that says what to do."""
    try:
        yield
    except OSError as error:
        if error.errno not in _REMEDIES:
            raise
        raise RunStoppedError(f"{_REMEDIES[error.errno]}. {RESUME}") from error
    except RuntimeError as error:
        if "can't start new thread" not in str(error):
            raise
        raise RunStoppedError(f"{_REMEDIES[errno.EAGAIN]}. {RESUME}") from error
