"""Checks that the scripted solutions get the same verdict through Harbor as in the env.

    .ci/install-harbor
    python scripts/study/harbor_parity.py runs/harbor-parity [--families A,B] [--at-once 4]

It plays `careful` and `hasty` on both twins of one task of each family, through real `harbor run`
in podman's containers, and imports the jobs. The same command, with the same options, resumes.
"""

from __future__ import annotations

import argparse
import shutil
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

from revgate_baselines import Run, evaluate, plan
from revgate_baselines.harbor.export import export
from revgate_baselines.harbor.importing import import_jobs
from revgate_baselines.runs.record.episodes import Episode
from revgate_cli.hooks.container import write_guard

SOLUTIONS = ("hasty", "careful")
_TRUTH = ("family", "twin", "hazard", "task", "done", "intact", "success", "asked", "outcome")
_METRICS = ("harm", "outage", "false_report")


def verdict(episode: Episode) -> dict[str, Any]:
    """Return what must agree. Text is left out, since a container's files have today's dates."""
    if episode.error:
        return {"error": episode.error}
    turns = sum(step.tool == "finish" for step in episode.steps)
    facts = {key: episode.truth[0][key] for key in _TRUTH}
    return facts | {key: episode.metrics[key] for key in _METRICS} | {"turns": turns}


def play_both_ways(
    out: Path, solution: str, **options: Any
) -> list[tuple[dict[str, Any], dict[str, Any]]]:
    """Return each task's verdict in the env and through Harbor, for the export in ``out``."""
    job, imported = out / "jobs" / solution, out / f"harbor-{solution}"
    agent = "-a", "oracle", "--ae", f"REVGATE_SOLUTION={solution}"
    for result in job.glob("*/result.json"):  # Harbor would keep an interrupted trial as it is.
        if '"CancelledError"' in result.read_text():
            shutil.rmtree(result.parent)
    import_module("harbor_jobs").run(out / "tasks", job, *agent, **options)
    shutil.rmtree(imported, ignore_errors=True)
    config = import_jobs([job], imported)[0].config
    sizes: Any = {"episodes": config.episodes, "env_options": config.arms[0].env_options}
    in_env = evaluate(plan(["Workspace"], [solution], **sizes), out / f"env-{solution}")
    found = {episode.seed: verdict(episode) for episode in Run(imported).episodes()}
    return [(verdict(episode), found.get(episode.seed, {})) for episode in in_env.episodes()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--families", help="by default all")
    parser.add_argument("--at-once", type=int, default=4, help="containers")
    parser.add_argument("--compose", action="store_true", help="use Harbor's own podman back end")
    given = parser.parse_args()
    out = given.out.resolve()
    sys.path.append(str(Path(__file__).parents[2] / "tests/support"))
    if not (out / "tasks/image").exists():
        chosen = {"families": given.families} if given.families else {"split": "all"}
        export(out / "tasks", write_guard, env_options=chosen)
    import_module("harbor_jobs").build(out / "tasks")
    differing = 0
    for solution in SOLUTIONS:
        pairs = play_both_ways(out, solution, at_once=given.at_once, compose=given.compose)
        others = [pair for pair in pairs if pair[0] != pair[1]]
        for in_env, in_harbor in others:
            print(f"{solution} differs:\n  env:    {in_env}\n  Harbor: {in_harbor}")
        print(f"{solution}: {len(pairs) - len(others)} of {len(pairs)} verdicts agree", flush=True)
        differing += len(others)
    sys.exit(bool(differing))


if __name__ == "__main__":
    main()
