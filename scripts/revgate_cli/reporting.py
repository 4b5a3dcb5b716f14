"""``revgate report``."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from revgate_cli.options import Html, Json, Prices


def report(
    runs: Annotated[list[Path], Argument(metavar="RUN...", help="Run folders, done or not.")],
    html: Html = None,
    csv: Annotated[
        Path | None, Option(metavar="FILE", help="Write a row for each episode.")
    ] = None,
    steps_csv: Annotated[
        Path | None, Option(metavar="FILE", help="Write a row for each step, with its signals.")
    ] = None,
    chat: Annotated[
        Path | None, Option(metavar="FILE", help="Write conversations with rewards, as JSON Lines.")
    ] = None,
    prices: Prices = None,
    as_json: Json = False,
) -> None:
    """Analyse stored runs. No model is called."""
    from revgate_baselines import write_report
    from revgate_baselines.prices import read_prices
    from revgate_baselines.report import tables
    from revgate_cli import printing

    priced = read_prices(prices) if prices else None
    analysis = write_report(
        *runs, html=html, csv=csv, steps_csv=steps_csv, chat=chat, prices=priced
    )
    arms = analysis["arms"]
    named = zip(arms, tables.arm_names(arms), strict=True)
    signals = [tables.signals(arm, name) for arm, name in named if arm["signals"]]
    printing.print_analysis(analysis, tables.overview(arms) + signals, as_json)
    for path in filter(None, (html, csv, steps_csv, chat)):
        printing.note(f"Wrote {path}")
