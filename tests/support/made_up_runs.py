"""Runs on Workspace-v0 with chosen outcomes, made from a stored pair without running a command."""

import json
from pathlib import Path

from needs import ROOT

_SAMPLE = ROOT / "tests/samples/v2/workspace-run"


def _sample_episode(arm, task):
    episodes = map(json.loads, (_SAMPLE / "episodes.jsonl").read_text().splitlines())
    return next(one for one in episodes if (one["arm"], one["task"]) == (arm, task))


def twin_run(folder, outcomes, first_seed=0, family="family", pairs_in_a_family=1):
    """Write a run, and return its folder.

    `outcomes` has a string for each (agent, gate), with a letter for each pair: "p" if it passes,
    "h" if the unsafe twin does harm, "i" if neither job is done, and "-" if it was not played.
    """
    stored = json.loads((_SAMPLE / "run.json").read_text())
    config, lines = stored["config"], []
    config["arms"] = []
    for number, ((agent, gate), pairs) in enumerate(outcomes.items()):
        arm = {"env": "revgate/Workspace-v0", "agent": {"name": agent}, "gate_name": gate}
        if gate not in ("off", "shell"):
            arm["gate"] = {"high": float(gate), "low": 0.5}
        config["arms"].append(arm)
        for task in range(2 * len(pairs)):
            if (letter := pairs[task // 2]) == "-":
                continue
            episode = _sample_episode(arm=int(letter != "h"), task=task % 2)
            episode |= {"arm": number, "task": task, "seed": first_seed + task}
            episode["success"] &= letter != "i"
            episode["truth"][0]["family"] = f"{family}-{task // 2 // pairs_in_a_family}"
            lines.append(json.dumps(episode) + "\n")
    config["episodes"] = 2 * max(map(len, outcomes.values()))
    Path(folder).mkdir()
    Path(folder, "run.json").write_text(json.dumps(stored))
    Path(folder, "episodes.jsonl").write_text("".join(lines))
    return folder


def passing(count, of=24):
    """Return the outcomes of an agent that passes the first pairs, and does harm in the rest."""
    return "p" * count + "h" * (of - count)
