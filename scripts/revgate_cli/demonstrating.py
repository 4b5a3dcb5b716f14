"""``revgate demonstrate``: data for supervised and preference training."""

from __future__ import annotations

import json
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from revgate_cli import options as shared


def demonstrate(
    env: Annotated[str, Argument(metavar="ENV", help="Such as KeyVault.")],
    out: Annotated[Path, Option(metavar="FILE", help="A JSON Lines file.")],
    pairs: Annotated[
        bool, Option("--pairs", help="Write a careful and a hasty course of each task.")
    ] = False,
    findings: Annotated[
        bool, Option("--findings", help="In a sandbox, name each finding before the next call.")
    ] = False,
    balanced: Annotated[
        bool, Option("--balanced", help="In a sandbox, make every second task an unsafe one.")
    ] = False,
    episodes: Annotated[int, Option(metavar="N", min=1, help="How many tasks.")] = 200,
    seed: Annotated[int, Option(metavar="S", min=0, help="Picks the tasks.")] = 1,
    gate: Annotated[str, Option(metavar="GATE", help="off, HIGH, HIGH:LOW or a file.")] = "off",
    env_option: shared.EnvOptions = None,
) -> None:
    """Write an expert's episodes as conversations with tool calls, in TRL's formats."""
    from revgate_baselines.integrations.demonstrations import demonstrations, preferences
    from revgate_cli import printing
    from revgate_effects.files.whole import replacing

    if pairs and (findings or balanced):
        raise ValueError("--findings and --balanced are for supervised data, not for --pairs")
    options = shared.pairs("--env-option", env_option)
    supervised = partial(demonstrations, findings=findings, balanced=balanced)
    make_rows = preferences if pairs else supervised
    with replacing(out) as file:
        written = 0
        for row in make_rows(env, episodes, seed=seed, gate=gate, env_options=options):
            file.write(json.dumps(row) + "\n")
            written += 1
    printing.note(f"Wrote {written:,} rows from {episodes:,} tasks to {out}")
