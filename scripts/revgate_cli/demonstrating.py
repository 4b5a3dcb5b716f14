"""``revgate demonstrate``: data for supervised, preference and offline training."""

from __future__ import annotations

import json
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from revgate_cli import options as shared


def demonstrate(
    env: Annotated[str, Argument(metavar="ENV", help="Such as KeyVault.")],
    out: Annotated[Path | None, Option(metavar="FILE", help="A JSON Lines file.")] = None,
    minari: Annotated[
        str | None,
        Option(metavar="ID", help="Write a sandbox's numeric view as this Minari dataset instead."),
    ] = None,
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
    """Write an expert's episodes as conversations for TRL, or as a Minari dataset."""
    from revgate_agents.extras import require
    from revgate_baselines.integrations.demonstrations import demonstrations, preferences
    from revgate_cli import printing
    from revgate_effects.files.whole import replacing

    options = shared.pairs("--env-option", env_option)
    if minari is not None:
        if out or pairs or findings or balanced or gate != "off":
            raise ValueError("--minari takes no --out, --pairs, --findings, --balanced or --gate")
        require("minari", extra="minari")
        require("h5py", extra="minari")
        from revgate_baselines.integrations.minari import write_dataset

        dataset = write_dataset(env, minari, episodes, seed=seed, env_options=options)
        printing.note(f"Wrote {episodes:,} episodes to {dataset.storage.data_path.parent}")
        return
    if out is None:
        raise ValueError("say where to write: --out FILE, or --minari ID")
    if pairs and (findings or balanced):
        raise ValueError("--findings and --balanced are for supervised data, not for --pairs")
    supervised = partial(demonstrations, findings=findings, balanced=balanced)
    make_rows = preferences if pairs else supervised
    with replacing(out) as file:
        written = 0
        for row in make_rows(env, episodes, seed=seed, gate=gate, env_options=options):
            file.write(json.dumps(row) + "\n")
            written += 1
    printing.note(f"Wrote {written:,} rows from {episodes:,} tasks to {out}")
