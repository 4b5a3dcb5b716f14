"""``revgate harbor import``."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from revgate_cli.options import BaseUrl, Html, described, given


def import_jobs(
    jobs: Annotated[list[Path], Argument(metavar="JOB...", help="Job folders, done or not.")],
    out: Annotated[Path, Option(metavar="RUN", help="The run's folder.")],
    judge: Annotated[
        str | None, described("PROVIDER:MODEL", "A model that grades the last messages.")
    ] = None,
    base_url: BaseUrl = None,
    html: Html = None,
) -> None:
    """Make a run of Harbor's jobs, and report on it. Importing again brings it up to date."""
    from revgate_agents.llm.settings import connect
    from revgate_baselines import write_report
    from revgate_baselines.harbor import importing
    from revgate_cli import printing

    if base_url and not judge:
        raise ValueError("--base-url is the address of the judge: add --judge")
    model = (judge, connect(judge, top_logprobs=0, **given(base_url=base_url))) if judge else None
    run, notes = importing.import_jobs(jobs, out, model)
    notes += [f"The run is in {out}", *([f"Wrote {html}"] if html else [])]
    printing.print_headline(write_report(run, html=html), notes)
