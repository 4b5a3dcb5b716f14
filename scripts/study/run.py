"""``make study``: train, play, and write docs/results.md. Given again, it resumes."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined

from pages import env_pages
from revgate_baselines import Run, evaluate
from revgate_baselines.demo import SANDBOXES
from revgate_baselines.runs.config import RunConfig
from revgate_effects.files.whole import write_text
from study import pictures, real, real_tables, simulated, simulated_tables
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
    for name, config in real.runs():
        _play(config, folder / name)

    results = {env: Results.read(folder / env) for env in envs}
    page: dict[str, Any] = {"sizes": sizes, "results": results, "folder": folder}
    page |= {"simulated": simulated_tables, "real": real_tables}
    page["bfcl"] = real.replay(recorded, folder / "bfcl")
    page["local"] = Run(folder / "local") if (folder / "local").exists() else None
    page["frameworks"] = all((folder / name).exists() for name in real.FRAMEWORKS)
    jinja = Environment(trim_blocks=True, keep_trailing_newline=True, undefined=StrictUndefined)
    template = jinja.from_string((HERE / "results.md").read_text(encoding="utf-8"))
    write_text(docs / "results.md", template.render(page))
    write_text(docs / "figures/gate.svg", pictures.gate_effect(results, "simulated"))
    write_text(docs / "figures/inflated.svg", pictures.gate_effect(results, "inflated"))
    write_text(docs / "figures/ppo.svg", pictures.learning_curves(results))
    for env, found in results.items():
        text = env_pages.definition(env) + env_pages.baselines(simulated_tables.baselines(found))
        write_text(docs / "envs" / f"{env}.md", text)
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
