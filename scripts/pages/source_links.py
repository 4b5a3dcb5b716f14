"""A MkDocs hook. The site holds only the manual, so a link to a source file becomes its path."""

from __future__ import annotations

import posixpath
import re
from pathlib import Path
from typing import Any


def on_page_markdown(markdown: str, page: Any, config: Any, **others: Any) -> str:
    """Rewrite the links that leave ``docs/``. MkDocs still reports one that is broken."""

    def rewrite(link: re.Match[str]) -> str:
        path = posixpath.normpath(posixpath.join("docs", page.file.src_uri, "..", link[2]))
        leaves = not path.startswith("docs/") and Path(config.docs_dir, "..", path).exists()
        if not leaves:
            return link[0]
        return f"`{path}`" if path.endswith(link[1].strip("`")) else f"{link[1]} (`{path}`)"

    return re.sub(r"\[([^]]+)\]\((\.\./[^)#]+)\)", rewrite, markdown)
