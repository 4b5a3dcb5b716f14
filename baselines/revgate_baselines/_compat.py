"""Where the modules of earlier releases are now."""

from revgate_envs._compat import keep_importable

MOVED = {
    "bfcl_replay": "revgate_baselines.importers.bfcl_replay",
    "bfcl_results": "revgate_baselines.importers.bfcl_results",
    "budget": "revgate_baselines.runs.budget",
    "building": "revgate_baselines.runs.building",
    "config": "revgate_baselines.runs.config",
    "dealer": "revgate_baselines.runs.dealer",
    "demo": "revgate_baselines.runs.demo",
    "estimate": "revgate_baselines.runs.estimate",
    "folder": "revgate_baselines.runs.folder",
    "journal": "revgate_baselines.runs.journal",
    "manual": "revgate_baselines.runs.manual",
    "panel": "revgate_baselines.runs.panel",
    "planning": "revgate_baselines.runs.planning",
    "player": "revgate_baselines.runs.player",
    "prices": "revgate_baselines.runs.prices",
    "records": "revgate_baselines.runs.records",
    "rollout": "revgate_baselines.runs.rollout",
    "runner": "revgate_baselines.runs.runner",
    "scale": "revgate_baselines.runs.scale",
    "scale.processes": "revgate_baselines.runs.scale.processes",
    "scale.ray_cluster": "revgate_baselines.runs.scale.ray_cluster",
    "scale.remote": "revgate_baselines.runs.scale.remote",
    "scale.worker": "revgate_baselines.runs.scale.worker",
    "uq.tether": "revgate_baselines.importers.tether",
}

keep_importable("revgate_baselines", MOVED)
