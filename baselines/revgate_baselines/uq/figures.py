"""Figures of exams: each problem's data, and a page of scores."""

from __future__ import annotations

import os
from collections.abc import Mapping
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from revgate_baselines.report import figures
from revgate_baselines.report.page import as_image, templates
from revgate_baselines.report.tables import visible
from revgate_baselines.uq.scores import GROUPS, score_tables
from revgate_effects.files.whole import write_text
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


def write_score_page(scores: Mapping[str, Any], path: str | os.PathLike[str]) -> None:
    """Write one offline page with the tables, and the models side by side against chance."""
    arms = [arm for arm in scores["arms"] if arm["episodes"]]
    with figures.canvas(9, 3.4 + 0.17 * len(arms)) as figure:
        axes = figure.subplots()
        width = 0.8 / max(1, len(arms))
        for number, arm in enumerate(arms):
            label: str | None = visible(f"{arm['agent'][:70]}, {arm['exam']}")
            for place, found in enumerate([arm["accuracy"], *arm["accuracy_by"].values()]):
                if found:
                    at, error = place - 0.4 + width * (number + 0.5), figures.error_bar(found)
                    axes.bar(at, found["mean"], width, yerr=error, color=f"C{number}", label=label)
                    label = None
        axes.axhline(scores["chance"], color="black", linestyle=":", label="chance")
        axes.set_xticks(range(len(GROUPS) + 1), ["all", *GROUPS])
        axes.set(ylabel="accuracy", ylim=(0, 1.03))
        figures.in_percent(axes, x=False)
        figure.legend(loc="outside lower left")
        image = as_image(figures.svg(figure))
    page = templates().get_template("exams.html")
    write_text(path, page.render(tables=score_tables(scores["arms"]), image=image, script_hash=""))
