"""``write_report``, which analyses runs and writes their files in one pass over the episodes."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from revgate_baselines.analysis.summary import RunLike, Visitor, analyse
from revgate_baselines.report.browser import Sampler
from revgate_baselines.report.exports import ChatLines, EpisodesCsv, StepsCsv
from revgate_baselines.runs.costs import Price
from revgate_baselines.runs.record.folder import is_part_of_a_run
from revgate_effects.files.whole import replacing

Output = str | os.PathLike[str] | None


def write_report(
    *runs: RunLike,
    html: Output = None,
    csv: Output = None,
    steps_csv: Output = None,
    chat: Output = None,
    paper: Output = None,
    baseline: str | Sequence[str] = (),
    prices: Mapping[str, Price] | None = None,
) -> dict[str, Any]:
    """Write the files that are asked for, and return what ``analyse`` does.

    Args:
        runs: Runs, or their folders.
        html: The report as one page that works offline.
        csv: A row for each episode.
        steps_csv: A row for each step, with its signals.
        chat: Conversations with rewards, as JSON Lines.
        paper: A folder for each of the page's tables as CSV and LaTeX, and each of its figures as
            SVG and PDF. Only the unedited files of an earlier export are ever replaced.
        baseline: The gate, agent or run to compare the other arms with, as for ``analyse``.
        prices: Replace the prices that are stored in the runs.
    """
    paths = [Path(path).resolve() for path in (html, csv, steps_csv, chat, paper) if path]
    for path in paths:
        if paths.count(path) > 1:
            raise ValueError(f"{path} is named for two outputs")
        if is_part_of_a_run(path):
            raise ValueError(f"{path} belongs to a run, and would be lost: choose another name")
    sampler = Sampler()
    with ExitStack() as files:
        visitors: list[Visitor] = [sampler] if html else []
        exports: dict[Any, Output] = {EpisodesCsv: csv, StepsCsv: steps_csv, ChatLines: chat}
        for export, output in exports.items():
            if output:
                file = files.enter_context(replacing(output))
                visitors.append(files.enter_context(closing(export(file))))
        analysis = analyse(*runs, baseline=baseline, prices=prices, visitors=visitors)
    if html or paper:  # Matplotlib is slow to import.
        from revgate_baselines.report.contents import contents_of
        from revgate_baselines.report.page import write_page
        from revgate_baselines.report.paper import write_paper

        contents = contents_of(analysis["arms"])
        if paper:
            write_paper(paper, contents.tables, contents.pictures)
        if html:
            write_page(analysis["arms"], contents, sampler, html)
    return analysis
