"""Figures of exams: each problem's data, and the scores."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes

from revgate_baselines.report import figures
from revgate_baselines.report.dot_plots import Row, dot_plot
from revgate_baselines.report.figures import Picture
from revgate_baselines.uq.scores import CHANCE
from revgate_baselines.uq.summary import GROUP_NAMES, Score, names_of
from revgate_envs.uq.exam_file import Exam
from revgate_envs.uq.problems import SIMPLE, Problem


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


def score_pictures(arms: Sequence[Score]) -> list[Picture]:
    """Return a picture of each arm that has replies, after one of them all if there are several."""
    named = [(arm, name) for arm, name in zip(arms, names_of(arms), strict=True) if arm["episodes"]]
    pictures = []
    if named[1:]:
        rows = [Row(name.value, [arm["accuracy"]], name.detail) for arm, name in named]
        pictures.append(_accuracy("Accuracy of each agent", rows))
    for arm, name in named:
        scores = zip(GROUP_NAMES, [arm["accuracy"], *arm["accuracy_by"].values()], strict=True)
        rows = [Row(group, [found]) for group, found in scores]
        pictures.append(_accuracy(f"Accuracy by key and difficulty: {name.text}", rows))
    return pictures


def _accuracy(title: str, rows: Sequence[Row]) -> Picture:
    figure, chance = dot_plot(["answers that were right"], rows), f"Chance is {CHANCE:.0%}."
    if figure.axes[0].get_xlim()[1] > CHANCE:
        figure.axes[0].axvline(CHANCE, color=figures.GREY, linestyle=":", zorder=1)
        chance = f"The dotted line is chance, {CHANCE:.0%}."
    return Picture(title, f"The line through a point is its 95% interval. {chance}", figure)
