"""Where the modules of earlier releases are now."""

from revgate_envs._compat import keep_importable

MOVED = {
    "actor": "revgate_agents.actors.protocol",
    "checkpoints": "revgate_effects.checkpoints",
    "checkpoints.directory": "revgate_effects.checkpoints.directory",
    "checkpoints.protocol": "revgate_effects.checkpoints.protocol",
    "checkpoints.sqlite": "revgate_effects.checkpoints.sqlite",
    "checkpoints.store": "revgate_effects.checkpoints.store",
    "checkpoints.tree": "revgate_effects.checkpoints.tree",
    "gate_env": "revgate_agents.gate.env",
    "gate_file": "revgate_agents.gate.file",
    "gated": "revgate_agents.gate.wrapper",
    "guard.approvals": "revgate_agents.guard.holds",
    "guard.memory": "revgate_agents.guard.situation",
    "human": "revgate_agents.actors.human",
    "isolation": "revgate_effects.isolation.python",
    "lines": "revgate_effects.files.lines",
    "naming": "revgate_agents.actors.names",
    "policy": "revgate_agents.actors.saved_policy",
    "router": "revgate_agents.gate.router",
    "scripted": "revgate_agents.actors.scripted",
    "stored": "revgate_effects.files.stored",
}

keep_importable("revgate_agents", MOVED)
