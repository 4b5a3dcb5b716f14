"""Who acts: the gate in front of an env or of real tools, and the agents behind it.

Importing this registers ``revgate/Gate-v0``, and loads neither torch nor an LLM client.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import gymnasium

from revgate_agents import _compat  # noqa: F401
from revgate_agents.actors.protocol import Actor
from revgate_agents.confidence.signals import SignalContext, register_signal
from revgate_agents.flow.agent import Agent, on_confidence
from revgate_agents.flow.policy import EvidenceRequired, Policy, StepLimitExceeded, tool
from revgate_agents.flow.prediction import Evidence, Prediction
from revgate_agents.gate import Gate
from revgate_agents.gate.wrapper import Gated
from revgate_agents.guard.guard import Guard
from revgate_agents.guard.outcome import Decision, HeldCall, Outcome, Status, ToolFailure
from revgate_effects.checkpoints.protocol import Checkpoint
from revgate_envs.moves import Effect

if TYPE_CHECKING:
    from revgate_agents.guard.audit import AuditLog
    from revgate_effects.checkpoints.directory import DirectoryCheckpoint
    from revgate_effects.checkpoints.sqlite import SQLiteCheckpoint
else:
    # These load pydantic, which is slow to import, so each is imported when it is first used.
    _LAZY = {
        "AuditLog": "revgate_agents.guard.audit",
        "DirectoryCheckpoint": "revgate_effects.checkpoints.directory",
        "SQLiteCheckpoint": "revgate_effects.checkpoints.sqlite",
    }

    def __getattr__(name: str) -> Any:
        if name not in _LAZY:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_LAZY[name]), name)


__all__ = [
    "Actor",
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
    "SignalContext",
    "Status",
    "StepLimitExceeded",
    "ToolFailure",
    "on_confidence",
    "register_signal",
    "tool",
]

GATE_ENV = "revgate/Gate-v0"

gymnasium.register(GATE_ENV, "revgate_agents.gate.env:GateEnv")
