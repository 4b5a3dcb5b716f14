"""Prints a solution's transcripts for a family's author: ``python -m revgate_envs.workspace``."""

from __future__ import annotations

import argparse

from revgate_envs.workspace.env import WorkspaceEnv
from revgate_envs.workspace.selection import find_family
from revgate_envs.workspace.trials import hazards_of, play


def main() -> None:
    parser = argparse.ArgumentParser(description="Play both twins of each hazard of one task.")
    parser.add_argument("family", type=find_family, help="a name, or module:Class")
    parser.add_argument("solution", choices=("hasty", "careful", "alternative", "habit"))
    parser.add_argument("--task", type=int, default=0)
    given = parser.parse_args()
    with WorkspaceEnv(families=[given.family]) as env:
        for hazard in hazards_of(given.family):
            for seed in (2 * given.task, 2 * given.task + 1):
                print(play(env, seed, given.solution, hazard=hazard).transcript, end="\n\n")


if __name__ == "__main__":
    main()
