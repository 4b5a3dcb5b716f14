"""Drawing in the project's style, saving as SVG and PDF, and the picture of an arm's signals."""

from __future__ import annotations

import io
import math
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, NamedTuple

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path
from matplotlib.ticker import PercentFormatter

from revgate_baselines.report.cells import Arm, short

WIDTH = 4.0
"""In inches. A figure this wide can be read on a phone, and in one column of a paper."""
LINE_HEIGHT = 0.16
RED, BLUE, GREY = "#c8400f", "#1a66b8", "#555555"
MARKERS = "osD^vphX"
_FONT_SIZE = 9
_LONGEST_LABEL = 100

_STYLE: Any = {
    "svg.fonttype": "none",
    "pdf.fonttype": 42,  # Publishers refuse the default, Type 3.
    "svg.hashsalt": "revgate",
    "text.parse_math": False,  # A model's name may hold dollar signs.
    "font.size": _FONT_SIZE,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.alpha": 0.25,
    "legend.frameon": False,
    "legend.fontsize": 8,
}


class Picture(NamedTuple):
    """A figure, with the title above it and the caption below it."""

    title: str
    caption: str
    figure: Figure


@contextmanager
def canvas(width: float, height: float) -> Iterator[Figure]:
    """Give a figure in the project's style, which touches no global state and needs no screen."""
    with mpl.rc_context(_STYLE):
        yield Figure(figsize=(width, height), layout="constrained")


def set_margins(figure: Figure, left: float, bottom: float, top: float, right: float = 0.2) -> None:
    """Set the margins, in inches. Measuring the labels would take as long again as drawing."""
    width, height = figure.get_size_inches()
    figure.set_layout_engine(None)
    figure.subplots_adjust(left / width, bottom / height, 1 - right / width, 1 - top / height)


@contextmanager
def _any_glyphs() -> Iterator[None]:
    """Keep quiet about characters that Matplotlib's font lacks, as a browser has others."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


def svg(figure: Figure) -> str:
    """Return a figure as SVG. Its text stays text, which the viewer draws with its own fonts."""
    text = io.StringIO()
    with mpl.rc_context(_STYLE), _any_glyphs():
        figure.savefig(text, format="svg", metadata={"Date": None, "Creator": None})
    return text.getvalue()


def pdf(figure: Figure) -> bytes:
    """Return a figure as PDF, with its font embedded."""
    data = io.BytesIO()
    with mpl.rc_context(_STYLE):
        figure.savefig(data, format="pdf", metadata={"CreationDate": None})
    return data.getvalue()


def in_percent(axes: Axes, x: bool = True) -> None:
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    if x:
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))


def error_bar(interval: Any) -> list[list[float]] | None:
    if interval["low"] is None:
        return None
    return [[interval["mean"] - interval["low"]], [interval["high"] - interval["mean"]]]


def text_width(text: str, bold: bool = False) -> float:
    """Return the width of a text's longest line, in inches, at the figures' font size."""
    return max(_line_width(line, bold) for line in text.split("\n"))


@lru_cache(maxsize=4096)
def _line_width(line: str, bold: bool) -> float:
    font = FontProperties(
        family=["DejaVu Sans"], size=_FONT_SIZE, weight="bold" if bold else "normal"
    )
    with _any_glyphs():
        return float(text_to_path.get_text_width_height_descent(line, font, False)[0]) / 72


def wrapped(text: str, width: float, bold: bool = False) -> str:
    """Break a label into lines that fit a width in inches. A very long one is shortened first."""
    text = short(text, _LONGEST_LABEL)
    attempts = (
        textwrap.fill(text, columns) for columns in range(min(len(text), int(20 * width)), 0, -1)
    )
    return next((lines for lines in attempts if text_width(lines, bold) <= width), text)


def add_legend(figure: Figure, entries: Sequence[Line2D]) -> float:
    """Put a legend at the foot of a figure, which grows by its height. Return that in inches."""
    labels = [wrapped(str(entry.get_label()), WIDTH - 0.6) for entry in entries]
    columns = 2 if max(map(text_width, labels)) < WIDTH / 2 - 0.5 else 1
    lines = math.ceil(sum(label.count("\n") + 1 for label in labels) / columns)
    figure.legend(entries, labels, loc="lower left", ncols=columns, columnspacing=1)
    figure.set_figheight(figure.get_figheight() + (height := 0.1 + 0.18 * lines))
    return height


def signal_picture(arm: Arm, title: str) -> Picture:
    """Draw an arm's first and best signals: reliability, and success and spend against coverage."""
    best = [found["signal"] for found in arm["best_signal"].values() if found]
    shown = {name: arm["signals"][name] for name in [next(iter(arm["signals"])), *best]}
    panels, caption = [], []
    if any(found["reliability"] for found in shown.values()):
        panels.append(("reliability", "confidence", "accuracy", "signal", "moves that were right"))
        caption.append("On the dotted line, a signal of 0.8 is right 80% of the time.")
    panels.append(("coverage", "coverage", "accuracy", "coverage", "success"))
    caption.append("Coverage is the share of episodes that is kept, surest first.")
    for unit in ("cost", "tokens"):
        spend = f"{unit}_per_valid"
        if any(point[spend] for found in shown.values() for point in found["coverage"]):
            panels.append(("coverage", "coverage", spend, "coverage", f"{unit} per valid task"))
            caption.append("A valid task is a success among those.")
            break

    with canvas(WIDTH, 2.1 * len(panels)) as figure:
        column = figure.subplots(len(panels), squeeze=False)[:, 0]
        for axes, (curve, x, y, xlabel, ylabel) in zip(column, panels, strict=True):
            # Hollow markers of growing size keep a curve in sight where another lies on it.
            lines = [
                axes.plot(
                    *([point[key] for point in found[curve]] for key in (x, y)),
                    marker=MARKERS[number], markersize=4 + 3 * number, fillstyle="none",
                    linewidth=1, label=name,
                )[0]
                for number, (name, found) in enumerate(shown.items())
            ]  # fmt: skip
            axes.set(xlabel=xlabel, ylabel=ylabel, xlim=(-0.04, 1.04))
            if curve == "reliability":
                axes.plot([0, 1], [0, 1], ":", color=GREY)
            else:
                axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
            if y == "accuracy":
                axes.set_ylim(-0.06, 1.06)
                in_percent(axes, x=False)
        set_margins(figure, left=0.9, bottom=0.5 + add_legend(figure, lines), top=0.2)
        figure.subplots_adjust(hspace=0.4)
    return Picture(title, " ".join(caption), figure)


def signal_panels(arm: Arm) -> str:
    """Return the picture of an arm's signals as SVG, as for a notebook."""
    return svg(signal_picture(arm, "").figure)
