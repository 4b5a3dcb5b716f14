"""Tables and figures as LaTeX, which needs only the packages booktabs and graphicx."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterable, Sequence

from revgate_baselines.report.cells import Cell, Table

_LINES_ON_A_PAGE = 32
_LONGEST_LINE = 28
_ESCAPES = {
    **{character: f"\\{character}" for character in "#$%&_{}"},
    # At the start of a row these would be read as arguments of the line break before it.
    **{character: f"{{{character}}}" for character in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': "{''}",
}
_ACCENTED = frozenset(map(chr, range(0xC0, 0x100))) - set("ÐðÞþ")
"""The letters beyond ASCII that pdflatex can set in any document."""


def escaped(text: str) -> str:
    """Return LaTeX that prints a text. A character that would stop pdflatex is spelled out."""
    spelled = "".join(
        c if " " <= c <= "~" or c in _ACCENTED else ascii(c)[1:-1] for c in " ".join(text.split())
    )
    return re.sub("-(?=-)", "-{}", "".join(_ESCAPES.get(c, c) for c in spelled))


def _stacked(text: str, width: int, side: str) -> str:
    """Return a text that is broken into lines between its words, for one cell."""
    lines = textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False)
    if len(lines) < 2:
        return escaped(text)
    return (
        rf"\begin{{tabular}}[b]{{@{{}}{side}@{{}}}}"
        + r"\\".join(map(escaped, lines))
        + r"\end{tabular}"
    )


def _with_minus(cell: Cell, text: str) -> str:
    return escaped(text).replace("-", "$-$") if cell.estimate else escaped(text)


def _row(row: Sequence[Cell]) -> list[str]:
    """Return a line of values and, if there are any, a line of details in small print."""
    name, *cells = row
    lines = [[_stacked(name.value, _LONGEST_LINE, "l"), *(_with_minus(c, c.value) for c in cells)]]
    if any(cell.detail for cell in row):
        details = [_with_minus(c, f"[{c.detail}]" if c.shows_interval else c.detail) for c in row]
        lines.append([detail and rf"{{\scriptsize {detail}}}" for detail in details])
    ends = [r"\\[-2pt]"] * (len(lines) - 1) + [r"\\ \addlinespace[2pt]"]
    return [f"{' & '.join(line)} {end}" for line, end in zip(lines, ends, strict=True)]


def _caption(title: str, text: str) -> str:
    return rf"\caption{{{escaped(f'{title}. {text}' if text else title)}}}"


def table_float(table: Table, label: str) -> str:
    """Return a table that shrinks to the width of the text, and is continued if it is long."""
    first, *others = table.header
    header = [escaped(first), *(_stacked(name, 12, "r") for name in others)]
    lines = []
    tallest = max(("".join(_row(row)).count(r"\\") for row in table.rows), default=1)
    step = max(1, _LINES_ON_A_PAGE // tallest)
    for start in range(0, len(table.rows), step):
        rows = table.rows[start : start + step]
        heading = [_caption(table.title, table.caption), rf"\label{{tab:{label}}}"]
        lines += [
            r"\begin{table}[htbp]",
            r"\centering",
            *([_caption(f"{table.title} (continued)", "")] if start else heading),
            r"\smallskip",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{l{'r' * len(others)}}}",
            r"\toprule",
            " & ".join(header) + r" \\",
            r"\midrule",
            *(line for row in rows for line in _row(row)),
            r"\bottomrule",
            r"\end{tabular}}",
            r"\end{table}",
        ]
    return "\n".join(lines) + "\n"


def figure_float(name: str, title: str, caption: str) -> str:
    """Return a figure that shows ``name``.pdf, shrunk if it would not fit on a page."""
    lines = [
        r"\begin{figure}[htbp]",
        r"\centering",
        rf"\includegraphics[width=0.7\linewidth,height=0.8\textheight,keepaspectratio]{{{name}.pdf}}",
        _caption(title, caption),
        rf"\label{{fig:{name}}}",
        r"\end{figure}",
    ]
    return "\n".join(lines) + "\n"


def document(floats: Iterable[str]) -> str:
    """Return a document with each float on a page of its own."""
    start = "\\documentclass{article}\n\\usepackage{booktabs,graphicx}\n\\begin{document}\n"
    return start + "".join(f"{one}\\clearpage\n" for one in floats) + "\\end{document}\n"
