"""The study of a local model: play its panel, and update docs/results.md.

The model's server is at REVGATE_LIVE_URL. Given again, the command resumes.
"""

from __future__ import annotations

import argparse
import os
from pathlib import Path
from typing import Any

from revgate_baselines import Run, evaluate
from revgate_baselines.runs.plan.panel import read_panel
from study import local_tables
from study.page import replace_tables
from study.shared_replies import SharedReplies, serving

DOCS = Path(__file__).parents[2] / "docs"
PANEL = DOCS / "study/local-sandbox.toml"
PROXY_PORT = 8089
"""It is fixed, since a run resumes only at the address at which it began."""
CONCURRENCY = 8
"""Give the server as many slots, so that it does not read a conversation twice."""


def play(url: str, folder: Path, port: int = PROXY_PORT, **sizes: Any) -> None:
    """Play the episodes that the folder lacks. ``sizes`` replace those of the panel."""
    proxy = {"local": {"base_url": f"http://127.0.0.1:{port}", "needs_key": False}}
    with serving(SharedReplies(url, folder / "replies"), port):
        config = read_panel(PANEL, providers=proxy, **sizes).config
        evaluate(config, folder / "sandbox", concurrency=CONCURRENCY, timeout=1800)


def write_page(folder: Path, docs: Path) -> None:
    run = Run(folder / "sandbox")
    tables = {"model": local_tables.arms(run), "model_confidence": local_tables.confidence(run)}
    replace_tables(docs / "results.md", **tables)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path("runs/study/local"))
    folder = parser.parse_args().folder
    if url := os.environ.get("REVGATE_LIVE_URL"):
        play(url, folder)
    elif not folder.exists():
        parser.error("set REVGATE_LIVE_URL to the model's server")
    write_page(folder, DOCS)


if __name__ == "__main__":
    main()
