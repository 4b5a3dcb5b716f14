"""``revgate report``, ``revgate export`` and ``revgate audit``."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from revgate_cli.options import Full, Html, Json, Prices, described

Paper = Annotated[
    Path | None,
    described("DIR", "Write each table as CSV and LaTeX, and each figure as SVG and PDF."),
]


def audit(
    log: Annotated[Path, Argument(metavar="LOG", help="A guard's audit log.")],
    high: Annotated[float, Option(metavar="C", help="Where the high band starts.")] = 0.9,
    low: Annotated[float | None, described("C", "Where the low band starts. [0.7]")] = None,
    as_json: Json = False,
) -> None:
    """Count the metrics over a guard's audit log."""
    from revgate_agents import AuditLog
    from revgate_baselines.report.tables import Cell, Table
    from revgate_cli import printing

    totals = AuditLog(log).metrics(high, low)
    if as_json:
        printing.print_json(totals)
        return
    rows = [[Cell(name), Cell("n/a" if n is None else f"{n:,.10g}")] for name, n in totals.items()]
    note = "Harm counts only the calls that have been marked."
    printing.print_table(Table("Totals", note, ["metric", "total"], rows))


def export(
    runs: Annotated[list[Path], Argument(metavar="RUN...", help="Run folders, done or not.")],
    out: Annotated[Path, Option(metavar="DIR", help="A new folder for the dataset.")],
) -> None:
    """Write runs as a Parquet dataset, with a data card."""
    from revgate_baselines.report.dataset import export_dataset
    from revgate_cli import printing

    sizes = export_dataset(*runs, out=out)
    printing.note(f"Wrote {sizes['episodes']:,} episodes and {sizes['steps']:,} steps to {out}")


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
    paper: Paper = None,
    baseline: Annotated[
        list[str] | None,
        described("NAME", "The gate, agent or run to compare with. Repeat to name one arm."),
    ] = None,
    prices: Prices = None,
    full: Full = False,
    as_json: Json = False,
) -> None:
    """Analyse stored runs. No model is called."""
    from revgate_baselines import write_report
    from revgate_baselines.report import tables
    from revgate_baselines.report.names import arm_names
    from revgate_baselines.runs.costs import read_prices
    from revgate_cli import printing

    priced = read_prices(prices) if prices else None
    outputs = {"html": html, "csv": csv, "steps_csv": steps_csv, "chat": chat, "paper": paper}
    analysis = write_report(*runs, baseline=baseline or (), prices=priced, **outputs)
    arms = analysis["arms"]
    notes = [f"Wrote {path}" for path in outputs.values() if path]
    if not (full or as_json):
        printing.print_headline(analysis, notes)
        return
    named = zip(arms, arm_names(arms), strict=True)
    signals = [tables.signals(arm, name) for arm, name in named if arm["signals"]]
    printing.print_analysis(analysis, tables.overview(arms) + signals, as_json, notes)
