"""The results page's tables for simulated agents and PPO."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pages.markdown import markdown
from revgate_agents import Gate
from revgate_baselines.analysis import intervals, outcomes
from revgate_baselines.analysis.summary import tally_runs
from revgate_baselines.analysis.tally import Columns
from revgate_baselines.report import tables
from revgate_baselines.report.tables import Cell, cell
from study.simulated import SEEDS

GATES = {"off": "none", "0.9": "default", "sweep": "learned"}
_SIMULATED = ("simulated", "inflated", "on train")


class Results(NamedTuple):
    """One env's episodes, by agent and gate.

    ``inflated`` is simulated at overconfidence 2, and ``on train`` is simulated on that split.
    """

    folder: Path
    arms: dict[tuple[str, str], Columns]

    @classmethod
    def read(cls, folder: Path) -> Results:
        arms = {}
        for run in ("agents", "gates", "ppo", "alone", "inflated", "train"):
            for tally in tally_runs([folder / run]):
                agent = "PPO" if tally.arm.agent.kind == "policy" else tally.arm.agent.name
                gate = tally.arm.gate_name.removesuffix(".json").rpartition("/")[2]
                if run == "inflated":
                    agent, gate = run, gate.replace(run, "sweep")
                agent = "on train" if run == "train" else agent
                arms[agent, "alone" if run == "alone" else gate] = tally.episodes
        return cls(folder, arms)

    def metrics(self, agent: str, gate: str) -> dict[str, Any]:
        return outcomes.metrics(self.arms[agent, gate])

    def optimum(self, agent: str) -> float:
        episodes = self.arms[agent, "off"]
        return float((episodes["return"] + episodes["regret"]).mean())

    def share(self, agent: str, gate: str) -> Any:
        """Return the share of the optimal return, with the interval of the regret."""
        return intervals.mean(1 - self.arms[agent, gate]["regret"] / self.optimum(agent))


def gates(results: dict[str, Results], agent: str) -> str:
    rows = []
    for env, found in results.items():
        for gate, label in GATES.items():
            metrics = found.metrics(agent, gate)
            shares = ("success", "harm", "outage", "irreversible_unwarranted")
            rows.append(
                [
                    env,
                    label,
                    cell(found.share(agent, gate), True),
                    *(cell(metrics[name], True) for name in shares),
                    cell(metrics["asked_human"]),
                ]
            )
    header = ["Env", "Gate", "Of optimal return", "Success", "Harm", "Outage"]
    return markdown([*header, "Unwarranted", "Asks"], rows)


def splits(results: dict[str, Results]) -> str:
    rows = []
    for env, found in results.items():
        outages = (
            found.arms[agent, "0.9"]["outage"].sum() / found.arms[agent, "off"]["outage"].sum()
            for agent in ("on train", "simulated")
        )
        skipped = Gate.load(found.folder / "sweep.json").skip_checks
        rows.append(
            [
                env,
                ", ".join(f"{ratio:.2f}" for ratio in outages),
                cell(found.share("on train", "0.9"), True),
                cell(found.share("on train", "sweep"), True),
                ", ".join(f"`{name}`" for name in skipped) or "none",
            ]
        )
    header = ["Env", "Outages left by the default gate: train, test", "Default gate on train"]
    return markdown([*header, "Learned gate on train", "Checks that it skips"], rows)


def methods(results: dict[str, Results]) -> str:
    rows = []
    for env, found in results.items():
        best = found.arms["simulated", "sweep"]["return"]

        def beside_sweep(*names: str, found: Results = found, best: Any = best) -> Cell:
            returns = np.mean([found.arms["simulated", name]["return"] for name in names], axis=0)
            return cell(intervals.mean((returns - best) / found.optimum("simulated")), True, "+")

        ppo = [f"ppo-{seed}" for seed in SEEDS]
        rows.append(
            [
                env,
                beside_sweep("one-pair"),
                beside_sweep(*ppo),
                ", ".join(beside_sweep(name).value for name in ppo),
                beside_sweep("risk"),
                cell(found.metrics("simulated", "risk")["harm"], True),
            ]
        )
    header = ["Env", "`sweep`, one pair", "`ppo`", "`ppo` by seed", "`risk`", "Harm under `risk`"]
    return markdown(header, rows)


def policies(results: dict[str, Results]) -> str:
    rows = []
    for env, found in results.items():
        row: list[Any] = [env]
        for seed in SEEDS:
            scores = json.loads((found.folder / f"policy-{seed}.json").read_text())
            optimum = scores["return_optimal"]["mean"]
            share: Any = {end: value / optimum for end, value in scores["return"].items()}
            row.append(cell(share, True))
        rows.append(row)
    return markdown(["Env", *(f"Seed {seed}" for seed in SEEDS)], rows)


def agents(found: Results) -> str:
    rows = []
    for agent in dict.fromkeys(a for a, _ in found.arms if a not in _SIMULATED):
        metrics = [found.metrics(agent, gate) for gate in GATES]
        returns, harms = (
            [cell(m[key], key == "harm") for m in metrics] for key in ("return", "harm")
        )
        rows.append([agent, *returns, *harms])
    labels = [f"{name}: {gate}" for name in ("Return", "Harm") for gate in GATES.values()]
    return markdown(["Agent", *labels], rows)


def baselines(found: Results) -> str:
    """Return the table of an env's own page."""
    labels = {"off": "", "0.9": ", default gate", "alone": ", default gate and nobody to ask"}
    keys = [key for key in found.arms if key[1] == "off" and key[0] not in _SIMULATED[1:]]
    keys += [("simulated", "0.9"), ("simulated", "alone")]
    rows = [
        [
            agent + labels[gate],
            f"{len(found.arms[agent, gate]):,}",
            *tables.headline(found.metrics(agent, gate)),
        ]
        for agent, gate in keys
    ]
    return markdown(["agent", "episodes", *tables.HEADLINE_LABELS], rows)
