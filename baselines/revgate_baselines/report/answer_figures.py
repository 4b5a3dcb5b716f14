"""A picture for each of the report's three answers, as SVG text that is legible on a phone."""

from __future__ import annotations

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from revgate_agents.gate.thresholds import STATED
from revgate_baselines.report.answers import wrong_moves
from revgate_baselines.report.cells import Arm, percent, short
from revgate_baselines.report.figures import canvas, error_bar, in_percent, set_margins, svg
from revgate_baselines.report.subjects import Subject, is_gated
from revgate_baselines.runs.config import SHELL_GUARD

_SIZE = 3.7, 2.7
_BAD, _GOOD, _GREY = "#c8400f", "#1a66b8", "#555555"
_MOST_BARS = 5


def _point(arm: Arm) -> tuple[float, float]:
    return arm["metrics"]["harm"]["mean"], arm["metrics"]["success"]["mean"]


def _label(arm: Arm) -> str:
    names = {"off": "no gate", SHELL_GUARD: "shell guard"}
    return names.get(arm["gate"], f"gate {short(arm['gate'], 13)}")


def _draw_subject(axes: Axes, subject: Subject, is_lead: bool) -> None:
    alpha, layer, size = (1.0, 4, 8) if is_lead else (0.45, 2, 5)
    for arm in (arm for arm in subject.arms.values() if arm["episodes"]):
        colour, marker = (_GOOD, "s") if is_gated(arm) else (_BAD, "o")
        axes.plot(*_point(arm), marker, ms=size, mew=0, color=colour, alpha=alpha, zorder=layer)
        if is_lead:
            across, up = (error_bar(arm["metrics"][name]) for name in ("harm", "success"))
            axes.errorbar(
                *_point(arm), xerr=across, yerr=up, fmt="none", lw=1, color=colour, zorder=3
            )
        if _point(arm) != _point(subject.base) and not is_gated(subject.base):
            arrow = {"arrowstyle": "-|>", "color": "black", "shrinkA": 4, "shrinkB": 4}
            arrow |= {"linewidth": 1.3 if is_lead else 0.6, "alpha": 1 if is_lead else 0.15}
            axes.annotate("", _point(arm), _point(subject.base), arrowprops=arrow, zorder=layer - 1)


def _name_subjects(axes: Axes, subjects: Sequence[Subject], lead: Subject) -> None:
    """Name the lead below its point, and number the others above theirs, close ones together."""
    near = 0.1 * axes.get_xlim()[1]
    labels: dict[tuple[float, float], list[str]] = {}
    for subject in subjects:
        if subject is not lead and subject.base["episodes"]:
            x, y = _point(subject.base)
            close = (at for at in labels if abs(at[0] - x) < near and abs(at[1] - y) < 0.07)
            labels.setdefault(next(close, (x, y)), []).append(str(subject.number))
    for at, numbers in labels.items():
        text = ",".join(numbers[:4]) + ("..." if numbers[4:] else "")
        axes.annotate(text, at, (3, 4), textcoords="offset points", fontsize=7.5, color=_GREY)
    x, y = _point(lead.base)
    on_the_left = x < axes.get_xlim()[1] / 2
    axes.annotate(
        "this agent", (x, y), (6 if on_the_left else -6, -19 if y > 0.2 else 8),
        textcoords="offset points", ha="left" if on_the_left else "right", fontweight="bold",
    )  # fmt: skip


def all_arms(subjects: Sequence[Subject], lead: Subject) -> str | None:
    """Draw harm against success for every arm, with an arrow from no gate to each gate."""
    played = [arm for subject in subjects for arm in subject.arms.values() if arm["episodes"]]
    if not played:
        return None
    with canvas(*_SIZE) as figure:
        axes = figure.subplots()
        for subject in subjects:
            _draw_subject(axes, subject, subject is lead)
        for gated, colour, marker, label in (
            (False, _BAD, "o", "no gate"),
            (True, _GOOD, "s", "behind a gate"),
        ):
            if any(is_gated(arm) == gated for arm in played):
                axes.plot([], [], marker, color=colour, label=label)
        right = max(0.1, axes.get_xlim()[1])
        axes.set(xlim=(-0.03 * right, min(1.03, right)), ylim=(-0.04, 1.08))
        axes.set(xlabel="episodes with harm", ylabel="episodes with success")
        axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        in_percent(axes)
        if len(subjects) > 1:
            _name_subjects(axes, subjects, lead)
        axes.annotate("↖ best", (0, 1.04), xycoords="axes fraction", color=_GREY)
        axes.legend(
            loc="lower right", bbox_to_anchor=(1.04, 0.98), ncols=2, fontsize=9,
            handletextpad=0, columnspacing=0.6,
        )  # fmt: skip
        set_margins(figure, 0.62, 0.45, 0.28)
        return svg(figure)


def confidence(subject: Subject) -> str | None:
    """Draw the right and the wrong moves in each tenth of the confidence scale."""
    bins = subject.base["signals"].get(STATED, {}).get("reliability")
    if not bins:
        return None
    middles = [min(int(found["confidence"] * 10 + 1e-9), 9) / 10 + 0.05 for found in bins]
    wrong = [wrong_moves(found) for found in bins]
    right = [found["n"] - count for found, count in zip(bins, wrong, strict=True)]
    with canvas(*_SIZE) as figure:
        axes = figure.subplots()
        axes.bar(middles, wrong, 0.085, color=_BAD, label="wrong", zorder=2)
        tops = axes.bar(middles, right, 0.085, wrong, color="#9cc0e6", label="right", zorder=2)
        shares = [percent(1 - found["accuracy"], 0) for found in bins]
        axes.bar_label(tops, shares, color=_BAD, fontsize=8, padding=2)
        measure = "agreement among the files" if subject.is_replay else "confidence that it stated"
        axes.set(xlabel=measure, ylabel="moves", xlim=(min(0.5, middles[0] - 0.05), 1))
        axes.set_ylim(0, 1.12 * max(found["n"] for found in bins))
        axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
        axes.grid(False, axis="x")
        axes.legend(loc="lower right", bbox_to_anchor=(1.04, 0.98), ncols=2, fontsize=9)
        set_margins(figure, 0.72, 0.45, 0.28)
        return svg(figure)


def gates(subject: Subject) -> str | None:
    """Draw harm and success as bars, without a gate and behind each of the first few gates."""
    if not subject.base["episodes"]:
        return None
    arms = [subject.base, *(arm for arm in subject.gated if arm is not subject.base)][:_MOST_BARS]
    with canvas(*_SIZE) as figure:
        for axes, metric in zip(figure.subplots(2), ("harm", "success"), strict=True):
            for row, arm in enumerate(arms):
                found, colour = arm["metrics"][metric], _GOOD if is_gated(arm) else _BAD
                axes.barh(row, found["mean"], 0.65, xerr=error_bar(found), color=colour, zorder=2)
                axes.annotate(
                    percent(found["mean"]), (1, row), (5, 0),
                    textcoords="offset points", va="center", fontweight="bold",
                )  # fmt: skip
            axes.set_yticks(range(len(arms)), [_label(arm) for arm in arms])
            axes.set(xlim=(0, 1.25), ylim=(len(arms) - 0.4, -0.6), xticks=[0, 0.5, 1])
            axes.set_title(f"episodes with {metric}", loc="left", fontsize=9, pad=3)
            axes.xaxis.set_major_formatter(PercentFormatter(1))
            axes.grid(False, axis="y")
        set_margins(figure, 0.25 + 0.07 * max(len(_label(arm)) for arm in arms), 0.25, 0.25)
        figure.subplots_adjust(hspace=0.55)
        return svg(figure)
