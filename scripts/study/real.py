"""The study's real models: a local one, played now, and gpt-oss, from recorded BFCL runs."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from revgate_baselines import Run, evaluate
from revgate_baselines.importers import bfcl_replay
from revgate_baselines.runs.plan.panel import read_panel
from study.shared_replies import SharedReplies, serving

PANELS = {
    name: Path(__file__).parents[2] / "docs" / "study" / f"local-{name}.toml"
    for name in ("workspace", "sandbox")
}
PROXY_PORT = 8089
"""The panels name it, and a run resumes only at the address at which it began."""
CONCURRENCY = 24
"""Arms and twins share replies, so the server meets about half as many conversations."""


def play(folder: Path, **sizes: int) -> list[Run]:
    """Play the local model's panels if there is a server, and return the runs that there are."""
    if url := os.environ.get("REVGATE_LIVE_URL"):
        with serving(SharedReplies(url, folder / "replies"), PROXY_PORT):
            for name, panel in PANELS.items():
                config = read_panel(panel, **sizes).config
                evaluate(config, folder / name, concurrency=CONCURRENCY, timeout=1800)
    return [Run(folder / name) for name in PANELS if (folder / name).exists()]


def replay(files: Sequence[Path], folder: Path) -> Run | None:
    """Return the replay of the recorded runs, if they are given now or were before."""
    if files:
        return bfcl_replay.replay(files, folder)
    return Run(folder) if folder.exists() else None
