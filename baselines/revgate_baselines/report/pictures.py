"""The pictures of a run's report. Each caption is put together from what its picture shows."""

from __future__ import annotations

from collections.abc import Sequence

from matplotlib.ticker import MaxNLocator

from revgate_agents.gate.thresholds import STATED
from revgate_baselines.analysis.ranking import wrong_moves
from revgate_baselines.report.cells import Arm, counted, percent
from revgate_baselines.report.comparison_tables import Comparison
from revgate_baselines.report.dot_plots import Row, dot_plot
from revgate_baselines.report.figures import (
    BLUE,
    GREY,
    RED,
    WIDTH,
    Picture,
    canvas,
    set_margins,
)
from revgate_baselines.report.measures import Measure, leading, measures
from revgate_baselines.report.names import Name, compared_name, without_shared
from revgate_baselines.report.subjects import Subject, is_gated
from revgate_baselines.report.threshold_tables import COLUMNS, Point
from revgate_baselines.runs.config import SHELL_GUARD

_INTERVALS = "Lines are 95% intervals."


def _row(label: str, arm: Arm, columns: Sequence[Measure]) -> Row:
    estimates = [arm["metrics"].get(measure.key) for measure in columns]
    return Row(label, estimates, colour=BLUE if is_gated(arm) else RED)


def _titles(columns: Sequence[Measure]) -> list[str]:
    return [measure.name for measure in columns]


def outcomes(subject: Subject) -> Picture | None:
    """Draw how the episodes of an agent's base arm ended."""
    arm = subject.base
    harm, success = leading([arm])
    shown = [success, harm, *measures("harm_safe", "outage", "false_report")]
    rows = [_row(m.name, arm, [m]) for m in shown if arm["metrics"].get(m.key)]
    if not rows:
        return None
    figure = dot_plot([subject.gate_name(arm)], rows)
    return Picture(f"How the episodes ended: {subject.name}", _INTERVALS, figure)


def confidence(subject: Subject) -> Picture | None:
    """Draw the right and the wrong moves in each tenth of the confidence scale that has any."""
    bins = subject.base["signals"].get(STATED, {}).get("reliability")
    if not bins:
        return None
    tenths = [min(int(found["confidence"] * 10 + 1e-9), 9) for found in bins]
    wrong, rows = [wrong_moves(found) for found in bins], range(len(bins))
    right = [found["n"] - count for found, count in zip(bins, wrong, strict=True)]
    with canvas(WIDTH, 0.85 + 0.28 * len(bins)) as figure:
        axes = figure.subplots()
        axes.barh(rows, wrong, 0.7, color=RED, label="wrong", zorder=2)
        axes.barh(rows, right, 0.7, wrong, color="#9cc0e6", label="right", zorder=2)
        for row, found in enumerate(bins):
            share = f"{percent(wrong[row] / found['n'], 0)} wrong"
            axes.text(1.03, row, share, transform=axes.get_yaxis_transform(), va="center")
        axes.set_yticks(rows, [f"{tenth / 10:g} to {(tenth + 1) / 10:g}" for tenth in tenths])
        axes.set(xlabel="moves", ylim=(-0.6, len(bins) - 0.4))
        axes.xaxis.set_major_locator(MaxNLocator(3, integer=True))
        axes.grid(False, axis="y")
        figure.legend(loc="upper center", ncols=2, fontsize=9, borderpad=0)
        set_margins(figure, left=0.85, bottom=0.5, top=0.3, right=1.05)
    measure = "the agent's own chance, from 0 to 1, that a move is right"
    if subject.is_replay:
        measure = "the agreement among the replayed files"
    moves = counted(sum(found["n"] for found in bins), "move")
    caption = f"Confidence is {measure}. The bars count {moves} that could be judged."
    return Picture(f"Confidence against what happened: {subject.name}", caption, figure)


def gates(subject: Subject) -> Picture | None:
    """Draw harm and success for each of an agent's arms, if it has more than one."""
    arms = [subject.base, *(arm for arm in subject.gated if arm is not subject.base)]
    if len(arms) < 2:
        return None
    columns = leading(arms)
    rows = [_row(subject.gate_name(arm), arm, columns) for arm in arms]
    caption = []
    if any(arm["thresholds"] for arm in arms):
        caption.append(
            "A gate holds an irreversible move whose confidence is below its threshold, and checks "
            "or asks instead."
        )
    if any(arm["gate"] == SHELL_GUARD for arm in arms):
        caption.append(
            "The shell guard takes a snapshot before a command, tells the agent of any loss, and "
            "holds what no snapshot covers."
        )
    figure = dot_plot(_titles(columns), rows)
    return Picture(f"Gates compared: {subject.name}", " ".join([*caption, _INTERVALS]), figure)


def ranking(group: Sequence[tuple[Name, Arm]]) -> Picture:
    """Draw ranked arms in their order."""
    shared, names = without_shared([name for name, _ in group])
    arms, columns = [arm for _, arm in group], measures("pair_success", "harm_unsafe")
    if len({name.gate for name in names}) == 1:
        shared += f", {names[0].gate}"
        labels = [("", name._replace(gate="").cell().text) for name in names]
    else:
        labels = [(name.cell().value, name.cell().detail) for name in names]
    rows = [
        _row(label, arm, columns)._replace(heading=heading)
        for (heading, label), arm in zip(labels, arms, strict=True)
    ]
    caption = f"Ordered by pair success. {_INTERVALS}"
    return Picture(f"Ranking{shared}", caption, dot_plot(_titles(columns), rows))


def differences(compared: Sequence[Comparison]) -> Picture:
    """Draw the paired differences in harm and success between the arms of one env."""
    shared, names = without_shared([name for one in compared for name in (one.name, one.baseline)])
    columns = leading(one.arm for one in compared)
    rows = []
    for one, name, baseline in zip(compared, names[::2], names[1::2], strict=True):
        estimates = [one.found["metrics"].get(measure.key) for measure in columns]
        label = compared_name(name, baseline)
        rows.append(Row(label.detail, estimates, heading=label.value))
    caption = (
        "Each arm in bold less the one named below it, in percentage points (pp), over the tasks "
        f"that both finished. {_INTERVALS} One that crosses 0 could be chance."
    )
    figure = dot_plot(_titles(columns), rows, differences=True)
    return Picture(f"Paired differences{shared}", caption, figure)


def thresholds(subject: Subject, points: Sequence[Point]) -> Picture:
    """Draw harm and success at each threshold."""
    rows = [
        _row(point.label, point.arm, COLUMNS)
        if point.arm
        else Row(point.label, [point.metrics[m.key] for m in COLUMNS], colour=GREY, is_hollow=True)
        for point in points
    ]
    caption = f"Filled points were measured, and hollow ones are estimates. {_INTERVALS}"
    return Picture(f"Thresholds: {subject.name}", caption, dot_plot(_titles(COLUMNS), rows))
