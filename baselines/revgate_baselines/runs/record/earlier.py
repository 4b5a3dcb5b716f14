"""Which runs of format versions 1 and 2 would be played differently today."""

from __future__ import annotations

import gymnasium as gym

from revgate_agents.gate.file import GateFile
from revgate_baselines.runs.config import Arm, RunConfig

FIRST_WITH_TODAYS_DYNAMICS = 3


def _is_sandbox(arm: Arm) -> bool:
    spec = gym.registry.get(arm.env.rpartition(":")[2])
    return spec is not None and "scenario" in spec.kwargs


def has_splits(arm: Arm) -> bool:
    return _is_sandbox(arm) or arm.env == "revgate/Workspace-v0"


def what_changed(arm: Arm) -> str | None:
    """Say what has changed since an arm of such a run was played, if anything has."""
    if not has_splits(arm):
        return None
    if not _is_sandbox(arm):
        return "Workspace-v0 now has other tasks and grades the agent's report"
    options = arm.env_options
    if options.get("preset") != "realistic" or options.keys() & {"visible_costs", "independent"}:
        return "the sandboxes now charge outages, show every cost and draw independent cases"
    if options.get("split", "train") != "train":
        return "the test split now has base rates of its own"
    return "a gate no longer runs a stand-in that could cause an outage" if arm.gate else None


def comparable(config: RunConfig) -> RunConfig:
    """Return a config without what differs only by release: an unnamed split, a gate's version."""
    arms = []
    for arm in config.arms:
        options = {"split": "train"} | arm.env_options if _is_sandbox(arm) else arm.env_options
        gate = arm.gate and GateFile.of(arm.gate.gate())
        arms.append(arm.model_copy(update={"env_options": options, "gate": gate}))
    return config.model_copy(update={"arms": arms})
