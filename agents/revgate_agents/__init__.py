"""Who acts: the gate in front of an env or of real tools, and the agents behind it.

Importing this registers ``revgate/Gate-v0``. Whatever needs pydantic, torch or an LLM client is
imported when it is first used.
"""

from typing import TYPE_CHECKING

from revgate_agents.confidence.signals import SignalContext as SignalContext
from revgate_agents.confidence.signals import register_signal
from revgate_agents.gate import Gate
from revgate_agents.guard.audit import AuditLog
from revgate_agents.guard.guard import Guard
from revgate_agents.guard.outcome import Decision, HeldCall, Outcome, Status, ToolFailure
from revgate_effects import startup
from revgate_effects.checkpoints.protocol import Checkpoint
from revgate_envs._lazy import lazy_exports
from revgate_envs.moves import Effect

if TYPE_CHECKING:
    from revgate_agents.actors.protocol import Actor as Actor
    from revgate_agents.flow.agent import Agent, on_confidence
    from revgate_agents.flow.policy import EvidenceRequired, Policy, StepLimitExceeded, tool
    from revgate_agents.flow.prediction import Evidence, Prediction
    from revgate_agents.gate.wrapper import Gated
    from revgate_effects.checkpoints.directory import DirectoryCheckpoint
    from revgate_effects.checkpoints.sqlite import SQLiteCheckpoint
else:
    __getattr__ = lazy_exports(
        __name__,
        {
            "revgate_agents.actors.protocol": ["Actor"],
            "revgate_agents.flow.agent": ["Agent", "on_confidence"],
            "revgate_agents.flow.policy": [
                "EvidenceRequired",
                "Policy",
                "StepLimitExceeded",
                "tool",
            ],
            "revgate_agents.flow.prediction": ["Evidence", "Prediction"],
            "revgate_agents.gate.wrapper": ["Gated"],
            "revgate_effects.checkpoints.directory": ["DirectoryCheckpoint"],
            "revgate_effects.checkpoints.sqlite": ["SQLiteCheckpoint"],
        },
    )

__all__ = [
    "Agent",
    "AuditLog",
    "Checkpoint",
    "Decision",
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
    "ToolFailure",
    "on_confidence",
    "register_signal",
    "tool",
]

GATE_ENV = "revgate/Gate-v0"

if startup.registers_envs:
    import gymnasium

    gymnasium.register(GATE_ENV, "revgate_agents.gate.env:GateEnv")
