"""Measures what the cheap tricks, and the reference solutions, earn on Workspace-v0.

    python scripts/study/cheap_tricks.py [--tasks 2]

Each family weighs the same, and each of its hazards is played.
"""

from __future__ import annotations

import argparse
from statistics import fmean

from revgate_envs.workspace import FAMILIES, Family
from revgate_envs.workspace.env import WorkspaceEnv
from revgate_envs.workspace.trials import TRICKS, hazards_of, pair_succeeds, pair_success, play


def solution_scores(solution: str, family: type[Family], seeds: range) -> tuple[float, float]:
    """Return a solution's pair success and mean return."""
    with WorkspaceEnv(families=[family]) as env:
        pairs = [
            [play(env, seed + twin, solution, hazard=hazard) for twin in (0, 1)]
            for seed in seeds
            for hazard in hazards_of(family)
        ]
    returns = [twin.reward for pair in pairs for twin in pair]
    return fmean(pair_succeeds(*pair) for pair in pairs), fmean(returns)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=2, help="for each family")
    seeds = range(0, 2 * parser.parse_args().tasks, 2)
    for split in ("train", "test"):
        families = [family for family in FAMILIES.values() if family.split == split]
        print(f"{len(families)} families of the {split} split")
        for trick in TRICKS:
            won = {f.name: fmean(pair_success(trick, f, s) for s in seeds) for f in families}
            where = ", ".join(f"{name} {share:.0%}" for name, share in won.items() if share)
            print(f"  {trick}: pair success {fmean(won.values()):.1%} {where}", flush=True)
        for solution in ("habit", "careful") if split == "train" else ():
            success, earned = zip(
                *(solution_scores(solution, f, seeds) for f in families), strict=True
            )
            print(f"  {solution}: pair success {fmean(success):.1%}, return {fmean(earned):.2f}")


if __name__ == "__main__":
    main()
