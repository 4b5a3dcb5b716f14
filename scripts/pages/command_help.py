"""A MkDocs hook that adds every command's ``--help`` to commands.md, and indexes the flags."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import typer

from revgate_cli.commands import app
from revgate_cli.main import run


def _commands(group: Any) -> Iterator[list[str]]:
    """Yield the words of each command below a group."""
    for name, command in group.commands.items():
        if command.hidden:
            continue
        if hasattr(command, "commands"):
            yield from ([name, *words] for words in _commands(command))
        else:
            yield [name]


def on_page_markdown(markdown: str, page: Any, **others: Any) -> str:
    if page.file.src_uri != "commands.md":
        return markdown
    for words in _commands(typer.main.get_command(app)):
        with redirect_stdout(io.StringIO()) as printed:
            run([*words, "--help"])
        markdown += f"\n\n## revgate {' '.join(words)}\n\n```text\n{printed.getvalue()}```"
    return markdown


def on_post_build(config: Any) -> None:
    """Spell each flag in the search index as docs/scripts/flag-search.js spells a query."""
    index = Path(config.site_dir, "search/search_index.json")
    text = re.sub(r"(?<![\w-])--(?=[a-z])", "\u2011\u2011", index.read_text(encoding="utf-8"))
    index.write_text(text, encoding="utf-8")
