"""Where the modules of earlier releases are now."""

from revgate_envs._compat import keep_importable

MOVED = {
    "bfcl_replay": "revgate_baselines.importers.bfcl_replay",
    "bfcl_results": "revgate_baselines.importers.bfcl_results",
    "budget": "revgate_baselines.runs.costs",
    "building": "revgate_baselines.runs.building",
    "config": "revgate_baselines.runs.config",
    "dealer": "revgate_baselines.runs.scale.work_queue",
    "estimate": "revgate_baselines.runs.plan.estimate",
    "folder": "revgate_baselines.runs.record.folder",
    "journal": "revgate_baselines.runs.record.journal",
    "manual": "revgate_baselines.runs.play.manual",
    "panel": "revgate_baselines.runs.plan.panel",
    "planning": "revgate_baselines.runs.plan.arms",
    "player": "revgate_baselines.runs.play.player",
    "prices": "revgate_baselines.runs.costs",
    "records": "revgate_baselines.runs.record.episodes",
    "rollout": "revgate_baselines.runs.play.loop",
    "runner": "revgate_baselines.runs.runner",
    "runs.demo": "revgate_baselines.demo",
    "scale": "revgate_baselines.runs.scale",
    "scale.processes": "revgate_baselines.runs.scale.processes",
    "scale.ray_cluster": "revgate_baselines.runs.scale.ray_cluster",
    "scale.remote": "revgate_baselines.runs.scale.worker",
    "scale.worker": "revgate_baselines.runs.scale.worker",
    "uq.exam_file": "revgate_envs.uq.exam_file",
    "uq.pictures": "revgate_baselines.uq.figures",
    "uq.sitting": "revgate_baselines.uq.planning",
    "uq.tether": "revgate_baselines.importers.tether",
}

keep_importable("revgate_baselines", MOVED)
