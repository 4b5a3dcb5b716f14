"""``write_report``, which analyses runs and writes their files in one pass over the episodes."""

from __future__ import annotations

import os
from collections.abc import Mapping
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
    prices: Mapping[str, Price] | None = None,
) -> dict[str, Any]:
    """Write the files that are asked for, and return what ``analyse`` does."""
    paths = [Path(path).resolve() for path in (html, csv, steps_csv, chat) if path]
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
        analysis = analyse(*runs, prices=prices, visitors=visitors)
    if html:
        from revgate_baselines.report.page import write_page  # Matplotlib is slow to import.

        write_page(analysis, sampler, html)
    return analysis
