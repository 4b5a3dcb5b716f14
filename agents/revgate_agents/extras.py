"""Optional dependencies."""

from __future__ import annotations

from importlib import import_module
from typing import Any


class MissingExtraError(ImportError):
    """A feature needs a package that is not installed."""


def require(module: str, *, extra: str) -> Any:
    """Import a module that an extra provides, or say in one line how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f'{module} is not installed: run pip install ".[{extra}]" in the revgate folder'
        ) from error
