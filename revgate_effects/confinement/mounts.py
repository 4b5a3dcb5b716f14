"""What a confined command may do at each path."""

from typing import Literal, NamedTuple


class Mount(NamedTuple):
    """A path with all that lies below it. A deeper mount overrules the one around it."""

    path: str
    access: Literal["write", "read", "hide"]
    substitute: str = ""
    """The file to show in place of a hidden one. By default a hidden file looks empty."""
