"""Figures of exams: each problem's data, and the scores."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import accumulate, product
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes

from revgate_baselines.analysis.intervals import Interval
from revgate_baselines.report import figures
from revgate_baselines.report.cells import percent
from revgate_baselines.report.figures import Picture
from revgate_baselines.uq.scores import CHANCE
from revgate_baselines.uq.summary import GROUP_NAMES, Score, names_of
from revgate_envs.uq.exam_file import Exam
from revgate_envs.uq.problems import SIMPLE, Problem

_BAR = "#9cc0e6"


def _draw_vectors(axes: Axes, problem: Problem) -> None:
    for number, sample in enumerate(problem.data):
        colour = f"C{number}"
        axes.hist(sample, density=True, alpha=0.3, color=colour, label=f"vector {number + 1}")
        if problem.population:
            mean, deviation = problem.population[number]
            z = np.linspace(-3.5, 3.5, 141)
            density = np.exp(-(z**2) / 2) / (deviation * np.sqrt(2 * np.pi))
            axes.plot(mean + deviation * z, density, color=colour, label="its population")
    axes.set(xlabel="value", ylabel="density")


def _draw_counts(axes: Axes, problem: Problem) -> None:
    cells = ["".join(cell) for cell in product("01", repeat=3)]
    axes.bar(cells, np.ravel(problem.data) / problem.n_samples, alpha=0.4, label="sample")
    if problem.population:
        axes.plot(
            cells, np.ravel(problem.population), "_", markersize=22, mew=2, label="population"
        )
    axes.set(xlabel="x, y, z", ylabel=f"share of {problem.n_samples} cases")


def plot_problems(exam: Exam, folder: Path) -> None:
    """Write a PNG of each problem's sample against what it was drawn from."""
    folder.mkdir(parents=True, exist_ok=True)
    for number, stored in enumerate(exam.problems):
        problem = stored.problem()
        with figures.canvas(5, 3.2) as figure:
            axes = figure.subplots()
            (_draw_vectors if problem.family == SIMPLE else _draw_counts)(axes, problem)
            interval = f"d = {problem.estimate:.3f} ({problem.low:.3f}, {problem.high:.3f})"
            axes.set_title(f"{number}: {problem.answer}, {problem.difficulty}. {interval}")
            figure.legend(loc="lower left", ncols=4, columnspacing=1)
            figures.set_margins(figure, 0.75, 0.78, 0.3)
            figure.savefig(folder / f"{number:03}.png", dpi=100)


def _bars(axes: Axes, scores: Mapping[float, Interval | None]) -> None:
    """Draw accuracies at these heights, with their intervals, their values and chance."""
    for height, found in scores.items():
        if found:
            axes.barh(height, found["mean"], 0.7, color=_BAR, xerr=figures.error_bar(found))
        text = percent(found["mean"], 0) if found else "n/a"
        axes.annotate(text, (1, height), (6, 0), textcoords="offset points", va="center")
    axes.set(xlim=(0, 1), xlabel="answers that were right")
    axes.set_xticks([0, CHANCE, 2 / 3, 1], ["0%", "33%\n(chance)", "67%", "100%"])
    axes.grid(False)


def _accuracy_of_all(arms: Sequence[Score]) -> Picture:
    """Draw a bar for each arm under its name, which takes as many lines as it needs."""
    labels = [figures.wrapped(name.text, figures.WIDTH - 0.7) for name in names_of(arms)]
    places = list(accumulate(label.count("\n") + 2.4 for label in labels))
    with figures.canvas(figures.WIDTH, 0.75 + figures.LINE_HEIGHT * (places[-1] + 1)) as figure:
        axes = figure.subplots()
        _bars(axes, {place: arm["accuracy"] for place, arm in zip(places, arms, strict=True)})
        for place, label in zip(places, labels, strict=True):
            axes.text(0.01, place - 0.55, label, va="bottom")
            axes.vlines(CHANCE, place - 0.5, place + 0.5, "black", ":")
        axes.set(ylim=(places[-1] + 0.8, 0.4), yticks=[])
        figures.set_margins(figure, left=0.2, bottom=0.65, top=0.05, right=0.5)
    caption = "Solid lines are 95% intervals, and dotted lines are chance."
    return Picture("Accuracy of each agent", caption, figure)


def _accuracy_by_group(arm: Score, name: str) -> Picture:
    places = [0, 1.5, 2.5, 3.5, 5, 6, 7]
    scores = [arm["accuracy"], *arm["accuracy_by"].values()]
    with figures.canvas(figures.WIDTH, 2.5) as figure:
        axes = figure.subplots()
        _bars(axes, dict(zip(places, scores, strict=True)))
        axes.axvline(CHANCE, color="black", linestyle=":")
        axes.set_yticks(places, GROUP_NAMES)
        axes.set_ylim(7.7, -0.7)
        figures.set_margins(figure, left=0.75, bottom=0.65, top=0.05, right=0.5)
    caption = "Solid lines are 95% intervals, and the dotted line is chance."
    return Picture(f"Accuracy by key and difficulty: {name}", caption, figure)


def score_pictures(arms: Sequence[Score]) -> list[Picture]:
    """Return a picture of each arm that has replies, after one of them all if there are several."""
    named = [(arm, name) for arm, name in zip(arms, names_of(arms), strict=True) if arm["episodes"]]
    overview = [_accuracy_of_all(arms)] if named[1:] else []
    return overview + [_accuracy_by_group(arm, name.text) for arm, name in named]
