"""A Griffe extension that shows the examples in docstrings as code."""

from __future__ import annotations

import re
from typing import Any

import griffe


class FenceExamples(griffe.Extension):
    """Puts each run of lines that starts with ``>>>`` in a code fence."""

    def on_object(self, *, obj: griffe.Object, **others: Any) -> None:
        if obj.docstring:
            example = r"^>>> .*(?:\n.+)*"
            obj.docstring.value = re.sub(
                example, r"```pycon\n\g<0>\n```", obj.docstring.value, flags=re.M
            )
