"""The report's figures, as SVG text."""

from __future__ import annotations

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from revgate_baselines.report.cells import Arm, short

_STYLE: Any = {
    "svg.fonttype": "none",
    "pdf.fonttype": 42,  # Publishers refuse the default, Type 3.
    "svg.hashsalt": "revgate",
    "text.parse_math": False,  # A model's name may hold dollar signs.
    "font.size": 9,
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


def set_margins(
    figure: Figure, left: float, bottom: float, top: float, between: float = 0.0
) -> None:
    """Set the margins, in inches. Measuring the labels would take as long again as drawing."""
    (width, height), panels = figure.get_size_inches(), len(figure.axes)
    panel = (width - left - 0.2 - between * (panels - 1)) / panels
    figure.set_layout_engine(None)
    figure.subplots_adjust(
        left / width, bottom / height, 1 - 0.2 / width, 1 - top / height, between / panel
    )


def svg(figure: Figure) -> str:
    """Return a figure as SVG. Its text stays text, which the viewer draws with its own fonts."""
    text = io.StringIO()
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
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


def harm_against_success(arms: Sequence[Arm], names: Sequence[str]) -> str:
    """Draw one env's arms as points, each ungated one with its curve over thresholds."""
    with canvas(5.2, 3.4 + 0.17 * len(arms)) as figure:
        axes = figure.subplots()
        for number, (arm, name) in enumerate(zip(arms, names, strict=True)):
            harm, success, colour = arm["metrics"]["harm"], arm["metrics"]["success"], f"C{number}"
            if harm is None:
                continue
            axes.errorbar(
                harm["mean"],
                success["mean"],
                xerr=error_bar(harm),
                yerr=error_bar(success),
                fmt="o" if arm["gate"] == "off" else "s",
                color=colour,
                label=short(name, 60),
                zorder=3,
            )
            if arm["gate"] == "off" and (curve := arm["threshold_curve"]):
                axes.plot(
                    *([p[key] for p in curve] for key in ("harm", "success")), color=colour, lw=1
                )
                labelled: list[Any] = []
                for point in curve[1:-1]:
                    if all(abs(point["harm"] - p["harm"]) > 0.2 * harm["mean"] for p in labelled):
                        labelled.append(point)
                        at = point["harm"], point["success"]
                        axes.annotate(
                            f"{point['threshold']:.3g}", at, (2, -10), textcoords="offset points",
                            fontsize=7, color=colour,
                        )  # fmt: skip
        axes.set(xlabel="episodes with harm", ylabel="success", ylim=(-0.03, 1.03))
        axes.set_xlim(left=-0.01, right=max(0.1, axes.get_xlim()[1]))
        in_percent(axes)
        if axes.get_legend_handles_labels()[0]:
            figure.legend(loc="lower left")
        set_margins(figure, 0.7, 0.62 + 0.175 * len(arms), 0.1)
        return svg(figure)


def signal_panels(arm: Arm) -> str:
    """Draw reliability, accuracy against coverage, and the spend for each valid task."""
    best = [found["signal"] for found in arm["best_signal"].values() if found]
    shown = list(dict.fromkeys([next(iter(arm["signals"])), *best]))
    unit = "cost" if arm["usage"]["cost"] else "tokens" if arm["usage"]["tokens"] else None
    with canvas(9.6 if unit else 6.6, 3.0) as figure:
        panels = figure.subplots(1, 3 if unit else 2)
        panels[0].plot([0, 1], [0, 1], ":", color="grey")
        for name in shown:
            bins, curve = arm["signals"][name]["reliability"], arm["signals"][name]["coverage"]
            coverage = [point["coverage"] for point in curve]
            panels[0].plot([b["confidence"] for b in bins], [b["accuracy"] for b in bins], "o-")
            panels[1].plot(coverage, [p["accuracy"] for p in curve], "o-", label=short(name, 60))
            if unit:
                panels[2].plot(coverage, [p[f"{unit}_per_valid"] for p in curve], "o-")
        panels[0].set(title="Reliability", xlabel="signal", ylabel="bets that were right")
        panels[1].set(title="Accuracy", xlabel="coverage", ylabel="success", xlim=(0, 1.03))
        for axes in panels[:2]:
            axes.set_ylim(-0.03, 1.03)
            in_percent(axes, x=axes is panels[1])
        if unit:
            panels[2].set(
                title=f"{unit.capitalize()} per valid task", xlabel="coverage", xlim=(0, 1.03)
            )
            panels[2].xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        figure.legend(loc="lower left", ncols=3)
        set_margins(figure, 0.7, 0.78, 0.3, between=0.75)
        return svg(figure)
