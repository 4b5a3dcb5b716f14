"""Who acts: the gate in front of an env or of real tools, and the agents behind it.

Importing this registers ``revgate/Gate-v0``, and loads neither torch nor an LLM client.
"""

import gymnasium

from revgate_agents import _compat  # noqa: F401
from revgate_agents.actors.protocol import Actor
from revgate_agents.flow.agent import Agent, on_confidence
from revgate_agents.flow.policy import EvidenceRequired, Policy, StepLimitExceeded, tool
from revgate_agents.flow.prediction import Evidence, Prediction
from revgate_agents.gate import Gate
from revgate_agents.gate.wrapper import Gated
from revgate_agents.guard.audit import AuditLog
from revgate_agents.guard.guard import Guard
from revgate_agents.guard.outcome import HeldCall, Outcome, Status
from revgate_effects.checkpoints.directory import DirectoryCheckpoint
from revgate_effects.checkpoints.protocol import Checkpoint
from revgate_effects.checkpoints.sqlite import SQLiteCheckpoint
from revgate_envs.moves import Effect

__all__ = [
    "Actor",
    "Agent",
    "AuditLog",
    "Checkpoint",
    "DirectoryCheckpoint",
    "Effect",
    "Evidence",
    "EvidenceRequired",
    "Gate",
    "Gated",
    "Guard",
    "HeldCall",
    "Outcome",
    "Policy",
    "Prediction",
    "SQLiteCheckpoint",
    "Status",
    "StepLimitExceeded",
    "on_confidence",
    "tool",
]

GATE_ENV = "revgate/Gate-v0"

gymnasium.register(GATE_ENV, "revgate_agents.gate.env:GateEnv")
