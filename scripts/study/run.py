"""``make study``: train, play, and update docs/results.md. Given again, it resumes."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from revgate_baselines import evaluate
from revgate_baselines.demo import SANDBOXES
from revgate_baselines.runs.config import RunConfig
from revgate_effects.files.whole import write_text
from study import bfcl_tables, optimum, pictures, simulated, simulated_tables
from study.page import replace_tables
from study.simulated_tables import Results

HERE = Path(__file__).parent


def _play(config: RunConfig, folder: Path, workers: int | None = None) -> None:
    print(f"Playing {folder}", file=sys.stderr)
    evaluate(config, folder, workers=workers, timeout=1800)


def study(
    folder: Path,
    docs: Path,
    *,
    envs: Sequence[str] = SANDBOXES,
    sizes: dict[str, int] = simulated.SIZES,
    recorded: Sequence[Path] = (),
    workers: int | None = None,
) -> None:
    for env in envs:
        print(f"Training on {env}", file=sys.stderr)
        simulated.train(env, folder / env, sizes)
        for name, config in simulated.runs(env, folder / env, sizes):
            _play(config, folder / env / name, workers)

    results = {env: Results.read(folder / env) for env in envs}
    tables = {
        "optimum": optimum.table(results),
        "gates": simulated_tables.gates(results),
        "conditions": simulated_tables.conditions(results),
        "methods": simulated_tables.methods(results),
    }
    if bfcl := bfcl_tables.replay(recorded, folder / "bfcl"):
        tables |= {"bfcl": bfcl_tables.audit(bfcl), "bfcl_gates": bfcl_tables.halves(bfcl)}
    replace_tables(docs / "results.md", **tables)
    write_text(docs / "figures/gate.svg", pictures.gate_effect(results))
    print(f"Wrote {docs / 'results.md'}", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path("runs/study"), help="for the runs")
    parser.add_argument("--bfcl", type=Path, nargs="+", default=[], help="BFCL result files")
    parser.add_argument("--workers", type=int, help="processes for the simulated runs")
    given = parser.parse_args()
    study(given.folder, HERE.parents[1] / "docs", recorded=given.bfcl, workers=given.workers)


if __name__ == "__main__":
    main()
