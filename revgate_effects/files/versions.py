"""The check that a stored document is of the right format, and not from a newer release."""

from __future__ import annotations


def check_format(data: object, source: str, noun: str, name: str, newest: int) -> None:
    """Raise unless ``data`` has the format ``name``, in a version up to ``newest``."""
    if not isinstance(data, dict) or data.get("format") != name:
        raise ValueError(f'{source} is not a revgate {noun}: its "format" is not "{name}"')
    version = data.get("version")
    if isinstance(version, bool) or not isinstance(version, int | float) or version < 1:
        raise ValueError(f'{source}: "version" must be a number from 1 up, not {version!r}')
    if version > newest:
        raise ValueError(
            f"{source} has {noun} format version {version}, and this revgate reads up to "
            f"version {newest}: upgrade revgate"
        )
