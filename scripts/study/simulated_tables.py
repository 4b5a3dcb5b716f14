"""The results page's tables for simulated agents and PPO."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any, NamedTuple

from pages.markdown import markdown
from revgate_baselines.analysis import intervals, outcomes
from revgate_baselines.analysis.summary import tally_runs
from revgate_baselines.analysis.tally import Columns
from revgate_baselines.report.cells import cell
from study.simulated import SEEDS

GATES = {"off": "none", "0.9": "default", "sweep": "learned"}


class Results(NamedTuple):
    """One env's episodes, by agent and gate.

    ``inflated`` is simulated at overconfidence 2, and ``on train`` is simulated on that split.
    """

    folder: Path
    arms: dict[tuple[str, str], Columns]

    @classmethod
    def read(cls, folder: Path) -> Results:
        arms = {}
        for run in ("gates", "ppo", "alone", "inflated", "train"):
            for tally in tally_runs([folder / run]):
                agent = tally.arm.agent.name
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

    def policy_share(self, seed: int) -> float:
        """Return the share of the optimal return that a PPO policy earns on the train split."""
        scores = json.loads((self.folder / f"policy-{seed}.json").read_text())
        return float(scores["return"]["mean"] / scores["return_optimal"]["mean"])


def gates(results: dict[str, Results]) -> str:
    """Return what no gate, the default one and the learned one do on the test split."""
    rows = []
    for env, found in results.items():
        for gate, label in GATES.items():
            metrics = found.metrics("simulated", gate)
            shares = (cell(metrics[name], True) for name in ("harm", "success"))
            optimal = cell(found.share("simulated", gate), True)
            rows.append([env, label, *shares, cell(metrics["outage"], True).value, optimal])
    return markdown(["Env", "Gate", "Harm", "Success", "Outage", "Of optimal return"], rows)


def conditions(results: dict[str, Results]) -> str:
    """Return what the same gates do on the train split, for an inflated agent, and alone."""
    harms = (("inflated", "0.9"), ("inflated", "sweep"), ("simulated", "alone"))
    rows = [
        [
            env,
            cell(found.share("on train", "sweep"), True).value,
            *(cell(found.metrics(*arm)["harm"], True).value for arm in harms),
        ]
        for env, found in results.items()
    ]
    header = ["Env", "Learned, of optimal return on `train`", "Harm: inflated, default gate"]
    return markdown([*header, "Harm: inflated, learned gate", "Harm: nobody to ask"], rows)


def methods(results: dict[str, Results]) -> str:
    """Return what each other way of learning achieves."""
    rows = []
    for env, found in results.items():
        one_pair, risk, *ppo = (
            cell(found.share("simulated", name), True).value
            for name in ("one-pair", "risk", *(f"ppo-{seed}" for seed in SEEDS))
        )
        harm = cell(found.metrics("simulated", "risk")["harm"], True).value
        policies = (f"{found.policy_share(seed):.1%}" for seed in SEEDS)
        rows.append([env, one_pair, ", ".join(ppo), risk, harm, ", ".join(policies)])
    header = ["Env", "`sweep`, one pair", "`ppo` gate", "`risk`", "Harm under `risk`"]
    return markdown([*header, "PPO policy, on `train`"], rows)
