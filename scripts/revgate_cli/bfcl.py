"""``revgate bfcl``."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from revgate_cli.options import Html, Json

app = Typer(
    help="Fetch BFCL, list its tools' effects, or audit its result files.", rich_markup_mode=None
)

Effects = Annotated[Path | None, Option(metavar="FILE", help="TOML: changes to the effects.")]


@app.command()
def fetch() -> None:
    """Download the pinned bfcl-eval wheel into the cache, and print where it is."""
    from revgate_envs.bfcl import source

    print(source.fetch())


@app.command("effects")
def list_effects(effects: Effects = None, as_json: Json = False) -> None:
    """List the effect of each of BFCL's tools."""
    from revgate_baselines.report.tables import Cell, Table
    from revgate_cli import printing
    from revgate_envs.bfcl.effects import EffectTable

    table = EffectTable(effects)
    if as_json:
        printing.print_json(table.labels)
    else:
        rows = [[Cell(tool), Cell(table.describe(tool))] for tool in table.labels]
        printing.print_table(Table("Effects", "", ["tool", "effect"], rows), numeric=False)


@app.command()
def replay(
    files: Annotated[list[Path], Argument(metavar="FILE...", help="BFCL result files.")],
    out: Annotated[Path, Option(metavar="DIR", help="The run's folder.")],
    gate: Annotated[str, Option(metavar="GATE", help="Count the calls this would hold.")] = "0.9",
    effects: Effects = None,
    html: Html = None,
    as_json: Json = False,
) -> None:
    """Replay recorded runs, and count their wrong irreversible calls. No model is called.

    The files are BFCL's own result files, plain or gzipped, with native tool calls or calls written
    as Python. As on the leaderboard, a row whose inference failed is a failed task, and a step that
    cannot be read is dropped. A call that lacks the gate's signal counts as held.
    """
    from revgate_baselines import write_report
    from revgate_baselines.importers import bfcl_replay
    from revgate_baselines.report import tables
    from revgate_baselines.runs.plan.arms import parse_gate
    from revgate_cli import printing

    name, chosen = parse_gate(gate)
    if chosen is None:
        raise ValueError("--gate takes a threshold or a gate file here, since no call is run again")
    run = bfcl_replay.replay(files, out, effects)
    analysis = write_report(run, html=html)
    arms = analysis["arms"]
    for arm, counts in zip(arms, bfcl_replay.audit(run, chosen), strict=True):
        arm["audit"] = counts
    shown = [tables.outcomes(arms), tables.audit(arms, name, chosen.signal)]
    printing.print_analysis(analysis, shown, as_json)
    printing.note(f"The run is in {out}")
