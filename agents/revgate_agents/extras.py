"""Optional dependencies."""

from __future__ import annotations

from importlib import import_module, metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Any


class MissingExtraError(ImportError):
    """A feature needs a package that is not installed, or that cannot be imported."""


def require(module: str, *, extra: str) -> Any:
    """Import a module that an extra provides, or say in one line what to do about it."""
    try:
        return import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        if own := _hiding(package):
            advice = f"{own} hides the installed package {package}: rename it, or run elsewhere"
        else:
            is_absent = isinstance(error, ModuleNotFoundError)
            problem = "is not installed" if is_absent else f"cannot be imported ({error})"
            advice = f'{module} {problem}: run pip install ".[{extra}]" in the revgate folder'
        raise MissingExtraError(advice) from error


def _hiding(package: str) -> Path | None:
    """Return the user's own file or folder that Python finds in place of an installed package."""
    spec = find_spec(package)
    if spec is None or spec.origin is None:
        return None
    found = Path(spec.origin).resolve()
    distributions = map(metadata.distribution, metadata.packages_distributions().get(package, ()))
    homes = [Path(str(each.locate_file(package))).resolve() for each in distributions]
    if not any(map(Path.is_dir, homes)) or any(map(found.is_relative_to, homes)):
        return None
    return found.parent if found.name == "__init__.py" else found
