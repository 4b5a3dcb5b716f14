"""The study's simulated part: training, and the runs. Whatever is on disk is not done again."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from revgate_baselines import Rollouts, plan, plan_agent, train_gate
from revgate_baselines.learning.outputs import write_fit
from revgate_baselines.learning.ppo_policy import train_policy
from revgate_baselines.runs.config import RunConfig
from revgate_effects.files.whole import write_text

SEEDS = (0, 1, 2)
SIZES = {"fit": 1000, "gate_steps": 60_000, "policy_steps": 500_000, "gates": 5000}
"""Episodes to fit on, steps to train for, and episodes for each arm of a run."""


def train(env: str, folder: Path, sizes: dict[str, int]) -> None:
    """Fit the env's gates and train its policies."""
    usual, inflated = Rollouts(env), Rollouts(env, plan_agent("simulated", overconfidence=2))
    sweep = {"method": "sweep", "episodes": sizes["fit"]}
    ppo = {"method": "ppo", "episodes": sizes["fit"] // 2, "steps": sizes["gate_steps"]}
    recipes: dict[str, tuple[Rollouts, dict[str, Any]]] = {
        "sweep": (usual, sweep | {"by_stakes": True}),
        "one-pair": (usual, sweep),
        "risk": (usual, {"method": "risk", "episodes": sizes["fit"], "max_harm": 0.1}),
        "inflated": (inflated, sweep | {"by_stakes": True}),
        **{f"ppo-{seed}": (usual, ppo | {"seed": seed}) for seed in SEEDS},
    }
    for name, (rollouts, options) in recipes.items():
        if not (folder / f"{name}.curve.svg").exists():
            write_fit(train_gate(rollouts, **options), folder / f"{name}.json")
    for seed in SEEDS:
        policy = folder / f"policy-{seed}.zip"
        if not policy.with_suffix(".json").exists():
            size: dict[str, Any] = {"steps": sizes["policy_steps"], "episodes": 2 * sizes["gates"]}
            scores, _ = train_policy(env, policy, seed=seed, **size)
            write_text(policy.with_suffix(".json"), json.dumps(scores))


def runs(env: str, folder: Path, sizes: dict[str, int]) -> Iterator[tuple[str, RunConfig]]:
    """Yield each of the env's runs, with its name."""

    def gates(*names: str) -> list[str]:
        return ["off", "0.9", *(str(folder / f"{name}.json") for name in names)]

    searched = gates("sweep", "one-pair", "risk")
    yield "gates", plan([env], ["simulated"], searched, episodes=sizes["gates"])
    on_train = plan([env], ["simulated"], gates("sweep"), episodes=sizes["gates"], split="train")
    yield "train", on_train
    trained = [str(folder / f"ppo-{seed}.json") for seed in SEEDS]
    yield "ppo", plan([env], ["simulated"], trained, episodes=sizes["gates"])
    yield "alone", plan([env], ["simulated"], ["0.9"], episodes=sizes["gates"], ask_budget=0)
    inflated = plan_agent("simulated", overconfidence=2)
    yield "inflated", plan([env], [inflated], gates("inflated"), episodes=sizes["gates"])
